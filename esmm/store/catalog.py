"""Single JSON documents in a collection's models index."""

from collections.abc import Mapping
from typing import Any

from esmm.store.connection import Refusal
from esmm.store.layout import Namespace


def read(namespace: Namespace, id: str) -> dict[str, Any] | None:
    found = fetch(namespace, id)
    return found["_source"] if found else None


def fetch(namespace: Namespace, id: str) -> dict[str, Any] | None:
    """The document with its sequence number and primary term."""
    try:
        found: dict[str, Any] = namespace.cluster.call("GET", f"/{namespace.models}/_doc/{id}")
    except Refusal as refusal:
        if refusal.status == 404 and not refusal.lost_a_shard:
            return None
        raise
    return found


def write(namespace: Namespace, id: str, content: Mapping[str, Any], **condition: Any) -> dict[str, Any]:
    # Through the alias, a late write cannot bring a dropped collection's index back.
    path = f"/{namespace.catalog}/_doc/{id}"
    written: dict[str, Any] = namespace.cluster.call("PUT", path, content, require_alias=True, **condition)
    return written


def merge(namespace: Namespace, id: str, changes: Mapping[str, Any]) -> None:
    path = f"/{namespace.catalog}/_update/{id}"
    namespace.cluster.call("POST", path, {"doc": changes}, require_alias=True, retry_on_conflict=10)
