"""Suggesting words for an item."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from esmm.descriptors.toolkit import failure
from esmm.documents import Item
from esmm.errors import UsageError
from esmm.model.annotation import strongest
from esmm.search.prepared import vectors
from esmm.store import annotations
from esmm.store.generations import Generation


@dataclass(frozen=True, slots=True)
class Suggestion:
    word: str
    confidence: float
    """The estimated chance that the collection's own text would use the word for this item."""


def suggest(generation: Generation, items: Sequence[Item], k: int = 5) -> list[Suggestion]:
    """The `k` likeliest words for described items that mean one thing, such as the parts of a recording."""
    generation.require_current()
    name, annotators = generation.namespace.name, annotations.annotators_of(generation)
    if k < 1:
        raise UsageError("k must be 1 or more")
    if not items:
        raise UsageError("there is nothing to annotate; give a file or a vector")
    if annotators is None:
        raise UsageError(
            f"{name} has no words to suggest: none of its items had text beside it when it was fitted; "
            f"add some, then run `esmm fit {name}`"
        )
    parts = []
    for modality in sorted({item.modality for item in items}):
        own = [item for item in items if item.modality == modality]
        if modality not in annotators.modalities:
            reason = f"{name} has learned no words for {modality} items, only for {', '.join(annotators.modalities)}"
            raise failure(own[0], reason) if own[0].path else UsageError(reason)
        parts.append(annotators.modalities[modality].confidences(vectors(own)).mean(axis=0))
    confidences = np.mean(parts, axis=0)
    (best,) = strongest(confidences[None], k)
    return [Suggestion(annotators.lexicon.names[at], round(float(confidences[at]), 4)) for at in best]
