"""A document as Elasticsearch stores it, less all that depends on a model.

The record holds the whole document, so a refit or an export needs no media file. Its `card` is what a hit
shows. The card is a doc value, so a search reads it without unpacking and parsing the descriptors.
"""

import binascii
from typing import Any

import orjson
import xxhash

from esmm.documents import Document, Item, is_url, without_login
from esmm.packing import pack, unpack


def to_record(document: Document) -> dict[str, Any]:
    shown = [[item.modality, stored_path(item), item.start] for item in document.items if not item.implied]
    own = {
        "id": document.id,
        "card": binascii.b2a_base64(orjson.dumps([shown, document.meta]), newline=False).decode(),
        "fingerprint": fingerprint(document),
        "source": document.source,
        "origin": document.origin,
    }
    record: dict[str, Any] = {"esmm": own, "items": [_item_record(item) for item in document.items]}
    if document.loose:
        record["esmm"]["loose"] = True
    if document.thumbnail:
        record["thumbnail"] = document.thumbnail
    return record


def from_record(record: dict[str, Any]) -> Document:
    own = record["esmm"]
    document = Document(own["id"], meta=read_summary(own["card"])[1], items=map(_item, record["items"]))
    document.source, document.origin = own["source"], own["origin"]
    document.loose = own.get("loose", False)
    document.thumbnail = record.get("thumbnail")
    return document


def read_summary(summary: str) -> tuple[list[list[Any]], dict[str, Any]]:
    """The modality, path and start of each item, and the metadata."""
    items, meta = orjson.loads(binascii.a2b_base64(summary))
    return items, meta


def fingerprint(document: Document) -> str:
    """Equal for a document as its source gives it and as it is stored, unless something has changed."""
    digest = xxhash.xxh3_128()
    digest.update(
        orjson.dumps([document.source, document.origin, document.meta], option=orjson.OPT_SORT_KEYS)
    )
    files = set()
    for item in document.items:
        if item.implied or (item.modality, item.path) in files:
            continue
        digest.update(item.modality.encode())
        if item.vector is not None and not (item.descriptor and (item.stamp if item.path else item.text)):
            digest.update(item.vector.tobytes())  # No file or text stands for this vector.
            digest.update(orjson.dumps([stored_path(item), item.text, item.start]))
        elif item.path:
            files.add((item.modality, item.path))
            # A URL's stamp takes a request to learn, so only `--recheck` compares it.
            digest.update(orjson.dumps([stored_path(item), None if is_url(item.path) else item.stamp]))
        else:
            digest.update(orjson.dumps(item.text))
    return digest.hexdigest()


def stored_path(item: Item) -> str | None:
    return item.path and without_login(item.path)


def _item_record(item: Item) -> dict[str, Any]:
    assert item.vector is not None
    record: dict[str, Any] = {"modality": item.modality, "vector": pack(item.vector)}
    if item.descriptor or item.path or item.text:
        details = (
            stored_path(item),
            item.text,
            item.start,
            item.descriptor,
            item.stamp,
            item.implied or None,
            item.page,
            item.container,
        )
        record |= {name: value for name, value in zip(_DETAILS, details, strict=True) if value is not None}
    if item.regions is not None:
        record["regions"] = pack(item.regions)
    return record


_DETAILS = ("path", "text", "start", "descriptor", "stamp", "implied", "page", "container")


def _item(record: dict[str, Any]) -> Item:
    return Item(
        record["modality"],
        vector=unpack(record["vector"]),
        regions=unpack(record["regions"]) if "regions" in record else None,
        **{name: record[name] for name in _DETAILS if name in record},
    )
