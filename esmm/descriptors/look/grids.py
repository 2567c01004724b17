"""Arithmetic that the parts of `look` share. Blurring and pooling are products with small matrices.

The arrays are so small that NumPy's overhead takes most of the time, so the code uses flat slices and avoids `mean`.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from esmm.documents import Floats

SIDE = 72
"""Every picture is stretched to a square of this many pixels."""


def centres(count: int) -> Floats:
    """The centres of equal cells along a side, which runs from -1/2 to 1/2."""
    return np.asarray((np.arange(count) + 0.5) / count - 0.5, np.float32)


def gaussian(offsets: ArrayLike, width: float) -> Floats:
    """Gaussian weights that sum to 1 along the last axis."""
    weights: Floats = np.exp(np.maximum(np.square(offsets) / (-2 * width**2), -25), dtype=np.float32)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def blur(count: int, width: float) -> Floats:
    """B, such that B @ grid @ B.T is the blurred grid."""
    return gaussian(centres(count)[:, None] - centres(count), width)


def towards_centre(count: int, width: float) -> Floats:
    """(count, count) weights that sum to 1. The subject is more often in the middle."""
    profile = gaussian(centres(count), width)
    return profile[:, None] * profile


def unit(part: Floats) -> Floats:
    """Flat, and of unit length unless it is mere rounding error, as in a blank picture."""
    flat = part.ravel()
    return flat / np.float32((flat @ flat + 1e-3) ** 0.5)


def with_spectrum(covariances: Floats, change: Callable[[Floats], Floats]) -> Floats:
    """The matrices with their eigenvalues changed, as lower triangles that keep the distances between them."""
    values, vectors = np.linalg.eigh(covariances)
    changed = (vectors * change(np.maximum(values, 0))[..., None, :]) @ vectors.mT
    rows, columns, weights = _triangle(values.shape[-1])
    return np.asarray(changed[..., rows, columns] * weights)


@functools.cache
def _triangle(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    rows, columns = np.tril_indices(size)
    return rows, columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)
