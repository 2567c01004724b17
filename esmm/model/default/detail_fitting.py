"""Fits the detail of an embedding: each modality's own block, and the block that they share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate, combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from esmm.documents import Floats
from esmm.model.arrays import add_by_document, blocks, shares, squares, subsample, unit
from esmm.model.batch import LABELS, Batch, Items, varied_sample
from esmm.model.default.detail import OwnBlock, SharedBlock, Variates, hubness
from esmm.model.default.eigenmap import Regressor
from esmm.model.default.views import View
from esmm.model.modality import Axes
from esmm.model.numerics import rotation, top_eigenpairs

OWN_COLUMNS, FEWEST_OWN_COLUMNS = 256, 48
"""For all modalities together, and for each."""
OWN_WEIGHT, MOST_OWN_WEIGHT = 0.7, 8.0
"""A copy of the query gains this on the tenth nearest item, where the eigenmap's cosine counts 1."""
WHITENING = 0.5
"""Of the sphere's points, which are partly whitened already."""

SHARED_COLUMNS, SHARING_MODALITIES, WORD_COLUMNS = 128, 4, 2048
"""At most. The commonest modalities take part, and the commonest columns of a bag of words."""
WORK = 4e10
"""The most multiplications for the covariances: the documents, times the square of their features."""
RIDGE = 0.3
HELD_OUT, FEWEST_HELD_OUT = 1000, 30
"""Documents that measure the correlations, and a fifth of all at most. With fewer, a modality takes no part."""
LEAST_CORRELATION = 0.2
NATS_A_WEIGHT, MOST_SHARED_WEIGHT = 8.0, 8.0
"""The shared block's weight is the mutual information of its variates, over this."""
HUB_SAMPLE = 1024


def fit_own_blocks(
    views: Mapping[str, View], eigenmap: Floats, population: int, rng: np.random.Generator
) -> dict[str, OwnBlock]:
    """`eigenmap` has the coordinates of the views' documents, which are a sample of `population`."""
    views = {name: view for name, view in views.items() if view.sphere_map.scaling.idf is None}
    width = max(OWN_COLUMNS // max(len(views), 1), FEWEST_OWN_COLUMNS)
    axes = {name: leading_axes(view.points, width, rng) for name, view in views.items()}
    owns = {}
    for name, view in views.items():
        sums = np.zeros((len(eigenmap), axes[name].shape[1]), np.float32)
        add_by_document(sums, view.documents, unit(view.points @ axes[name]))
        owns[name] = unit(sums)

    fitted = {}
    for name, view in views.items():
        rows = np.unique(view.documents)
        own = owns[name][rows]
        known = np.hstack([eigenmap[rows], *(each[rows] * (other != name) for other, each in owns.items())])
        ridge = np.eye(known.shape[1], dtype=np.float32) * (
            1 + known.shape[1] / np.sqrt(np.float32(len(rows)))
        )
        expected = np.linalg.solve(known.T @ known + ridge, known.T @ own).astype(np.float32)
        # The more crowded the items, the less their cosines differ, and the more those differences must count.
        cosines = -np.sort(-own[subsample(len(own), 128, rng)] @ own.T)
        rank = min(max(round(10 * len(eigenmap) / population), 1), len(own) - 1)
        tenth = float(np.clip(np.median(cosines[:, rank]), 0, 1 - OWN_WEIGHT / MOST_OWN_WEIGHT))
        fitted[name] = OwnBlock(axes[name], expected, OWN_WEIGHT / (1 - tenth), tenth)
    return fitted


def leading_axes(points: Floats, width: int, rng: np.random.Generator) -> Floats:
    """(columns, width) keeps the widest columns, evens them out in part, and turns them."""
    energy = squares(points.T)
    kept = np.argsort(-energy, kind="stable")[:width]
    whitening = (energy[kept] / (energy.max() or 1) + 0.01) ** (-WHITENING / 2)
    axes = np.zeros((len(energy), len(kept)), np.float32)
    axes[kept] = rotation(len(kept), rng) * whitening[:, None]
    return axes


@dataclass(frozen=True)
class Inputs:
    """What one modality's variates are linear functions of."""

    values: Any
    """(documents, features) dense, or sparse for words. 0 where a document lacks the modality."""
    present: NDArray[np.bool_]
    mean: Floats
    """Still to be taken off, where that would fill a sparse matrix."""
    penalty: Floats
    """(features, features) the squared norm of a function: for the kernel's features, their own Gram matrix."""
    loadings: Callable[[Floats], tuple[Floats, Floats]]
    """Turns weights on the values into weights and a bias for `Features.for_variates`."""

    def times(self, weights: Floats) -> Floats:
        product: Floats = (self.values @ weights - self.mean @ weights) * self.present[:, None]
        return product


def fit_shared_block(
    batch: Batch, regressors: Mapping[str, Regressor], rng: np.random.Generator
) -> SharedBlock | None:
    """Generalised canonical correlation analysis, in which a variate counts by its correlation on held-out data."""
    commonest = sorted(
        batch.items.keys() - {LABELS}, key=lambda name: (-len(batch.items[name].vectors), name)
    )
    names = sorted(commonest[:SHARING_MODALITIES])
    of_words = {name: regressors[name].sphere_map.scaling.idf is not None for name in names}
    features = sum(sum(regressors[name].kernel.landmarks.shape) for name in names if not of_words[name])
    if len(names) < 2 or not features:
        return None
    batch = Batch(batch.size, {name: batch.items[name] for name in names})
    batch = varied_sample(batch, int(WORK / features**2), rng)
    held_out = rng.permutation(batch.size) < min(HELD_OUT, batch.size // 5)
    present = {name: np.isin(np.arange(batch.size), items.documents) for name, items in batch.items.items()}
    pairs = {(a, b): np.flatnonzero(held_out & present[a] & present[b]) for a, b in combinations(names, 2)}
    pairs = {pair: rows for pair, rows in pairs.items() if len(rows) >= FEWEST_HELD_OUT}
    inputs = {
        name: (word_inputs if of_words[name] else kernel_inputs)(
            batch.items[name], regressors[name], present[name]
        )
        for name in sorted({name for pair in pairs for name in pair})
    }
    if not inputs:
        return None
    directions = canonical_directions(inputs, ~held_out)
    variates = {name: each.times(directions[name]) for name, each in inputs.items()}

    sides = [np.vstack([variates[pair[side]][rows] for pair, rows in pairs.items()]) for side in (0, 1)]
    measured = np.vecdot(unit(sides[0].T), unit(sides[1].T))
    if not (measured > LEAST_CORRELATION).any():
        return None
    # They fall from one variate to the next, so a rise is noise.
    correlations = optimize.isotonic_regression(measured, increasing=False).x.astype(np.float32)
    correlations = correlations[: max(np.count_nonzero(correlations > LEAST_CORRELATION), 1)].clip(0, 0.99)
    mix = np.eye(len(measured), len(correlations), dtype=np.float32) * correlations
    mix = mix @ rotation(len(correlations), rng)
    points = {name: unit(each @ mix) for name, each in variates.items()}

    agreements = dict.fromkeys(inputs, 1e-6)
    for (a, b), rows in pairs.items():
        agreement = float(np.vecdot(points[a][rows], points[b][rows]).mean())
        agreements |= {name: max(agreements[name], agreement) for name in (a, b)}
    best = max(agreements.values())
    fitted = {}
    for name, each in inputs.items():
        weights, bias = each.loadings(directions[name] @ mix)
        largest = np.abs(weights).max() / 15 or 1  # `Axes` holds up to 16, and only the direction counts.
        others = np.vstack([points[other][present[other]] for other in inputs if other != name])
        sample, probes = (
            rows[subsample(len(rows), HUB_SAMPLE, rng)] for rows in (points[name][each.present], others)
        )
        usual = float(hubness(probes, sample.T).mean())
        strength = agreements[name] / best
        fitted[name] = Variates(
            Axes.of(weights / largest), bias / largest, of_words[name], strength, sample.T.copy(), usual
        )
    information = float(-0.5 * np.log1p(-(correlations**2)).sum())
    return SharedBlock(fitted, min(information / NATS_A_WEIGHT, MOST_SHARED_WEIGHT), len(correlations), best)


def kernel_inputs(items: Items, regressor: Regressor, present: NDArray[np.bool_]) -> Inputs:
    values = by_document(
        items, lambda vectors: regressor.features(vectors).for_variates(of_words=False), len(present)
    )
    mean = values.sum(axis=0) / np.float32(present.sum())
    np.subtract(values, mean, out=values, where=present[:, None])
    kernel = regressor.kernel
    axes, landmarks = (np.eye(size, dtype=np.float32) for size in kernel.landmarks.shape)
    # The small term keeps it positive where the kernel's features nearly repeat each other.
    gram = kernel(kernel.landmarks.T / np.float32(kernel.gamma)) + landmarks * np.float32(1e-2)
    penalty = linalg.block_diag(axes, gram)
    return Inputs(values, present, np.zeros_like(mean), penalty, lambda weights: (weights, -mean @ weights))


def word_inputs(items: Items, regressor: Regressor, present: NDArray[np.bool_]) -> Inputs:
    scaling = regressor.sphere_map.scaling
    words = by_document(items, lambda vectors: sparse.csr_array(unit(scaling(vectors))), len(present))
    counts = (words != 0).sum(axis=0)
    used = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts > 1), 1, WORD_COLUMNS)]
    mean = np.asarray(words.sum(axis=0)[used] / present.sum(), np.float32)

    def loadings(weights: Floats) -> tuple[Floats, Floats]:
        spread = np.zeros((len(counts), weights.shape[1]), np.float32)
        spread[used] = weights
        return spread, -mean @ weights

    return Inputs(words[:, used], present, mean, np.eye(len(used), dtype=np.float32), loadings)


def by_document(items: Items, features: Callable[[Floats], Any], size: int) -> Any:
    """(documents, features) the mean of each document's items' features, which may be sparse."""
    parts = [features(items.vectors[rows]) for rows in blocks(*items.vectors.shape)]
    count = len(items.documents)
    owners = sparse.csr_array((shares(items.documents), (items.documents, np.arange(count))), (size, count))
    return owners @ (sparse.vstack(parts) if sparse.issparse(parts[0]) else np.vstack(parts))


def canonical_directions(inputs: Mapping[str, Inputs], rows: NDArray[np.bool_]) -> dict[str, Floats]:
    """Each modality's weights, for which the sum of the correlations between modalities is greatest on `rows`."""
    # In float32, rounding outweighs the ridge where the items lie in tight clusters.
    values = {name: each.values[rows].astype(np.float64) for name, each in inputs.items()}

    def scatter(a: str, b: str) -> NDArray[np.float64]:
        both = (inputs[a].present & inputs[b].present)[rows].astype(np.float32)
        product = values[a].T @ values[b]
        centred: NDArray[np.float64] = product.toarray() if sparse.issparse(product) else product
        centred -= np.outer(inputs[a].mean, both @ values[b])
        centred -= np.outer(both @ values[a] - both.sum() * inputs[a].mean, inputs[b].mean)
        return centred

    roots = {
        name: linalg.cholesky(scatter(name, name) + RIDGE * each.penalty) for name, each in inputs.items()
    }
    cross = {}
    for a, b in combinations(inputs, 2):
        half = linalg.solve_triangular(roots[a], scatter(a, b), trans="T")
        cross[b, a] = linalg.solve_triangular(roots[b], half.T, trans="T").astype(np.float32)
        cross[a, b] = cross[b, a].T
    # Only the directions that the others predict best can take part, which keeps the eigenproblem small.
    bases = {a: leading_span(np.hstack([cross[a, b] for b in inputs if b != a])) for a in inputs}
    ends = list(accumulate(basis.shape[1] for basis in bases.values()))
    spans = {name: slice(end - bases[name].shape[1], end) for name, end in zip(bases, ends, strict=True)}
    joined = np.zeros((ends[-1], ends[-1]), np.float32)
    for a, b in permutations(inputs, 2):
        joined[spans[a], spans[b]] = bases[a].T @ cross[a, b] @ bases[b]
    vectors = top_eigenpairs(joined, SHARED_COLUMNS, floor=1e-3)[1]
    whitened = {name: bases[name] @ vectors[spans[name]] for name in inputs}
    return {name: linalg.solve_triangular(roots[name], whitened[name]).astype(np.float32) for name in inputs}


def leading_span(matrix: Floats) -> Floats:
    """The matrix's leading left singular vectors, from the smaller of its two Gram matrices."""
    if len(matrix) <= matrix.shape[1]:
        return top_eigenpairs(matrix @ matrix.T, SHARED_COLUMNS, floor=1e-4)[1]
    return unit((matrix @ top_eigenpairs(matrix.T @ matrix, SHARED_COLUMNS, floor=1e-4)[1]).T).T
