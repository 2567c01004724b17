"""The words that are guessed for documents without text, so that `auto` can find them by words."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from esmm.documents import Document, Floats, Item
from esmm.model.annotation import Annotator, Annotators, raise_to_best, strongest
from esmm.store.generations import Generation

PART = "annotators"
_MOST_GUESSES = 48


def annotators_of(generation: Generation) -> Annotators | None:
    """None where no item shares a document with words."""
    return generation.part(PART, Annotators) if PART in generation.header.chunks else None


def guessed_words(generation: Generation, documents: Sequence[Document]) -> list[dict[str, float]]:
    """For each document, terms and the roots of their confidences. One that has text speaks for itself.

    The root spreads the low confidences of rare words, which a sum with other scores would else drown.
    """
    silent = [row for row, document in enumerate(documents) if not document.text]
    guesses: list[dict[str, float]] = [{} for _ in documents]
    if not silent or not (annotators := annotators_of(generation)):
        return guesses
    terms = annotators.lexicon.terms
    confidences = np.zeros((len(silent), len(terms)), np.float32)
    for modality, annotator in annotators.modalities.items():
        items = [[item for item in documents[row].items if item.modality == modality] for row in silent]
        raise_to_best(confidences, items, partial(_guess, annotator))
    for row, scores, best in zip(silent, confidences, strongest(confidences, _MOST_GUESSES), strict=True):
        guesses[row] = {terms[word]: round(math.sqrt(scores[word]), 4) for word in best}
    return guesses


def _guess(annotator: Annotator, items: list[Item]) -> Floats:
    return annotator.informative(np.array([item.vector for item in items]))
