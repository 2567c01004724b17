"""The fitted scheme: what pictures show, and how each word is linked to a document."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats, Item
from esmm.model.annotation import Annotator, Lexicon, strongest
from esmm.model.arrays import Indices
from esmm.model.sis.maps import Map
from esmm.model.sis.naming import Naming
from esmm.model.storage import key, stored_as

IN_TEXT = 2.0
"""What a link gains when the text has the word: more than a picture can earn without it."""
RELATED = 0.6
"""What showing a fully correlated word is worth, where showing the word itself is worth 1."""
_LEAST_RELATION = 0.02
_MOST_LINKS = 48


@stored_as("sis-keywords")
class Keywords:
    """Describes a picture by the visual keywords of its regions, beside its descriptor."""

    maps: Mapping[str, Map] = key("maps")
    usual: Floats = key("usual")
    """The mean picture's keywords, for one that came as a vector and has no regions."""
    weight: float = key("weight")

    def features(self, pictures: Sequence[Item]) -> Floats:
        keywords = np.tile(self.usual, (len(pictures), 1))
        cut = {row: item.regions for row, item in enumerate(pictures) if item.regions is not None}
        if cut and self.maps:
            keywords[list(cut)] = np.hstack(
                [each.keywords(list(cut.values())) for each in self.maps.values()]
            )
        return np.hstack(
            [self.weight * keywords, np.array([item.vector for item in pictures])], dtype=np.float32
        )


@dataclass
class Links:
    """The words that find one document, and how strongly."""

    direct: dict[str, float] = field(default_factory=dict)
    relational: dict[str, float] = field(default_factory=dict)
    """By `relation_key`. Each word has only its best way."""
    confirmed: list[str] = field(default_factory=list)
    """The text's words that the pictures bear out, in either way. Its others find it inferentially."""


@stored_as("sis-graph")
class Graph:
    """All that a query of words needs. It is a fraction of the scheme's size."""

    lexicon: Lexicon = key("lexicon")
    naming: Naming = key("naming")
    visual: NDArray[np.bool_] = key("visual")
    """(words,) the others are abstract."""
    neighbours: Indices = key("neighbours")
    """(words, n)"""
    correlations: Floats = key("correlations")
    """(words, n) the overall correlation with each neighbour; 0 where there is no path."""

    @property
    def visual_words(self) -> list[str]:
        return [self.lexicon.names[number] for number in np.flatnonzero(self.visual)]

    def is_visual(self, term: str) -> bool:
        return term in self.lexicon.numbers and bool(self.visual[self.lexicon.numbers[term]])

    def related(self, term: str) -> list[int]:
        number = self.lexicon.numbers[term]
        return [int(via) for via in self.neighbours[number, self.correlations[number] >= _LEAST_RELATION]]

    def links(self, shown: Floats, text: Collection[str]) -> Links:
        """`shown` is the document's membership of each word, and `text` the terms beside its pictures."""
        terms = self.lexicon.terms
        written = np.zeros(len(terms), bool)
        written[[self.lexicon.numbers[term] for term in text if self.is_visual(term)]] = True
        hard = written & (shown > 0)
        through = np.where(hard, 1, shown)[self.neighbours] * self.correlations
        relation = through.max(axis=1)
        relation[relation < _LEAST_RELATION] = 0
        soft = written & ~hard & (relation > 0)

        links = Links(confirmed=[terms[word] for word in np.flatnonzero(hard | soft)])
        scores = np.stack([shown + IN_TEXT * hard, RELATED * relation + IN_TEXT * soft]).round(4)
        direct, relational = scores.tolist()
        best_direct, best_relational = strongest(scores, _MOST_LINKS + len(links.confirmed))
        vias = self.neighbours[best_relational, through[best_relational].argmax(axis=1)]
        links.direct = {terms[word]: direct[word] for word in best_direct}
        for word, via in zip(best_relational, vias, strict=True):
            links.relational[relation_key(terms[word], terms[via])] = relational[word]
        return links


@stored_as("sis-sight")
class Sight:
    """Tells which visual words a picture shows."""

    keywords: Keywords = key("keywords")
    annotator: Annotator = key("annotator")
    visual: NDArray[np.bool_] = key("visual")

    def memberships(self, pictures: Sequence[Item], *, unseen: bool = False) -> Floats:
        """(pictures, words) from 0 to 1. With `unseen`, a picture's own text is left out."""
        return self.annotator.informative(self.keywords.features(pictures), unseen=unseen) * self.visual


def relation_key(term: str, via: str) -> str:
    return f"{term} {via}"
