"""Adds, updates and deletes documents for requests. Those that arrive together are written together."""

import logging
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import nullcontext
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync

from esmm import metrics
from esmm.collection import Collection
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.indexing.report import Missing, Taken
from esmm.search.browsing import Subset
from esmm.store import added
from esmm.store.deadlines import impatient
from esmm.store.metadata import field_name
from esmm.web.failures import as_rejection
from esmm.web.policy import Rejection
from esmm.web.schemas import Action, Result
from esmm.web.view import View

log = logging.getLogger(__name__)

_REFIT_PAUSE = 5.0
"""Seconds from a write to the check for a refit, so that a stream of writes causes few checks."""


@dataclass(eq=False)
class Write:
    action: Action
    document: Document
    """For an update, only its id and the metadata that changes. For a delete, only its id."""
    folder: Path | None = None
    """Where the uploaded files are."""
    outcome: Result | Rejection | None = field(default=None, init=False)

    @property
    def id(self) -> str:
        return self.document.id


class Writer:
    """Use it from the event loop alone."""

    def __init__(self, filtered_fields: AbstractSet[str]) -> None:
        self._filtered_fields = filtered_fields
        self._waiting: dict[View, list[Write]] = {}
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._refitter = Refitter()

    def check(self, view: View, action: Action, id: str, meta: Mapping[str, Any]) -> None:
        """Refuses a write by which a caller who sees part of a collection could reach, or learn of, the rest."""
        caller = view.caller
        if action == "put" and view.fixed and not caller.id_prefix:
            # Taking an id, or refusing it, would tell whether a hidden document has it.
            raise Rejection(
                403, "a caller that sees part of a collection needs an id_prefix to add documents"
            )
        if action == "put" and not id.startswith(caller.id_prefix or ""):
            raise Rejection(403, f"the id must begin with {caller.id_prefix!r}")
        for key, value in meta.items() if view.fixed else ():
            is_own = action == "put" and key in caller.meta and caller.meta[key] == value
            if not is_own and self._decides_who_sees(key):
                raise Rejection(403, f"{key} decides who sees a document, so this caller cannot set it")

    async def apply(self, view: View, writes: Sequence[Write]) -> None:
        """Gives each write its outcome. Whoever gets the turn also writes for those who wait behind."""
        batch = self._waiting.setdefault(view, [])
        batch += writes
        metrics.QUEUED.labels("write").inc(len(writes))
        try:
            async with self._turns[view.name]:
                if self._waiting.get(view) is batch:
                    await run_sync(_apply, view, self._waiting.pop(view))
                    self._refitter.written(view.collection)
        finally:
            metrics.QUEUED.labels("write").dec(len(writes))

    def close(self) -> None:
        self._refitter.close()

    def _decides_who_sees(self, key: str) -> bool:
        """A key replaces all that lies below it, so only the first step of each name is compared."""
        name = field_name(key)
        steps = (unicodedata.normalize("NFC", each).partition(".")[0] for each in self._filtered_fields)
        return any(step == name.partition(".")[0] or fnmatchcase(name, step) for step in steps)


class Refitter:
    """Refits the collections that writes have outgrown, in a thread, so that no write waits for that."""

    def __init__(self) -> None:
        self._timers: dict[str, threading.Timer] = {}
        self._fitting = threading.Lock()

    def written(self, collection: Collection) -> None:
        if collection.name not in self._timers:
            timer = self._timers[collection.name] = threading.Timer(_REFIT_PAUSE, self._refit, [collection])
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        for timer in list(self._timers.values()):
            timer.cancel()

    def _refit(self, collection: Collection) -> None:
        with self._fitting:
            del self._timers[collection.name]
            try:
                collection.indexer.refit_if_due()
            except Error as error:
                log.error("Cannot refit %s: %s", collection.name, error)


def _apply(view: View, writes: Sequence[Write]) -> None:
    """Round n has each id's nth write, so the writes to one document keep their order."""
    rounds: defaultdict[tuple[int, str], list[Write]] = defaultdict(list)
    earlier: Counter[str] = Counter()
    for write in writes:
        rounds[earlier[write.id], write.action].append(write)
        earlier[write.id] += 1
    puts = [write for write in writes if write.action == "put"]
    ids, folders = [write.id for write in puts], [write.folder for write in puts if write.folder]
    try:
        with impatient(), added.tidying(view.collection.namespace, ids, folders) if puts else nullcontext():
            for (_, action), some in sorted(rounds.items()):
                _ACTIONS[action](view, some)
    except Exception as error:
        rejection = as_rejection(error, restricted=bool(view.fixed))
        if rejection.status >= 500:
            doubt = "the change may or may not have been stored, and it is safe to send it again"
            rejection = Rejection(rejection.status, f"{rejection}; {doubt}")
        for write in writes:
            write.outcome = write.outcome or rejection
        if not isinstance(error, Error):
            log.exception("A write failed")
    for outcome in (write.outcome if isinstance(write.outcome, str) else "failed" for write in writes):
        metrics.DOCUMENTS.labels(view.name, "removed" if outcome == "deleted" else outcome).inc()


def _put(view: View, writes: list[Write]) -> None:
    ids = [write.id for write in writes]
    shown = view.shown.present(ids)
    hidden = Subset(view.collection.searcher, []).present(ids) - shown if view.fixed else set()
    _refuse(view, writes, [Taken(id, "", id) for id in hidden])
    documents = [write.document for write in writes if not write.outcome]
    for document in documents:
        document.meta |= view.caller.meta
    if documents:
        report = view.collection.add(documents, source_name=added.SOURCE, refit=False)
        _refuse(view, writes, report.failed)
        _accept(
            writes, lambda id: "added" if id not in shown else "updated" if report.updated else "unchanged"
        )


def _update(view: View, writes: list[Write]) -> None:
    if changes := {write.id: write.document.meta for write in _shown(view, writes)}:
        report = view.collection.indexer.update(changes)
        _refuse(view, writes, report.failed)
        _accept(writes, lambda id: "updated" if report.updated else "unchanged")


def _delete(view: View, writes: list[Write]) -> None:
    if ids := [write.id for write in _shown(view, writes)]:
        _refuse(view, writes, [Missing(id, "", id) for id in set(ids) - set(view.collection.delete(ids))])
        _accept(writes, lambda id: "deleted")


_ACTIONS = {"put": _put, "update": _update, "delete": _delete}


def _shown(view: View, writes: list[Write]) -> list[Write]:
    """Those whose documents the caller may see. The others are refused as if absent."""
    if view.fixed:
        ids = [write.id for write in writes]
        _refuse(view, writes, [Missing(id, "", id) for id in set(ids) - view.shown.present(ids)])
    return [write for write in writes if not write.outcome]


def _refuse(view: View, writes: list[Write], failures: Iterable[InputError]) -> None:
    by_id = {write.id: write for write in writes}
    for failure in failures:
        id = failure.document
        if id not in by_id:
            raise failure
        if isinstance(failure, Missing):
            by_id[id].outcome = Rejection(404, f"{view.name} has no document {id!r}")
        elif isinstance(failure, Taken):
            by_id[id].outcome = Rejection(
                409, f"the document {id!r} came from another source; delete it first"
            )
        else:
            by_id[id].outcome = Rejection(400, f"document {id!r}: {failure.reason}")


def _accept(writes: list[Write], result: Callable[[str], Result]) -> None:
    for write in writes:
        write.outcome = write.outcome or result(write.id)
