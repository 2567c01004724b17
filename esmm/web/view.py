"""A collection as one caller sees it. Every read goes through here, and so through the caller's filters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from esmm.collection import Collection
from esmm.descriptors.words import words
from esmm.documents import Item
from esmm.errors import NotFoundError, UsageError
from esmm.search.browsing import Stored, Subset
from esmm.search.hits import Hits
from esmm.search.query import Filter, Query, Ranking
from esmm.store.generations import Generation
from esmm.web.access import Caller

_MOST_WORDS = 1000
_MOST_NAMED = 5
_NO_WORD = "xqzjxqzj"
"""Stands for a text of which no word is left, so that it is treated as any text of unknown words."""
_SHARED_MODES = ("dictionary", "sis")
"""These answer from tables of other documents' words and pictures."""


class View:
    def __init__(self, collection: Collection, caller: Caller, fixed: Sequence[Filter]) -> None:
        self.collection = collection
        self.name = collection.name
        self.caller = caller
        self.fixed = list(fixed)
        """The server's filter and the caller's own."""
        self.shown = Subset(collection.searcher, self.fixed)

    def generation(self, *, check: bool = True) -> Generation:
        return self.collection.searcher.with_live(lambda live: live, check=check)

    def document(self, id: str) -> Stored:
        if not (found := self.shown.stored([id])):
            raise NotFoundError(f"{self.name} has no document {id!r}")
        return found[id]

    def search(self, query: Query, ranking: Ranking) -> Hits:
        query, ranking, dropped = self._confined(query, ranking)
        hits = self.collection.searcher.search(query, ranking)
        hits.notes = [note for note in hits.notes if _NO_WORD not in note]
        if dropped:
            hits.notes.insert(
                0, "no document has " + " or ".join(f'"{word}"' for word in dropped[:_MOST_NAMED])
            )
        return hits

    def request(self, query: Query, ranking: Ranking) -> dict[str, Any]:
        query, ranking, _ = self._confined(query, ranking)
        return self.collection.searcher.request(query, ranking).for_applications()

    def _confined(self, query: Query, ranking: Ranking) -> tuple[Query, Ranking, list[str]]:
        """The search under the fixed filters, and the typed words that it has lost.

        A word that no shown document has is dropped, or the hits would reveal whether a hidden one has it.
        """
        if not self.fixed:
            return query, ranking, []
        if ranking.mode in _SHARED_MODES:
            raise UsageError(f"only part of {self.name} is shown, so there is no mode {ranking.mode}")
        typed = {item: words(item.text) for item in (*query.items, *query.unlike_items) if item.text}
        terms = list(dict.fromkeys(term for found in typed.values() for term, _ in found))[:_MOST_WORDS]
        shown = self.shown.terms_among(terms) if terms else set()
        kind = self.generation(check=False).kinds.get("text")
        pretrained = kind is None or kind.scaling != "idf"

        def reworded(item: Item) -> Item:
            if all(term in shown for term, _ in typed.get(item, ())):
                return item
            text = " ".join(word for term, word in typed[item] if term in shown) or _NO_WORD
            # A pretrained model's vector owes nothing to the collection, so it stays.
            return replace(item, path=None, text=text, vector=item.vector if pretrained else None)

        dropped = (word for item in query.items for term, word in typed.get(item, ()) if term not in shown)
        items, unlike_items = list(map(reworded, query.items)), list(map(reworded, query.unlike_items))
        return (
            replace(query, items=items, unlike_items=unlike_items, within=self.fixed),
            replace(ranking, filters=[*self.fixed, *ranking.filters]),
            [] if pretrained else list(dict.fromkeys(dropped)),
        )
