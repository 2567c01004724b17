"""A plan as the one Elasticsearch request that ranks a search."""

from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

from esmm.errors import UsageError
from esmm.search import fields
from esmm.search.filters import has_nested, scoring_query
from esmm.search.plan import Nearest, Plan, correction_name
from esmm.search.prepared import PreparedQuery
from esmm.search.query import MOST_FACET_VALUES, UNSURE, WIDEST_WINDOW
from esmm.store import dsl
from esmm.store.dsl import Dsl
from esmm.store.records import SUMMARY

_BULKY = ["embedding", "esmm", "items.flat", "items.joint", "items.look", "items.surrogate", "items.terms"]
_FEW_SEGMENTS = 2_000_000
"""Documents. Past this, it matters more that only a top-level `knn` searches the segments side by side."""
_ANY_SCORE = 1e-30
"""From Elasticsearch 9.2, a `knn` query on a flat field also matches documents with no vector, at score 0."""


@dataclass
class Request:
    query: PreparedQuery
    plan: Plan

    def __post_init__(self) -> None:
        ranking = self.query.ranking
        if ranking.query is not None:
            self.plan.clauses["query"] = scoring_query(self.query.generation, ranking.query)
        deepest = ranking.candidates if self.query.items else WIDEST_WINDOW
        if ranking.offset + ranking.k > deepest:
            advice = "ask for a wider --window, and use the same one for every page"
            raise UsageError(
                f"hit {ranking.offset + ranking.k:,} is past the window of {deepest:,} candidates; "
                + (advice if deepest < WIDEST_WINDOW else "narrow the search with a filter")
            )

    @property
    def index(self) -> str:
        """The generation's own alias: after a refit the request fails, and never meets another model's vectors."""
        generation = self.query.generation
        return generation.namespace.of("search", generation.id)

    @property
    def is_explained(self) -> bool:
        return self.query.ranking.explain or self.plan.explained

    @property
    def parameters(self) -> dict[str, Any]:
        """Words must be as rare on one shard as on another. A top-level `knn` sees to that by itself."""
        several_shards = self.query.generation.header.shards != 1
        return {"search_type": "dfs_query_then_fetch"} if several_shards and "knn" not in self.body else {}

    @cached_property
    def body(self) -> Dsl:
        """Less what to fetch of each hit."""
        query, plan, ranking = self.query, self.plan, self.query.ranking
        # The id settles ties alike on every replica.
        body: Dsl = {"size": ranking.k, "sort": [{"_score": "desc"}, {"esmm.id": "asc"}]}
        if ranking.offset:
            body["from"] = ranking.offset
        least = ranking.min_confidence
        if ranking.sort:
            body["sort"] = [*fields.sort_by(query.generation, ranking.sort), *body["sort"]]
            # Sorting would bring the least likely candidates to the top, so it takes only the matches.
            if plan.only_words and plan.all_words:
                body["post_filter"] = self._matches()
            else:
                least = least or UNSURE
        if ranking.collapse:
            body["collapse"] = {"field": fields.collapse_field(query.generation, ranking.collapse)}
        if not query.items and not plan.clauses:
            body["query"] = dsl.constant(dsl.all_of(query.filters or [dsl.EVERYTHING]), 1.0)
        else:
            names = plan.clauses if self.is_explained else starmap(correction_name, plan.corrections.items())
            named = {name: dsl.named(name, plan.clauses[name]) for name in names}
            body |= self._scoring(plan.nearest, list((plan.clauses | named).values()))
            if not query.generation.header.skips_safely:
                body["track_total_hits"] = True
        if least and query.items:
            body["min_score"] = max(plan.least_score(least), _ANY_SCORE)
        if aggregations := self._aggregations():
            body["aggs"] = aggregations
        return body

    @property
    def counts_hits(self) -> bool:
        ranking = self.query.ranking
        return bool(ranking.facets or ranking.sort or not self.query.items)

    def for_applications(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "body": self.body | {"_source": {"excludes": list(_BULKY)}},
            **self.parameters,
        }

    def for_ids(self) -> Dsl:
        """The score and the id come back as the last two sort values."""
        return {"track_total_hits": self.counts_hits} | self.body | {"stored_fields": "_none_"}

    def for_summaries(self) -> Dsl:
        """A doc value spares the server unpacking and parsing each hit's `_source`."""
        return self.for_ids() | {"docvalue_fields": [SUMMARY]}

    def for_share(self, nearest: Nearest, ids: list[str]) -> Dsl:
        """One `knn` clause by itself, since Elasticsearch reports only the shares of ordinary queries."""
        return self._scoring([nearest], []) | {
            "post_filter": dsl.ids(ids),
            "size": len(ids),
            "_source": False,
        }

    def _scoring(self, nearest: list[Nearest], clauses: list[Dsl]) -> Dsl:
        """The part of a body that sums the scores."""
        query, header = self.query, self.query.generation.header
        filters, window = query.filters, query.ranking.candidates
        knn = [
            dsl.knn(each.field, each.vector, window, each.boost, [*filters, *each.within]) for each in nearest
        ]
        ordinary = [dsl.sum_of(clauses, within=filters)] if clauses else []
        # Top-level clauses cost the server one more phase. But only they take the nearest over all shards, match
        # just the nearest on every version, and apply a filter on nested objects to items.
        one_phase = header.shards == 1 and header.documents <= _FEW_SEGMENTS and not self.counts_hits
        if knn and (not one_phase or (filters and has_nested(filters))):
            return {"knn": knn} | ({"query": ordinary[0]} if ordinary else {})
        summed = {"query": dsl.sum_of([*ordinary, *map(_as_query, nearest, knn)])}
        return summed | {"min_score": _ANY_SCORE} if knn else summed

    def _matches(self) -> Dsl:
        return dsl.sum_of(list(filter(None, [self.plan.all_words, self.plan.clauses.get("query")])))

    def _aggregations(self) -> Dsl:
        query, plan = self.query, self.plan
        facets = {
            f"facet {at}": fields.facet(query.generation, name, MOST_FACET_VALUES)
            for at, name in enumerate(query.ranking.facets)
        }
        aggregations = dict(facets)
        if facets and plan.all_words:
            aggregations["matches"] = {"filter": self._matches(), "aggs": facets}
        # A document that has a word is a candidate, so the candidates tell whether any has.
        if plan.doubted and not query.ranking.min_confidence and not query.ranking.sort:
            aggregations["doubted"] = {"filters": {"filters": list(plan.doubted.values())}}
        return aggregations


def _as_query(nearest: Nearest, knn: Dsl) -> Dsl:
    # Lucene walks all of a flat field's vectors, unless the filter keeps no more than `num_candidates`.
    query = {"knn": knn | {"num_candidates": WIDEST_WINDOW} if nearest.is_narrow else knn}
    return dsl.best_item(query) if nearest.field.startswith("items.") else query
