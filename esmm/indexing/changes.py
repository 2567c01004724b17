"""Which of a source's documents differ from the stored ones, so that only those are described and written."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from esmm.chunks import batched
from esmm.documents import MOST_ID_BYTES, Document, is_id, is_url, several
from esmm.errors import InputError
from esmm.indexing.feeds import Feed
from esmm.indexing.report import Report
from esmm.indexing.reuse import Standard, by_input, input_of, reuse, undescribed
from esmm.media import remote
from esmm.plain import as_json
from esmm.store import reading
from esmm.store.layout import Namespace
from esmm.store.records import fingerprint
from esmm.store.settings import Kinds
from esmm.store.writing import taken_by

MOST_ITEMS = 10_000
"""Elasticsearch's limit on the nested objects of one document."""
_LOOKUP = 500


@dataclass
class _Edit:
    stored: Document
    inputs: set[Any]
    """The files and texts that the source now gives the document."""
    modalities: list[str]


class Changes:
    """Two filters on a stream of documents: `wanted` goes before describing, and `writable` after it."""

    def __init__(
        self,
        namespace: Namespace | None,
        standard: Standard,
        kinds: Kinds,
        report: Report,
        *,
        recheck: bool = False,
        thorough: bool = False,
    ) -> None:
        """`place` is None for a new collection. `thorough` looks at the items of unchanged documents too."""
        self.seen: set[str] = set()
        """The ids that the sources gave, less those that are another source's."""
        self.stored: set[str] = set()
        """The ids, among those let through, that the collection has already."""
        self._namespace, self._standard, self._kinds, self._report = namespace, standard, kinds, report
        self._recheck, self._thorough = recheck, thorough
        self._edits: dict[str, _Edit] = {}

    def wanted(self, feed: Feed) -> Iterator[Document]:
        for documents in batched(self._valid(feed), _LOOKUP):
            yield from self._differing(self._namespace, documents, feed) if self._namespace else documents

    def writable(self, described: Iterable[Document | InputError]) -> Iterator[Document]:
        for document in described:
            if isinstance(document, InputError):
                self._report.failed.append(document)
                continue
            if edit := self._edits.pop(document.id, None):
                self._keep_what_failed(document, edit)
                if _same(document, edit.stored):
                    self._report.unchanged += 1
                    continue
            problem = self._kinds.admit(document)
            if len(document.items) > MOST_ITEMS:
                problem = f"it has {len(document.items):,} items, and a document may have {MOST_ITEMS:,}"
            if problem:
                self._refuse(document, problem)
            else:
                yield document

    def _valid(self, feed: Feed) -> Iterator[Document]:
        for document in feed:
            if isinstance(document, InputError):
                self._report.failed.append(document)
            elif document.id in self.seen:
                self._refuse(document, "an earlier document in this run has the same id")
            else:
                self.seen.add(document.id)
                if problem := _normalise(document):
                    self._refuse(document, problem)
                else:
                    yield document

    def _differing(self, namespace: Namespace, documents: list[Document], feed: Feed) -> Iterator[Document]:
        ids = [document.id for document in documents]
        fields = ("esmm.fingerprint", "esmm.source", "esmm.origin")
        summaries = reading.of_live(namespace, partial(reading.sources_of, ids=ids, fields=fields))
        differing = []
        for document in documents:
            if document.id in summaries:
                summary = summaries[document.id]["esmm"]
                if not feed.owns(document, summary["source"], summary["origin"]):
                    self._report.failed.append(taken_by(document, summary["source"], summary["origin"]))
                    self.seen.remove(document.id)  # Its owner may yet update it, or prune it.
                    continue
                rechecked = self._stamp(document)
                if not (rechecked or self._thorough) and fingerprint(document) == summary["fingerprint"]:
                    self._report.unchanged += 1
                    continue
            differing.append(document)

        edited = [document.id for document in differing if document.id in summaries]
        stored = reading.of_live(namespace, partial(reading.documents_of, ids=edited)) if edited else {}
        self.stored.update(stored)
        for document in differing:
            if former := stored.get(document.id):
                if feed.merges:
                    _merge(document, former)
                self._edits[document.id] = _Edit(former, set(by_input(document)), document.modalities)
                reuse(document, former, self._standard.is_met_by)
            yield document

    def _stamp(self, document: Document) -> bool:
        """Note the state of each file. True if a URL was asked."""
        asked = False
        for item in document.items:
            if item.path and item.vector is None and (self._recheck or not is_url(item.path)):
                asked |= is_url(item.path)
                item.stamp = "unknown"  # Describing it will give the reason.
                with contextlib.suppress(InputError):
                    item.stamp = remote.stamp(item.path)
                if item.stamp.endswith(":"):  # The server gives no version, so only fetching it can tell.
                    item.stamp = "unknown"
        return asked

    def _keep_what_failed(self, document: Document, edit: _Edit) -> None:
        """A wrong path or an expired URL does not cost a document the last of a modality, either."""
        described, lost = by_input(document), set(edit.modalities) - set(document.modalities)
        for key, items in by_input(edit.stored).items():
            replaced = items[0].path and items[0].modality in lost
            if key not in described and (key in edit.inputs or replaced):
                document.items += items
                document.thumbnail = edit.stored.thumbnail or document.thumbnail

    def _refuse(self, document: Document, problem: str) -> None:
        source = f"{document.origin}: document {document.id!r}"
        self._report.failed.append(InputError(source, problem, document.id))


def _normalise(document: Document) -> str | None:
    """Make the metadata plain JSON, and drop repeated inputs. Returns why the document cannot be stored."""
    if not is_id(document.id):
        return f"an id must be 1 to {MOST_ID_BYTES} bytes of UTF-8"
    try:
        _, document.meta = as_json([[(item.path, item.text) for item in document.items], document.meta])
    except TypeError as error:
        return f"it cannot be stored as JSON: {error}"
    # Stored items are found again by their file or words, so each may be given only once.
    distinct = {
        (item.modality, input_of(item)) if item.vector is None else item: item for item in document.items
    }
    document.items = list(distinct.values())
    return None if document.modalities else "it has no file, text or vector"


def _merge(document: Document, stored: Document) -> None:
    """Files that are named one by one join the stored document's other files."""
    given = by_input(document)
    others = [item for item in undescribed(stored).items if item.path and input_of(item) not in given]
    if others:
        document.items = sorted(document.items + others, key=lambda item: (item.implied, item.path or ""))
        formats = {*several(document.meta.get("format")), *several(stored.meta.get("format"))}
        document.meta["format"] = sorted(formats) if len(formats) > 1 else formats.pop()


def _same(document: Document, stored: Document) -> bool:
    def contents(of: Document) -> list[tuple[Any, ...]]:
        return sorted(
            (
                item.modality,
                item.vector.tobytes(),
                item.stamp or "",
                item.descriptor or "",
                item.regions is None,
            )
            for item in of.items
            if item.vector is not None
        )

    return fingerprint(document) == fingerprint(stored) and contents(document) == contents(stored)
