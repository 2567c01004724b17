"""A comparison of metadata with a value, as Query DSL over the fields of each kind that the value can be.

`year:>2019` finds greater numbers, and dates from 2020 on. No stored value is of both kinds.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from esmm.errors import UsageError
from esmm.store import values
from esmm.store.dsl import Dsl
from esmm.store.metadata import Schema
from esmm.store.values import Scalar

_YEAR = re.compile(r"[12][0-9]{3}")
_EPOCH_MILLISECONDS = re.compile(r"[0-9]{11,14}")
_DATE_MATH = re.compile(r"now(?:[-+/].*)?|\d.*\|\|.*")
_FLAGS = {"1": ("true", "yes"), "0": ("false", "no")}


class Incomparable(UsageError):
    """A range's bounds are of no kind that the field holds."""


def any_of(queries: list[Dsl]) -> Dsl:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries, "minimum_should_match": 1}}


def equal(schema: Schema, name: str, given: Iterable[Scalar]) -> Dsl:
    """Matches the values that are spelled alike, or are the same number or truth, or lie in that period."""
    keyword, given = schema.field(name), list(given)
    spellings: list[str] = []
    others: list[Dsl] = []
    for value in given:
        text = values.spelling(value)
        spellings.append(text)
        if text in _FLAGS:  # Not every truth: tenant 1 is not tenant "y".
            spellings += [case(word) for word in _FLAGS[text] for case in (str.lower, str.title, str.upper)]
        elif text.lower() in ("true", "yes", "false", "no"):
            others.append({"term": {schema.field(name, "boolean"): values.truth(text)}})
        elif (number := values.number(text)) is not None and (usual := values.spelling(number)) != text:
            as_string = {"term": {schema.field(name, "numeral"): usual}}
            others.append({"bool": {"filter": {"term": {keyword: usual}}, "must_not": as_string}})
        # A long list of ids must not become a clause for each that looks like a year.
        elif (len(given) == 1 or number is None) and (
            period := _dates(schema, name, {"gte": text, "lte": text})
        ):
            others.append(period)
    spelled: Dsl = (
        {"term": {keyword: spellings[0]}} if len(spellings) == 1 else {"terms": {keyword: spellings}}
    )
    return any_of([spelled, *others])


def between(schema: Schema, name: str, given: Mapping[str, Scalar], **date_options: Any) -> Dsl:
    """`given` has any of gt, gte, lt and lte. `date_options` are a range query's `format` and `time_zone`."""
    bounds = {side: values.spelling(value) for side, value in given.items()}
    if not bounds:
        return {"exists": {"field": schema.field(name)}}
    if "format" in date_options:
        return {"range": {schema.field(name, "date"): bounds | date_options}}
    found = {
        "double": _numbers(schema, name, bounds),
        "date": _dates(schema, name, bounds, **date_options),
        "version": _versions(schema, name, bounds),
    }
    queries = {kind: query for kind, query in found.items() if query}
    held = schema.kinds[name] & found.keys()
    has_digits = any(character.isdigit() for bound in bounds.values() for character in bound)
    # As text, "150" comes after "$1000". So a bound that may be a mistyped number or date is refused.
    if held and not held & queries.keys() and (has_digits or schema.types.get(name, "keyword") != "keyword"):
        examples = {
            "double": "numbers such as 1234.5",
            "date": "dates such as 2024-03-31",
            "version": "versions",
        }
        raise Incomparable(
            f"{name} holds {' and '.join(examples[kind] for kind in sorted(held))}, which cannot be compared with "
            f"{' and '.join(map(repr, bounds.values()))}; to compare as text, write {name}.keyword"
        )
    return any_of(list(queries.values())) if queries else {"range": {schema.field(name): bounds}}


def _numbers(schema: Schema, name: str, bounds: Mapping[str, str]) -> Dsl | None:
    numbers = {side: number for side, text in bounds.items() if (number := values.number(text)) is not None}
    if len(numbers) < len(bounds):
        return None
    rounded = {"range": {schema.field(name, "double"): {side: float(each) for side, each in numbers.items()}}}
    if not any(map(values.is_huge, numbers.values())):
        return rounded
    huge = schema.field(name, "huge")
    exact = {"range": {huge: {side: values.sortable_integer(each) for side, each in numbers.items()}}}
    return any_of([exact, {"bool": {"filter": rounded, "must_not": {"exists": {"field": huge}}}}])


def _dates(schema: Schema, name: str, bounds: Mapping[str, str], **options: Any) -> Dsl | None:
    """A year, month or day stands for all of it: Elasticsearch rounds `||/y` up for lte and gt, else down."""
    dates, kind = {}, "date" if options else "day"
    for side, text in bounds.items():
        date = text if _YEAR.fullmatch(text) else values.date(text)
        if date and len(date) <= 10:
            dates[side] = f"{(date + '-01-01')[:10]}||/{'yMd'[date.count('-')]}"
        elif date or _DATE_MATH.fullmatch(text) or _EPOCH_MILLISECONDS.fullmatch(text):
            dates[side], kind = date or text, "date"
        else:
            return None
    return {"range": {schema.field(name, kind): dates | options}}


def _versions(schema: Schema, name: str, bounds: Mapping[str, str]) -> Dsl | None:
    versions = {side: values.sortable_version(text) for side, text in bounds.items()}
    return {"range": {schema.field(name, "version"): versions}} if all(versions.values()) else None
