"""A described document as JSON, with nothing left out but the secrets of its URLs.

The cluster, exports and `.npz` files all keep these records, so none of them needs the media files again.
"""

from typing import Any

import numpy as np

from esmm.documents import Document, Item, is_url, without_secrets
from esmm.packing import pack, unpack

KEY = "_esmm"
"""Where a file keeps its records."""
FORMAT = 2

_DOCUMENT_FIELDS: dict[str, Any] = {
    "source": str,
    "origin": str,
    "loose": bool,
    "thumbnail": str,
    "meta": dict,
    "listed_meta": dict,
}
_ITEM_FIELDS: dict[str, Any] = {
    "modality": str,
    "path": str,
    "text": str,
    "start": int | float,
    "page": int,
    "container": str,
    "descriptor": str,
    "implied": bool,
    "stamp": str,
    "digest": str,
    "facts": dict,
}
_ARRAY_DIMENSIONS = {"vector": 1, "regions": 2, "look": 1}


def encode(document: Document, *, vectors: bool = True) -> dict[str, Any]:
    """All but the id and the metadata. Without `vectors`, only implied items keep theirs."""
    record: dict[str, Any] = {"source": document.source, "origin": document.origin}
    if document.loose:
        record["loose"] = True
    if document.thumbnail:
        record["thumbnail"] = document.thumbnail
    if document.listed_meta is not None:
        record["listed_meta"] = document.listed_meta
    record["items"] = [_encode_item(item, vectors or item.implied) for item in document.items]
    return record


def decode(id: str, record: dict[str, Any]) -> Document:
    document = Document(id, items=map(_decode_item, record["items"]))
    for name in _DOCUMENT_FIELDS.keys() & record.keys():
        setattr(document, name, record[name])
    return document


def record_of(document: Document, meta: dict[str, Any], *, vectors: bool = True) -> dict[str, Any]:
    """The record for a file. `meta` is the metadata that has no other place there."""
    return {"format": FORMAT, **({"meta": meta} if meta else {}), **encode(document, vectors=vectors)}


def restore(id: str, record: Any) -> Document:
    """The document of a file's record. Raises ValueError if the record is damaged or too new."""
    _check(record, _DOCUMENT_FIELDS, required={"format": int, "items": list})
    if not 1 <= record["format"] <= FORMAT:
        raise ValueError(
            f"it has format {record['format']}, and this esmm reads up to {FORMAT}; upgrade esmm"
        )
    for item in record["items"]:
        _check(item, _ITEM_FIELDS | dict.fromkeys(_ARRAY_DIMENSIONS, str | None), required={"modality": str})
    try:
        document = decode(id, record)
    except ValueError as error:
        raise ValueError(f"an item's vector is damaged: {error}") from None
    for item in document.items:
        for name, dimensions in _ARRAY_DIMENSIONS.items():
            array = getattr(item, name)
            if array is not None and (array.ndim != dimensions or not np.isfinite(array).all()):
                raise ValueError(f"an item's {name} has the wrong shape, NaN or infinity")
    if document.thumbnail and not document.thumbnail.startswith("data:image/"):
        raise ValueError("its thumbnail is not a data: URL of a picture")
    return document


def stored_path(item: Item) -> str | None:
    return item.path and without_secrets(item.path)


def stored_meta(document: Document) -> dict[str, Any]:
    """Where the metadata repeats the URL of one of the document's files, that loses its secrets too."""
    urls = {stored_path(item) for item in document.items if item.path and is_url(item.path)}

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [cleaned(inner) for inner in value]
        return url if isinstance(value, str) and (url := without_secrets(value)) in urls else value

    return cleaned(document.meta) if urls else document.meta


def _encode_item(item: Item, with_vector: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"modality": item.modality}
    if item.descriptor or item.path or item.text or item.implied or item.page or item.start is not None:
        for name in _ITEM_FIELDS:
            if (value := getattr(item, name)) is not None and value is not False:
                record[name] = stored_path(item) if name == "path" else value
    for name in _ARRAY_DIMENSIONS:
        if (array := getattr(item, name)) is not None:
            record[name] = pack(array) if with_vector or name != "vector" else None
    return record


def _decode_item(record: dict[str, Any]) -> Item:
    item = Item(**{name: value for name, value in record.items() if name in _ITEM_FIELDS})
    item.path = stored_path(item)  # Format 1 kept signatures.
    for name in _ARRAY_DIMENSIONS:
        if (packed := record.get(name)) is not None:
            setattr(item, name, unpack(packed))
    return item


def _check(record: Any, optional: dict[str, Any], required: dict[str, Any]) -> None:
    if not isinstance(record, dict):
        raise ValueError("the record that esmm wrote is damaged")
    for name, kind in (optional | required).items():
        if (name in record or name in required) and not isinstance(record.get(name), kind):
            raise ValueError(f"the record that esmm wrote is damaged at {name!r}")
