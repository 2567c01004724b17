"""A collection as one server shows it. Every read goes through here, and so through `serve --filter`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from esmm.collection import Collection
from esmm.descriptors.words import words
from esmm.documents import Item
from esmm.errors import NotFoundError, UsageError
from esmm.search.filters import UnknownField, all_of, check_names, refused_filter
from esmm.search.hits import Hits
from esmm.search.query import Filter, Query, Ranking
from esmm.store import reading
from esmm.store.connection import Refusal
from esmm.store.generations import Generation
from esmm.store.records import SUMMARY, summary_of

_PATIENCE = 10.0
_MOST_WORDS = 1000
_NO_WORD = "xqzjxqzj"
"""Stands for a text of which no word is left, so that it is treated as any text of unknown words."""
_SHARED_MODES = ("dictionary", "sis")
"""These answer from tables of other documents' words and pictures."""


@dataclass
class Stored:
    """What there is to show of a document."""

    id: str
    items: list[Item]
    meta: dict[str, Any]
    text: str
    thumbnail: str | None

    @property
    def files(self) -> list[Item]:
        """The first item of each file. Requests name a file by its place in this list."""
        firsts: dict[str, Item] = {}
        for item in self.items:
            if item.path:
                firsts.setdefault(item.path, item)
        return list(firsts.values())


class View:
    def __init__(self, collection: Collection, fixed: Sequence[dict[str, Any]]) -> None:
        self.collection = collection
        self.name = collection.name
        self.fixed = list(fixed)

    def generation(self) -> Generation:
        return self.collection.searcher.with_live(lambda live: live, check=True)

    def read(self, body: Mapping[str, Any], *filters: dict[str, Any]) -> Any:
        """Elasticsearch's reply to a search among the documents on show that match the filters."""
        query = all_of([*self.fixed, *filters])
        if "query" in body:
            query["bool"]["must"] = body["query"]
        namespace = self.collection.namespace
        try:
            return reading.search(
                namespace.cluster, namespace.alias, {**body, "query": query}, patience=_PATIENCE
            )
        except Refusal as refusal:
            if refusal.status == 400:
                raise refused_filter(refusal.reason) from None
            if refusal.status == 404:
                raise NotFoundError(f"there is no collection {self.name}") from None
            raise

    def check_names(self, filters: Sequence[Filter]) -> None:
        try:
            self.collection.searcher.with_live(lambda live: check_names(live, filters))
        except UnknownField as error:
            if self.fixed:  # The list of fields is every document's.
                raise UsageError(error.problem) from None
            raise

    def is_empty(self) -> bool:
        self.check_names(self.fixed)
        return not self.read({"size": 0, "track_total_hits": 1})["hits"]["total"]["value"]

    def stored(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Those of the documents that are there."""
        body = {"size": len(ids), "_source": ["text", "thumbnail"], "docvalue_fields": [SUMMARY]}
        hits = self.read(body, {"ids": {"values": list(ids)}})["hits"]["hits"] if ids else []
        return {hit["_id"]: _stored(hit) for hit in hits}

    def document(self, id: str) -> Stored:
        if not (found := self.stored([id])):
            raise NotFoundError(f"{self.name} has no document {id!r}")
        return found[id]

    def search(self, query: Query, ranking: Ranking) -> Hits:
        return self.collection.searcher.search(*self._confined(query, ranking))

    def request(self, query: Query, ranking: Ranking) -> dict[str, Any]:
        return self.collection.searcher.request(*self._confined(query, ranking)).for_applications()

    def _confined(self, query: Query, ranking: Ranking) -> tuple[Query, Ranking]:
        if not self.fixed:
            return query, ranking
        self.check_names([*self.fixed, *ranking.filters])
        if ranking.mode in _SHARED_MODES:
            raise UsageError(f"this server shows part of {self.name}, so it has no mode {ranking.mode}")
        items, unlike_items = self._in_shown_words(query.items), self._in_shown_words(query.unlike_items)
        return (
            replace(query, items=items, unlike_items=unlike_items, within=self.fixed),
            replace(ranking, filters=[*self.fixed, *ranking.filters]),
        )

    def _in_shown_words(self, items: list[Item]) -> list[Item]:
        """Drops the words that no document on show has. A search would reveal whether a hidden one has them."""
        typed = {item: words(item.text)[:_MOST_WORDS] for item in items if item.text}
        terms = list(dict.fromkeys(term for found in typed.values() for term, _ in found))[:_MOST_WORDS]
        if not terms:
            return items
        each = {"filters": {"filters": [{"term": {"esmm.terms": term}} for term in terms]}}
        buckets = self.read({"size": 0, "aggs": {"each": each}})["aggregations"]["each"]["buckets"]
        shown = {term for term, bucket in zip(terms, buckets, strict=True) if bucket["doc_count"]}
        kind = self.generation().kinds.get("text")
        pretrained = kind is None or kind.scaling != "idf"

        def reworded(item: Item) -> Item:
            text = " ".join(word for term, word in typed[item] if term in shown) or _NO_WORD
            # A pretrained model's vector owes nothing to the collection, so it stays.
            return replace(item, path=None, text=text, vector=item.vector if pretrained else None)

        return [reworded(item) if typed.get(item) else item for item in items]


def _stored(hit: dict[str, Any]) -> Stored:
    items, meta = summary_of(hit, parts=True)
    source = hit.get("_source", {})
    thumbnail = source.get("thumbnail", "")
    return Stored(
        hit["_id"],
        items,
        meta,
        source.get("text", ""),
        thumbnail if thumbnail.startswith("data:image/") else None,
    )
