"""What an embedding holds beside its eigenfunctions, so that it tells documents apart as well as their kinds.

    [ eigenmap | shared | hubness | one block for each modality | padding ]

The inner product of a query's vector with a document's is a weighted sum of cosines, one for each block:

- The *shared* block holds the canonical variates of the modalities, in which an item lies near the other items
  of its own document. Half of a document's *hubness* is taken off there: its mean cosine with the nearest few items
  of the modalities that it lacks. Otherwise a few typical documents would come first for every query.
- A modality's block holds the item itself, on its leading axes. A document that lacks the modality has the item
  that is expected from its other blocks, so it scores as the average of such documents would.
- The padding makes all documents equally long, without which a graph of inner products strands the short ones.

`detail_fitting.py` fits it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from esmm.documents import Floats
from esmm.model.arrays import Indices, blocks, squares, unit
from esmm.model.modality import Axes
from esmm.model.storage import key, stored_as

HUB_NEIGHBOURS = 8
HUB_PENALTY = 0.5
PADDING = 12
"""Columns. Fewer could not hold the padding in bytes."""


@dataclass(frozen=True, slots=True)
class Features:
    """Items of one modality at each step of the way to their eigenfunctions."""

    scaled: Floats
    points: Floats
    radial: Floats

    def for_variates(self, *, of_words: bool) -> Floats:
        """The kernel's few axes leave out the rare words, which tell the most, so words count as they are."""
        return unit(self.scaled) if of_words else np.concatenate([self.points, self.radial], axis=1)


@stored_as("own-block")
class OwnBlock:
    axes: Floats = key("axes")
    """(sphere's axes, width)"""
    expected: Floats = key("expected")
    """(columns, width) ridge regression from the eigenmap and all the modalities' blocks to this one."""
    weight: float = key("weight")
    tenth: float = key("tenth")
    """The usual cosine between an item and its tenth nearest."""


@stored_as("variates")
class Variates:
    """One modality's canonical variates."""

    loadings: Axes = key("loadings")
    bias: Floats = key("bias")
    of_words: bool = key("of_words")
    strength: float = key("strength")
    """From 0 to 1, how well they agreed with the other modalities' on held-out documents."""
    sample: Floats = key("sample")
    """(width, items) some items' variates, against which hubness is measured."""
    mean_hubness: float = key("mean_hubness")

    def __call__(self, features: Features) -> Floats:
        inputs = features.for_variates(of_words=self.of_words)
        return unit(self.loadings(inputs) + self.bias) * np.float32(self.strength)


@stored_as("shared-block")
class SharedBlock:
    variates: Mapping[str, Variates] = key("variates")
    weight: float = key("weight")
    width: int = key("width")
    agreement: float = key("agreement")
    """The usual cosine between two items of one document."""

    def excess_hubness(self, points: Floats, modalities: Mapping[str, Indices]) -> Floats:
        """(documents,) over the usual. `modalities` has the rows of the documents that have each."""
        totals, counts = np.zeros((2, len(points)), np.float32)
        lengths = np.sqrt(squares(points))
        for name, variates in self.variates.items():
            if len(lacking := np.setdiff1d(np.arange(len(points)), modalities.get(name, ()))):
                totals[lacking] += (
                    hubness(points[lacking], variates.sample) - variates.mean_hubness * lengths[lacking]
                )
                counts[lacking] += 1
        return cast(Floats, totals / np.maximum(counts, 1))


@dataclass(frozen=True, slots=True)
class Sums:
    """(documents, width) for the shared block and for each modality's: the weighted sums of the items' parts."""

    shared: Floats
    own: dict[str, Floats]
    wants_shared: bool


@dataclass(frozen=True, slots=True)
class Emphasis:
    """What one query multiplies the blocks' weights by."""

    shared: float
    own: Mapping[str, float]


@stored_as("detail")
class Detail:
    own: Mapping[str, OwnBlock] = key("own")
    """A bag of words has none, since the index of words tells texts apart."""
    shared: SharedBlock | None = key("shared", default=None)
    """None where the modalities of a document tell no more about each other than its kind."""

    @cached_property
    def squared_length(self) -> float:
        """Of each document's vector."""
        shared = self.shared.weight if self.shared else 0
        return 1 + shared + sum(block.weight for block in self.own.values())

    def zeros(self, size: int, *, shared: bool = True) -> Sums:
        width = self.shared.width if self.shared else 0
        own = {name: np.zeros((size, block.axes.shape[1]), np.float32) for name, block in self.own.items()}
        return Sums(np.zeros((size, width), np.float32), own, shared)

    def parts(self, name: str, features: Features, sums: Sums) -> list[tuple[Floats, Floats]]:
        """The sums that items of this modality add to, each with what they add."""
        parts = []
        if block := self.own.get(name):
            parts.append((sums.own[name], unit(features.points @ block.axes)))
        if self.shared and sums.wants_shared and (variates := self.shared.variates.get(name)):
            parts.append((sums.shared, variates(features)))
        return parts

    def of_documents(self, eigenmap: Floats, sums: Sums, modalities: Mapping[str, Indices]) -> Floats:
        """`modalities` has the rows of the documents that have each."""
        parts = [eigenmap]
        if shared := self.shared:
            variates = _at_most_unit(sums.shared)
            excess = shared.excess_hubness(variates, modalities)
            parts.append(np.hstack([variates, excess[:, None]]) * np.float32(shared.weight**0.5))
        owns = [unit(sums.own[name]) for name in self.own]
        known = np.hstack([eigenmap, *owns])
        for own, block in zip(owns, self.own.values(), strict=True):
            lacking = ~own.any(axis=1)
            own[lacking] = _at_most_unit(known[lacking] @ block.expected)
            parts.append(own * np.float32(block.weight**0.5))
        shortfall = np.maximum(self.squared_length - sum(map(squares, parts)), 0)
        return np.hstack([*parts, np.sqrt(shortfall / PADDING)[:, None].repeat(PADDING, axis=1)])

    def emphasis(self, weights: Mapping[str, float]) -> Emphasis:
        """For a query whose modalities have these weights.

        A document's items are far from independent, so n of them count √n times as much as one. The shared block
        stands in for the modalities that the query lacks, and fades as the query gains them.
        """
        asked = {name: weight for name, weight in weights.items() if name in self.own}
        length = sum(weight**2 for weight in asked.values()) ** 0.5
        sharing = self.shared.variates.keys() if self.shared else ()
        lacking = sum(name not in weights for name in sharing)
        shared = lacking / (len(sharing) - 1) if lacking < len(sharing) else 0
        return Emphasis(shared, {name: weight / length for name, weight in asked.items()})

    def of_query(self, eigenmap: Floats, sums: Sums, emphasis: Emphasis) -> Floats:
        parts = [eigenmap[0]]
        if shared := self.shared:
            variates = _at_most_unit(sums.shared)[0] * np.float32(emphasis.shared * shared.weight**0.5)
            parts += [variates, np.array([-HUB_PENALTY * float(variates @ variates) ** 0.5], np.float32)]
        for name, block in self.own.items():
            parts.append(unit(sums.own[name])[0] * np.float32(emphasis.own.get(name, 0) * block.weight**0.5))
        return np.concatenate([*parts, np.zeros(PADDING, np.float32)])


def hubness(points: Floats, sample: Floats) -> Floats:
    """(points,) the mean inner product with the nearest few columns of `sample`."""
    k = min(HUB_NEIGHBOURS, sample.shape[1])
    nearest = (
        np.partition(points[rows] @ sample, -k)[:, -k:] for rows in blocks(len(points), sample.shape[1])
    )
    return np.concatenate([each.mean(axis=1) for each in nearest])


def _at_most_unit(rows: Floats) -> Floats:
    return cast(Floats, rows / np.sqrt(np.maximum(squares(rows), 1))[:, None])
