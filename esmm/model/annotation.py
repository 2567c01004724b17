"""Which words suit an item, learned from the items that have words. It needs NumPy alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats, Item
from esmm.model.arrays import homogeneous, nearness_matrix, squares
from esmm.model.storage import key, stored_as

Halves = NDArray[np.float16]

KNOTS = np.array([-0.3, 0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.5])
"""The raw scores at which the calibration is measured."""
_BLOCK = 256
_SLIGHT = 0.005
_FAR = 1e6
_COPY = 0.999
"""A kernel value that only an example itself reaches, after its rounding to half precision."""


@stored_as("lexicon")
class Lexicon:
    """The words that can be suggested, the most used first."""

    terms: list[str] = key("terms")
    """As the literal word index has them: stemmed."""
    names: list[str] = key("names")
    """Each term's usual spelling."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}


@stored_as("annotator")
class Annotator:
    """Kernel ridge regression from one modality's vectors to words.

    A word's raw score is the sum over the examples of weight * exp(-d² / 2), d being the distance after
    `projection`. A rising curve turns it into the share of such suggestions that were right in cross-validation.
    """

    centre: Floats = key("centre")
    projection: Floats = key("projection")
    """(inputs, depth)"""
    examples: Halves = key("examples")
    """(examples, depth)"""
    weights: Halves = key("weights")
    """(examples, words)"""
    influence: Floats = key("influence")
    """(examples,) times an example's weights, this is what its own words add to its scores."""
    shares: Floats = key("shares")
    """(words,) the share of the examples that have each word."""
    rates: Floats = key("rates")
    """The confidence at each of `KNOTS`."""

    def confidences(self, vectors: Floats, *, unseen: bool = False) -> Floats:
        """(items, words) from 0 to 1. With `unseen`, an example is judged as if it had been left out."""
        parts = [self._scores(vectors[at : at + _BLOCK], unseen) for at in range(0, len(vectors), _BLOCK)]
        confidences = np.interp(np.concatenate(parts), KNOTS, self.rates).astype(np.float32)
        confidences[:, self.shares == 0] = 0
        return confidences

    def informative(self, vectors: Floats, *, unseen: bool = False) -> Floats:
        """The confidences, with 0 for each that is slight, or that any item would get as a blind guess."""
        confidences = self.confidences(vectors, unseen=unseen)
        telling: Floats = confidences * (confidences > self.shares.clip(_SLIGHT, 0.5))
        return telling

    def _scores(self, vectors: Floats, unseen: bool) -> Floats:
        with np.errstate(all="ignore"):  # An outlier is merely far from every example.
            points = np.nan_to_num((vectors - self.centre) @ self.projection, nan=_FAR).clip(-_FAR, _FAR)
        likeness = kernel(points, self._nearness_matrix)
        scores: Floats = likeness @ self._weights
        if unseen:
            rows = np.flatnonzero(likeness.max(axis=1) > _COPY)
            own = likeness[rows].argmax(axis=1)
            scores[rows] -= self.influence[own, None] * self._weights[own]
        return scores

    @cached_property
    def _nearness_matrix(self) -> Floats:
        return nearness_matrix(self.examples.astype(np.float32))

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float32)


@stored_as("annotators")
class Annotators:
    """One for each modality that shares documents with words."""

    lexicon: Lexicon = key("lexicon")
    modalities: Mapping[str, Annotator] = key("modalities")


def kernel(points: Floats, examples: Floats) -> Floats:
    """exp(-d² / 2) from each point to each example, the examples being given as their `nearness_matrix`."""
    exponents = homogeneous(points) @ examples
    exponents -= 0.5 * squares(points)[:, None]
    np.clip(exponents, -30, 0, out=exponents)  # smaller numbers would be subnormal in products, and slow
    np.exp(exponents, out=exponents)
    return exponents


def strongest(scores: Floats, count: int) -> list[list[int]]:
    """For each row, the columns of its `count` highest scores that are above 0, the highest first."""
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    found = np.count_nonzero(scores > 0, axis=1).tolist()
    return [row[:length] for row, length in zip(columns.tolist(), found, strict=True)]


def raise_to_best(
    scores: Floats, items: Sequence[Sequence[Item]], judge: Callable[[list[Item]], Floats]
) -> None:
    """Raise each row of `scores` to the highest that `judge` gives to any of that row's items."""
    rows = [row for row, own in enumerate(items) for _ in own]
    if rows:
        for row, judged in zip(rows, judge([item for own in items for item in own]), strict=True):
            np.maximum(scores[row], judged, out=scores[row])
