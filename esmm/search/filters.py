"""A user's filter or query as the Query DSL that is sent.

Its fields are checked, because Elasticsearch takes an unknown one to match nothing, so `NOT privat:1` would
keep all. Its comparisons of metadata are rewritten by `comparisons`, and all else is left as it is.
"""

import binascii
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import orjson

from esmm.documents import several
from esmm.errors import UsageError
from esmm.plain import as_json
from esmm.search import lucene
from esmm.search.comparisons import Dsl, Incomparable, any_of, between, equal
from esmm.search.fields import UnknownField as UnknownField
from esmm.search.fields import schema_for
from esmm.search.lucene import Clause
from esmm.search.query import Filter
from esmm.store.generations import Generation
from esmm.store.metadata import Schema
from esmm.store.values import Scalar, spelling

Leaf: TypeAlias = Callable[[str, Dsl, str | None], Dsl]
"""Takes a query's kind and body, and the path of the `nested` query that it is in."""

_JSON = re.compile(r'\s*\{\s*["}]')
_COMPOUND = frozenset(
    {"bool", "constant_score", "dis_max", "boosting", "function_score", "script_score", "nested"}
)
_INNER = frozenset({"must", "must_not", "should", "filter", "queries", "query", "positive", "negative"})
_EQUALITIES = frozenset({"term", "match", "match_phrase"})
_KEYED_BY_FIELD = _EQUALITIES | {
    *("terms", "terms_set", "range", "prefix", "wildcard", "regexp", "fuzzy"),
    *("match_phrase_prefix", "match_bool_prefix", "intervals", "span_term"),
}
_OVER_FIELDS = frozenset({"query_string", "simple_query_string", "multi_match", "combined_fields"})
_COMMON = frozenset({"boost", "_name"})
"""The options that any query may have."""


def to_query(filter: Filter, noun: str = "filter") -> Dsl:
    """Lucene query-string syntax, or Query DSL as a mapping or as JSON. `translate` makes it fit to send."""
    if not isinstance(filter, str | Mapping):
        raise UsageError(f"a {noun} is a string such as 'year:>2019', or Query DSL as a dict")
    try:
        if isinstance(filter, Mapping):
            query: Dsl = as_json(dict(filter))
        elif _JSON.match(filter):
            query = as_json(orjson.loads(filter))
        else:
            lucene.check(filter)
            # A lenient query would find nothing, and say nothing, when a value is of the wrong type.
            query = {"query_string": {"query": as_json(filter), "lenient": False}} if filter.strip() else {}
    except (orjson.JSONDecodeError, TypeError) as error:
        raise UsageError(f"the {noun} is not valid JSON: {error}") from None
    if not query:  # Most likely an unset variable, and ignoring it would show everything.
        raise UsageError(f"the {noun} is empty; to search everything, leave it out")
    return query


def translate(generation: Generation, filters: Sequence[Filter], noun: str = "filter") -> list[Dsl]:
    queries = [to_query(filter, noun) for filter in filters]
    if not (names := [name for query in queries for name in names_in(query)]):
        return queries
    try:
        return _Translator(schema_for(generation, names)).translate(queries)
    except Incomparable:
        generation.fields = None  # The field may have gained such values since it was last seen.
        return _Translator(schema_for(generation, names)).translate(queries)


def scoring_query(generation: Generation, query: Filter) -> Dsl:
    """The application's own query, whose score is added."""
    return translate(generation, [query], "query")[0]


def check_names(generation: Generation, filters: Sequence[Filter]) -> None:
    translate(generation, filters)


def all_of(filters: list[Dsl]) -> Dsl:
    return {"bool": {"filter": filters}}


def has_nested(queries: Sequence[Dsl]) -> bool:
    return b'"nested":{' in orjson.dumps(queries)


def refused_filter(reason: str) -> UsageError:
    """What to tell the user when Elasticsearch refuses a filter for this reason."""
    return UsageError(f"the filter is wrong: {reason}")


def names_in(query: Dsl) -> list[str]:
    """The fields that the usual kinds of query name."""
    names: list[str] = []

    def note(kind: str, body: Dsl, within: str | None) -> Dsl:
        names.extend([*several(within), *_names(kind, body)])
        return {}

    _rewritten(query, note)
    return list(dict.fromkeys(names))


def _names(kind: str, body: Dsl) -> Iterator[str]:
    if kind in _KEYED_BY_FIELD:
        yield from (name for name in body if name not in _COMMON or len(body) == 1)
    elif kind == "exists":
        yield str(body.get("field"))
    elif kind in _OVER_FIELDS:
        yield from (name.partition("^")[0] for name in _default_fields(body))
        if kind == "query_string":
            yield from (leaf.field for leaf in _parsed(body).leaves() if leaf.field)


def _default_fields(body: Dsl) -> list[str]:
    return [str(name) for key in ("fields", "default_field") for name in several(body.get(key))]


def _parsed(body: Dsl) -> Clause:
    return lucene.parse(str(body.get("query")), str(body.get("default_operator", "OR")).upper())


def _rewritten(query: Any, leaf: Leaf, within: str | None = None) -> Any:
    """A query, with `leaf` applied to each that holds no others. Elasticsearch will refuse what is malformed."""
    if isinstance(query, list):
        return [_rewritten(each, leaf, within) for each in query]
    if not isinstance(query, dict) or len(query) != 1:
        return query
    [(kind, body)] = query.items()
    if not isinstance(body, dict):
        return query
    if kind == "wrapper":
        try:
            return _rewritten(to_query(binascii.a2b_base64(body["query"]).decode()), leaf, within)
        except (KeyError, TypeError, UnicodeError, binascii.Error):
            return query
    if kind not in _COMPOUND:
        return leaf(kind, body, within)
    within = str(body.get("path")) if kind == "nested" else within

    def inner(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        return {
            key: _rewritten(value, leaf, within) if key in _INNER else value for key, value in part.items()
        }

    functions = {"functions": list(map(inner, several(body["functions"])))} if "functions" in body else {}
    return {kind: inner(body) | functions}


@dataclass
class _Translator:
    schema: Schema

    def translate(self, queries: list[Dsl]) -> list[Dsl]:
        return [_rewritten(query, self._leaf) for query in queries]

    def _leaf(self, kind: str, body: Dsl, within: str | None) -> Dsl:
        if kind == "query_string":
            return self._query_string(body, within)
        if kind in _OVER_FIELDS and "fields" in body:
            boosted = (name.partition("^") for name in _default_fields(body))
            return {kind: body | {"fields": [self._words(name) + "".join(boost) for name, *boost in boosted]}}
        names = list(_names(kind, body))
        if len(names) != 1 or kind in _OVER_FIELDS:
            return {kind: body}
        name, options = spelling(names[0]), {key: body[key] for key in body if key not in (names[0], "field")}
        if kind == "exists":
            query = _with(self._exists(name), options)
        else:
            query = self._compared(kind, name, body[names[0]], options)
        return self._nested(query, name, within)

    def _compared(self, kind: str, name: str, given: Any, options: Dsl) -> Dsl:
        if name in self.schema.kinds:
            settings = given if isinstance(given, dict) else {"value": given}
            common = options | {key: settings[key] for key in settings.keys() & _COMMON}
            rest = [settings[key] for key in settings.keys() - _COMMON - {"operator", "lenient"}]
            if kind == "range" and isinstance(given, dict):
                dates = {key: given[key] for key in given.keys() & {"format", "time_zone"}}
                return _with(between(self.schema, name, _bounds(given), **dates), common)
            if kind in _EQUALITIES and len(rest) == 1 and isinstance(rest[0], Scalar):
                return _with(equal(self.schema, name, rest), common)
            if (
                kind == "terms"
                and isinstance(given, list)
                and all(isinstance(each, Scalar) for each in given)
            ):
                return _with(equal(self.schema, name, given), common)
        if (words := self._words(name)) != name or name in self.schema.kinds:
            given = _normalized(given)
        return {kind: {words: given, **options}}

    def _exists(self, name: str) -> Dsl:
        fields = [self._words(name)]
        if name in self.schema.kinds or name in self.schema.objects:
            fields += [f"{name}.*", f"{self.schema.field(f'{name}.')}*"]
        return any_of([{"exists": {"field": field}} for field in fields])

    def _words(self, name: str) -> str:
        """The field that has the name's values as text. `NAME.keyword` asks for just that."""
        name = spelling(name)
        for candidate in (name, name.removesuffix(".keyword")):
            if candidate in self.schema.kinds:
                return self.schema.field(candidate)
        return name

    def _nested(self, query: Dsl, name: str, within: str | None) -> Dsl:
        path = self.schema.nested_path(name)
        return {"nested": {"path": path, "query": query}} if path and not within else query

    def _query_string(self, body: Dsl, within: str | None) -> Dsl:
        outer = {key: body[key] for key in body.keys() & {*_COMMON, "minimum_should_match"}}
        options = {key: body[key] for key in body.keys() - outer.keys() - {"query"}}
        whole = _parsed(body)
        if self._is_plain(whole, options):
            return {"query_string": body}
        if "minimum_should_match" in outer:
            return {"bool": self._occurrences(whole, options, within) | outer}
        return _with(self._clause(whole, options, within), outer)

    def _is_plain(self, clause: Clause, options: Dsl) -> bool:
        """Elasticsearch gives it the right meaning as it stands."""
        return not any(
            self._words(name) != name
            or self.schema.nested_path(name)
            or name in self.schema.kinds
            or name in self.schema.objects
            for leaf in clause.leaves()
            for name, _ in self._fields_of(leaf, options)
        )

    def _fields_of(self, leaf: Clause, options: Dsl) -> Iterator[tuple[str, str]]:
        """Each field that a leaf searches, with its boost."""
        if (leaf.name, leaf.value) == ("*", "*"):
            return
        given = (
            [(leaf.field, "", "")]
            if leaf.field
            else [name.partition("^") for name in _default_fields(options)]
        )
        for name, _, boost in given:
            if "*" in name and name not in self.schema.kinds:
                yield from ((each, boost) for each in ["text", *self.schema.names] if fnmatchcase(each, name))
            else:
                yield spelling(name), boost

    def _clause(self, clause: Clause, options: Dsl, within: str | None) -> Dsl:
        if self._is_plain(clause, options):
            return {"query_string": options | {"query": str(clause)}}
        suffix, _, boost = clause.suffix.partition("^")
        if clause.group:
            query = _joined(self._occurrences(clause, options, within))
        else:
            leaf = replace(
                clause, name=None, value="*" if clause.name == "_exists_" else clause.value, suffix=suffix
            )
            queries = [
                self._nested(_boosted(self._value(name, leaf, options), weight), name, within)
                for name, weight in self._fields_of(clause, options)
            ]
            query = queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}}
        return _boosted(query, boost)

    def _occurrences(self, clause: Clause, options: Dsl, within: str | None) -> dict[str, list[Dsl]]:
        parts: dict[str, list[Dsl]] = {}
        for occur, each in clause.group:
            parts.setdefault(occur, []).append(self._clause(each, options, within))
        return parts

    def _value(self, name: str, leaf: Clause, options: Dsl) -> Dsl:
        if leaf.value == "*":
            return self._exists(name)
        words = self._words(name)
        if (words == name and name not in self.schema.kinds) or leaf.suffix or leaf.value[0] == "/":
            text = str(leaf) if words == name and name not in self.schema.kinds else spelling(str(leaf))
            general = {key: value for key, value in options.items() if key != "fields"}
            return {"query_string": general | {"query": text, "default_field": words}}
        if (bounds := leaf.bounds()) is not None:
            return self._compared("range", name, bounds, {})
        if leaf.is_wildcard:
            # A search for part of a name ignores case. A prefix, which may be a tenant's, does not.
            return self._compared(
                "wildcard", name, {"value": leaf.value, "case_insensitive": leaf.value[0] == "*"}, {}
            )
        return self._compared("term", name, lucene.unquoted(leaf.value), {})


def _joined(parts: dict[str, list[Dsl]]) -> Dsl:
    """A bool query in which the conditions on one nested object must hold for the same one."""
    for occur in parts.keys() - {"must_not"}:
        by_path: dict[str, list[Dsl]] = {}
        for query in parts[occur]:
            if "nested" in query:
                by_path.setdefault(query["nested"]["path"], []).append(query["nested"]["query"])
        parts[occur] = [query for query in parts[occur] if "nested" not in query] + [
            {"nested": {"path": path, "query": {"bool": {occur: inner}}}} for path, inner in by_path.items()
        ]
    queries = [query for each in parts.values() for query in each]
    return queries[0] if len(queries) == 1 and "must_not" not in parts else {"bool": parts}


def _bounds(given: Dsl) -> dict[str, Scalar]:
    """Those of a range query, which may have the older form with `from` and `to`."""
    sides = {side: side for side in ("gt", "gte", "lt", "lte")}
    sides["from"] = "gte" if given.get("include_lower", True) else "gt"
    sides["to"] = "lte" if given.get("include_upper", True) else "lt"
    others = {*_COMMON, "format", "time_zone", "relation", "include_lower", "include_upper"}
    bounds = {key: value for key, value in given.items() if key not in others and value is not None}
    if not all(key in sides and isinstance(value, Scalar) for key, value in bounds.items()):
        raise UsageError("a range has a number, date or word for any of gt, gte, lt and lte")
    return {sides[key]: value for key, value in bounds.items()}


def _normalized(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: _normalized(value) for key, value in given.items()}
    if isinstance(given, list):
        return list(map(_normalized, given))
    return spelling(given) if isinstance(given, str) else given


def _with(query: Dsl, options: Dsl) -> Dsl:
    return {"bool": {"must": query, **options}} if options else query


def _boosted(query: Dsl, boost: str) -> Dsl:
    return _with(query, {"boost": boost} if boost else {})
