"""Building a new generation beside the live one, and switching to it without losing a write."""

import contextlib
import logging
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeAlias

from threadpoolctl import threadpool_limits

from esmm.chunks import batched, chunked, overlapped
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.indexing.progress import bar
from esmm.indexing.reuse import Standard, reuse, undescribed
from esmm.indexing.spool import Spool
from esmm.store import reading, switching
from esmm.store.connection import Refusal
from esmm.store.generations import Generation, Header
from esmm.store.layout import Namespace
from esmm.store.settings import Kinds, Settings
from esmm.store.writing import Writer

Describe: TypeAlias = Callable[[Iterable[Document], Standard], Iterator[Document | InputError]]

_FEW_CHANGES = 1000
"""Writers wait while the last changes are copied, so more than these are copied before that."""

log = logging.getLogger(__name__)


@dataclass
class Rebuild:
    """One new generation. The caller holds the lease."""

    namespace: Namespace
    old: Generation | None
    settings: Settings
    kinds: Kinds
    standard: Standard
    describe: Describe
    progress: bool = False
    spool: Spool = field(default_factory=Spool)
    """Documents that join the stored ones, or replace them."""
    claims: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The source and origin of those among them whose ids were free when the run looked."""
    dropped: set[str] = field(default_factory=set)
    former: Generation | None = None
    """The generation whose model to use, instead of fitting one."""
    _versions: dict[str, int] = field(default_factory=dict)

    def run(self) -> Generation:
        switching.tidy(self.namespace)
        try:
            with contextlib.closing(self.spool):
                new = self._build()
        except BaseException as error:
            with contextlib.suppress(Error):  # The next run tidies up, if this one cannot.
                switching.tidy(self.namespace)
            if isinstance(error, Refusal) and error.kind == "index_not_found_exception":
                raise switching.overtaken(self.namespace) from None
            raise
        switching.tidy(self.namespace)
        return new

    def _build(self) -> Generation:
        cluster, old = self.namespace.cluster, self.old
        if old:
            for document in bar(self._conformed(self._stored(old)), "Reading", self.progress):
                self.spool.add(document)
        if not self.spool:
            raise Error(f"{self.namespace.name} would have no documents to fit; add some, or drop it")
        new = self._fit()
        switching.begin(new)
        writer = Writer(new, self.namespace.of("build", new.id), self.spool.census)
        documents = bar(self.spool, "Storing", self.progress, total=len(self.spool))
        with threadpool_limits(1):  # Idle BLAS threads spin, on cores that a local node needs.
            for _, failures in overlapped(writer.put, chunked(documents)):
                _stop_at(failures)
        if old:
            reading.refresh(cluster, self.namespace.of("data", new.id))
            for _ in range(3):
                if self._catch_up(old, writer) < _FEW_CHANGES:
                    break
            switching.freeze(old, new)
            self._catch_up(old, writer)
        reading.refresh(cluster, self.namespace.of("data", new.id))
        switching.switch(old, new)
        return new

    def _fit(self) -> Generation:
        kinds = {name: kind for name, kind in self.kinds.items() if name in self.spool.items}
        latest = self.old.header.latest if self.old else 0
        items = dict(self.spool.items)
        if self.former:
            number, kinds = self.former.number, self.former.kinds | kinds
            # A modality that the former model never saw makes a refit due.
            items = {name: count for name, count in items.items() if name in self.former.header.items}
            parts = {name: self.former.arrays(name) for name in self.former.header.chunks}
        else:
            from esmm.indexing.learning import learn  # Most runs fit nothing, and need not wait for scipy.

            log.info("Fitting a model to %s documents, then storing them", f"{len(self.spool):,}")
            number = latest = latest + 1
            parts = learn(self.spool, self.settings, kinds)
        header = Header(
            self.settings,
            kinds,
            documents=len(self.spool),
            items=items,
            implied=sorted(self.spool.implied),
            built=datetime.now(UTC).isoformat(timespec="seconds"),
            previous=self.old.id if self.old else None,
            latest=latest,
        )
        return Generation(self.namespace, f"{number}-{secrets.token_hex(4)}", header, parts)

    def _stored(self, old: Generation) -> Iterator[Document]:
        index = self.namespace.of("data", old.id)
        reading.refresh(self.namespace.cluster, index)
        for document, version in reading.scan_documents(self.namespace.cluster, index):
            self._versions[document.id] = version
            self._check_claim(document)
            if document.id not in self.spool.ids and document.id not in self.dropped:
                yield document

    def _catch_up(self, old: Generation, writer: Writer) -> int:
        """Copy what others have written or deleted since the last look. Returns how many documents that was."""
        cluster, index = self.namespace.cluster, self.namespace.of("data", old.id)
        reading.refresh(cluster, index)
        versions = dict(reading.scan_versions(cluster, index))
        changed = [id for id, version in versions.items() if self._versions.get(id) != version]
        gone = [id for id in self._versions if id not in versions]
        for ids in batched(changed, 250):
            found = reading.documents_of(cluster, index, ids)
            gone += [id for id in ids if id not in found]
            for document in found.values():
                self._check_claim(document)
            for chunk in chunked(self._conformed(found.values())):
                _stop_at(writer.put(chunk, late=True))
        writer.delete(gone)
        self._versions = versions
        return len(changed) + len(gone)

    def _check_claim(self, stored: Document) -> None:
        """Another source may have taken an id meanwhile, and neither document may silently replace the other."""
        if self.claims.get(stored.id) not in (None, (stored.source, stored.origin)):
            raise switching.overtaken(self.namespace)

    def _conformed(self, documents: Iterable[Document]) -> Iterator[Document]:
        """The documents, with items from another descriptor described again from their media."""

        def renewed(stored: Document) -> Document:
            if all(map(self.standard.is_met_by, stored.items)):
                return stored
            document = undescribed(stored)
            reuse(document, stored, self.standard.is_met_by)
            return document

        for entry in self.describe(map(renewed, documents), self.standard):
            if isinstance(entry, InputError):
                raise Error(
                    f"{entry}; nothing was changed, because document {entry.document!r} cannot be described again: "
                    "restore the file, or delete the document"
                )
            if problem := self.kinds.admit(entry):
                raise Error(
                    f"document {entry.id!r} cannot be described again: {problem}; nothing was changed"
                )
            yield entry


def _stop_at(failures: list[InputError]) -> None:
    for failure in failures:
        raise Error(f"Elasticsearch refused document {failure}; nothing was changed")
