"""Reading a collection without ranking it: given documents, counts, ranges and a varied sample."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from esmm.chunks import batched
from esmm.documents import Item
from esmm.search import fields
from esmm.search.filters import refused_filter, translate
from esmm.search.query import Filter
from esmm.search.searcher import Searcher
from esmm.search.words import TERMS
from esmm.store import dsl, reading
from esmm.store.connection import Cluster, Refusal
from esmm.store.generations import Generation
from esmm.store.layout import Namespace
from esmm.store.metadata import Schema
from esmm.store.records import SUMMARY, summary_of

_MOST_FIELDS = 40
_SAMPLE_POOL = 500
"""A sample is drawn from this many random documents."""
_COUNTED = ("keyword", "boolean")
_RANGED = ("date", "double", "float", "half_float", "scaled_float", "long", "integer", "short", "byte")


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
        """The first item of each file."""
        firsts: dict[str, Item] = {}
        for item in self.items:
            if item.path:
                firsts.setdefault(item.path, item)
        return list(firsts.values())


@dataclass
class Contents:
    documents: int
    modalities: dict[str, int]
    values: dict[str, dict[Any, int]]
    """The commonest values of each field of words or booleans, with their counts."""
    ranges: dict[str, tuple[float, float] | tuple[str, str]]
    """The least and greatest value of each field of numbers or dates."""


@dataclass
class Subset:
    """The documents of a collection that pass some filters."""

    searcher: Searcher
    filters: Sequence[Filter]

    def narrowed(self, *filters: Filter) -> "Subset":
        return Subset(self.searcher, [*self.filters, *filters])

    def is_empty(self) -> bool:
        return not self._search({"size": 0, "track_total_hits": 1})["hits"]["total"]["value"]

    def present(self, ids: Sequence[str]) -> set[str]:
        body = {"stored_fields": "_none_", "docvalue_fields": ["esmm.id"]}
        return {hit["fields"]["esmm.id"][0] for hit in self._hits(ids, body)}

    def stored(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Those of the documents that are there."""
        hits = self._hits(ids, {"_source": ["text", "thumbnail"], "docvalue_fields": [SUMMARY]})
        return {hit["_id"]: _stored(hit) for hit in hits}

    def terms_among(self, terms: Sequence[str]) -> set[str]:
        """Those of the terms that some document has."""
        each = {"filters": {"filters": [dsl.term(TERMS, term) for term in terms]}}
        buckets = self._search({"size": 0, "aggs": {"each": each}})["aggregations"]["each"]["buckets"]
        return {term for term, bucket in zip(terms, buckets, strict=True) if bucket["doc_count"]}

    def contents(self, most_values: int) -> Contents:
        def act(live: Generation) -> Contents:
            schema = live.fields = Schema(live.namespace.cluster, live.namespace.of("search", live.id))
            types = {
                name: type
                for name, type in (schema.types | schema.subfields).items()
                if type in _COUNTED + _RANGED
            }
            if "folder" in types:  # Its values are paths, even where they look like years.
                types["folder"] = "keyword"
            names = sorted(types, key=lambda name: (name.count("."), name))[:_MOST_FIELDS]
            counted = ["modalities", *(name for name in names if types[name] in _COUNTED)]
            asked = {name: fields.facet(live, name, most_values) for name in counted}
            asked |= {name: {"stats": {"field": name}} for name in names if name not in asked}
            # An aggregation's name cannot have every character that a field's can.
            numbered = {str(at): each for at, each in enumerate(asked.values())}
            reply = self._search({"size": 0, "track_total_hits": True, "aggs": numbered})
            found = {name: reply["aggregations"][str(at)] for at, name in enumerate(asked)}
            values = {name: counts for name in counted if (counts := fields.facet_counts(found.pop(name)))}
            ranges = {name: _range(stats) for name, stats in found.items() if stats["count"]}
            return Contents(reply["hits"]["total"]["value"], values.pop("modalities", {}), values, ranges)

        return self.searcher.with_live(act)

    def sample(self, seed: int, returns: str | None) -> tuple[list[str], int]:
        """Random ids, ordered so that clusters and mixes of modalities take turns, and the number of documents."""
        shuffled = {"random_score": {"seed": seed, "field": "_seq_no"}, "boost_mode": "replace"}
        body = {
            "query": {"function_score": shuffled},
            "size": _SAMPLE_POOL,
            "track_total_hits": True,
            "stored_fields": "_none_",
            "docvalue_fields": ["esmm.id", "cluster", "modalities"],
        }
        hits = (self.narrowed(dsl.term("modalities", returns)) if returns else self)._search(body)["hits"]
        drawn: Counter[object] = Counter()
        turns = {}
        for found in (hit["fields"] for hit in hits["hits"]):
            groups = (*found["cluster"], tuple(found["modalities"]))
            drawn.update(groups)
            turns[found["esmm.id"][0]] = math.prod(drawn[group] for group in groups)
        return sorted(turns, key=turns.__getitem__), hits["total"]["value"]

    def _hits(self, ids: Sequence[str], body: Mapping[str, Any]) -> list[dict[str, Any]]:
        bodies = ({**body, "size": len(some), "query": dsl.ids(some)} for some in batched(ids, 5000))
        return [hit for each in bodies for hit in self._search(each)["hits"]["hits"]]

    def _search(self, body: Mapping[str, Any]) -> Any:
        def act(live: Generation) -> Any:
            query = dsl.sum_of([body.get("query", dsl.EVERYTHING)], within=translate(live, self.filters))
            try:
                return reading.search(
                    live.namespace.cluster, live.namespace.of("search", live.id), {**body, "query": query}
                )
            except Refusal as refusal:
                raise refused_filter(refusal.reason) if refusal.status == 400 else refusal from None

        return self.searcher.with_live(act)


def check_searchable(cluster: Cluster, names: Sequence[str]) -> None:
    """Raises if one of these collections is absent, closed or short of a shard."""
    for some in batched(names, 30):  # The URL may have 4 kB.
        aliases = ",".join(Namespace(cluster, name).alias for name in some)
        reading.search(cluster, aliases, {"size": 0, "track_total_hits": False}, patience=0)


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


def _range(stats: dict[str, Any]) -> tuple[Any, Any]:
    return stats.get("min_as_string", stats["min"]), stats.get("max_as_string", stats["max"])
