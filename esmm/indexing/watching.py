"""`index --watch`: running the pipeline again whenever a source has changed."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import watchfiles

from esmm import metrics
from esmm.documents import Document
from esmm.errors import Error, UsageError
from esmm.indexing.indexer import Indexer
from esmm.indexing.listing import Listing
from esmm.indexing.pipeline import Run
from esmm.indexing.report import Report
from esmm.indexing.reuse import stamp_of

QUIET_SECONDS = 2.0
"""A file that has changed more recently may still be growing."""
_TICK_MS = 250
_RETRY_SECONDS = 5.0
_RESCAN_SECONDS = 60.0
"""Network shares, URLs and indices send no events."""
_IDLE_RATIO = 20
"""Without events, a run that takes long comes so many times its length after the one before."""

log = logging.getLogger(__name__)


def watch(
    indexer: Indexer,
    run: Run,
    *,
    refit: bool = True,
    stop: threading.Event | None = None,
) -> Iterator[Report]:
    """The report of each run, until `stop` is set. A run that fails is logged and tried again."""
    if not all(isinstance(source, str | os.PathLike) and source != "-" for source in run.sources):
        raise UsageError(
            "only sources that can be read again can be watched: folders, files, URLs and indices"
        )
    Listing(indexer.namespace, run.sources, run.options, Report(""), as_before=False)  # A typo fails at once.
    name, stop = indexer.namespace.name, stop or threading.Event()
    refitting: threading.Thread | None = None
    due, retry, problem = 0.0, _RETRY_SECONDS, None
    for has_changed in _ticks([os.fspath(source) for source in run.sources], stop):
        started = time.monotonic()
        if started < due and not has_changed:
            continue
        growing: list[str] = []
        try:
            report = indexer.add(replace(run, is_ready=partial(_is_ready, growing)), refit=False)
        except UsageError:
            raise
        except Error as error:
            metrics.SYNCS.labels(name, "failed").inc()
            if str(error) != problem:
                log.error("%s; still watching", error)
            due, retry, problem = time.monotonic() + retry, min(2 * retry, _RESCAN_SECONDS), str(error)
            continue
        if problem:
            log.info("%s is up to date again", name)
        ended, retry, problem = time.monotonic(), _RETRY_SECONDS, None
        due = ended + (QUIET_SECONDS if growing else max(_RESCAN_SECONDS, _IDLE_RATIO * (ended - started)))
        _measure(name, report, len(growing))
        if report.added or report.updated or report.moved or report.unchanged:
            run = replace(run, changes={})  # The collection remembers them, and others may change them.
            if not (refitting and refitting.is_alive()):
                refitting = threading.Thread(target=_refit, args=(indexer, refit), daemon=True)
                refitting.start()
        yield report
    if refitting:
        refitting.join()


def _ticks(locations: list[str], stop: threading.Event) -> Iterator[bool]:
    """Several times a second, whether a source has changed. Folders are watched from before the first tick."""
    folders = [location for location in locations if os.path.isdir(location)]  # noqa: PTH112 - it never raises
    files = [location for location in locations if os.path.isfile(location)]  # noqa: PTH113
    events: Iterator[object] = iter(lambda: stop.wait(_TICK_MS / 1000), True)
    if folders:
        events = watchfiles.watch(
            *folders,
            watch_filter=lambda _, path: not Path(path).name.startswith("."),
            stop_event=stop,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
    stamps = list(map(stamp_of, files))
    try:
        changed = False
        for event in events:
            # An editor replaces a file, which would end a watch on it, so single files are polled.
            stamps, before = list(map(stamp_of, files)), stamps
            changed = changed or bool(event) or stamps != before
            if not any(map(_is_growing, files)):  # Half a manifest would look as if rows had gone.
                yield changed
                changed = False
    except OSError as error:
        raise Error(
            f"cannot watch the folders: {error}; set WATCHFILES_FORCE_POLLING=1 to poll them"
        ) from None


def _is_ready(growing: list[str], document: Document) -> bool:
    """Adds the files that it waits for to `growing`."""
    found = [
        item.path for item in document.items if item.path and item.vector is None and _is_growing(item.path)
    ]
    growing += found
    return not found


def _is_growing(path: str) -> bool:
    try:
        # Copying tools set the modification time as they please, but every write moves this one.
        return abs(time.time() - Path(path).stat().st_ctime) < QUIET_SECONDS
    except (OSError, ValueError):
        return False


def _refit(indexer: Indexer, allowed: bool) -> None:
    """In a thread of its own, so that new files never wait for a fit."""
    gauge = metrics.REFIT_DUE.labels(indexer.namespace.name)
    try:
        gauge.set(bool(indexer.refit_due()))
        if allowed and indexer.refit_if_due():
            gauge.set(0)
    except Error as error:
        log.error("The refit of %s failed: %s", indexer.namespace.name, error)


def _measure(name: str, report: Report, waiting: int) -> None:
    for outcome in ("added", "updated", "moved", "removed"):
        metrics.DOCUMENTS.labels(name, outcome).inc(getattr(report, outcome))
    metrics.DOCUMENTS.labels(name, "failed").inc(len(report.failed))
    metrics.QUEUED.labels("files").set(waiting)
    metrics.SYNCS.labels(name, "ok").inc()
    metrics.LAST_SYNC.labels(name).set_to_current_time()
