"""A user's filter as Query DSL, and a check of the fields that it names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from esmm.documents import several
from esmm.errors import UsageError
from esmm.plain import as_json
from esmm.search import lucene
from esmm.search.query import Filter
from esmm.store.generations import Generation
from esmm.store.metadata import RESERVED, field_types

_JSON = re.compile(r'\s*\{\s*["}]')
_KEYED_BY_FIELD = frozenset(
    {"term", "terms", "range", "prefix", "wildcard", "regexp", "fuzzy", "match", "match_phrase"}
)
_OVER_FIELDS = frozenset({"query_string", "simple_query_string", "multi_match"})
_NESTING = frozenset({"bool", "must", "must_not", "should", "filter", "constant_score", "dis_max", "queries"})
_ADVICE = {
    "parse query": '; quote a value that has spaces or punctuation, as in folder:"a/b"',
    "For input string": "; the field holds numbers, and NAME.keyword matches any words among them",
}


class UnknownField(UsageError):
    """A filter names a field that the collection lacks. The message goes on to list those that it has."""

    def __init__(self, problem: str, known: Sequence[str]) -> None:
        super().__init__(problem, known)
        self.problem, self.known = problem, known

    def __str__(self) -> str:
        return f"{self.problem}; it has {', '.join(self.known[:30]) or 'no metadata'}"


def to_query(filter: Filter) -> dict[str, Any]:
    """Lucene query-string syntax, or Query DSL as a mapping or as JSON."""
    if not isinstance(filter, str | Mapping):
        raise UsageError("a filter is a string such as 'year:>2019', or Query DSL as a dict")
    try:
        if isinstance(filter, Mapping):
            query: dict[str, Any] = as_json(dict(filter))
        elif _JSON.match(filter):
            query = orjson.loads(filter)
        else:
            lucene.check(filter)
            # A lenient query would find nothing, and say nothing, when a value is of the wrong type.
            query = {"query_string": {"query": as_json(filter), "lenient": False}} if filter.strip() else {}
    except (orjson.JSONDecodeError, TypeError) as error:
        raise UsageError(f"the filter is not valid JSON: {error}") from None
    if not query:  # Most likely an unset variable, and ignoring it would show everything.
        raise UsageError("the filter is empty; to search everything, leave it out")
    return query


def all_of(filters: list[dict[str, Any]]) -> dict[str, Any]:
    return {"bool": {"filter": filters}}


def check_names(generation: Generation, filters: Sequence[Filter]) -> None:
    """Elasticsearch takes most queries on an unknown field to match nothing, so `NOT privat:1` would keep all."""
    names = sorted({name for filter in filters for name in names_in(to_query(filter)) if "*" not in name})
    namespace = generation.namespace
    if names and not (generation.fields and all(_exists(name, generation.fields) for name in names)):
        generation.fields = sorted(field_types(namespace.cluster, namespace.of("search", generation.id)))
    for name in names:
        if not _exists(name, generation.fields):
            raise UnknownField(f"{namespace.name} has no field {name!r} to filter on", generation.fields)
        if name.partition(".")[0] in RESERVED and _exists(f"meta_{name}", generation.fields):
            raise UsageError(f"{name} is a field of esmm's own; to filter on the metadata, write meta_{name}")
        if (
            name.partition(".")[0] == "items"
        ):  # Within a `knn` clause, it would silently match something else.
            raise UsageError("a filter cannot look into `items`; filter on `modalities` or the metadata")


def refused_filter(reason: str) -> UsageError:
    """What to tell the user when Elasticsearch refuses a filter for this reason."""
    advice = next((advice for sign, advice in _ADVICE.items() if sign in reason), "")
    return UsageError(f"the filter is wrong: {reason}{advice}")


def names_in(query: Any) -> Iterator[str]:
    """The fields that the usual kinds of query name."""
    if isinstance(query, list):
        for each in query:
            yield from names_in(each)
    for kind, body in query.items() if isinstance(query, dict) else ():
        if kind in _NESTING:
            yield from names_in(body)
        elif not isinstance(body, dict):
            continue
        elif kind in _KEYED_BY_FIELD:
            yield from body.keys() - ({"boost", "_name"} if len(body) > 1 else set())
        elif kind == "nested":
            yield str(body.get("path"))
        elif kind == "exists":
            yield str(body.get("field"))
        elif kind in _OVER_FIELDS:
            named = [*several(body.get("fields")), *several(body.get("default_field"))]
            yield from (str(name).partition("^")[0] for name in named)
            if kind == "query_string":
                yield from lucene.fields_in(str(body.get("query")))


def _exists(name: str, fields: Sequence[str]) -> bool:
    if name.partition(".")[0] in RESERVED or name == "_id":
        return True
    return any(name in (field, f"{field}.keyword") or field.startswith(f"{name}.") for field in fields)
