"""Vectors as bytes, for which Elasticsearch's `max_inner_product` scores how far a document is above a threshold.

A `knn` clause scores only the nearest documents, and gives the rest 0. In a sum of clauses, missing one of them
narrowly must cost little, so each should score about 0 at the edge of its window. Elasticsearch cannot subtract,
but a vector can: every document ends in constant columns, where the query has the threshold, negated. The score of
a product p is p + 1, or 1 / (1 - p) below 0. So what is under the threshold scores nearly 0, and keeps its order.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import squares, subsample
from esmm.model.storage import key, stored_as

CONSTANT, COLUMNS = 119, 16
SAMPLE = 256
_FEWEST_ABOVE = 3
"""The very best of the sample may be the document that is wanted, which says nothing about the rest."""


@dataclass(frozen=True, slots=True)
class HingedQuery:
    vector: NDArray[np.int8]
    unit: float
    """The score for an inner product that is 1 above the threshold."""
    threshold: float


@stored_as("hinge")
class Hinge:
    scale: float = key("scale")
    sample: NDArray[np.int8] = key("sample")
    """(documents, columns) from which a query's threshold is estimated."""

    @classmethod
    def fit(cls, vectors: Floats, rng: np.random.Generator) -> "Hinge":
        headroom = 1 + 2 / np.sqrt(len(vectors))  # A handful of vectors say little about those to come.
        peak = np.quantile(np.abs(vectors).max(axis=1), 0.99) * headroom
        # No longer than the constant columns, which must be able to cancel any inner product.
        scale = float(CONSTANT / (max(peak, np.sqrt(squares(vectors).max() / COLUMNS)) or 1))
        return cls(scale, to_bytes(vectors[subsample(len(vectors), SAMPLE, rng)] * scale))

    @property
    def width(self) -> int:
        return int(self.sample.shape[1]) + COLUMNS

    def documents(self, vectors: Floats, seeds: NDArray[np.uint32]) -> NDArray[np.int8]:
        """Each seed moves pairs of the constant columns apart, which no query notices.

        Many identical vectors would cut an HNSW graph into pieces.
        """
        noise = scrambled(seeds, COLUMNS // 2)
        steps = (noise.argsort(axis=1) + 1) * np.where(noise & 256, 1, -1)
        constants = np.hstack([CONSTANT + steps, CONSTANT - steps]).astype(np.int8)
        return np.hstack([to_bytes(vectors * self.scale), constants])

    def threshold(self, query: Floats, share: float) -> float:
        """The inner product that about this share of the documents exceed."""
        products = self._sample @ query
        rank = min(max(round(share * len(products)), _FEWEST_ABOVE), len(products))
        return float(np.partition(products, -rank)[-rank]) / self.scale

    def query(self, query: Floats, threshold: float) -> HingedQuery:
        wanted = -threshold * self.scale / (CONSTANT * COLUMNS)
        gain = 127 / max(float(np.abs(query).max()), abs(wanted), 1e-30)
        step = math.ceil(wanted * gain - 1e-3)  # Rounding up lowers the threshold, and so drops no evidence.
        vector = np.concatenate([to_bytes(query * np.float32(gain)), np.full(COLUMNS, step, np.int8)])
        unit = gain * self.scale
        return HingedQuery(vector, unit, -step * CONSTANT * COLUMNS / unit)

    @cached_property
    def _sample(self) -> Floats:
        return self.sample.astype(np.float32)


def to_bytes(values: Floats) -> NDArray[np.int8]:
    rounded: NDArray[np.int8] = np.minimum(np.maximum(np.rint(values), -127), 127).astype(np.int8)
    return rounded


def scrambled(seeds: NDArray[np.uint32], count: int) -> NDArray[np.uint32]:
    """(seeds, count) numbers that look random, and are always the same for one seed."""
    mixed = seeds[:, None] * (np.arange(1, 2 * count, 2, dtype=np.uint32) * np.uint32(2654435761))
    numbers: NDArray[np.uint32] = (mixed ^ mixed >> 15) * np.uint32(2246822519)
    return numbers
