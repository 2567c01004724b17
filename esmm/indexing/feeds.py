"""The sources of one run: opening them as they were opened before, and knowing which documents are theirs."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from os import PathLike
from typing import Any

import numpy as np

from esmm.documents import Document, Item, Location
from esmm.errors import InputError, UsageError
from esmm.sources import Reading, identities, open_sources
from esmm.store import catalog, reading
from esmm.store.connection import Cluster, Refusal
from esmm.store.layout import Namespace

PYTHON = "Python"
"""The origin of documents that a program hands over."""
PLACELESS = (PYTHON, "-")


@dataclass
class Feed:
    documents: Iterable[Document | InputError]
    name: str
    origin: str
    named: bool
    """The user gave it its name, so it is the same source as any other of that name."""
    merges: bool = False
    alone: bool = True
    """It is the run's only source, so the run fails if it cannot be read."""
    unreadable: bool = False
    """Part of it could not be read, so a document that it did not list may still be there."""
    exported: bool = False
    """It is an export, whose documents keep the sources that they came from."""
    failed_ids: set[str] = field(default_factory=set)

    def __iter__(self) -> Iterator[Document | InputError]:
        for entry in self._entries():
            if isinstance(entry, InputError):
                if entry.document is None:
                    self.unreadable = True
                else:
                    self.failed_ids.add(entry.document)
            elif entry.origin and self.origin != PYTHON:
                self.exported = True
            elif entry.source in ("", self.name) and not entry.origin:
                entry.source, entry.origin = self.name, self.origin
            yield entry

    def _entries(self) -> Iterator[Document | InputError]:
        try:
            yield from self.documents
        except InputError as error:
            if self.alone:
                raise
            self.unreadable = True
            yield error

    @property
    def whole(self) -> bool:
        return not self.unreadable and getattr(self.documents, "whole", True)

    @property
    def skipped(self) -> Mapping[str, int]:
        return getattr(self.documents, "skipped", {})

    def owns(self, document: Document, source: str, origin: str) -> bool:
        """Whether the document may replace a stored one from that source."""
        if self.named and source == self.name:
            return True
        return origin == document.origin and (source == document.source or origin not in PLACELESS)

    def stored_query(self) -> dict[str, Any]:
        """Matches the stored documents that came from this source."""
        name, origin = {"term": {"esmm.source": self.name}}, {"term": {"esmm.origin": self.origin}}
        if self.origin in PLACELESS:
            return name if self.named else {"bool": {"filter": [name, origin]}}
        return {"bool": {"should": [name, origin]}} if self.named else origin


class Feeds:
    """Opens sources. Reading options that are not given are those that the same source had last time."""

    def __init__(
        self, namespace: Namespace, given: Sequence[Any], options: Mapping[str, Any], *, exists: bool
    ) -> None:
        self._namespace = namespace
        self._unsaved: dict[str, Reading] = {}
        self.all: list[Feed] = []
        groups: list[tuple[Reading, list[Location]]] = []
        recall = cache(partial(catalog.read, namespace))
        for source in given:
            if not isinstance(source, str | PathLike):
                name = options.get("name")
                self.all.append(Feed(_copies(source), name or "python", PYTHON, bool(name)))
                continue
            ids = list(map(_note_id, identities(source)))
            stored = next(filter(None, map(recall, ids)), None) if exists else None
            former = replace(Reading(**stored), exclude=tuple(stored["exclude"])) if stored else Reading()
            how = replace(former, **options)
            if how != former and source != "-":
                self._unsaved[ids[0]] = how
            if not groups or groups[-1][0] != how:
                groups.append((how, []))
            groups[-1][1].append(source)
        for how, locations in groups:
            for each in open_sources(locations, how, scan=partial(scan_index, namespace.cluster)):
                self.all.append(Feed(each, each.name, each.origin, bool(how.name), each.merges))
        for feed in self.all:
            feed.alone = len(self.all) == 1

    def remember(self) -> None:
        for id, how in self._unsaved.items():
            catalog.write(self._namespace, id, asdict(how))


def scan_index(cluster: Cluster, index: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The documents of an `es:INDEX` source."""
    from urllib.parse import quote

    try:
        # From version 9.2, `_source` leaves vectors out, but `fields` still gives them.
        path = f"/{quote(index, safe='*,')}/_field_caps"
        found = cluster.call("GET", path, fields="*", types="dense_vector", filters="-parent")["fields"]
        vectors = [name for name in found if "." not in name]
        for hit in reading.scan(cluster, quote(index, safe="*,"), {"fields": vectors}):
            yield hit["_id"], hit.get("fields", {}) | hit.get("_source", {})
    except Refusal as refusal:
        raise InputError(f"es:{index}", refusal.reason) from None


def _copies(documents: Document | Iterable[Document]) -> Iterator[Document | InputError]:
    """Indexing fills a document in, and the caller's own should stay as it is."""
    for document in [documents] if isinstance(documents, Document) else documents:
        if not isinstance(document, Document):
            raise UsageError(f"expected esmm.Document objects, but got a {type(document).__name__}")
        items = map(_own, document.items)
        twin = Document(document.id, meta=document.meta, items=items)
        twin.loose, twin.thumbnail = document.loose, document.thumbnail
        twin.source, twin.origin = document.source, document.origin
        yield twin


def _own(item: Item) -> Item:
    if (
        item.descriptor and item.text and not item.path
    ):  # The text may have been edited since it was described.
        return Item(item.modality, text=item.text, implied=item.implied)
    return replace(
        item, vector=None if item.vector is None else np.ascontiguousarray(item.vector, np.float32)
    )


def _note_id(identity: str) -> str:
    return "source." + hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:32]
