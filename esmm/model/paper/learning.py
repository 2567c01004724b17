"""Fits the paper's method: the Laplacian eigenmap of section III-B, then the clusters and network of section V."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from esmm.documents import Floats
from esmm.model.arrays import Indices, nearest, subsample, unit
from esmm.model.batch import Batch, Items, Labels, presence, take
from esmm.model.modality import Modality, project
from esmm.model.numerics import distinct, kmeans
from esmm.model.paper.neighbours import document_neighbours, item_neighbours
from esmm.model.paper.network import Layer, Network, fingerprints

DENSE = 400
"""A part of the graph with at most this many documents is solved densely."""
TRAINED = 10_000
"""The network learns from at most this many documents."""
UNITS = 4
"""Hidden units for each cluster and modality."""


def fit_network(
    batch: Batch,
    modalities: Mapping[str, Modality],
    labels: Labels | None,
    options: Mapping[str, int],
    rng: np.random.Generator,
) -> Network:
    """`batch` and `modalities` include the labels. The defaults follow the paper's choices for its three sizes."""
    k = min(options.get("k", 6), batch.size)
    dimensions = options.get("l", 9 if batch.size < 1000 else 15)
    clusters = options.get("K", int(np.clip(np.sqrt(batch.size), 15, 47)))
    found = []
    for name, items in batch.items.items():
        modality = modalities[name]
        coordinates = np.rint(project(items.vectors, modality.scaling, modality.axes))
        # Several items may be in one neighbouring document, so look a little further.
        depth = k if (np.diff(items.documents) > 0).all() else 3 * k
        found.append((items.documents, item_neighbours(coordinates, modality.points, items.documents, depth)))
    embedding = eigenmap(document_neighbours(found, batch.size, k), dimensions, rng)

    rows = np.flatnonzero(presence(batch).any(axis=1))
    keys, first = np.unique(fingerprints(batch)[rows], return_index=True)
    trained = np.union1d(
        rows[subsample(len(rows), TRAINED, rng)], [items.documents[0] for items in batch.items.values()]
    )
    centres, classes = cluster(embedding[trained], clusters)
    sample = {name: take(items, trained, 2 * TRAINED, rng) for name, items in batch.items.items()}
    layers = {name: fit_layer(modalities[name], items, classes, rng) for name, items in sample.items()}
    hidden = [layers[name](items, len(trained)) for name, items in sample.items()]
    output, bias = fit_output(np.hstack(hidden), classes)
    weights = np.split(output, np.cumsum([part.shape[1] for part in hidden])[:-1])
    return Network(
        layers, dict(zip(layers, weights, strict=True)), bias, centres, keys, embedding[rows[first]], labels
    )


def eigenmap(neighbours: sparse.csr_array, dimensions: int, rng: np.random.Generator) -> Floats:
    """The solutions of Ly = λHy after the first, at unit variance.

    Where the graph is in parts, the first solutions would only name the parts, and collapse each to a point.
    So each part is solved alone, and set apart from the others.
    """
    weights = neighbours.maximum(neighbours.T).tocsr()
    count, parts = connected_components(weights, directed=False)
    order = np.argsort(parts, kind="stable")
    weights, bounds = weights[order][:, order], np.searchsorted(parts[order], np.arange(count + 1))
    embedding = np.zeros((len(parts), dimensions), np.float32)
    for start, end in pairwise(bounds):
        if end - start > 1:
            solutions = solve(weights[start:end, start:end], dimensions, rng)
            embedding[order[start:end], : solutions.shape[1]] = solutions * np.sqrt(
                (end - start) / len(parts)
            )
    if count > 1:
        offsets = unit(rng.standard_normal((count, dimensions), np.float32)) * np.float32(4 * dimensions**0.5)
        embedding += (offsets - offsets[np.bincount(parts).argmax()] * 0.5)[parts]
    return embedding


def solve(weights: sparse.csr_array, dimensions: int, rng: np.random.Generator) -> Floats:
    """For a connected graph. With y = z / √H, the problem is that of the largest eigenvalues of W / √H√H."""
    size, degrees = weights.shape[0], weights.sum(axis=1)
    scale = sparse.diags_array(1 / np.sqrt(degrees))
    normalised = scale @ weights @ scale
    if size <= max(DENSE, 3 * dimensions):
        vectors = linalg.eigh(normalised.toarray())[1]
    else:
        basis = min(size - 1, 3 * dimensions + 20)
        vectors = eigsh(normalised, dimensions + 1, which="LA", v0=rng.random(size), ncv=basis, tol=1e-7)[1]
    solutions: Floats = scale @ vectors[:, ::-1][:, 1 : dimensions + 1] * np.sqrt(degrees.sum())
    solutions *= np.sign(solutions[np.abs(solutions).argmax(axis=0), np.arange(solutions.shape[1])])
    return solutions


def cluster(embedding: Floats, count: int) -> tuple[Floats, Indices]:
    """K-means centres, none of them empty, and each document's."""
    from sklearn.cluster import KMeans  # slow to import, and the default method does without

    means = KMeans(min(count, len(distinct(embedding.round(3) + 0))), n_init=3, random_state=0).fit(embedding)
    used, classes = np.unique(means.labels_, return_inverse=True)
    return means.cluster_centers_[used], classes


def fit_layer(modality: Modality, items: Items, classes: Indices, rng: np.random.Generator) -> Layer:
    coordinates, owners = project(items.vectors, modality.scaling, modality.axes), classes[items.documents]
    centres = np.rint(
        np.vstack([kmeans(coordinates[owners == each], UNITS, rng) for each in np.unique(owners)])
    )
    distances = nearest(coordinates, centres, min(8, len(centres)))[1]
    variance = float(np.mean(distances[:, -1] - distances[:, 0])) / 4
    return Layer(modality.scaling, modality.axes, centres, max(variance, 1.0))


def fit_output(hidden: Floats, classes: Indices) -> tuple[Floats, Floats]:
    """The output layer's weights (units, clusters) and bias: a logistic regression, as in Weka's RBF network."""
    from sklearn.linear_model import LogisticRegression

    count = int(classes.max()) + 1
    weights, bias = np.zeros((hidden.shape[1], count), np.float32), np.zeros(count, np.float32)
    if count > 1:
        # Each row twice, since scikit-learn warns of classes that have one row apiece.
        twice = 2 if 2 * count >= len(classes) else 1
        fitted = LogisticRegression(C=30, max_iter=1000, tol=1e-3).fit(
            hidden.repeat(twice, 0), classes.repeat(twice)
        )
        weights[:, -len(fitted.coef_) :], bias[-len(fitted.coef_) :] = fitted.coef_.T, fitted.intercept_
    return weights, bias
