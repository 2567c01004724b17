"""Rewrites the queries on metadata to use the fields of each kind of value, and leaves all others as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from esmm.errors import UsageError
from esmm.search.filters import lucene
from esmm.search.filters.comparisons import any_of, between, equal
from esmm.search.filters.lucene import Clause
from esmm.search.filters.structure import (
    COMMON,
    EQUALITIES,
    OVER_FIELDS,
    default_fields,
    names_of,
    parsed,
    rewritten,
)
from esmm.store.dsl import Dsl
from esmm.store.metadata import Schema
from esmm.store.values import Scalar, spelling


@dataclass
class Translator:
    schema: Schema

    def translate(self, queries: list[Dsl]) -> list[Dsl]:
        return [rewritten(query, self._leaf) for query in queries]

    def _leaf(self, kind: str, body: Dsl, within: str | None) -> Dsl:
        if kind == "query_string":
            return self._query_string(body, within)
        if kind in OVER_FIELDS and "fields" in body:
            boosted = (name.partition("^") for name in default_fields(body))
            return {kind: body | {"fields": [self._words(name) + "".join(boost) for name, *boost in boosted]}}
        names = list(names_of(kind, body))
        if len(names) != 1 or kind in OVER_FIELDS:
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
            common = options | {key: settings[key] for key in settings.keys() & COMMON}
            keys = settings.keys() - COMMON - {"operator", "lenient"}
            rest = [settings[key] for key in keys] if keys <= {"value", "query"} else []
            if kind == "range" and isinstance(given, dict):
                dates = {key: given[key] for key in given.keys() & {"format", "time_zone"}}
                return _with(between(self.schema, name, _bounds(given), **dates), common)
            if kind in EQUALITIES and len(rest) == 1 and isinstance(rest[0], Scalar):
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
        outer = {key: body[key] for key in body.keys() & {*COMMON, "minimum_should_match"}}
        options = {key: body[key] for key in body.keys() - outer.keys() - {"query"}}
        whole = parsed(body)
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
            else [name.partition("^") for name in default_fields(options)]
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
        if clause.field in self.schema.kinds and clause.is_loose_words:
            raise UsageError(
                f"in the filter, {clause} may be one value or several; quote it, or put OR between them"
            )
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
    others = {*COMMON, "format", "time_zone", "relation", "include_lower", "include_upper"}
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
