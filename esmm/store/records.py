"""Where a document's record lies in its Elasticsearch document, beside the fields that come from a model.

The `summary` is what a hit shows. It is a doc value, so a search reads it without unpacking the vectors.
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


def to_record(document: Document) -> dict[str, Any]:
    own = records.encode(document)
    own |= {"id": document.id, "summary": _summary(document), "fingerprint": fingerprints.of_stored(document)}
    if document.loose:
        files = [
            items[0] for key, items in fingerprints.inputs(document).items() if key.path and not key.implied
        ]
        own["files"] = [fingerprints.of_file(item)[0] for item in files]
    shown = [[item.modality, stored_path(item), item.start] for item in document.items if not item.implied]
    own["card"] = pybase64.b64encode_as_string(orjson.dumps([shown, document.meta]))
    return {name: own.pop(name) for name in ("items", "thumbnail") if name in own} | {"esmm": own}


def from_record(record: dict[str, Any]) -> Document:
    own = record["esmm"]
    document = records.decode(
        own["id"], own | {"items": record["items"], "thumbnail": record.get("thumbnail")}
    )
    document.meta = _unpacked(own.get("summary") or own["card"])[1]  # Format 1 called it the card.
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


def read_summary(summary: str) -> tuple[list[list[Any]], dict[str, Any]]:
    items, meta = _unpacked(summary)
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
