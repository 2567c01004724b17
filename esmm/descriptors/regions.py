"""Cuts a picture into regions of like colour and texture, and measures each, for `--with sis`."""

import numpy as np
from PIL import Image

from esmm.documents import Floats

COLOUR, TEXTURE, SHAPE = slice(0, 6), slice(6, 14), slice(14, 21)
"""The three feature spaces among a region's columns."""
AREA = 14
"""The column that holds the square root of a region's share of the picture."""

PIXELS = 192
"""The longer side of the picture that `regions` is given."""

_SIDE, _CELLS = 128, 16
_MOST_REGIONS = 8
_ROUNDS = 5
_ALIKE = 0.07
"""Regions whose mean colours and textures are nearer than this are one."""
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0.816, 0, -0.816], [-0.471, 0.942, -0.471]], np.float32) / 255
_CENTRES = (np.indices((_CELLS, _CELLS), np.float32).reshape(2, -1).T + 0.5) / _CELLS


def regions(picture: Image.Image) -> Floats:
    """(regions, 21), the largest region first.

    Colour: the mean and deviation of light and two opponent hues. Texture: contrast in four directions at two
    scales. Shape: area, height in the picture, distance from its middle, extent down and across, and two
    measures of how scattered the region is.
    """
    square = picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    cells = np.asarray(square.reduce(_SIDE // _CELLS), np.float32).reshape(-1, 3)
    colours = np.matmul(cells, _OPPONENTS.T, dtype=np.float32)
    grey = square.convert("L")
    textures = np.hstack([_contrasts(grey), _contrasts(grey.reduce(2))])
    members = _segment(np.hstack([colours, 0.5 * textures]))

    shares = members / members.sum(axis=1, keepdims=True)
    return np.hstack(
        [*_moments(shares, colours), shares @ textures, _shapes(members, shares)], dtype=np.float32
    )


def _contrasts(grey: Image.Image) -> Floats:
    """(cells, 4) the root of each cell's mean step across, down and along both diagonals."""
    light = np.pad(np.asarray(grey, np.float32) / 255, ((0, 1), (0, 1)), "edge")
    here, right, below, beyond = light[:-1, :-1], light[:-1, 1:], light[1:, :-1], light[1:, 1:]
    steps = np.abs(np.stack([right - here, below - here, beyond - here, below - right]))
    pooling = np.eye(_CELLS, dtype=np.float32).repeat(grey.width // _CELLS, axis=1) * (_CELLS / grey.width)
    means: Floats = np.sqrt(pooling @ steps @ pooling.T)
    return means.reshape(4, -1).T


def _segment(cells: Floats) -> Floats:
    """(regions, cells) with a 1 at each cell's region: k-means from equal slices, then like regions merge."""
    points = np.hstack([cells, 0.25 * _CENTRES])
    widest = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    groups = np.argsort(points @ widest, kind="stable").argsort() * _MOST_REGIONS // len(cells)
    for _ in range(_ROUNDS):
        centres = _means(_members(groups), points)
        groups = (points @ centres.T - 0.5 * np.vecdot(centres, centres)).argmax(axis=1)
    members = _members(groups)
    centres = _means(members, cells)
    first_alike = (np.linalg.norm(centres[:, None] - centres, axis=2) < _ALIKE).argmax(axis=1)
    members = _members(first_alike[members.argmax(axis=0)])
    return members[np.argsort(-members.sum(axis=1), kind="stable")]


def _members(groups: np.ndarray) -> Floats:
    members: Floats = (np.flatnonzero(np.bincount(groups))[:, None] == groups).astype(np.float32)
    return members


def _means(members: Floats, values: Floats) -> Floats:
    means: Floats = members @ values / members.sum(axis=1, keepdims=True)
    return means


def _moments(shares: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each region's means and standard deviations."""
    means = shares @ values
    return means, np.sqrt(np.maximum(shares @ values**2 - means**2, 0))


def _shapes(members: Floats, shares: Floats) -> Floats:
    side = np.sqrt(members.mean(axis=1))
    centres, extents = _moments(shares, _CENTRES)
    masks = members.reshape(-1, _CELLS, _CELLS)
    border = sum(np.abs(np.diff(masks, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    inertia = np.linalg.norm(extents, axis=1) / side
    scatter = np.log1p([inertia, border / (_CELLS * side)]) / 4
    return np.column_stack([side, centres[:, 0], np.abs(centres[:, 1] - 0.5), extents, *scatter])
