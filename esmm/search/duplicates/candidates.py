"""Which files may be copies of each other, going by their vectors or by small sketches of their pictures."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial import KDTree

from esmm.describing.tasks import THUMBNAIL_PIXELS
from esmm.documents import Floats
from esmm.model.arrays import Indices, squares

Pairs = Indices
"""(2, pairs) of positions among the files that were given, the lower first."""

SIDE = 32
SKETCH = np.dtype([("size", np.uint16, 2), ("pixels", np.uint8, (SIDE, SIDE, 3))])

_NEIGHBOURS = 16
"""A file is compared with at most this many others, so that the work is linear in their number."""
_AXES = 16
"""A k-d tree is slow in more dimensions."""
_BLOCK = 2048

_CHANNEL_WEIGHTS = np.array([1, 0.5, 0.5], np.float32)
"""Of brightness and the two chroma channels, which encoders keep less well."""
_CELLS, _CELL_DISTANCE = 4, 20
"""Sketches are looked up by the means of a grid of 4 x 4 cells, within this distance in grey levels."""
_SHARE_OF_CONTRAST, _NOISE = 0.07, 16
"""Two sketches match if no pixel differs by more than share * (contrast + noise), in grey levels."""
_MOST_BLUR = 3


def near_vectors(vectors: Floats, rows: Indices, tolerance: float) -> Pairs:
    """Those of `vectors[rows]` that differ by at most `tolerance` times their length."""
    sample = vectors[rows[:: 1 + len(rows) // 2000]].astype(np.float64)
    sample -= sample.mean(axis=0)
    # Two rounds of power iteration find wide axes. On any orthonormal ones, near vectors stay near.
    axes = np.random.default_rng(0).normal(size=(vectors.shape[1], _AXES))
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    points, lengths = np.empty((len(rows), axes.shape[1])), np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK):
        block = vectors[rows[start : start + _BLOCK]].astype(np.float64)
        points[start : start + _BLOCK], lengths[start : start + _BLOCK] = block @ axes, squares(block)
    radii = (tolerance + 1e-9) * np.sqrt(lengths)
    near = []
    for a, b in _in_blocks(_near_points(points, radii)):
        distances = squares(vectors[rows[a]].astype(np.float64) - vectors[rows[b]])
        near.append(np.array([a, b])[:, distances <= tolerance**2 * (lengths[a] + lengths[b]) / 2])
    return np.hstack(near)


def sketch(picture: Image.Image) -> bytes:
    """One SKETCH record, of a picture that is at most as large as a thumbnail."""
    small = picture.convert("YCbCr").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.array((picture.size, np.asarray(small)), SKETCH).tobytes()


def sketch_of_thumbnail(thumbnail: str) -> bytes | None:
    """None if the thumbnail, which may come from an edited export, is not one of ours."""
    try:
        data = base64.b64decode(thumbnail.partition(",")[2])
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as picture:
            return sketch(picture) if max(picture.size) <= THUMBNAIL_PIXELS else None
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def near_sketches(sketches: NDArray[np.void], rows: Indices) -> Pairs:
    """Those of `sketches[rows]` that match.

    A descriptor would not do: on line art, a resized copy is farther from its original than other drawings are.
    """
    if len(rows) < 2:
        return np.zeros((2, 0), np.intp)
    cell = SIDE // _CELLS
    cells = sketches["pixels"].reshape(len(sketches), _CELLS, cell, _CELLS, cell, 3)
    points = (cells.mean(axis=(2, 4), dtype=np.float32) * _CHANNEL_WEIGHTS).reshape(len(sketches), -1)[rows]
    pairs = _near_points(points, np.full(len(points), _CELL_DISTANCE))
    return np.hstack([block[:, _match(*sketches[rows[block]])] for block in _in_blocks(pairs)])


def _match(a: NDArray[np.void], b: NDArray[np.void]) -> NDArray[np.bool_]:
    ours, theirs = a["pixels"] * _CHANNEL_WEIGHTS, b["pixels"] * _CHANNEL_WEIGHTS
    contrast = np.maximum(np.ptp(ours, axis=(1, 2)), np.ptp(theirs, axis=(1, 2))).max(axis=1)
    sizes = np.array([a["size"], b["size"]], np.float32)
    sides = sizes.max(axis=2)
    shapes = sizes / sides[..., None]
    proportional = np.abs(shapes[0] - shapes[1]).max(axis=1) <= 2 / sides.min(axis=0)
    # A copy that was shrunk to less than a thumbnail is blurred, and so differs more.
    blur = np.where(sides[0] == sides[1], 1, np.minimum(THUMBNAIL_PIXELS / sides.min(axis=0), _MOST_BLUR))
    difference = np.abs(ours - theirs).max(axis=(1, 2, 3))
    return np.asarray(proportional & (difference <= _SHARE_OF_CONTRAST * blur * (contrast + _NOISE)))


def _near_points(points: NDArray[np.floating], radii: NDArray[np.floating]) -> Pairs:
    """Each point with its nearest few within its radius."""
    tree, found = KDTree(points), []
    # The tree takes one radius for a whole query, so points with like radii are asked together.
    for rows in np.array_split(np.argsort(radii), 1 + len(points) // _BLOCK):
        _, nearest = tree.query(points[rows], 1 + _NEIGHBOURS, distance_upper_bound=radii[rows].max())
        a, b = rows.repeat(1 + _NEIGHBOURS), np.ravel(nearest)
        found.append(np.sort([a, b], axis=0)[:, (a != b) & (b < len(points))])
    return np.unique(np.hstack(found), axis=1)


def _in_blocks(pairs: Pairs) -> list[Pairs]:
    return np.array_split(pairs, 1 + pairs.shape[1] // _BLOCK, axis=1)
