"""Suggesting words for an item, and finding documents by the words that were guessed for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from esmm.descriptors.toolkit import failure
from esmm.documents import Item
from esmm.errors import UsageError
from esmm.model.annotation import strongest
from esmm.model.vocabulary import Vocabulary
from esmm.search.probe import Probe, vectors
from esmm.store import annotations
from esmm.store.encoding import item_words
from esmm.store.generations import Generation

_MOST_TERMS = 64
_GUESSES = 2.0
"""What a document gains by being sure to suit all the query's words, where a cosine counts 1."""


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


def word_clauses(probe: Probe) -> Iterator[dict[str, Any]]:
    """For `auto`: scores a document without text by the words guessed for it, and one that has them in full."""
    generation = probe.generation
    typed = item_words(item for item in probe.items if not item.implied)
    if annotations.PART not in generation.header.chunks or probe.known.keys() - {"text"} or not typed:
        return
    terms, rarities = _rarest(generation.vocabulary, list(typed), _MOST_TERMS)
    for term, rarity in zip(terms, rarities, strict=True):
        boost = _GUESSES * probe.weight("text") * rarity
        written = {"constant_score": {"filter": {"term": {"esmm.terms": term}}, "boost": boost}}
        guessed = {"term": {"esmm.guessed": {"value": term, "boost": boost}}}
        name = {"_name": f"suits {typed[term]}"} if probe.ranking.explain else {}
        yield {"dis_max": {"queries": [written, guessed], **name}}


def _rarest(vocabulary: Vocabulary, terms: Sequence[str], most: int) -> tuple[list[str], list[float]]:
    """At most `most` of the terms that the fit saw, and weights that sum to 1."""
    counts = vocabulary.frequencies(terms)
    kept = [at for at in np.argsort(counts, kind="stable") if counts[at]][:most]
    rarities = np.log1p(vocabulary.documents / counts[kept])
    return [terms[at] for at in kept], (rarities / rarities.sum()).tolist()
