"""Fitting: building a new generation beside the live one, and switching without losing a write."""

import contextlib
import logging
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime

from esmm.chunks import batched, chunked, overlapped
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.indexing.progress import tracked
from esmm.indexing.reuse import Describer, undescribed, with_whole_meta
from esmm.indexing.spool import Spool
from esmm.store import reading, switching
from esmm.store.connection import Refusal
from esmm.store.generations import Generation, Header
from esmm.store.layout import Namespace
from esmm.store.writing import Writer

_FEW_CHANGES = 200
"""Writers wait while the last changes are copied, so more than these are copied before that."""
_LATE = {"term": {"esmm.late": True}}

log = logging.getLogger(__name__)


class Build:
    """One new generation, of the documents in `spool` and the others of `old`. The caller holds the lease."""

    def __init__(
        self, namespace: Namespace, old: Generation | None, describer: Describer, spool: Spool
    ) -> None:
        self._namespace, self._old, self._describer, self._spool = namespace, old, describer, spool
        self._versions: dict[str, int] = {}
        """The version of each document of `old` that the new generation has taken into account."""
        self._claimed: set[str] = set()
        """The spool's ids that were free in `old`."""

    def run(
        self,
        *,
        replaced: Mapping[str, int] | None = None,
        dropped: Collection[str] = (),
        model_of: Generation | None = None,
    ) -> dict[str, Refusal]:
        """Returns the documents that Elasticsearch refused, which only a first generation may go without.

        `replaced` has the versions of the stored documents that the spool's replace. `model_of` is a
        generation whose model to use, instead of fitting one.
        """
        switching.tidy(self._namespace)
        try:
            if self._old:
                self._read(self._old, replaced or {}, dropped)
            if not self._spool:
                raise Error(f"{self._namespace.name} would have no documents to fit; add some, or drop it")
            refused = self._store(self._fit(model_of))
        except BaseException as error:
            with contextlib.suppress(Error):  # The next run tidies up, if this one cannot.
                switching.tidy(self._namespace)
            if isinstance(error, Refusal) and error.kind == "index_not_found_exception":
                raise switching.overtaken(self._namespace) from None
            raise
        switching.tidy(self._namespace)
        return refused

    def _read(self, old: Generation, replaced: Mapping[str, int], dropped: Collection[str]) -> None:
        cluster, index = self._namespace.cluster, self._namespace.of("data", old.id)
        self._versions, self._claimed = dict(replaced), self._spool.ids - replaced.keys()

        def others() -> Iterator[Document]:
            for document, version in reading.scan_documents(cluster, index):
                if document.id not in self._spool.ids:
                    self._versions[document.id] = version
                    if document.id not in dropped:
                        yield document

        reading.refresh(cluster, index)
        for document in tracked(self._up_to_date(others()), "Reading", bar=self._describer.workers.bar):
            self._spool.add(document)

    def _fit(self, model_of: Generation | None) -> Generation:
        spool, settings = self._spool, self._describer.settings
        kinds = {name: kind for name, kind in self._describer.kinds.items() if name in spool.items}
        latest = self._old.header.latest if self._old else 0
        items = dict(spool.items)
        if model_of:
            number, kinds = model_of.number, model_of.kinds | kinds
            # A modality that the former model never saw makes a refit due.
            items = {name: count for name, count in items.items() if name in model_of.header.items}
            parts = {name: model_of.arrays(name) for name in model_of.header.chunks}
        else:
            from esmm.indexing.learning import learn  # Most runs fit nothing, and need not wait for scipy.

            log.info("Fitting a model to %s documents, then storing them", f"{len(spool):,}")
            number = latest = latest + 1
            parts = learn(spool, settings, kinds)
        header = Header(
            settings,
            kinds,
            documents=len(spool),
            items=items,
            implied=sorted(spool.implied),
            built=datetime.now(UTC).isoformat(timespec="seconds"),
            previous=self._old.id if self._old else None,
            latest=latest,
        )
        return Generation(self._namespace, f"{number}-{secrets.token_hex(4)}", header, parts)

    def _store(self, new: Generation) -> dict[str, Refusal]:
        namespace, old, refused = self._namespace, self._old, dict[str, Refusal]()
        switching.begin(new)
        writer = Writer(new, namespace.of("build", new.id), self._spool.census)
        documents = tracked(self._spool, "Storing", len(self._spool), bar=self._describer.workers.bar)
        for _, refusals in overlapped(writer.put, chunked(documents)):
            refused |= refusals
        if old or len(refused) == len(self._spool):
            _stop_at(refused)
        if old:
            reading.refresh(namespace.cluster, namespace.of("data", new.id))
            for _ in range(5):
                if self._catch_up(old, writer) < _FEW_CHANGES:
                    break
            switching.freeze(old, new)
            self._catch_up(old, writer)
        reading.refresh(namespace.cluster, namespace.of("data", new.id))
        switching.switch(old, new)
        return refused

    def _catch_up(self, old: Generation, writer: Writer) -> int:
        """Copy what others have written or deleted since the last look. Returns how many documents that was."""
        cluster, index = self._namespace.cluster, self._namespace.of("data", old.id)
        reading.refresh(cluster, index)
        # Every write marks its document as late. The others can only go, which their count would show.
        late = dict(reading.scan_versions(cluster, index, _LATE))
        body = {"query": {"bool": {"must_not": _LATE}}, "size": 0, "track_total_hits": True}
        early = reading.search(cluster, index, body)["hits"]["total"]["value"]
        gone = []
        if early != len(self._versions) - sum(id in self._versions for id in late):
            late = dict(reading.scan_versions(cluster, index))
            gone = [id for id in self._versions if id not in late]
        changed = [id for id, version in late.items() if self._versions.get(id) != version]
        if self._claimed.intersection(changed):  # Neither document may silently replace the other.
            raise switching.overtaken(self._namespace)
        for ids in batched(changed, 250):
            found = reading.documents_of(cluster, index, ids)
            gone += [id for id in ids if id not in found]
            for chunk in chunked(self._up_to_date(found.values())):
                _stop_at(writer.put(chunk, late=True))
        writer.delete(gone)
        self._versions |= late
        for id in gone:
            del self._versions[id]
        return len(changed) + len(gone)

    def _up_to_date(self, documents: Iterable[Document]) -> Iterator[Document]:
        """The documents, with items from another descriptor described again from their media."""
        renewed: dict[str, Document] = {}

        def wanted(stored: Document) -> Document:
            if all(map(self._describer.is_current, stored.items)):
                return stored
            renewed[stored.id], document = stored, undescribed(stored)
            self._describer.reuse(document, [stored])
            return document

        for entry in self._describer.describe(map(wanted, documents)):
            if isinstance(entry, InputError):
                raise Error(
                    f"{entry}; nothing was changed, because document {entry.document!r} cannot be described again: "
                    "restore the file, or delete the document"
                )
            if problem := self._describer.kinds.admit(entry):
                raise Error(
                    f"document {entry.id!r} cannot be described again: {problem}; nothing was changed"
                )
            yield with_whole_meta(entry, renewed.pop(entry.id)) if entry.id in renewed else entry


def _stop_at(refused: dict[str, Refusal]) -> None:
    for id, refusal in refused.items():
        raise Error(f"Elasticsearch refused document {id!r}: {refusal.reason}; nothing was changed")
