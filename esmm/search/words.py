"""A query's words, and the clauses that find them as a search engine does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from esmm.descriptors.words import SHORTEST_HALF, terms, words
from esmm.documents import Item
from esmm.model.vocabulary import Vocabulary
from esmm.store import dsl
from esmm.store.dsl import Dsl

TERMS, PASSAGE_TERMS = "esmm.terms", "items.terms"
MOST_WORDS = 32
"""Each takes up to 25 of the 1,024 clauses that the smallest cluster allows."""
INEXACT = 0.3
"""What a word counts as the end of a compound, as a prefix or with a typo."""
TOGETHER = 0.25
"""The weight of two words next to each other, beside 1 for the words themselves."""


@dataclass
class Word:
    term: str
    spelling: str
    count: int
    """Of the documents that the fit saw with it. Later ones may have it too."""
    idf: float
    is_typed: bool
    is_last: bool = False
    """It ends a typed text, so it may be unfinished."""
    correction: str | None = None
    compounds: tuple[str, ...] = ()
    """The terms that it makes with the words beside it: "lamp post" is also "lamppost"."""

    def exactly(self, boost: float = 1.0) -> Dsl:
        """Scores by BM25."""
        compounds = (dsl.term(TERMS, each, boost / 2) for each in self.compounds)
        return dsl.best_of([dsl.term(TERMS, self.term, boost), *compounds])

    def in_a_compound(self) -> list[Dsl]:
        return [dsl.term("esmm.tails", self.term)] if self.is_typed and self.spelling.isalpha() else []

    def inexactly(self) -> list[Dsl]:
        found = self.in_a_compound()
        if self.is_last and len(self.spelling) >= SHORTEST_HALF:
            found.append(dsl.prefix(TERMS, self.term))
        return [*found, self.corrected()] if self.correction else found

    def corrected(self) -> Dsl:
        return dsl.match(TERMS, " ".join(terms(self.correction or "")), every=True)

    def in_any_way(self, boost: float = 1.0) -> Dsl:
        """Only the word itself scores."""
        inexact = self.inexactly()
        return dsl.best_of(
            [self.exactly(boost), *([dsl.constant(dsl.sum_of(inexact), 0)] if inexact else [])]
        )


def words_of(texts: Sequence[Item], typed: Sequence[Item], vocabulary: Vocabulary) -> list[Word]:
    """In their order, repeats included."""
    found: list[Word] = []
    for item in texts:
        pairs, is_typed = words(item.text or ""), item in typed
        counts = vocabulary.frequencies(term for term, _ in pairs).tolist()
        own = [
            Word(
                term,
                spelling,
                count,
                math.log1p((vocabulary.documents - count + 0.5) / (count + 0.5)),
                is_typed,
            )
            for (term, spelling), count in zip(pairs, counts, strict=True)
        ]
        if is_typed and 0 < len(own) <= MOST_WORDS:
            _add_alternatives(own, vocabulary)
        found += own
    return found


def _add_alternatives(typed: Sequence[Word], vocabulary: Vocabulary) -> None:
    typed[-1].is_last = True
    for word in typed:
        if not word.count:
            word.correction = vocabulary.correction(word.spelling, unfinished=word.is_last)
    for first, second in pairwise(typed):
        joined = first.spelling + second.spelling
        if joined.isalpha() and len(compound := terms(joined)) == 1:
            first.compounds += (*compound,)
            second.compounds += (*compound,)


def rarest(found: Sequence[Word]) -> list[Word]:
    """Each word once, and no more than a request can take. Those that the fit never saw are dropped first."""
    distinct = list({word.term: word for word in found}.values())
    if len(distinct) <= MOST_WORDS:
        return distinct
    return sorted(distinct, key=lambda word: (not word.count, word.count))[:MOST_WORDS]


def all_words(found: Sequence[Word]) -> Dsl:
    """Matches the documents that have every word, and scores by BM25."""
    return dsl.all_of([word.in_any_way() for word in rarest(found)])


def together(found: Sequence[Word], field: str = TERMS) -> list[Dsl]:
    pairs = dict.fromkeys(f"{first.term} {second.term}" for first, second in pairwise(found[:MOST_WORDS]))
    return [dsl.phrase(field, pair, TOGETHER) for pair in pairs]


def passage_with(found: Sequence[Word], boost: float = 1.0, *, every: bool) -> Dsl:
    """For the items of a long text, a PDF or a video. BM25 over a whole book would hardly notice one passage."""
    some = dsl.match(PASSAGE_TERMS, " ".join(word.term for word in rarest(found)), boost, every=every)
    return dsl.all_of([some], plus=together(found, PASSAGE_TERMS)) if every else some
