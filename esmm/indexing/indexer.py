"""The operations that change a collection. Adding to it is the pipeline of pipeline.py."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from esmm import describing
from esmm.chunks import batched, overlapped, rare_garbage_collection
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.folders import cache_folder
from esmm.indexing import pipeline, updating
from esmm.indexing.building import Build
from esmm.indexing.choices import choose
from esmm.indexing.listing import Listing
from esmm.indexing.pipeline import Run
from esmm.indexing.report import Report
from esmm.indexing.reuse import Describer, Workers
from esmm.indexing.spool import Spool
from esmm.store import generations, lease, reading, switching
from esmm.store.generations import Generation
from esmm.store.growth import refit_reason
from esmm.store.layout import Namespace
from esmm.store.settings import Kinds, Settings
from esmm.store.writing import LiveWriter, Outcome

log = logging.getLogger(__name__)


class Indexer:
    """Several threads may share one. It keeps the live model loaded from write to write."""

    def __init__(
        self,
        namespace: Namespace,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> None:
        self.namespace = namespace
        self._writer = LiveWriter(namespace)
        key = hashlib.sha256(f"{namespace.cluster.url} {namespace.name}".encode()).hexdigest()[:16]
        journal = cache_folder() / "journals" / f"{namespace.name}-{key}.sqlite"
        self._workers = Workers(jobs, scheduler, journal, progress)

    @rare_garbage_collection()
    def add(self, run: Run, *, refit: bool = True) -> Report:
        """Create the collection, or bring it up to date."""
        live, upgraded = generations.find_live(self.namespace), False
        if live and live.is_outdated:
            upgraded, live = self._refit(), generations.live(self.namespace)
        report = pipeline.index(run, live, self._writer, self._workers)
        if refit and not report.fitted and (live or report.added or report.unchanged):
            report.fitted = self.refit_if_due()
        report.fitted |= upgraded
        self._forget_journal()
        return report

    def update(self, changes: Mapping[str, Mapping[str, Any]]) -> Report:
        """Set metadata fields of stored documents, by id. A value of None removes its field."""
        report = Report(self.namespace.cluster.url)
        plain = updating.checked(changes, report)

        def write(ids: list[str]) -> dict[str, Outcome]:
            return self._writer.revise(ids, lambda id, stored: updating.updated(id, stored, plain[id]))

        with self._writer.searchable():
            for _, outcomes in overlapped(write, batched(plain, 500)):
                report.count(outcomes.values())
        return report

    def delete(self, ids: Sequence[str]) -> list[str]:
        """Returns the ids that were there."""
        deleted: list[str] = []
        with self._writer.searchable():
            for some in batched(dict.fromkeys(ids), 5000):
                found = reading.of_live(self.namespace, partial(reading.fetch, ids=some, fields=["esmm.id"]))
                self._writer.delete(list(found))
                deleted += found
        return deleted

    def fit(self, changes: Mapping[str, Any]) -> None:
        with self._fitting() as live:
            self._rebuild(live, *choose(live, changes))

    def rollback(self) -> None:
        with self._fitting() as live:
            if live.header.previous is None:
                raise Error(f"{self.namespace.name} has been fitted only once, so there is no former model")
            former = generations.load(self.namespace, live.header.previous)
            model_of = None if former.is_outdated else former  # An outdated model is fitted again.
            self._rebuild(live, former.settings, Kinds(live.kinds | former.kinds), model_of)

    def refit_due(self) -> str | None:
        """Why the collection should be fitted again, or None."""
        counts = reading.of_live(self.namespace, reading.counts)
        return refit_reason(generations.live(self.namespace).header, counts) if counts.documents else None

    def refit_if_due(self) -> bool:
        """Also clears away what a killed fit has left. It never waits for another fit."""
        if (not self.refit_due() and switching.is_tidy(self.namespace)) or lease.is_held(self.namespace):
            return False
        return self._refit()

    def queries(self, sources: Sequence[Any], generation: Generation) -> Iterator[Document | InputError]:
        """The sources' documents, described as the generation's are, and without implied items."""

        def bare(entry: Document | InputError) -> Document | InputError:
            if isinstance(entry, Document):
                entry.items, entry.loose = [item for item in entry.items if not item.implied], False
                entry.thumbnail = "none wanted"
                if not entry.items:
                    return InputError(f"document {entry.id!r}", "it has no file, text or vector", entry.id)
            return entry

        listing = Listing(self.namespace, sources, {}, Report(""), as_before=False)
        entries, workers = map(bare, chain.from_iterable(listing.sources)), self._workers
        return describing.describe(
            entries, generation.toolkit, jobs=workers.jobs, scheduler=workers.scheduler
        )

    def _refit(self) -> bool:
        """Refit if there is still a reason once it is this process's turn."""
        with self._fitting() as live:
            if reason := self.refit_due():
                log.info("Refitting %s, because %s", self.namespace.name, reason)
                self._rebuild(live, live.settings, Kinds(live.kinds))
            else:
                switching.tidy(self.namespace)
        return bool(reason)

    @rare_garbage_collection()
    def _rebuild(
        self, live: Generation, settings: Settings, kinds: Kinds, model_of: Generation | None = None
    ) -> None:
        with contextlib.closing(Spool()) as spool:
            describer = Describer(settings, kinds, self._workers, live)
            Build(self.namespace, live, describer, spool).run(model_of=model_of)
        self._forget_journal()

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[Generation]:
        """Waits for other fits, and gives the generation that is live after them."""
        generations.live(self.namespace)
        with lease.lease(self.namespace):
            yield generations.live(self.namespace)

    def _forget_journal(self) -> None:
        # SQLite keeps this file while another run uses the journal, or if one was killed and has yet to go on.
        if not Path(f"{self._workers.journal}-wal").exists():
            self._workers.journal.unlink(missing_ok=True)
