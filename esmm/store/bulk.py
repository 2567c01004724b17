"""Bulk requests, bounded in size, in which only the rejected operations are sent again."""

from collections.abc import Iterator, Sequence
from typing import Any

from esmm.store.connection import Cluster, Refusal, attempts, dumps

_MOST_BYTES = 8 << 20
_REQUEST_LIMIT = 100 << 20
"""Elasticsearch's default `http.max_content_length`."""


def operation(verb: str, id: str, record: dict[str, Any] | None = None, version: int | None = None) -> bytes:
    """With a `version`, the cluster answers 409 if the stored document has another."""
    action: dict[str, Any] = {"_id": id}
    if version is not None:
        action["if_primary_term"], action["if_seq_no"] = divmod(version, 1 << 48)
    if record is None:
        return b"%b\n" % dumps({verb: action})
    return b"%b\n%b\n" % (dumps({verb: action}), dumps(record))


def send(cluster: Cluster, alias: str, operations: Sequence[bytes]) -> dict[int, Refusal]:
    """Apply the operations. Returns, by position, those that were refused for reasons of their own."""
    refused: dict[int, Refusal] = {}
    for positions in _parts(operations):
        if (size := len(operations[positions[0]])) > _REQUEST_LIMIT:
            refused[positions[0]] = Refusal(413, f"it takes {size >> 20} MiB, and a request may have 100")
            continue
        for _ in attempts():
            body = b"".join(operations[position] for position in positions)
            # With `require_alias`, a late write cannot bring a deleted index back.
            reply = cluster.call(
                "POST",
                f"/{alias}/_bulk",
                body,
                require_alias=True,
                filter_path="items.*.status,items.*.error",
            )
            busy = {}
            for position, item in zip(positions, reply["items"], strict=True):
                (outcome,) = item.values()
                if "error" in outcome:
                    refusal = Refusal(outcome["status"], outcome["error"])
                    if refusal.status in (400, 409):
                        refused[position] = refusal
                    elif refusal.is_passing or refusal.status == 500:  # 500: a shard moved during the write.
                        busy[position] = refusal
                    else:
                        raise refusal
            if not busy:
                break
            positions = list(busy)
        else:
            raise busy[positions[0]]
    return refused


def _parts(operations: Sequence[bytes]) -> Iterator[list[int]]:
    part: list[int] = []
    size = 0
    for position, each in enumerate(operations):
        if part and size + len(each) > _MOST_BYTES:
            yield part
            part, size = [], 0
        part.append(position)
        size += len(each)
    if part:
        yield part
