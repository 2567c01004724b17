"""A user's filter or query as the Query DSL that is sent.

Its fields are checked, because Elasticsearch takes an unknown one to match nothing, so `NOT privat:1` would
keep all. Its comparisons of metadata are then rewritten for the fields of `store.metadata`.
"""

import re
from collections.abc import Mapping, Sequence

import orjson

from esmm.errors import UsageError
from esmm.plain import as_json
from esmm.search.fields import schema_for
from esmm.search.filters import lucene
from esmm.search.filters.comparisons import Incomparable
from esmm.search.filters.structure import names_in as names_in
from esmm.search.filters.translating import Translator
from esmm.search.query import Filter
from esmm.store.dsl import Dsl
from esmm.store.generations import Generation

_JSON = re.compile(r'\s*\{\s*["}]')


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
        return Translator(schema_for(generation, names)).translate(queries)
    except Incomparable:
        generation.fields = None  # The field may have gained such values since it was last seen.
        return Translator(schema_for(generation, names)).translate(queries)


def scoring_query(generation: Generation, query: Filter) -> Dsl:
    """The application's own query, whose score is added."""
    return translate(generation, [query], "query")[0]


def has_nested(queries: Sequence[Dsl]) -> bool:
    return b'"nested":{' in orjson.dumps(queries)


def refused_filter(reason: str) -> UsageError:
    """What to tell the user when Elasticsearch refuses a filter for this reason."""
    return UsageError(f"the filter is wrong: {reason}")
