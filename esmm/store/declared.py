"""A mapping that the user declares for metadata, or that an `es:INDEX` source brings with it.

It is kept as `properties`, `runtime` fields, and the `settings` that fields refer to, such as analyzers.
`carried` and `given` hold the same for the part that came from sources and the part that the user gave.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from esmm.documents import Location
from esmm.errors import UsageError
from esmm.plain import as_json
from esmm.store.connection import Cluster, Refusal
from esmm.store.metadata import field_name

_SETTINGS = ("analysis", "similarity", "max_ngram_diff", "max_shingle_diff")
_NOT_METADATA = ("dense_vector", "join", "percolator")
_MOST_MAPPED = 5000

log = logging.getLogger(__name__)


def read(given: Mapping[str, Any] | Location) -> dict[str, Any]:
    """A mapping, or the JSON file that holds one."""
    if isinstance(given, Mapping):
        return _normalized(as_json(dict(given)))
    try:
        return _normalized(json.loads(Path(given).read_bytes()))
    except (OSError, ValueError) as error:
        raise UsageError(f"{given}: {getattr(error, 'strerror', None) or error}") from None


def updated(
    current: Mapping[str, Any], carried: list[dict[str, Any]], given: dict[str, Any] | None
) -> dict[str, Any]:
    """A collection's mapping, once these sources have been added and this mapping has been given."""
    parts = {
        "carried": _merged([current.get("carried", {}), *carried]),
        "given": current.get("given", {}) if given is None else given,
    }
    return _merged(parts.values()) | {name: part for name, part in parts.items() if part}


def _normalized(given: Any) -> dict[str, Any]:
    """From the body that would create such an index, or just its `mappings`, or the reply to `GET /INDEX`."""
    if isinstance(given, dict) and len(given) == 1:
        [inner] = given.values()
        given = inner if isinstance(inner, dict) and "mappings" in inner else given
    if given == {}:
        return {}
    mappings = given.get("mappings", given) if isinstance(given, dict) else None
    properties = mappings.get("properties") if isinstance(mappings, dict) else None
    if not (
        mappings
        and isinstance(properties, dict)
        and all(isinstance(each, dict) for each in properties.values())
    ):
        raise UsageError('a mapping looks like {"properties": {"title": {"type": "text"}}}')
    settings = given.get("settings") or {}
    settings = given | settings | settings.get("index", {})
    parts = {
        "properties": {
            name: field for name, field in properties.items() if field.get("type") not in _NOT_METADATA
        },
        "runtime": mappings.get("runtime"),
        "settings": {name: settings[name] for name in _SETTINGS if name in settings},
    }
    return {name: part for name, part in parts.items() if part}


def _merged(mappings: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Of two definitions of one field, analyzer or setting, the later wins."""
    whole: dict[str, Any] = {}
    for mapping in mappings:
        before = whole.get("settings", {}).get("analysis", {})
        whole |= {part: whole.get(part, {}) | content for part, content in mapping.items()}
        if after := mapping.get("settings", {}).get("analysis"):
            whole["settings"]["analysis"] = before | {
                kind: before.get(kind, {}) | after[kind] for kind in after
            }
    return whole


def of_index(cluster: Cluster, pattern: str) -> dict[str, Any]:
    """The mapping of the indices that an `es:` source names. Reading the source will report one that is absent."""
    try:
        indices = cluster.call("GET", f"/{quote(pattern, safe='*,')}", features="mappings,settings")
    except Refusal as refusal:
        if refusal.status == 403:
            log.warning(
                "The mapping of %s is not carried over, because this user lacks the privilege "
                "`view_index_metadata` on it; grant that, or give the mapping with --mapping",
                pattern,
            )
        elif refusal.status not in (400, 404):
            raise
        return {}
    return _merged(
        _normalized(indices[name]) for name in sorted(indices) if indices[name]["mappings"].get("properties")
    )


def with_mapping(index: dict[str, Any], mapping: Mapping[str, Any]) -> dict[str, Any]:
    """The definition of a generation's index, with the declared fields in it."""
    mappings, settings = index["mappings"], index["settings"]
    settings["index.mapping.total_fields.limit"] = _MOST_MAPPED
    settings |= {f"index.{name}": value for name, value in mapping.get("settings", {}).items()}
    if "text" in mappings["properties"]:  # The user's default analyzer is for the user's fields.
        mappings["properties"]["text"].setdefault("analyzer", "standard")
    for part in mapping.keys() & {"properties", "runtime"}:
        mappings.setdefault(part, {}).update(
            {field_name(name): _confined(field) for name, field in mapping[part].items()}
        )
    return index


def _confined(field: dict[str, Any]) -> dict[str, Any]:
    """A field that refers to the metadata's fields, never esmm's own, and that can be given unknown keys."""
    field = {key: value for key, value in field.items() if (key, value) != ("dynamic", "strict")}
    if targets := field.get("copy_to"):
        field["copy_to"] = [field_name(name) for name in ([targets] if isinstance(targets, str) else targets)]
    if field.get("type") == "alias":
        field["path"] = field_name(field.get("path", ""))
    if isinstance(field.get("properties"), dict):
        field["properties"] = {name: _confined(inner) for name, inner in field["properties"].items()}
    return field
