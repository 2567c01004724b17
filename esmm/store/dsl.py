"""The kinds of query that a search is made of, written as Query DSL."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Dsl: TypeAlias = dict[str, Any]

EVERYTHING: Dsl = {"match_all": {}}
NOTHING: Dsl = {"match_none": {}}


def term(field: str, value: str, boost: float = 1.0) -> Dsl:
    """Scores by BM25 on a text field, and by the stored weight on a `sparse_vector`."""
    return {"term": {field: {"value": value, "boost": boost}}}


def any_term(field: str, values: Iterable[str], boost: float = 1.0) -> Dsl:
    """Scores `boost`, however many of the values a document has."""
    return {"terms": {field: list(values), "boost": boost}}


def prefix(field: str, value: str) -> Dsl:
    return {"prefix": {field: value}}


def match(field: str, text: str, boost: float = 1.0, *, every: bool = False) -> Dsl:
    """The sum over the text's tokens. With `every`, a document needs them all."""
    return {"match": {field: {"query": text, "boost": boost, "operator": "and" if every else "or"}}}


def phrase(field: str, text: str, boost: float = 1.0) -> Dsl:
    return {"match_phrase": {field: {"query": text, "boost": boost}}}


def ids(values: Iterable[str]) -> Dsl:
    return {"ids": {"values": list(values)}}


def constant(query: Dsl, score: float) -> Dsl:
    return {"constant_score": {"filter": query, "boost": score}}


def best_of(queries: Sequence[Dsl]) -> Dsl:
    return queries[0] if len(queries) == 1 else {"dis_max": {"queries": list(queries)}}


def sum_of(queries: Sequence[Dsl], *, within: Sequence[Dsl] = ()) -> Dsl:
    """Matches what any of the queries does, among the documents that pass all of `within`."""
    if len(queries) < 2 and not within:
        return queries[0] if queries else NOTHING
    return {"bool": {"should": list(queries), "minimum_should_match": 1, "filter": list(within)}}


def all_of(queries: Sequence[Dsl], *, plus: Sequence[Dsl] = (), unless: Sequence[Dsl] = ()) -> Dsl:
    """Matches what all the queries do and none of `unless`. Their scores are summed, with those of `plus`."""
    parts = {"must": queries, "should": plus, "must_not": unless}
    return {"bool": {name: list(each) for name, each in parts.items() if each}}


def none_of(*queries: Dsl) -> Dsl:
    return all_of([], unless=queries)


def best_item(query: Dsl, boost: float = 1.0, *, fetch: str | None = None) -> Dsl:
    """Scores a document by its best item. `fetch` asks for that item's value of a field."""
    nested = {"path": "items", "query": query, "score_mode": "max", "boost": boost}
    if fetch:
        nested["inner_hits"] = {"size": 1, "_source": False, "docvalue_fields": [fetch]}
    return {"nested": nested}


def named(name: str, query: Dsl) -> Dsl:
    """A hit then says whether it matched the query, and what that added."""
    return {"bool": {"must": query, "_name": name}}


def knn(field: str, vector: str, k: int, boost: float = 1.0, within: Sequence[Dsl] = ()) -> Dsl:
    """The body of a `knn` query, or of a top-level clause."""
    clause = {"field": field, "query_vector": vector, "k": k, "num_candidates": k, "boost": boost}
    return clause | {"filter": list(within)} if within else clause
