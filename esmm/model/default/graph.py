"""The graph of documents, and its eigenfunctions.

Two documents are joined where items of one modality have near neighbours in common, as in the paper's lemma 1.
Each eigenvector is held to be a mean of smooth functions, one for each modality that a document has. The
eigenproblem is then as small as those functions' bases, and its solution also coordinates documents to come.
"""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from scipy import sparse

from esmm.documents import Floats
from esmm.model.arrays import add_by_document, blocks, subsample, take_best, unit
from esmm.model.batch import LABELS
from esmm.model.default.views import View
from esmm.model.numerics import top_eigenpairs

EIGENFUNCTIONS = 96
OWN_EIGENFUNCTIONS = 8
"""Every modality gets this many in which it has a large part, however small or apart it is."""
NEIGHBOURS = 8
HUBS = 3000
"""Neighbours are looked for among this many items, so the work is linear in the rest."""
SELF_LOOPS = 0.25
"""The weight of an item's agreement with itself, beside 1 for that with the others of its document."""
DIFFUSION_TIME = 3
PLATEAU = 0.9
"""Eigenvalues above this share of the first count alike, so that no single eigenfunction outweighs the others."""
BLEND = 0.5
"""The length of a document's coordinates, beside 1 for its item's point, when edges are found again."""
LABEL_RELIABILITY = 2.0


def edges(view: View, points: Floats, rng: np.random.Generator) -> sparse.csr_array:
    """(hubs, items) Z, for which ZᵀZ is the degree-normalised graph of shared neighbours."""
    count = len(points)
    hubs = np.ascontiguousarray(points[subsample(count, HUBS, rng)].T)
    k = min(max(2, round(NEIGHBOURS * min(1, count / 2000) ** 0.3)), hubs.shape[1])
    found = [take_best(points[rows] @ hubs, k + 1) for rows in blocks(count, hubs.shape[1])]
    near, cosines = (np.concatenate(part) for part in zip(*found, strict=True))
    # A neighbour must be nearer than chance, and than the first that is left out, unless it is a copy.
    real = (cosines[:, :k] > np.maximum(cosines[:, k:], 0) + 1e-4) | (cosines[:, :k] > cosines[:, :1] - 1e-4)
    weights = np.arange(k, 0, -1, dtype=np.float32) * real
    weights *= (view.shares / weights.sum(axis=1))[:, None]
    degrees = np.bincount(near[:, :k].ravel(), weights.ravel(), hubs.shape[1]).astype(np.float32)
    weights /= np.sqrt(degrees + 1e-9)[near[:, :k]]
    cells = (weights.ravel(), near[:, :k].ravel(), np.arange(count + 1) * k)
    return sparse.csc_array(cells, (hubs.shape[1], count)).tocsr()


def smooth_basis(view: View, functions: int) -> Floats:
    """(items, functions) the basis, with its rough functions damped."""
    return view.values[:, :functions] * np.sqrt(view.shrinkage()[:functions])


def fit_reliability(
    views: Mapping[str, View], graphs: Mapping[str, sparse.csr_array], rng: np.random.Generator
) -> dict[str, float]:
    """Each modality's weight in the space, with 1 for the best.

    It is the squared mean of its graph's leading eigenvalues, which is high where its items form clusters.
    It is cut by up to 25 times where its neighbours are not alike in any other modality.
    """
    reliability = {}
    for name, view in views.items():
        walked = graphs[name] @ smooth_basis(view, 128)
        eigenvalues = top_eigenpairs(walked.T @ walked, 16)[0]
        reliability[name] = max(float(eigenvalues.mean()) if len(eigenvalues) else 0, 0.1) ** 2
    agreements: dict[str, float] = {}
    for a, b in permutations(views, 2):
        if (found := agreement(views[a], views[b], rng)) is not None:
            for name in (a, b):
                agreements[name] = max(agreements.get(name, 0), found)
    if (best := max(agreements.values(), default=0)) > 0.05:
        for name, found in agreements.items():
            reliability[name] *= float(np.clip(found / (0.3 * best), 0.2, 1)) ** 2
    most = max(value for name, value in reliability.items() if name != LABELS)
    return {
        name: LABEL_RELIABILITY if name == LABELS else value / most for name, value in reliability.items()
    }


def agreement(ours: View, theirs: View, rng: np.random.Generator) -> float | None:
    """How alike neighbours in one modality are in another, from 0 to 1. None if too few documents have both."""
    _, here, there = np.intersect1d(ours.documents, theirs.documents, return_indices=True)
    if len(here) < 50:
        return None
    some = subsample(len(here), 600, rng)
    judged = theirs.points[there[some]]
    judged = unit(judged - judged.mean(axis=0))

    def likeness(points: Floats) -> float:
        cosines = points @ points.T
        np.fill_diagonal(cosines, -np.inf)
        return float(np.einsum("nd,nkd->", judged, judged[take_best(cosines, 5)[0]]))

    return likeness(ours.points[here[some]]) / max(likeness(judged), 1e-9)


class Eigenproblem:
    """Maximises the agreement within documents and along edges, over the views' leading `functions`."""

    def __init__(
        self, views: Mapping[str, View], reliability: Mapping[str, float], size: int, functions: int
    ) -> None:
        self.views, self.reliability = views, reliability
        self.degrees = np.full((size, 1), 1e-9, np.float32)
        self.columns, start = {}, 0
        for name, view in views.items():
            add_by_document(self.degrees, view.documents, view.shares[:, None] * reliability[name])
            self.columns[name] = slice(start, start := start + min(functions, len(view.variance)))
        self.means = np.zeros((size, start), np.float32)
        """A document's coordinate is its row of this, times the eigenvector."""
        for name, view in views.items():
            basis = smooth_basis(view, functions) * (view.shares * reliability[name] ** 0.5)[:, None]
            add_by_document(self.means[:, self.columns[name]], view.documents, basis)
        self.means /= np.sqrt(self.degrees)
        self.within = self.means.T @ self.means
        self.means /= np.sqrt(self.degrees)
        for columns in self.columns.values():
            self.within[columns, columns] *= SELF_LOOPS if len(views) > 1 else 0.01

    def solve(self, graphs: Mapping[str, sparse.csr_array]) -> Floats:
        """(all views' functions, eigenfunctions) scaled by a power of their eigenvalues."""
        affinity = self.within.copy()
        for name, view in self.views.items():
            graph = graphs[name]
            by_document = sparse.csr_array(
                (graph.data, view.documents[graph.indices], graph.indptr), (graph.shape[0], len(self.means))
            )
            walked = by_document @ self.means
            affinity += self.reliability[name] * (walked.T @ walked)
        values, vectors = top_eigenpairs(affinity, floor=1e-3)
        if not len(values):
            return vectors
        kept = np.arange(len(values)) < EIGENFUNCTIONS
        for columns in self.columns.values():
            part = (vectors[columns] ** 2).sum(axis=0)
            kept[np.argsort(-values * part, kind="stable")[:OWN_EIGENFUNCTIONS]] = True
        scaled: Floats = (vectors * np.minimum(values / values[0] / PLATEAU, 1) ** DIFFUSION_TIME)[:, kept]
        return scaled

    def refined(self, solution: Floats, rng: np.random.Generator) -> dict[str, sparse.csr_array]:
        """The edges again, now that each item's neighbours can be judged by their whole documents too."""
        coordinates = unit(self.means @ solution) * np.float32(BLEND)
        return {
            name: edges(view, unit(np.hstack([view.points, coordinates[view.documents]])), rng)
            for name, view in self.views.items()
        }

    def coefficients(self, solution: Floats, name: str) -> Floats:
        """(functions, eigenfunctions) in one view's basis, weighted by its reliability."""
        part = solution[self.columns[name]]
        weighted: Floats = part * np.sqrt(
            self.views[name].shrinkage()[: len(part), None] * self.reliability[name]
        )
        return weighted
