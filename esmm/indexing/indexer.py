"""The operations that change a collection: bringing it up to date, refitting it, and rolling it back."""

import contextlib
import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from esmm.chunks import batched, chunked, overlapped, rare_garbage_collection
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.folders import cache_folder
from esmm.indexing import describing
from esmm.indexing.changes import Changes
from esmm.indexing.choices import choose, inherit_preset, standard_of
from esmm.indexing.feeds import Feeds
from esmm.indexing.progress import counted_bar
from esmm.indexing.pruning import Pruning, mention_gone
from esmm.indexing.rebuilding import Rebuild
from esmm.indexing.report import Report
from esmm.indexing.reuse import Standard
from esmm.store import generations, lease, reading, switching
from esmm.store.generations import Generation
from esmm.store.growth import refit_reason
from esmm.store.layout import Namespace
from esmm.store.settings import Kinds, Settings
from esmm.store.writing import LiveWriter

log = logging.getLogger(__name__)


@dataclass
class Indexer:
    namespace: Namespace
    jobs: int | None = None
    scheduler: str | None = None
    progress: bool = False

    @rare_garbage_collection()
    def update(
        self,
        sources: Sequence[Any],
        how_to_read: Mapping[str, Any],
        asked: Mapping[str, Any],
        *,
        prune: bool,
        force: bool,
        recheck: bool,
        refit: bool,
    ) -> Report:
        namespace, report = self.namespace, Report(self.namespace.cluster.url)
        current = generations.find_live(namespace)
        settings, kinds = choose(current, asked)
        standard = standard_of(settings, kinds)
        feeds = Feeds(namespace, sources, how_to_read, exists=current is not None)
        pruning = Pruning(namespace, feeds.all, force=force) if prune and current else None
        as_before = (
            current is not None
            and not current.is_outdated
            and (settings, kinds) == (current.settings, current.kinds)
        )

        changes = Changes(
            namespace if current else None, standard, kinds, report, recheck=recheck, thorough=not as_before
        )
        wanted = chain.from_iterable(map(changes.wanted, feeds.all))
        described = counted_bar(
            wanted, partial(self._described, standard=standard), "Describing", self.progress
        )
        documents = changes.writable(described)
        if current and as_before:
            writer = LiveWriter(current)
            try:
                self._write(writer, documents, changes.stored, report)
                gone = pruning.gone(changes.seen) if pruning else []
                for ids in batched(gone, 10_000):
                    writer.delete(ids)
            except Error:
                with contextlib.suppress(Error):
                    self._refresh()
                raise
            report.removed = len(gone)
            self._refresh()
        else:
            rebuild = self._rebuild(current, settings, kinds)
            for document in documents:
                rebuild.spool.add(document)
                if current and document.id not in changes.stored:
                    rebuild.claims[document.id] = (document.source, document.origin)
            if not current and "preset" not in asked:
                rebuild.settings = inherit_preset(settings, kinds)
            rebuild.dropped = set(pruning.gone(changes.seen) if pruning else ())
            report.removed = len(rebuild.dropped)
            if rebuild.spool or current:
                self._build(rebuild, changes.stored, report)
            elif not report.failed:
                raise Error("the sources hold nothing to index; `esmm descriptors` lists the kinds of file")

        if current and not prune:
            mention_gone(namespace, feeds.all, changes.seen)
        if current or report.added or report.unchanged:
            feeds.remember()
            if not report.fitted:
                report.fitted = self._maintain(refit)
        report.skipped = dict(sorted(sum((Counter(feed.skipped) for feed in feeds.all), Counter()).items()))
        self._forget_journal()
        return report

    @rare_garbage_collection()
    def fit(self, asked: Mapping[str, Any]) -> None:
        generations.live(self.namespace)
        with lease.lease(self.namespace):
            current = generations.live(self.namespace)
            self._rebuild(current, *choose(current, asked)).run()
        self._forget_journal()

    def rollback(self) -> None:
        generations.live(self.namespace)
        with lease.lease(self.namespace):
            current = generations.live(self.namespace)
            if current.header.previous is None:
                raise Error(f"{self.namespace.name} has been fitted only once, so there is no former model")
            former = generations.load(self.namespace, current.header.previous)
            rebuild = self._rebuild(current, former.settings, Kinds(current.kinds | former.kinds))
            rebuild.former = None if former.is_outdated else former  # An outdated model is fitted again.
            rebuild.run()
        self._forget_journal()

    def delete(self, ids: Sequence[str]) -> list[str]:
        """Returns the ids that were there."""
        writer, deleted = LiveWriter(generations.live(self.namespace)), []
        for some in batched(dict.fromkeys(ids), 5000):
            found = list(
                reading.of_live(self.namespace, partial(reading.sources_of, ids=some, fields=["esmm.id"]))
            )
            writer.delete(found)
            deleted += found
        self._refresh()
        return deleted

    def queries(self, sources: Sequence[Any], generation: Generation) -> Iterator[Document | InputError]:
        """The sources' documents, described as the generation's are, and without implied items."""

        def bare(entry: Document | InputError) -> Document | InputError:
            if isinstance(entry, Document):
                entry.items, entry.loose = [item for item in entry.items if not item.implied], False
                entry.thumbnail = "none wanted"
                if not entry.items:
                    return InputError(f"document {entry.id!r}", "it has no file, text or vector", entry.id)
            return entry

        entries = map(bare, chain.from_iterable(Feeds(self.namespace, sources, {}, exists=False).all))
        return describing.describe(entries, generation.toolkit, jobs=self.jobs, scheduler=self.scheduler)

    def _described(
        self, documents: Iterable[Document], standard: Standard
    ) -> Iterator[Document | InputError]:
        workers: dict[str, Any] = {"jobs": self.jobs, "scheduler": self.scheduler, "journal": self._journal}
        return describing.describe(documents, standard.toolkit, regions=standard.regions, **workers)

    def _write(
        self, writer: LiveWriter, documents: Iterable[Document], stored: set[str], report: Report
    ) -> None:
        def put(chunk: list[Document]) -> list[InputError]:
            return writer.put(chunk, new={document.id for document in chunk if document.id not in stored})

        for chunk, failures in overlapped(put, chunked(documents)):
            report.failed += failures
            _count(report, {each.id for each in chunk} - {each.document for each in failures}, stored)

    def _build(self, rebuild: Rebuild, stored: set[str], report: Report) -> None:
        """Describing may have taken hours, so the collection may no longer be as the run found it."""
        found = rebuild.old
        if not found:
            switching.prepare(self.namespace)
        with lease.lease(self.namespace):
            latest = generations.live(self.namespace) if found else generations.find_live(self.namespace)
            if found or not latest:
                _count(report, rebuild.spool.ids, stored)
                rebuild.old = latest
                rebuild.run()
                report.fitted = True
                return
        with contextlib.closing(rebuild.spool):  # Another process has made the collection meanwhile.
            if latest.settings != rebuild.settings:
                raise switching.overtaken(self.namespace)
            self._write(LiveWriter(latest), rebuild.spool, stored, report)
        self._refresh()

    def _maintain(self, refit: bool) -> bool:
        """Refit if that is due, and clear away what a killed fit has left. True if it refitted."""

        def due() -> tuple[Generation, str | None]:
            current = generations.live(self.namespace)
            counts = reading.of_live(self.namespace, reading.counts)
            return current, refit_reason(current.header, counts) if refit and counts.documents else None

        if not due()[1] and (len(self.namespace.survey().aliases) == 1 or lease.is_held(self.namespace)):
            return False
        with lease.lease(self.namespace):
            current, reason = due()
            if reason is None:
                switching.tidy(self.namespace)
                return False
            log.info("Refitting %s, because %s", self.namespace.name, reason)
            self._rebuild(current, current.settings, Kinds(current.kinds)).run()
            return True

    def _rebuild(self, old: Generation | None, settings: Settings, kinds: Kinds) -> Rebuild:
        return Rebuild(
            self.namespace, old, settings, kinds, standard_of(settings, kinds), self._described, self.progress
        )

    def _refresh(self) -> None:
        # Also after a run that changed nothing: the run before it may have been killed before it could.
        reading.of_live(self.namespace, reading.refresh)

    @property
    def _journal(self) -> Path:
        """Files described so far, so that a run that is killed can go on from there."""
        key = hashlib.sha256(f"{self.namespace.cluster.url} {self.namespace.name}".encode()).hexdigest()[:16]
        return cache_folder() / "journals" / f"{self.namespace.name}-{key}.sqlite"

    def _forget_journal(self) -> None:
        # SQLite keeps this file while another run uses the journal, or if one was killed and has yet to go on.
        if not Path(f"{self._journal}-wal").exists():
            self._journal.unlink(missing_ok=True)


def _count(report: Report, written: set[str], stored: set[str]) -> None:
    updated = len(written & stored)
    report.updated += updated
    report.added += len(written) - updated
