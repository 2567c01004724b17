"""Where a document's record lies in its Elasticsearch document, beside the fields that come from a model.

Fetching a hit's `_source` makes the server unpack a whole compressed block, so two fields avoid that. The `summary`
is what a hit shows, as a doc value. The `record` is one string, which a scan can read as a sort value.
"""

from itertools import groupby
from typing import Any

import orjson
import pybase64

from esmm import records
from esmm.documents import Document, Item
from esmm.records import stored_path
from esmm.store import fingerprints

SUMMARY = "esmm.summary"
RECORD = "esmm.record"
RECORD_FIELDS = ("esmm.id", RECORD, "esmm.long_record")
"""What `from_record` needs of `_source`."""
_LONGEST_SORT_VALUE = 1_000_000
"""A runtime field gives at most 2^20 characters."""
_INDEXED = ("modality", "implied", "path")


def to_record(document: Document) -> dict[str, Any]:
    record = records.encode(document)
    own = {
        "id": document.id,
        "source": document.source,
        "origin": document.origin,
        "summary": _summary(document),
        "fingerprint": fingerprints.of_stored(document),
    }
    if document.loose:
        files = fingerprints.inputs(document).items()
        own["files"] = [
            fingerprints.of_file(items[0])[0] for key, items in files if key.path and not key.implied
        ]
    written = orjson.dumps(record | {"meta": document.meta})
    own["record" if len(written) <= _LONGEST_SORT_VALUE else "long_record"] = written.decode()
    items = [{name: item[name] for name in _INDEXED if name in item} for item in record["items"]]
    return {"esmm": own, "items": items, **({"thumbnail": document.thumbnail} if document.thumbnail else {})}


def from_record(stored: dict[str, Any]) -> Document:
    own = stored["esmm"]
    if written := own.get("record") or own.get("long_record"):
        return records.decode(own["id"], orjson.loads(written))
    # Format 1 had its record in the open, the metadata in a "card", and signatures in URLs.
    document = records.decode(
        own["id"], own | {"items": stored["items"], "thumbnail": stored.get("thumbnail")}
    )
    document.meta = _unpacked(own["card"])[1]
    document.meta = records.stored_meta(document)
    return document


def summary_of(hit: dict[str, Any], *, parts: bool = False) -> tuple[list[Item], dict[str, Any]]:
    """The listed items and the metadata of a hit that has the doc value `SUMMARY`.

    A video or a PDF is one item, unless `parts` asks for each of its frames, pages and so on.
    """
    files, meta = _unpacked(hit["fields"][SUMMARY][0])
    items = []
    for path, container, positions in files:
        if container and not parts:
            items.append(Item(container, path))
        else:
            items += [
                Item(name, path, start=at, page=page, container=container) for name, at, page in positions
            ]
    return items, meta


def _summary(document: Document) -> str:
    listed = (item for item in document.items if not item.implied)
    files = [
        (*file, [(item.modality, item.start, item.page) for item in items])
        for file, items in groupby(listed, lambda item: (stored_path(item), item.container))
    ]
    return pybase64.b64encode_as_string(orjson.dumps([files, document.meta]))


def _unpacked(summary: str) -> Any:
    return orjson.loads(pybase64.b64decode(summary))
