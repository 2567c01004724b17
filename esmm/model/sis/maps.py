"""Self-organising maps of regions. Each unit of a map is a visual keyword."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from esmm.descriptors.regions import AREA
from esmm.documents import Floats
from esmm.model.arrays import nearest, subsample, unit
from esmm.model.storage import key, stored_as

_MOST_REGIONS = 10_000
_ROUNDS = 12
_MEMBERSHIPS = 6


@stored_as("sis-map")
class Map:
    """A square grid of units in one feature space, in which neighbours on the grid are alike."""

    start: int = key("start")
    stop: int = key("stop")
    """The feature space is these columns of a region."""
    units: Floats = key("units")
    """(side * side, features)"""

    @classmethod
    def fit(cls, regions: Floats, columns: slice, side: int) -> Self:
        """Kohonen's batch algorithm, from a grid on the two principal axes."""
        points = regions[subsample(len(regions), _MOST_REGIONS, np.random.default_rng(0)), columns]
        grid = np.indices((side, side), np.float32).reshape(2, -1).T
        apart = ((grid[:, None] - grid) ** 2).sum(axis=2)
        variances, axes = np.linalg.eigh(np.cov(points.T, bias=True))
        plane = (axes * np.sqrt(variances.clip(0)))[:, -2:].T
        units = (points.mean(axis=0) + (grid / (side - 1) - 0.5) * 4 @ plane).astype(np.float32)
        for radius in np.geomspace(side / 4, 0.35, _ROUNDS).tolist():
            winners = nearest(points, units, 1)[0][:, 0]
            sums = np.stack([np.bincount(winners, column, len(units)) for column in points.T], axis=1)
            pull = np.exp(-0.5 * apart / radius**2, dtype=np.float64) + 1e-200
            units = (pull @ sums / (pull @ np.bincount(winners, None, len(units)))[:, None]).astype(
                np.float32
            )
        return cls(columns.start, columns.stop, units)

    def keywords(self, pictures: Sequence[Floats]) -> Floats:
        """(pictures, units) of length 1: the root of how much of each picture belongs to each keyword.

        A region belongs to its few nearest units by degrees, as in fuzzy c-means: inversely to the squared distance.
        """
        regions = np.concatenate(pictures)
        units, distances = nearest(regions[:, self.start : self.stop], self.units, _MEMBERSHIPS)
        degrees = 1 / (distances + 1e-5)
        degrees *= regions[:, AREA, None] ** 2 / degrees.sum(axis=1, keepdims=True)
        rows = np.arange(len(pictures)).repeat([len(picture) for picture in pictures])
        cells = rows[:, None] * len(self.units) + units
        shares = np.bincount(cells.ravel(), degrees.ravel(), len(pictures) * len(self.units))
        return unit(np.sqrt(shares, dtype=np.float32).reshape(len(pictures), -1))
