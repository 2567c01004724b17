"""Principal axes and k-means on a small, fixed budget.

scikit-learn's are slower on the same budget, and take longer to import than a small collection takes to fit.
"""

import numpy as np
from scipy import linalg, sparse

from esmm.documents import Floats
from esmm.model.arrays import Indices, nearest, subsample
from esmm.model.modality import RADIUS


def principal_axes(sample: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(inputs, at most count) orthonormal axes, the widest first. Columns that are all zero get no part."""
    inputs, used = sample.shape[1], np.flatnonzero(sample.any(axis=0))
    if not len(used):
        return np.zeros((inputs, 1), np.float32)
    sample = sample[:, used] / np.float32(RADIUS)
    basis, searched = None, min(count + 32, len(sample))
    if searched < len(used) / 2:  # A randomised SVD (Halko et al., 2011) is then quicker.
        if np.count_nonzero(sample) < sample.size / 40:
            sample = sparse.csr_array(sample)
        basis = rng.standard_normal((len(used), searched), np.float32)
        for _ in range(1 if searched > 512 else 2):
            basis = linalg.qr(sample.T @ (sample @ basis), mode="economic", check_finite=False)[0]
        sample = sample @ basis
    vectors = top_eigenpairs(sample.T @ sample, count)[1]
    axes = np.zeros((inputs, vectors.shape[1]), np.float32)
    axes[used] = vectors if basis is None else basis @ vectors
    return axes


def top_eigenpairs(
    symmetric: Floats, count: int | None = None, floor: float | None = None
) -> tuple[Floats, Floats]:
    """The largest eigenvalues, at most `count` and above `floor` times the first, and their vectors."""
    values, vectors = (
        np.linalg.eigh(symmetric) if len(symmetric) < 2 else linalg.eigh(symmetric, driver="evd")
    )
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    kept = slice(None) if floor is None else values > max(floor * values.max(initial=0), 1e-6)
    return values[kept].copy(), np.ascontiguousarray(vectors[:, kept])


def rotation(size: int, rng: np.random.Generator) -> Floats:
    """A random orthogonal matrix. It evens out the columns' variances, so that rounding to bytes loses least."""
    matrix: Floats = linalg.qr(rng.standard_normal((size, size), np.float32))[0]
    return matrix


def membership(groups: Indices, count: int) -> sparse.csr_array:
    """(count, n) with a 1 at each point's group."""
    ones = np.ones(len(groups), np.float32)
    return sparse.csr_array((ones, (groups, np.arange(len(groups)))), shape=(count, len(groups)))


def distinct(points: Floats) -> Floats:
    """The different rows, in their first order."""
    rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}").ravel()
    return points[np.sort(np.unique(rows, return_index=True)[1])]


def kmeans(
    points: Floats, count: int, rng: np.random.Generator, *, rounds: int = 3, per_centre: int = 8
) -> Floats:
    """At most `count` different centres. Each round sees `per_centre` random points for each."""
    centres = distinct(points[rng.permutation(len(points))[: 4 * count]])
    if len(centres) <= count:
        return centres
    centres = centres[:count]
    for _ in range(rounds):
        seen = points[subsample(len(points), per_centre * count, rng)]
        members = membership(nearest(seen, centres, 1)[0][:, 0], count)
        # The old centre counts as one member, so that none is left empty.
        centres = (members @ seen + centres) / (members.sum(axis=1)[:, None] + 1)
    return centres
