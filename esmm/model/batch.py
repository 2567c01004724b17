"""Documents as arrays: what a model is fitted on, and what it encodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import Indices, shares
from esmm.model.storage import key, stored_as

LABELS = ""
"""The name of the modality that holds the `--learn-from` labels. No real modality can have it."""
MAX_LABELS = 1024


@dataclass(frozen=True, slots=True)
class Items:
    """The items of one modality."""

    vectors: Floats
    """(items, dimensions)"""
    documents: Indices
    """(items,) the row of each item's document, in ascending order."""
    weights: Floats | None = None
    """(items,) how much each counts in a query; negative for "unlike". None means 1 for all."""


@dataclass(frozen=True, slots=True)
class Batch:
    """`size` documents or queries. A modality that none of them has is left out."""

    size: int
    items: Mapping[str, Items]
    labels: Sequence[Sequence[str]] | None = None
    """Each document's values of the `--learn-from` field; empty where it has none."""


@stored_as("labels")
class Labels:
    """The `--learn-from` field as one more modality, with a column for each label."""

    names: Sequence[str] = key("names")

    @classmethod
    def of(cls, batch: Batch) -> "Labels | None":
        """The commonest labels. One that a single document has links nothing."""
        counts = Counter(label for labels in batch.labels or () for label in sorted(set(labels)))
        names = [label for label, count in counts.most_common(MAX_LABELS) if count > 1]
        return cls(names) if names else None

    def added_to(self, batch: Batch) -> Batch:
        """The batch, in which each document with known labels has an item that marks them."""
        columns = self._columns
        cells = [
            (row, columns[label])
            for row, labels in enumerate(batch.labels or ())
            for label in labels
            if label in columns
        ]
        if not cells:
            return batch
        rows, marked = np.array(cells).T
        documents, items = np.unique(rows, return_inverse=True)
        marks = np.zeros((len(documents), len(columns)), np.float32)
        marks[items, marked] = 1
        return Batch(batch.size, {**batch.items, LABELS: Items(marks, documents)})

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {label: column for column, label in enumerate(self.names)}


def presence(batch: Batch) -> NDArray[np.bool_]:
    """(documents, modalities) whether each document has an item of each modality."""
    present = np.zeros((batch.size, len(batch.items)), bool)
    for column, items in zip(present.T, batch.items.values(), strict=True):
        column[items.documents] = True
    return present


def varied_sample(batch: Batch, size: int, rng: np.random.Generator) -> Batch:
    """About `size` documents, with a bounded number of items. Rare mixtures of modalities get a larger share."""
    rows = np.arange(batch.size)
    if batch.size > size:
        marks = np.packbits(presence(batch), axis=1)
        _, mixtures, counts = np.unique(
            marks.view(f"V{marks.shape[1]}").ravel(), return_inverse=True, return_counts=True
        )
        quota = np.maximum(counts * size / batch.size, size / 4 / len(counts))
        rows = np.sort(np.argsort(rng.random(batch.size) * (counts / quota)[mixtures])[:size])
        rows = np.union1d(rows, [items.documents[0] for items in batch.items.values()])  # miss no modality
    return Batch(len(rows), {name: take(items, rows, 2 * size, rng) for name, items in batch.items.items()})


def take(items: Items, rows: Indices, limit: int, rng: np.random.Generator) -> Items:
    """At most `limit` of the items in the documents at `rows`, which are numbered afresh."""
    kept = np.flatnonzero(np.isin(items.documents, rows))
    if len(kept) > limit:  # the documents with the most items give them up
        kept = np.sort(kept[np.argsort(rng.random(len(kept)) / shares(items.documents[kept]))[:limit]])
    vectors = items.vectors if len(kept) == len(items.vectors) else items.vectors[kept]
    return Items(vectors, np.searchsorted(rows, items.documents[kept]))
