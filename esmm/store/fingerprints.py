"""Short hashes by which the cluster can say that a document is unchanged, or that a file is known.

They are indexed, so no stored document has to be unpacked to answer.
"""

from pathlib import PurePath
from typing import Any, NamedTuple

import orjson
import xxhash

from esmm.documents import Document, Item, is_url
from esmm.records import stored_path

_INTERCHANGEABLE = ("image", "audio", "video")
"""A file given as one of these may turn out to be another, as an animated GIF does."""


class Input(NamedTuple):
    """A file or a text that a source gives, and that is described as one item or many."""

    role: str
    path: str | None
    text: str | None
    implied: bool


def input_of(item: Item) -> Input | None:
    """None for a vector that no file or text stands for."""
    if item.vector is not None and not (item.descriptor and (item.path or item.text)):
        return None
    role = "" if item.listed_as in _INTERCHANGEABLE else item.listed_as
    return Input(role, stored_path(item), None if item.path else item.text, item.implied)


def inputs(document: Document) -> dict[Input, list[Item]]:
    """The items of each input: a file's parts, renders and title, or a text and its passages."""
    groups: dict[Input, list[Item]] = {}
    listed_files: dict[str | None, list[Item]] = {}
    group: list[Item] = []
    for item in document.items:
        if key := input_of(item):
            if not item.is_passage:
                group = (item.implied and listed_files.get(key.path)) or groups.setdefault(key, [])
            group.append(item)
            if item.path and not item.implied:
                listed_files[key.path] = group
    return groups


def of_listed(document: Document) -> str:
    """One of the stored document's fingerprints, unless its source has changed it."""
    described = any(item.descriptor for item in document.items) and all(
        item.vector is not None for item in document.items
    )
    return _of_vectors(document) if described else _of_inputs(document, document.meta)


def of_stored(document: Document) -> list[str]:
    """For a source that gives its files and texts, and for one that gives their vectors, as an export does."""
    listed = _of_inputs(document, document.meta if document.listed_meta is None else document.listed_meta)
    return [listed, _of_vectors(document)] if any(item.descriptor for item in document.items) else [listed]


def of_file(item: Item) -> list[str]:
    """What a file is known by at any path. Format 1 has no digests, but a move keeps the name and the stamp."""
    by_stamp = xxhash.xxh3_128_hexdigest(orjson.dumps([PurePath(item.path or "").name, item.stamp]))
    return [item.digest, by_stamp] if item.digest else [by_stamp]


def _of_inputs(document: Document, meta: dict[str, Any]) -> str:
    digest = xxhash.xxh3_128()
    details: list[Any] = [document.id, document.source, document.origin, meta]
    has_inputs = False
    for item in document.items:
        if item.vector is None or input_of(item):
            has_inputs = True
        else:
            digest.update(item.vector.tobytes())
            details.append((item.modality, stored_path(item), item.text, item.start, item.page))
    if has_inputs:
        # A URL's stamp takes a request to learn, so only `--recheck` compares it.
        rows = [
            (*key, items[0].stamp if key.path and not is_url(key.path) else None)
            for key, items in inputs(document).items()
        ]
        details += sorted(rows, key=lambda row: repr(row) if row[3] else "")  # Implied ones have no order.
    digest.update(orjson.dumps(details, option=orjson.OPT_SORT_KEYS))
    return digest.hexdigest()


def _of_vectors(document: Document) -> str:
    digest = xxhash.xxh3_128(_of_inputs(document, document.facts | document.meta).encode())
    for item in document.items:
        if item.vector is not None and not item.implied:
            digest.update(item.vector.tobytes())
            digest.update(orjson.dumps([item.descriptor, item.stamp, item.regions is None, item.facts]))
    return digest.hexdigest()
