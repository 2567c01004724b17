"""Reading stored documents. A partial answer is an error, never a short result."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import orjson

from esmm import records
from esmm.chunks import batched
from esmm.documents import Document
from esmm.errors import ClusterError
from esmm.store.connection import PATIENCE, Cluster, Refusal, attempts, dumps
from esmm.store.generations import missing
from esmm.store.layout import Namespace, resolve
from esmm.store.records import RECORD, from_record

T = TypeVar("T")

_RESCANS = 5
_LASTING = {"index_closed_exception": 400, "security_exception": 403, "index_not_found_exception": 404}
"""The statuses of errors that waiting does not cure. `_mget` gives none."""


class PartialAnswer(ClusterError):
    """Some shards took no part in a search."""


@dataclass(frozen=True)
class Counts:
    documents: int
    late: int
    """Documents written since the fit."""
    items: dict[str, int]
    implied: dict[str, int]
    modalities: dict[str, int] = field(default_factory=dict)
    """How many documents have each. A video counts here, and its frames and sound among the `items`."""


def of_live(namespace: Namespace, read: Callable[[Cluster, str], T]) -> T:
    """Read the live generation's index, again if a fit removes that index meanwhile."""
    while True:
        live = namespace.survey().live
        if live is None:
            raise missing(namespace)
        try:
            return read(namespace.cluster, namespace.of("data", live))
        except ClusterError:
            if namespace.survey().live == live:
                raise


def sources_of(
    cluster: Cluster, index: str, ids: Sequence[str], fields: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """The `_source`, or just some fields of it, of those ids that exist. It sees writes before a refresh."""
    return {id: hit["_source"] for id, hit in fetch(cluster, index, ids, fields).items()}


def fetch(
    cluster: Cluster, index: str, ids: Sequence[str], fields: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """As `sources_of`, but whole hits, which have a version."""
    if not ids:
        return {}
    wanted: dict[str, Any] = {"_source_includes": ",".join(fields)} if fields else {}
    for _ in attempts():
        found = cluster.call("POST", f"/{index}/_mget", {"ids": ids}, **wanted)["docs"]
        errors = [each["error"] for each in found if "error" in each]
        if not errors:
            return {each["_id"]: each for each in found if each["found"]}
        if status := _LASTING.get(errors[0]["type"]):
            raise Refusal(status, errors[0])
    raise Refusal(503, errors[0])


def documents_of(cluster: Cluster, index: str, ids: Sequence[str]) -> dict[str, Document]:
    return {id: from_record(record) for id, record in sources_of(cluster, index, ids).items()}


def search(
    cluster: Cluster, index: str, body: Mapping[str, Any], *, patience: float = PATIENCE, **options: Any
) -> Any:
    options["allow_partial_search_results"] = False
    for _ in attempts(patience):
        reply = cluster.call("POST", f"/{index}/_search", body, patience=patience, **options)
        if not _is_partial(reply):
            break
    return _whole(reply)


def search_many(
    cluster: Cluster, index: str, bodies: Sequence[Mapping[str, Any]], **options: Any
) -> list[Any]:
    def may_improve(reply: Any) -> bool:
        return Refusal(reply["status"], reply["error"]).is_passing if "error" in reply else _is_partial(reply)

    header = dumps({"index": index, "allow_partial_search_results": False, **options})
    lines = b"".join(b"%b\n%b\n" % (header, dumps(body)) for body in bodies)
    for _ in attempts():
        replies = cluster.call("POST", "/_msearch", lines)["responses"]
        if not any(map(may_improve, replies)):
            break
    return [_whole(reply) for reply in replies]


def _whole(reply: Any) -> Any:
    """The reply to a search, if every shard took part."""
    if "error" in reply:
        raise Refusal(reply["status"], reply["error"])
    if _is_partial(reply):
        raise PartialAnswer("only some shards answered; check the cluster's health")
    return reply


def _is_partial(reply: Any) -> bool:
    return bool(reply["timed_out"] or reply["_shards"]["successful"] < reply["_shards"]["total"])


def scan(cluster: Cluster, index: str, body: Mapping[str, Any], page: int = 250) -> Iterator[dict[str, Any]]:
    """Every hit of a query, as the index was at one moment."""
    keep_alive = "1h"  # Describing one page again may be slow.
    point = cluster.call("POST", f"/{index}/_pit", keep_alive=keep_alive)["id"]
    request = {"sort": ["_shard_doc"], **body, "size": page, "track_total_hits": False}
    try:
        while True:
            request["pit"] = {"id": point, "keep_alive": keep_alive}
            # A shard that comes back has forgotten the point in time.
            reply = _whole(
                cluster.call(
                    "POST", "/_search", request, waits_for_shards=False, allow_partial_search_results=False
                )
            )
            point, hits = reply["pit_id"], reply["hits"]["hits"]
            yield from hits
            if len(hits) < page:
                return
            request["search_after"] = hits[-1]["sort"]
    finally:
        with contextlib.suppress(ClusterError):
            cluster.call("DELETE", "/_pit", {"id": point}, patience=0)


def scan_documents(cluster: Cluster, index: str) -> Iterator[tuple[Document, int]]:
    """Every document, with its version.

    For each hit that it fetches, the server unpacks a whole block of stored documents. For a runtime field it
    unpacks each block once, which is ten times less work, so the records come as sort values.
    """
    body = {
        "runtime_mappings": {RECORD: {"type": "keyword"}},
        "sort": ["_doc", RECORD],
        "stored_fields": "_none_",
    }
    for page in batched(_each_once(cluster, index, body, page=500), 500):
        # Those that are too long, or of format 1, come as they are now, or not at all if they have gone.
        others = documents_of(cluster, index, [id for id, _, hit in page if hit["sort"][1] is None])
        for id, version, hit in page:
            if record := hit["sort"][1]:
                yield records.decode(id, orjson.loads(record)), version
            elif id in others:
                yield others[id], version


def scan_versions(
    cluster: Cluster, index: str, query: Mapping[str, Any] | None = None
) -> Iterator[tuple[str, int]]:
    """Each id, with a number that changes whenever its document is written."""
    body = {"query": query or {"match_all": {}}, "stored_fields": "_none_"}
    for id, version, _ in _each_once(cluster, index, body, page=10_000):
        yield id, version


def version_of(hit: Mapping[str, Any]) -> int:
    return int(hit["_primary_term"] << 48 | hit["_seq_no"])


def _each_once(
    cluster: Cluster, index: str, body: dict[str, Any], page: int
) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Id, version and hit. A point in time dies with any of its nodes, so the scan may have to start again."""
    body = body | {"docvalue_fields": ["esmm.id"], "seq_no_primary_term": True}
    seen: set[str] = set()
    for left in reversed(range(_RESCANS)):
        try:
            for hit in scan(cluster, index, body, page):
                if (id := hit["fields"]["esmm.id"][0]) not in seen:
                    seen.add(id)
                    yield id, version_of(hit), hit
            return
        except (PartialAnswer, Refusal) as error:
            if not left or (isinstance(error, Refusal) and not error.lost_a_shard):
                raise


def refresh(cluster: Cluster, index: str) -> None:
    """Make every write so far visible to searches."""
    for _ in attempts():
        try:
            if not cluster.call("POST", f"/{index}/_refresh")["_shards"]["failed"]:
                return
        except Refusal as refusal:
            # A node that is starting says that no index exists.
            if refusal.status != 404 or not resolve(cluster, f"{index}*"):
                raise
    raise ClusterError(f"some shards of {index} cannot be refreshed; check the cluster's health")


def counts(cluster: Cluster, index: str, patience: float = PATIENCE) -> Counts:
    by_modality = {
        "terms": {"field": "items.modality", "size": 1000},
        "aggs": {"implied": {"filter": {"term": {"items.implied": True}}}},
    }
    aggregations = {
        "modalities": {"terms": {"field": "modalities", "size": 1000}},
        "late": {"filter": {"term": {"esmm.late": True}}},
        "items": {"nested": {"path": "items"}, "aggs": {"modalities": by_modality}},
    }
    reply = search(
        cluster, index, {"size": 0, "track_total_hits": True, "aggs": aggregations}, patience=patience
    )
    buckets = sorted(reply["aggregations"]["items"]["modalities"]["buckets"], key=lambda each: each["key"])
    implied = {each["key"]: each["implied"]["doc_count"] for each in buckets}
    items = {each["key"]: each["doc_count"] - implied[each["key"]] for each in buckets}
    return Counts(
        documents=reply["hits"]["total"]["value"],
        late=reply["aggregations"]["late"]["doc_count"],
        items={modality: count for modality, count in items.items() if count},
        implied={modality: count for modality, count in implied.items() if count},
        modalities={
            each["key"]: each["doc_count"] for each in reply["aggregations"]["modalities"]["buckets"]
        },
    )
