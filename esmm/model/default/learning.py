"""Fits the default method: the eigenfunctions of the graph of documents, the word part, the diffusion, the detail."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.csgraph import connected_components

from esmm.documents import Floats
from esmm.model.arrays import Indices, add_by_document, squares, subsample, unit
from esmm.model.batch import LABELS, Batch, Items, Labels, presence, varied_sample
from esmm.model.default.detail import Detail
from esmm.model.default.detail_fitting import by_document, fit_own_blocks, fit_shared_block
from esmm.model.default.eigenmap import WORD_PART, Diffusion, Eigenmap, Regressor
from esmm.model.default.graph import Eigenproblem, edges, fit_reliability
from esmm.model.default.views import View, fit_view
from esmm.model.modality import RADIUS, Axes
from esmm.model.numerics import kmeans, principal_axes, rotation, top_eigenpairs

DOCUMENTS = 8000
"""The most that the eigenproblem is solved for."""
ANCHORS = 512
TEMPERATURE = 0.075
DIFFUSION_TIME = 12
RESIDUAL = 0.8
"""The length of a document's own eigenfunctions in the embedding, beside at most 1 for its cluster's."""
FEW_ITEMS, MOST_QUERY_GAIN = 400, 32
"""With fewer items, the graph's clusters are due to chance, so a query's expected words are made to count more."""
WORD_RIDGE = 2.0
RARITY = 0.2
"""The word part weighs a column by its document frequency to the minus this power, on top of IDF."""
ENERGY = 0.98
"""The embedding has as few dimensions as keep this share of the documents' squared lengths."""


@dataclass(frozen=True)
class Budget:
    functions: int
    """For all modalities together: the size of the eigenproblem."""
    landmarks: int
    dimensions: int
    word_dimensions: int


LARGE = 20_000
"""From this many documents, the model gives up a little quality for speed."""
AMPLE, LEAN = Budget(900, 1024, 128, 256), Budget(600, 512, 64, 64)


def fit_eigenmap(
    batch: Batch,
    scalings: Mapping[str, str],
    population: int,
    labels: Labels | None,
    rng: np.random.Generator,
) -> Eigenmap:
    """`batch` includes the labels, and may be a sample of `population`."""
    population = max(batch.size, population)
    budget = LEAN if population >= LARGE else AMPLE
    whole, batch = batch, varied_sample(batch, DOCUMENTS, rng)
    words = next((name for name in batch.items if name != LABELS and scalings[name] == "idf"), None)
    functions = int(np.clip(budget.functions // len(batch.items), 48, 384))
    views = {
        name: fit_view(
            items,
            scalings[name],
            rng,
            landmarks=budget.landmarks,
            # Words, and predicting them, take more detail than the graph does.
            depth=256 if words else 128,
            functions=functions if words in (None, name) else budget.landmarks,
        )
        for name, items in batch.items.items()
    }
    graphs = {name: edges(view, view.points, rng) for name, view in views.items()}
    reliability = fit_reliability(views, graphs, rng)
    problem = Eigenproblem(views, reliability, batch.size, functions)
    solution = problem.solve(graphs)
    if len(views) > 1:
        solution = problem.solve(problem.refined(solution, rng))

    coefficients = {name: problem.coefficients(solution, name) for name in views}
    coordinates = {name: views[name].values[:, : len(mix)] @ mix for name, mix in coefficients.items()}
    regressors = {}
    for name, offset in fit_offsets(batch, views, coordinates, reliability).items():
        group_columns = ((0, 0), (0, len(offset) - solution.shape[1]))
        weights, bias = views[name].weights(np.pad(coefficients[name], group_columns))
        regressors[name] = Regressor(views[name].sphere_map, views[name].kernel, weights, bias + offset)
        coordinates[name] = np.pad(coordinates[name], group_columns) + offset

    width = add_words(regressors, batch, views, words, budget.word_dimensions, rng) if words else 0
    diffusion = fit_diffusion(
        balanced_sample(batch.size, views, coordinates, rng), width, budget.dimensions, rng
    )
    eigenmap = Eigenmap(regressors, diffusion, labels)
    own = fit_own_blocks(views, eigenmap.embed(batch, stored=True), population, rng)
    return replace(eigenmap, detail=Detail(own, fit_shared_block(whole, regressors, rng)))


def add_words(
    regressors: dict[str, Regressor],
    batch: Batch,
    views: Mapping[str, View],
    words: str,
    most: int,
    rng: np.random.Generator,
) -> int:
    """Give each regressor the word part as further outputs, and return their number."""
    others = {name: view for name, view in views.items() if name != words}
    found = fit_words(batch.items[words], views[words], others, batch.size, most, rng)
    if found is None:
        return 0
    word_axes, expected = found
    width = int(word_axes.steps.shape[1])
    regressors[words] = replace(regressors[words], word_axes=word_axes)
    present = presence(batch).astype(np.float32)
    meets_all = dict(zip(batch.items, (present.T @ present).min(axis=1) > 0, strict=True))
    for name, view in others.items():
        weights, bias = view.weights(expected.get(name, np.zeros((0, width), np.float32)))
        old = regressors[name]
        query_gain = None
        if not meets_all[name] and len(view.documents) < FEW_ITEMS:
            pull = min(FEW_ITEMS / len(view.documents), MOST_QUERY_GAIN)
            query_gain = np.repeat(np.array([1, pull], np.float32), [len(old.bias), width])
        regressors[name] = replace(
            old,
            weights=np.hstack([old.weights, weights]),
            bias=np.append(old.bias, bias),
            query_gain=query_gain,
        )
    return width


def fit_words(
    texts: Items, own: View, others: Mapping[str, View], size: int, width: int, rng: np.random.Generator
) -> tuple[Axes, dict[str, Floats]] | None:
    """The axes among the words, and each view's coefficients for them. None if no other item has words beside it.

    The eigenfunctions keep what a whole cluster of documents shares. One word asks for more detail than that, so
    each other modality also predicts the words by kernel ridge regression, on the axes that it can predict best.
    """
    words = by_document(texts, lambda vectors: sparse.csr_array(unit(own.sphere_map.scaling(vectors))), size)
    used = np.unique(words.indices)
    if not len(used):
        return None
    words = words[:, used]
    # A rare word that shares one of its columns with a common word must be judged by the other.
    column_weights = ((words != 0).sum(axis=0) + 2).astype(np.float32) ** -RARITY
    column_weights /= np.sqrt(((words * column_weights) ** 2).sum() / own.shares.sum()) + 1e-9
    words = (words * column_weights).tocsr()

    fitted = {}
    for name, view in others.items():
        paired = np.flatnonzero(np.isin(view.documents, texts.documents))
        if len(paired) < 2 or not len(view.variance):
            continue
        values = view.values[paired]
        values -= values.mean(axis=0)
        weighted = values * view.shares[paired, None]
        gram = weighted.T @ values
        products = (words[view.documents[paired]].T @ weighted).T
        fitted[name] = linalg.cho_solve(
            linalg.cho_factor(gram + np.diag(WORD_RIDGE / view.variance + 1e-4)), products
        )
    if not fitted:
        return None
    predicted = np.vstack(list(fitted.values()))
    axes = principal_axes(predicted * RADIUS, width, rng)
    spans = squares((predicted @ axes).T)
    axes = axes[:, spans >= 1e-4 * spans.max()]
    word_axes = np.zeros((texts.vectors.shape[1], axes.shape[1]), np.float32)
    word_axes[used] = axes * (column_weights / column_weights.max())[:, None]
    return Axes.of(word_axes), {
        name: WORD_PART * coefficients @ axes for name, coefficients in fitted.items()
    }


def fit_offsets(
    batch: Batch,
    views: Mapping[str, View],
    coordinates: Mapping[str, Floats],
    reliability: Mapping[str, float],
) -> dict[str, Floats]:
    """Where each modality's centre lies. A rare one may occur in just one part of the collection.

    Modalities that nothing links are kept apart, by a last column for each group of linked ones.
    """
    present = presence(batch).astype(np.float32)
    count, groups = connected_components(present.T @ present > 0)
    totals = sum_by_document(batch.size, views, coordinates)
    degrees = present @ np.array([reliability[name] for name in views], np.float32)
    typical = float(np.sqrt(squares(totals).mean())) or 1.0
    offsets = {}
    for (name, view), here, group in zip(views.items(), present.T, groups, strict=True):
        others = totals - sum_by_document(batch.size, {name: view}, coordinates)
        paired = (here > 0) & (present.sum(axis=1) > 1)
        centre = (others[paired] / (degrees[paired, None] - reliability[name])).sum(axis=0) / max(
            paired.sum(), 1
        )
        apart = np.eye(count, dtype=np.float32)[group] * typical * (0.5 if count > 1 else 1e-3)
        offsets[name] = np.append(centre * reliability[name] * float(1 - here.mean()) ** 4, apart)
    return offsets


def sum_by_document(size: int, views: Mapping[str, View], coordinates: Mapping[str, Floats]) -> Floats:
    totals = np.zeros((size, next(iter(coordinates.values())).shape[1]), np.float32)
    for name, view in views.items():
        add_by_document(totals, view.documents, coordinates[name] * view.shares[:, None])
    return totals


def balanced_sample(
    size: int, views: Mapping[str, View], coordinates: Mapping[str, Floats], rng: np.random.Generator
) -> Floats:
    """The documents' coordinates, with those of rare modalities repeated until they are a fair part of all."""
    rows: list[Indices] = [np.unique(np.concatenate([view.documents for view in views.values()]))]
    for view in views.values():
        own = np.unique(view.documents)
        rows.append(np.tile(own, size // 20 // len(own)))
    chosen = np.concatenate(rows)
    return unit(sum_by_document(size, views, coordinates)[chosen[subsample(len(chosen), 6000, rng)]])


def fit_diffusion(points: Floats, word_width: int, most: int, rng: np.random.Generator) -> Diffusion:
    """The eigenmap of the graph between the documents' `points` and anchors, at a long diffusion time."""
    anchors = np.ascontiguousarray(unit(kmeans(points, ANCHORS, rng)).T / np.float32(TEMPERATURE))
    nearness = special.softmax(points @ anchors, axis=1)
    nearness[nearness < 1e-7] = 0  # products of smaller ones are subnormal numbers, which are slow
    roots = np.sqrt(nearness.sum(axis=0) + 1e-6)
    walk = nearness / roots
    constant = unit(roots)  # the trivial eigenvector
    values, vectors = top_eigenpairs(walk.T @ walk - np.outer(constant, constant), 2 * most, floor=0.2)
    groups = unit(vectors * (values / values.max(initial=1e-9)) ** DIFFUSION_TIME)

    joined = np.hstack([nearness @ groups, RESIDUAL * points])
    energy, axes = top_eigenpairs(joined.T @ joined)
    needed = np.searchsorted(np.cumsum(energy), ENERGY * energy.sum()) + 1
    axes = axes[:, : min(max(-(-needed // 16) * 16, 32), most)]
    axes = linalg.block_diag(axes, np.eye(word_width, dtype=np.float32))
    axes = axes @ rotation(max(-(-axes.shape[1] // 8) * 8, 8), rng)[: axes.shape[1]]
    residual = axes[len(values) :]
    residual[: len(anchors)] *= RESIDUAL
    return Diffusion(anchors, groups @ axes[: len(values)], residual)
