"""The metadata fields that a search names: whether they exist, and how to sort, collapse and count by them."""

from collections.abc import Sequence
from typing import Any

from esmm.errors import UsageError
from esmm.store import values
from esmm.store.generations import Generation
from esmm.store.metadata import RESERVED, Schema

_OWN = {"modalities": "keyword", "cluster": "integer", "x": "float", "y": "float"}
"""Those of esmm's own fields that can be sorted and counted."""
_SORT_ORDER = ("double", "huge", "date", "version", "keyword")


class UnknownField(UsageError):
    """A search names a field that the collection lacks. The message goes on to list those that it has."""

    def __init__(self, problem: str, known: Sequence[str]) -> None:
        super().__init__(problem, known)
        self.problem, self.known = problem, known

    def __str__(self) -> str:
        return f"{self.problem}; it has {', '.join(self.known[:30]) or 'no metadata'}"


def schema_for(generation: Generation, names: Sequence[str], purpose: str = "filter on") -> Schema:
    """The generation's fields, once it is sure that they include these. They are asked for again if not."""
    names = [values.spelling(name) for name in names]
    schema: Schema | None = generation.fields or None
    if schema is None or any("*" in name[1:] or not _exists(name, schema) for name in names):
        cluster, index = generation.namespace.cluster, generation.namespace.of("search", generation.id)
        schema = generation.fields = Schema(cluster, index, objects=not generation.is_outdated)
    for name in names:
        top = name.partition(".")[0]
        if not _exists(name, schema):
            raise UnknownField(
                f"{generation.namespace.name} has no field {name!r} to {purpose}", schema.names
            )
        if top in RESERVED and _exists(f"meta_{name}", schema):
            raise UsageError(f"{name} is a field of esmm's own; to {purpose} the metadata, write meta_{name}")
        if top == "items":  # Within a `knn` clause, it would silently match something else.
            raise UsageError(f"a search cannot {purpose} `items`; use `modalities` or the metadata")
    return schema


def sort_by(generation: Generation, sort: str) -> list[dict[str, Any]]:
    """The clauses for `year` or `-year`. Numbers come first, then dates, versions, words, and no value."""
    name, order = values.spelling(sort.removeprefix("-")), "desc" if sort.startswith("-") else "asc"
    schema = schema_for(generation, [name], "sort by")
    if name in schema.kinds:
        return [
            {schema.field(name, kind): {"order": order, "unmapped_type": values.KINDS[kind]["type"]}}
            for kind in _SORT_ORDER
        ]
    nested = {"nested": {"path": path}} if (path := schema.nested_path(name)) else {}
    return [{_whole_values(schema, name, "sort by")[0]: {"order": order, **nested}}]


def collapse_field(generation: Generation, name: str) -> str:
    schema = schema_for(generation, [name], "collapse by")
    if schema.nested_path(name):
        raise UsageError(f"cannot collapse by {name}, which is inside a nested object")
    return _whole_values(schema, name, "collapse by")[0]


def facet(generation: Generation, name: str, size: int = 100) -> dict[str, Any]:
    """An aggregation that counts the documents of the `size` commonest values. `facet_counts` reads its result."""
    schema = schema_for(generation, [name], "count by")
    field, type = _whole_values(schema, name, "count by")
    terms: dict[str, Any] = {"terms": {"field": field, "size": size}, "meta": {"type": type}}
    if path := schema.nested_path(name):
        terms["aggs"] = {"documents": {"reverse_nested": {}}}
        return {"nested": {"path": path}, "aggs": {"nested": terms}}
    return terms


def facet_counts(result: dict[str, Any]) -> dict[Any, int]:
    """How many documents have each value, commonest first."""
    result = result.get("nested", result)
    counts: dict[Any, int] = {}
    for bucket in result["buckets"]:
        value = _as_given(bucket.get("key_as_string", bucket["key"]), result["meta"]["type"])
        counts[value] = counts.get(value, 0) + bucket.get("documents", bucket)["doc_count"]
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def _as_given(key: Any, type: str) -> Any:
    """A keyword of a field of numbers or booleans, as the number or boolean that it was."""
    if isinstance(key, str) and type == "boolean" and (truth := values.truth(key)) is not None:
        return truth
    if isinstance(key, str) and type in ("double", "long") and (number := values.number(key)) is not None:
        return number if values.spelling(number) == key else key
    return key


def _whole_values(schema: Schema, name: str, purpose: str) -> tuple[str, str]:
    """The field that has each of the name's values in one piece, and the type that they mostly are."""
    name = values.spelling(name)
    if name in schema.kinds:
        return schema.field(name), schema.types.get(name, "keyword")
    if (plain := name.removesuffix(".keyword")) in schema.kinds:
        return schema.field(plain), "keyword"
    types = _OWN | schema.types | schema.subfields
    for field in [name, *(field for field in schema.subfields if field.startswith(f"{name}."))]:
        if types.get(field) not in (None, "text", "match_only_text", "geo_point", "geo_shape"):
            return field, types[field]
    raise UsageError(f"cannot {purpose} {name}; that takes a field of numbers, dates or keywords")


def _exists(name: str, schema: Schema) -> bool:
    if name in schema.kinds or name in schema.types or name in schema.subfields or name in schema.objects:
        return True
    if name.partition(".")[0] in RESERVED or name == "_id" or "*" in name:
        return True
    parents = {name[:at] for at, character in enumerate(name) if character == "."}
    return name.removesuffix(".keyword") in schema.kinds or any(
        schema.types.get(parent) == "flattened" for parent in parents
    )
