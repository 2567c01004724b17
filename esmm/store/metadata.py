"""The copies of metadata that filters, sorts, facets and Kibana use. The metadata itself is stored elsewhere.

Each kind of value (see `values`) that a name has gets a field, `esmm.as.KIND.NAME`. For applications and
Kibana, the field of the commonest kind is plain `NAME`. That choice moves values, and changes no meaning.

A name that the user's mapping declares is copied as it is instead, and behaves as that mapping says.
"""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from esmm.store.connection import Cluster, Refusal
from esmm.store.values import KINDS, Scalar, readings

MOST_FIELDS = 250
RESERVED = frozenset({"embedding", "modalities", "text", "thumbnail", "cluster", "x", "y", "items", "esmm"})
_DEEPEST = 4
_BY_KIND = "esmm.as."
_MARK = "esmm"
"""The key in a field's `meta` that tells esmm's fields from the declared ones."""

log = logging.getLogger(__name__)


class Schema:
    """The metadata fields that an index had when it was asked. An index of format 1 cannot list its `objects`."""

    def __init__(self, cluster: Cluster, index: str, *, objects: bool = False) -> None:
        self.types: dict[str, str] = {}
        """The Elasticsearch type of each field that has a plain name."""
        self.kinds: dict[str, set[str]] = {}
        """The kinds of value under each name that is not declared."""
        self.subfields: dict[str, str] = {}
        """The type of each multi-field, such as `title.keyword`."""
        self.objects: dict[str, str] = {}
        """`object` or `nested`, for each name that holds others."""
        filters = "-metadata" if objects else "-metadata,-parent"
        fields = cluster.call("GET", f"/{index}/_field_caps", fields="*", filters=filters)["fields"]
        for name, types in sorted(fields.items()):
            type, details = next(iter(types.items()))
            parent = name.rpartition(".")[0]
            if name.startswith(_BY_KIND) and type != "object":
                kind, _, escaped = name.removeprefix(_BY_KIND).partition(".")
                self.kinds.setdefault(unquote(escaped), set()).add(kind)
            elif name.partition(".")[0] in RESERVED:
                continue
            elif type in ("object", "nested"):
                self.objects[name] = type
            elif parent in self.types:
                self.subfields[name] = type
            else:
                self.types[name] = type
                if _MARK in details.get("meta", ()):
                    self.kinds.setdefault(name, set()).add(type)

    @property
    def names(self) -> list[str]:
        return sorted(self.types.keys() | self.kinds.keys())

    def field(self, name: str, kind: str = "keyword") -> str:
        """Where the name's values of this kind are, or will be once there are any."""
        return name if self.types.get(name) == kind else _field_of_kind(name, kind)

    def nested_path(self, name: str) -> str | None:
        """The innermost nested object that a field lies in."""
        paths = (path for path, type in self.objects.items() if type == "nested")
        return max((path for path in paths if f"{name}.".startswith(f"{path}.")), key=len, default=None)


class Census:
    """Counts the values under each name, so that their fields can be mapped before they are written."""

    def __init__(self) -> None:
        self.given: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """How many values were given as each kind."""
        self.kinds: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, meta: Mapping[str, Any]) -> None:
        for name, value in _leaves(meta):
            if name in self.given or len(self.given) < 100 * MOST_FIELDS:
                kinds = readings(value)
                self.given[name][next(iter(kinds))] += 1
                self.kinds[name].update(kinds)

    def commonest(self, name: str) -> str:
        counts = self.given[name].copy()
        if counts["long"]:  # A double would round these, and a long holds the smaller integers too.
            counts["long"] += counts.pop("double", 0)
        return max(counts, key=lambda kind: (counts[kind], kind != "keyword", kind))


class Fields:
    """Maps the metadata fields of one index, and makes the copies that go into them."""

    def __init__(self, cluster: Cluster, index: str, mapping: Mapping[str, Any] | None = None) -> None:
        self._cluster = cluster
        self._index = index
        self._declared = {_top(field_name(key)) for key in (mapping or {}).get("properties", ())}
        self._schema = Schema(cluster, index)
        self._left_out: set[str] = set()

    def extend(self, census: Census) -> None:
        """Map the census's new names, commonest first while there is room, and its new kinds of value."""
        refused: tuple[dict[str, Any], Refusal] | None = None
        while self._unmapped(census, self._schema):
            schema = Schema(self._cluster, self._index)  # Another writer may have mapped some of them.
            properties = self._unmapped(census, schema)
            if refused and refused[0] == properties:
                raise refused[1]
            try:
                if properties:
                    self._cluster.call("PUT", f"/{self._index}/_mapping", {"properties": properties})
                self._schema = Schema(self._cluster, self._index)
                break
            except Refusal as refusal:
                if refusal.status != 400:
                    raise
                refused = properties, refusal
        known = self._schema.kinds
        if left_out := {
            name for name in census.given if name not in known and _top(name) not in self._declared
        }:
            if not self._left_out:
                log.warning("Some metadata, such as %r, is stored but cannot be filtered on", min(left_out))
            self._left_out = left_out

    def copies(self, meta: Mapping[str, Any]) -> dict[str, Any]:
        schema, copies = self._schema, {}
        values: dict[str, list[Scalar]] = {}
        for name, value in _leaves(meta):
            if kinds := schema.kinds.get(name):
                for kind, reading in readings(value).items():
                    if kind in kinds:
                        values.setdefault(schema.field(name, kind), []).append(reading)
        if self._declared:
            copies = {
                name: value for key, value in meta.items() if _top(name := field_name(key)) in self._declared
            }
        return copies | {field: each[0] if len(each) == 1 else each for field, each in values.items()}

    def _unmapped(self, census: Census, schema: Schema) -> dict[str, Any]:
        properties: dict[str, Any] = {}
        plain, room = set(schema.types), MOST_FIELDS - len(schema.kinds)
        for name in sorted(census.given, key=lambda name: (-census.given[name].total(), name)):
            if _top(name) in self._declared:
                continue
            # Only applications use a long, and only under the plain name.
            kinds = census.kinds[name] - {"long"} - schema.kinds.get(name, set())
            if name not in schema.kinds:
                if room <= 0:
                    continue
                room -= 1
                # A plain name cannot be both a value and an object.
                if not any(name.startswith(f"{other}.") or other.startswith(f"{name}.") for other in plain):
                    kind = census.commonest(name)
                    properties[name] = KINDS[kind] | {"meta": {_MARK: "commonest kind"}}
                    plain.add(name)
                    kinds.discard(kind)
            properties |= {schema.field(name, kind): KINDS[kind] for kind in kinds}
        return properties


def field_types(cluster: Cluster, index: str) -> dict[str, str]:
    """The Elasticsearch type of each metadata field that has a plain name."""
    return Schema(cluster, index).types


@lru_cache(maxsize=4096)
def field_name(key: str, parent: str = "") -> str:
    """The name by which filters know a key of the metadata."""
    path = unicodedata.normalize("NFC", f"{parent}.{key}" if parent else key)
    steps = [step.strip()[:100] or "_" for step in path.split(".")]
    if steps[0] in RESERVED or steps[0].startswith("_"):
        steps[0] = f"meta_{steps[0]}"
    if len(steps) > _DEEPEST:
        steps[_DEEPEST - 1 :] = ["_".join(steps[_DEEPEST - 1 :])]
    return ".".join(steps)


@lru_cache(maxsize=4096)
def _field_of_kind(name: str, kind: str) -> str:
    """Without its dots, `size.cm` cannot clash with `size`."""
    return f"{_BY_KIND}{kind}.{name.replace('%', '%25').replace('.', '%2E')}"


def _top(name: str) -> str:
    return name.partition(".")[0]


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Scalar]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if isinstance(inner, (dict, list)):
                yield from _leaves(inner, field_name(key, name))
            elif inner is not None:
                yield field_name(key, name), inner
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif value is not None:
        yield name, value
