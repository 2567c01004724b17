"""Listing: the sources of a run, opened as they were last time, as a stream of valid documents."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import chain, groupby
from os import PathLike
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson

from esmm.documents import MOST_ID_BYTES, Document, Item, Location, is_id
from esmm.errors import InputError, UsageError
from esmm.indexing.report import Report
from esmm.media.texts import MAX_BYTES
from esmm.plain import as_json
from esmm.records import stored_meta
from esmm.sources import PYTHON, Reading, Source, identities, open_sources
from esmm.store import catalog, reading
from esmm.store.connection import Cluster, Refusal
from esmm.store.fingerprints import input_of
from esmm.store.layout import Namespace


@dataclass(frozen=True)
class Remembered:
    """What a collection remembers of a source from run to run."""

    reading: Reading = Reading()  # noqa: RUF009 - it is frozen
    former_name: str | None = None
    """A source that is renamed goes on under the name that its ids have."""
    moving_from: str | None = None
    """Its former origin, until every document has been given the new one."""

    def with_options(self, options: Mapping[str, Any]) -> "Remembered":
        return replace(self, reading=replace(self.reading, **options))

    def open(self, locations: Sequence[Location], cluster: Cluster) -> list[Source]:
        how = replace(self.reading, name=self.reading.name or self.former_name)
        sources = open_sources(locations, how, scan=partial(scan_index, cluster))
        for source in sources:
            source.named = bool(self.reading.name)
        return sources


def recall(namespace: Namespace, identity: str) -> Remembered | None:
    if (stored := catalog.read(namespace, _catalog_id(identity))) is None:
        return None
    moves = stored.pop("former_name", None), stored.pop("moving_from", None)
    stored["exclude"] = tuple(stored["exclude"])
    return Remembered(Reading(**stored), *moves)


def remember(namespace: Namespace, identity: str, source: Remembered) -> None:
    stored = asdict(source)
    catalog.write(namespace, _catalog_id(identity), stored.pop("reading") | stored)


class Listing:
    """Iterating reads the sources. What cannot be read or stored goes to the report."""

    def __init__(
        self,
        namespace: Namespace,
        given: Sequence[Any],
        options: Mapping[str, Any],
        report: Report,
        *,
        as_before: bool = True,
    ) -> None:
        """`options` are fields of `Reading`. Those that are not given are as the same source had them last time."""
        self.sources: list[Source] = []
        self.listed: dict[str, Source] = {}
        """Each id so far, and the source that gave it."""
        self._namespace, self._report = namespace, report
        self._unsaved: dict[str, Remembered] = {}
        known = cache(partial(recall, namespace))
        locations: list[tuple[Remembered, Location]] = []
        for source in given:
            if not isinstance(source, str | PathLike):
                self.sources.append(from_python(source, options.get("name")))
                continue
            names = identities(source)
            former = next(filter(None, map(known, names if as_before else ())), Remembered())
            locations.append((former.with_options(options), source))
            if locations[-1][0] != former and source != "-":
                self._unsaved[names[0]] = locations[-1][0]
        for how, alike in groupby(locations, lambda pair: pair[0]):
            self.sources += how.open([location for _, location in alike], namespace.cluster)

    def __iter__(self) -> Iterator[Document]:
        return chain.from_iterable(map(self.documents_of, self.sources))

    def documents_of(self, source: Source) -> Iterator[Document]:
        failed = self._report.failed
        try:
            for entry in source:
                if isinstance(entry, InputError):
                    failed.append(entry)
                elif entry.id in self.listed:
                    failed.append(refusal(entry, "an earlier document in this run has the same id"))
                else:
                    self.listed[entry.id] = source
                    if problem := _normalise(entry):
                        failed.append(refusal(entry, problem))
                    else:
                        yield entry
        except InputError as error:
            if len(self.sources) == 1:
                raise
            failed.append(error)
        self._report.skipped = dict(sorted((Counter(self._report.skipped) + source.skipped).items()))
        self._report.left_out |= source.left_out

    def remember(self) -> None:
        for identity, source in self._unsaved.items():
            remember(self._namespace, identity, source)


def refusal(document: Document, problem: str) -> InputError:
    return InputError(f"{document.origin}: document {document.id!r}", problem, document.id)


def from_python(documents: Document | Iterable[Document], name: str | None = None) -> Source:
    """Indexing fills a document in, so it is given copies, and the caller's own stay as they are."""

    def copies(_: Source) -> Iterator[Document]:
        for document in [documents] if isinstance(documents, Document) else documents:
            if not isinstance(document, Document):
                raise UsageError(f"expected esmm.Document objects, but got a {type(document).__name__}")
            twin = copy(document)
            twin.items = [_copy(item) for item in document.items if item.path or not item.is_passage]
            yield twin

    return Source(name or "python", PYTHON, copies, named=bool(name))


def scan_index(cluster: Cluster, index: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The documents of an `es:INDEX` source."""
    try:
        # From version 9.2, `_source` leaves vectors out, but `fields` still gives them.
        path = f"/{quote(index, safe='*,')}/_field_caps"
        found = cluster.call("GET", path, fields="*", types="dense_vector", filters="-parent")["fields"]
        vectors = [name for name in found if "." not in name]
        for hit in reading.scan(cluster, quote(index, safe="*,"), {"fields": vectors}):
            yield hit["_id"], hit.get("fields", {}) | hit.get("_source", {})
    except Refusal as refused:
        raise InputError(f"es:{index}", refused.reason) from None


def _copy(item: Item) -> Item:
    if (
        item.descriptor and item.text and not item.path
    ):  # The text may have been edited since it was described.
        return Item(item.modality, text=item.text, implied=item.implied)
    vector = None if item.vector is None else np.ascontiguousarray(item.vector, np.float32)
    return replace(item, vector=vector)


def _normalise(document: Document) -> str | None:
    """Make the metadata plain JSON, and drop repeated inputs. Returns why the document cannot be stored."""
    if not is_id(document.id):
        return f"an id must be 1 to {MOST_ID_BYTES} bytes of UTF-8"
    written = [(item.path, item.text) for item in document.items if item.path or item.text]
    try:
        document.meta = as_json(document.meta)
        size = len(orjson.dumps([written, document.meta]))
    except TypeError as error:
        return f"it cannot be stored as JSON: {error}"
    if size > MAX_BYTES and not any(item.descriptor for item in document.items):
        return too_large(size)
    if written:
        document.meta = stored_meta(document)
        # Stored items are found again by their file or words, so each may be given only once.
        distinct = {input_of(item) if item.vector is None else item: item for item in document.items}
        document.items = list(distinct.values())
    return None if any(not item.implied for item in document.items) else "it has no file, text or vector"


def too_large(size: int) -> str:
    return f"its text and metadata take {size / 2**20:,.1f} MiB, and the limit is {MAX_BYTES >> 20} MiB; split it"


def _catalog_id(identity: str) -> str:
    return "source." + hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:32]
