"""One modality as the eigenmap sees it: points on a sphere, and a basis of smooth functions of them."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from esmm.documents import Floats
from esmm.model.arrays import Indices, blocks, shares, squares, subsample, unit
from esmm.model.batch import Items
from esmm.model.default.eigenmap import RadialBasis, SphereMap
from esmm.model.modality import Axes, project
from esmm.model.modality_fitting import ROWS, fit_scaling
from esmm.model.numerics import kmeans, principal_axes, top_eigenpairs

WHITENING = 0.35
"""0 leaves the axes as they are; 1 would make them all equally wide."""
GAMMA = 1.4
"""The kernel's gamma, for centred points that vary in six or more directions."""
RIDGE = 2.0
"""For 1,000 items. It grows with the square root of their number."""


@dataclass(frozen=True)
class View:
    sphere_map: SphereMap
    kernel: RadialBasis
    documents: Indices
    shares: Floats
    """(items,) each item's share of its document."""
    points: Floats
    """(items, axes)"""
    basis: Floats
    """(landmarks, functions) kernel principal components, the smoothest first, orthonormal on the items."""
    mean: Floats
    """(landmarks,) the mean value of each radial function."""
    values: Floats
    """(items, functions) the basis at the items."""
    variance: Floats
    """(functions,) each one's variance under the kernel. They add up to the number of documents."""

    def shrinkage(self, ridge: float | None = None) -> Floats:
        """What ridge regression keeps of each function."""
        if ridge is None:
            ridge = RIDGE * float(self.shares.sum() / 1000) ** 0.5
        return self.variance / (self.variance + np.float32(ridge))

    def weights(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """A `Regressor`'s weights and bias for mixtures (functions, outputs) of the leading functions."""
        weights = self.basis[:, : len(coefficients)] @ coefficients
        return weights, -self.mean @ weights


def fit_view(
    items: Items, scaling_name: str, rng: np.random.Generator, *, depth: int, landmarks: int, functions: int
) -> View:
    sphere_map, intrinsic_dimension = fit_sphere_map(items.vectors, scaling_name, depth, rng)
    points = np.concatenate(
        [sphere_map(sphere_map.scaling(items.vectors[rows])) for rows in blocks(*items.vectors.shape)]
    )
    centres = unit(kmeans(points, landmarks, rng, rounds=2))
    # Where there are few directions, things differ by small angles, and the kernel must be narrower.
    gamma = (
        GAMMA * max(1, (6 / intrinsic_dimension) ** 2) / max(1 - float(squares(points.mean(axis=0))), 0.05)
    )
    gamma = min(gamma, 40.0)
    kernel = RadialBasis(np.ascontiguousarray(centres.T * np.float32(gamma)), gamma)

    # Nyström's approximation of the kernel, then its principal components.
    values, vectors = top_eigenpairs(kernel(centres), 2 * functions, floor=1e-5)
    whitening = cast(Floats, vectors / np.sqrt(values))
    radial, weights = kernel(points), shares(items.documents)
    mean = weights @ radial / weights.sum()
    radial -= mean
    features = radial @ whitening
    weighted: Floats = features * np.sqrt(weights)[:, None]
    variance, vectors = top_eigenpairs(weighted.T @ weighted, functions, floor=1e-5)
    vectors /= np.sqrt(variance)
    variance *= weights.sum() / (variance.sum() or 1)
    return View(
        sphere_map,
        kernel,
        items.documents,
        weights,
        points,
        whitening @ vectors,
        mean,
        features @ vectors,
        variance,
    )


def fit_sphere_map(
    vectors: Floats, scaling_name: str, depth: int, rng: np.random.Generator
) -> tuple[SphereMap, float]:
    """The map, and in about how many directions its points vary: the exponent of their variances' entropy."""
    words = scaling_name == "idf"
    # Histograms, magnitudes and pixels compare better by their roots: the Hellinger distance.
    scaling = fit_scaling(
        vectors, scaling_name, rng, root=scaling_name == "none" and bool(vectors.min() >= 0)
    )
    sample = vectors[subsample(len(vectors), ROWS, rng)]
    principal = principal_axes(scaling(sample), depth - 1, rng)
    axes = Axes.of(np.pad(principal, ((0, 0), (0, 1))))  # `offset` fills the last column
    coordinates = project(sample, scaling, axes)
    if words:
        coordinates = unit(coordinates)
    else:  # one outlier must not set the scale
        lengths = np.sqrt(squares(coordinates)) + 1e-9
        coordinates *= np.minimum(1, 3 * np.quantile(lengths, 0.9) / lengths)[:, None]
    mean, variance = coordinates.mean(axis=0), coordinates.var(axis=0)
    if variance.max() < 1e-6:
        variance = np.ones_like(variance)
    whitening = (variance / variance.max() + 0.01) ** (-WHITENING / 2)
    variance *= whitening**2
    whitening /= np.sqrt(variance.sum())
    parts = variance[variance > 0] / variance.sum()
    intrinsic_dimension = float(np.exp(-parts @ np.log(parts)))
    offset = -mean * whitening
    offset[-1] = min(4 / intrinsic_dimension**2, 1.5)
    return SphereMap(scaling, axes, whitening, offset), intrinsic_dimension
