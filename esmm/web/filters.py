"""The filters and queries that a request may bring: those that look at nothing but the document being matched.

Other Query DSL can read any index with the server's credentials (a `terms` lookup, `more_like_this`,
`percolate`, an indexed shape), run a script, or hide such a query (`wrapper`).
"""

from typing import Any

from esmm.documents import several
from esmm.errors import UsageError
from esmm.search.filters import to_query
from esmm.search.query import Filter

_PLAIN = (
    *("exists", "geo_bounding_box", "geo_distance", "ids", "match", "match_all", "match_bool_prefix"),
    *("match_none", "match_phrase", "match_phrase_prefix", "multi_match", "prefix", "query_string", "range"),
    *("simple_query_string", "term", "terms", "wildcard"),
)
_COMPOUND = {
    "bool": (("filter", "must", "must_not", "should"), ("minimum_should_match",)),
    "boosting": (("positive", "negative"), ("negative_boost",)),
    "constant_score": (("filter",), ()),
    "dis_max": (("queries",), ("tie_breaker",)),
    "nested": (("query",), ("path", "score_mode")),
}
"""For each kind, the keys that hold queries, and its other keys."""
_DEEPEST = 10


def checked(given: Filter, noun: str = "filter") -> dict[str, Any]:
    query = to_query(given, noun)
    _check(query, noun, _DEEPEST)
    return query


def _check(query: Any, noun: str, depth: int) -> None:
    if not isinstance(query, dict) or len(query) != 1 or not isinstance(next(iter(query.values())), dict):
        raise UsageError(f'each clause of a {noun} must look like {{"term": {{...}}}}')
    if not depth:
        raise UsageError(f"a {noun} may be nested only {_DEEPEST} deep")
    [(kind, body)] = query.items()
    if kind in _COMPOUND:
        inner, options = _COMPOUND[kind]
        if unknown := body.keys() - {*inner, *options, "boost"}:
            raise UsageError(f"a {kind} clause cannot have {min(unknown)!r}")
        for clauses in map(body.get, inner):
            for clause in [clauses] if isinstance(clauses, dict) else several(clauses):
                _check(clause, noun, depth - 1)
    elif kind not in _PLAIN:
        raise UsageError(
            f"a {noun} cannot use {kind!r}; choose from {', '.join(sorted([*_COMPOUND, *_PLAIN]))}"
        )
    elif kind == "terms" and any(isinstance(values, dict) for values in body.values()):
        raise UsageError("a terms clause must list its values; it cannot look them up")
