"""The structure of Query DSL: the queries inside a query, and the fields that they name."""

import binascii
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import orjson

from esmm.documents import several
from esmm.errors import UsageError
from esmm.search.filters import lucene
from esmm.search.filters.lucene import Clause
from esmm.store.dsl import Dsl

Leaf: TypeAlias = Callable[[str, Dsl, str | None], Dsl]
"""Takes a query's kind and body, and the path of the `nested` query that it is in."""

_COMPOUND = frozenset(
    {"bool", "constant_score", "dis_max", "boosting", "function_score", "script_score", "nested"}
)
_INNER = frozenset({"must", "must_not", "should", "filter", "queries", "query", "positive", "negative"})
EQUALITIES = frozenset({"term", "match", "match_phrase"})
_KEYED_BY_FIELD = EQUALITIES | {
    *("terms", "terms_set", "range", "prefix", "wildcard", "regexp", "fuzzy"),
    *("match_phrase_prefix", "match_bool_prefix", "intervals", "span_term"),
}
OVER_FIELDS = frozenset({"query_string", "simple_query_string", "multi_match", "combined_fields"})
COMMON = frozenset({"boost", "_name"})
"""The options that any query may have."""


def names_in(query: Dsl) -> list[str]:
    """The fields that the usual kinds of query name."""
    names: list[str] = []

    def note(kind: str, body: Dsl, within: str | None) -> Dsl:
        names.extend([*several(within), *names_of(kind, body)])
        return {}

    rewritten(query, note)
    return list(dict.fromkeys(names))


def names_of(kind: str, body: Dsl) -> Iterator[str]:
    if kind in _KEYED_BY_FIELD:
        yield from (name for name in body if name not in COMMON or len(body) == 1)
    elif kind == "exists":
        yield str(body.get("field"))
    elif kind in OVER_FIELDS:
        yield from (name.partition("^")[0] for name in default_fields(body))
        if kind == "query_string":
            yield from (leaf.field for leaf in parsed(body).leaves() if leaf.field)


def default_fields(body: Dsl) -> list[str]:
    return [str(name) for key in ("fields", "default_field") for name in several(body.get(key))]


def parsed(body: Dsl) -> Clause:
    return lucene.parse(str(body.get("query")), str(body.get("default_operator", "OR")).upper())


def rewritten(query: Any, leaf: Leaf, within: str | None = None) -> Any:
    """A query, with `leaf` applied to each that holds no others. Elasticsearch will refuse what is malformed."""
    if isinstance(query, list):
        return [rewritten(each, leaf, within) for each in query]
    if not isinstance(query, dict) or len(query) != 1:
        return query
    [(kind, body)] = query.items()
    if not isinstance(body, dict):
        return query
    if kind == "wrapper":
        try:
            return rewritten(orjson.loads(binascii.a2b_base64(body["query"])), leaf, within)
        except (KeyError, TypeError, ValueError, RecursionError):
            raise UsageError("a wrapper query must hold JSON in Base64") from None
    if kind not in _COMPOUND:
        return leaf(kind, body, within)
    within = str(body.get("path")) if kind == "nested" else within

    def inner(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        return {
            key: rewritten(value, leaf, within) if key in _INNER else value for key, value in part.items()
        }

    functions = {"functions": list(map(inner, several(body["functions"])))} if "functions" in body else {}
    return {kind: inner(body) | functions}
