"""The one Elasticsearch request that ranks a search."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from esmm.search.probe import Knn, Plan, Probe
from esmm.search.query import WIDEST_WINDOW

_BULKY = [
    "embedding",
    "esmm",
    "items.flat",
    "items.joint",
    "items.regions",
    "items.surrogate",
    "items.vector",
]
_FEW_SEGMENTS = 2_000_000
"""Documents. Past this, it matters more that only a top-level `knn` searches the segments side by side."""


@dataclass
class Request:
    probe: Probe
    ranked: dict[str, Any]
    """The body, less what to fetch of each hit."""
    explained: bool
    plan: Plan

    @property
    def index(self) -> str:
        """The generation's own alias: after a refit the request fails, and never meets another model's vectors."""
        generation = self.probe.generation
        return generation.namespace.of("search", generation.id)

    def for_applications(self) -> dict[str, Any]:
        return {"index": self.index, "body": self.ranked | {"_source": {"excludes": list(_BULKY)}}}

    def for_ids(self) -> dict[str, Any]:
        """The id comes back as a sort value."""
        return self.ranked | {"stored_fields": "_none_", "track_total_hits": False}

    def for_summaries(self) -> dict[str, Any]:
        """A doc value spares the server unpacking and parsing each hit's `_source`."""
        return self.for_ids() | {"docvalue_fields": ["esmm.card"]}


def build(probe: Probe) -> Request:
    ranking = probe.ranking
    mode = ranking.mode or ("space" if probe.generation.settings.method == "paper" else "auto")
    plan: Plan = import_module(f"esmm.search.{mode}").plan(probe)
    # The id settles ties alike on every replica.
    ranked: dict[str, Any] = {"size": ranking.k, "sort": [{"_score": "desc"}, {"esmm.id": "asc"}]}
    if ranking.offset:
        ranked["from"] = ranking.offset
    return Request(probe, ranked | scoring(probe, plan), ranking.explain or plan.explained, plan)


def scoring(probe: Probe, plan: Plan) -> dict[str, Any]:
    """The part of a body that sums the plan's scores."""
    header, queries = probe.generation.header, []
    if plan.should:
        queries.append({"bool": {"should": plan.should, "minimum_should_match": 1, "filter": probe.filters}})
    if plan.knn and (header.shards != 1 or header.documents > _FEW_SEGMENTS):
        # Only top-level clauses take the nearest over all shards. They cost the server one more phase.
        return {"knn": [each.clause for each in plan.knn]} | ({"query": queries[0]} if queries else {})
    queries += map(_as_query, plan.knn)
    return {"query": {"bool": {"should": queries}} if queries else {"match_none": {}}}


def _as_query(knn: Knn) -> dict[str, Any]:
    # Lucene walks all of a flat field's vectors, unless the filter keeps no more than `num_candidates`.
    query = {"knn": knn.clause | {"num_candidates": WIDEST_WINDOW} if knn.is_narrow else knn.clause}
    if knn.clause["field"].startswith("items."):
        return {"nested": {"path": "items", "query": query, "score_mode": "max"}}
    return query
