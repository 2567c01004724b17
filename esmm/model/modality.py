"""One modality's vectors as Elasticsearch holds them: scaled, ranked against references, and cut to bytes.

All of it works in whole numbers. Their sums below 2²⁴ are exact in float32, in any order, which is why an item
gets the same bytes and ranks alone and in a batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import Indices, blocks, homogeneous, nearness_matrix, squares, take_best
from esmm.model.storage import key, stored_as

AXIS = 2048
"""The length of an axis, whose entries are whole numbers."""
RADIUS = 2000
"""The length of the longest scaled vector in the fit's sample."""
RANKS = 8
"""The length of an item's list of nearest references."""

_LIMIT = np.float32(1e9)
"""Beyond any real item's scaled values, and small enough that no square overflows."""
_LOW, _HIGH = np.float32(-128), np.float32(127)


@stored_as("scaling")
class Scaling:
    """Turns descriptors into whole numbers around zero, at most about `RADIUS` long."""

    centre: Floats = key("centre")
    factor: Floats = key("factor")
    idf: Floats | None = key("idf", default=None)
    """Each column's inverse document frequency, where the columns are counts."""
    root: bool = key("root", default=False)
    """Take square roots first."""

    def __call__(self, vectors: Floats) -> Floats:
        scaled = self.unrounded(vectors)
        return np.rint(scaled, out=scaled)

    def unrounded(self, vectors: Floats) -> Floats:
        if self.idf is not None:
            weighted = vectors * self.idf  # In place from here on, as bags of words are wide.
            weighted /= np.sqrt(squares(weighted) + 1e-30)[..., None]
            weighted *= self.factor
            return weighted
        scaled = (np.sqrt(np.maximum(vectors, 0)) if self.root else vectors) - self.centre
        scaled *= self.factor
        return scaled.clip(-_LIMIT, _LIMIT, out=scaled)


@stored_as("axes")
class Axes:
    """A matrix (inputs, outputs) in steps of 1 / `AXIS`."""

    steps: NDArray[np.int16] = key("steps")

    @classmethod
    def of(cls, matrix: Floats) -> "Axes":
        return cls(np.rint(matrix * AXIS).astype(np.int16))

    def __call__(self, scaled: Floats) -> Floats:
        if len(self.steps) > 2048 and len(scaled) <= 64:
            used = np.flatnonzero(scaled.any(axis=0))
            if len(used) < len(self.steps) / 2:  # a text has few of the words
                return scaled[:, used] @ _fractions(self.steps[used])
        return scaled @ self._matrix

    @cached_property
    def _matrix(self) -> Floats:
        return _fractions(self.steps)


def _fractions(steps: NDArray[np.int16]) -> Floats:
    return steps.astype(np.float32) / np.float32(AXIS)


def project(vectors: Floats, scaling: Scaling, axes: Axes) -> Floats:
    """The coordinates of any number of descriptors on the axes."""
    return np.concatenate([axes(scaling(vectors[rows])) for rows in blocks(*vectors.shape)])


@dataclass(frozen=True, slots=True)
class Codes:
    """What Elasticsearch holds, or is asked, for the items of one modality."""

    ranks: Indices
    """(items, k) the nearest references, nearest first. k is 8, or all references where there are fewer."""
    flat: NDArray[np.int8]
    """(items, width) compact vectors whose Euclidean distances follow the scaled descriptors'."""
    local_scale: Floats
    """(items,) an estimate of the squared `flat` distance to the collection's tenth nearest item."""


@stored_as("modality")
class Modality:
    """What a model knows about one modality."""

    scaling: Scaling = key("scaling")
    axes: Axes = key("axes")
    """The leading principal axes, on which references are ranked."""
    points: Floats = key("points")
    """(references, axes) the references' coordinates, in whole numbers."""
    compression: Axes | None = key("compression", default=None)
    """The axes of `flat`. None keeps the descriptor's own."""
    gain: float = key("gain", default=1.0)
    """Steps of `flat` for each unit of the scaled vector."""
    local_scale_ratio: float = key("local_scale_ratio", default=1.0)
    """`Codes.local_scale` over the squared distance to an item's last reference."""
    dilution: float = key("dilution", default=0.0)
    """How much the documents' means hide their items: the mean over items of √(its document's other items)."""

    @property
    def inputs(self) -> int:
        return len(self.scaling.centre)

    @property
    def width(self) -> int:
        return self.inputs if self.compression is None else int(self.compression.steps.shape[1])

    @property
    def references(self) -> int:
        return len(self.points)

    def encode(self, vectors: Floats) -> Codes:
        parts = [
            self._encode(vectors[rows]) for rows in blocks(len(vectors), max(self.inputs, self.references))
        ]
        return Codes(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))

    def flat(self, scaled: Floats) -> NDArray[np.int8]:
        values = (scaled if self.compression is None else self.compression(scaled)) * self.gain
        values.clip(_LOW, _HIGH, out=values)
        flat: NDArray[np.int8] = np.rint(values, out=values).astype(np.int8)
        return flat

    def _encode(self, vectors: Floats) -> tuple[NDArray[Any], ...]:
        scaled = self.scaling(vectors)
        nearness = homogeneous(np.rint(self.axes(scaled))) @ self._nearness_matrix
        ranks, last = take_best(nearness, min(RANKS, len(self.points)))
        local_scale = np.maximum((squares(scaled) - 2 * last[:, -1]) * self.local_scale_ratio, 1)
        return ranks, self.flat(scaled), local_scale

    @cached_property
    def _nearness_matrix(self) -> Floats:
        return nearness_matrix(self.points)
