"""Section V: fitted documents keep their coordinates, and an RBF network sends the rest to a cluster's centre."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import add_by_document, blocks, homogeneous, nearness_matrix, shares
from esmm.model.batch import Batch, Items, Labels
from esmm.model.modality import Axes, Scaling
from esmm.model.storage import key, stored_as


@stored_as("network-layer")
class Layer:
    """One modality's hidden units: normalised Gaussians. They are silent where the modality is missing."""

    scaling: Scaling = key("scaling")
    axes: Axes = key("axes")
    centres: Floats = key("centres")
    variance: float = key("variance")

    def __call__(self, items: Items, size: int) -> Floats:
        """(size, units) the mean over each document's items."""
        weights = shares(items.documents) if items.weights is None else items.weights
        totals, matrix = (
            np.zeros((size, len(self.centres)), np.float32),
            nearness_matrix(self.centres) / self.variance,
        )
        for rows in blocks(*items.vectors.shape):
            nearness = homogeneous(np.rint(self.axes(self.scaling(items.vectors[rows])))) @ matrix
            activations = np.exp(nearness - nearness.max(axis=1, keepdims=True))
            activations *= (weights[rows] / activations.sum(axis=1))[:, None]
            add_by_document(totals, items.documents[rows], activations)
        return totals


@stored_as("network")
class Network:
    layers: Mapping[str, Layer] = key("layers")
    weights: Mapping[str, Floats] = key("weights")
    """For each layer, (units, clusters)."""
    bias: Floats = key("bias")
    centres: Floats = key("centres")
    """(clusters, dimensions)"""
    keys: NDArray[np.uint64] = key("keys")
    """The fitted documents' `fingerprints`, ascending."""
    coordinates: Floats = key("coordinates")
    """A row for each key."""
    labels: Labels | None = key("labels", default=None)

    @property
    def dimensions(self) -> int:
        return int(self.centres.shape[1])

    def embed(self, batch: Batch, *, stored: bool) -> Floats:
        if stored and self.labels:
            batch = self.labels.added_to(batch)
        votes, known = np.tile(self.bias, (batch.size, 1)), np.zeros((batch.size, 1), bool)
        for name, items in batch.items.items():
            votes += self.layers[name](items, batch.size) @ self.weights[name]
            known[items.documents] = True
        embedding: Floats = self.centres[votes.argmax(axis=1)] * known
        # A query that is a fitted document is matched from where that lies, as in the paper's first experiments.
        keys = fingerprints(batch)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        fitted = self.keys[at] == keys
        for items in batch.items.values():
            if items.weights is not None:
                fitted[items.documents[items.weights <= 0]] = False
        embedding[fitted] = self.coordinates[at[fitted]]
        return embedding


def fingerprints(batch: Batch) -> NDArray[np.uint64]:
    """A hash of each document's vectors, in whatever order they come."""
    keys = np.zeros(batch.size, np.uint64)
    for name, items in batch.items.items():
        salt = name.encode()
        rows = np.ascontiguousarray(items.vectors, np.float32)
        digests = b"".join(hashlib.sha256(salt + row.tobytes()).digest()[:8] for row in rows)
        np.add.at(keys, items.documents, np.frombuffer(digests, "<u8"))
    return keys
