"""One run of `index`: list, compare, describe, fit, write."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from esmm.chunks import batched, chunked, overlapped
from esmm.descriptors.presets import default_preset
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.indexing import moves
from esmm.indexing.building import Build
from esmm.indexing.choices import choose
from esmm.indexing.comparing import Comparison
from esmm.indexing.listing import Listing
from esmm.indexing.ownership import Pruning
from esmm.indexing.progress import counted, tracked
from esmm.indexing.report import Report
from esmm.indexing.reuse import Describer, Workers
from esmm.indexing.spool import Spool
from esmm.store import generations, lease, reading, switching
from esmm.store.generations import Generation
from esmm.store.records import from_record
from esmm.store.writing import LiveWriter, Outcome


@dataclass(frozen=True)
class Run:
    sources: Sequence[Any]
    options: Mapping[str, Any]
    """How the sources are read: fields of `Reading`."""
    changes: Mapping[str, Any]
    """Fields of the collection's `Settings`."""
    prune: bool = False
    force: bool = False
    recheck: bool = False
    is_ready: Callable[[Document], bool] | None = None
    """A changed document that is not ready is left for a later run."""


def index(run: Run, live: Generation | None, writer: LiveWriter, workers: Workers) -> Report:
    namespace, changes = writer.namespace, run.changes
    report = Report(namespace.cluster.url)
    is_current = live is not None and not live.is_outdated  # An empty one is still outdated here.

    # List.
    if is_current:
        moves.follow_sources(writer, run.sources, run.options)
    listing = Listing(namespace, run.sources, run.options, report)
    documents: Iterable[Document] = listing
    if not live and "preset" not in changes:
        preset, documents = default_preset(listing, changes.get("descriptors", {}))
        changes = {**changes, "preset": preset}
    settings, kinds = choose(live, changes)
    keeps_model = is_current and live and (settings, kinds) == (live.settings, live.kinds)
    describer = Describer(settings, kinds, workers, live)
    pruning = Pruning(namespace, listing, kinds, report, prune=run.prune and live is not None)

    # Compare.
    comparison = Comparison(namespace, listing, describer, report)
    if is_current:
        documents = comparison.changed(recheck=run.recheck, thorough=not keeps_model)

    # Describe.
    documents, total = counted(filter(run.is_ready, documents), bar=workers.bar)
    documents = comparison.writable(
        tracked(describer.describe(documents), "Describing", total, bar=workers.bar)
    )

    # Write with the live model, or fit a new one and write with that.
    if keeps_model:
        with writer.searchable():
            _write(documents, comparison, writer)
            gone = pruning.gone(comparison.left_behind(comparison.moved), force=run.force)
            writer.delete(sorted(gone))
    else:
        with closing(Spool()) as spool:
            replaced = _collect(documents, comparison, writer, spool)
            gone = pruning.gone(comparison.left_behind(comparison.moved), force=run.force)
            if live:
                with lease.lease(namespace):
                    latest = generations.live(namespace)
                    if replaced and latest.id != live.id:
                        raise switching.overtaken(namespace)
                    dropped = gone | comparison.left_behind(spool.ids)
                    Build(namespace, latest, describer, spool).run(replaced=replaced, dropped=dropped)
                report.fitted = True
            elif spool:
                _create(spool, describer, comparison, writer, report)
            elif report.failed or run.is_ready:
                return report
            else:
                raise Error("the sources hold nothing to index; `esmm descriptors` lists the kinds of file")

    report.removed = len(gone)
    listing.remember()
    if live and not run.prune:
        pruning.mention_gone()
    return report


def _write(documents: Iterable[Document], comparison: Comparison, writer: LiveWriter) -> None:
    def write(chunk: list[Document]) -> dict[str, Outcome]:
        by_id = {document.id: document for document in chunk}
        new = {id for id in by_id if id not in comparison.stored}
        return writer.revise(list(by_id), lambda id, stored: comparison.revised(by_id[id], stored), new)

    for _, outcomes in overlapped(write, chunked(documents)):
        comparison.count(outcomes)
        written = [id for id, outcome in outcomes.items() if not isinstance(outcome, InputError)]
        writer.delete(sorted(comparison.left_behind(written)))


def _collect(
    documents: Iterable[Document], comparison: Comparison, writer: LiveWriter, spool: Spool
) -> dict[str, int]:
    """Fill the spool. Returns the versions of the stored documents that it is to replace."""
    replaced = {}
    for chunk in batched(documents, 250):
        ids = [document.id for document in chunk if document.id in comparison.stored]
        found = reading.of_live(writer.namespace, partial(reading.fetch, ids=ids)) if ids else {}
        outcomes: dict[str, Outcome] = {}
        for document in chunk:
            hit = found.get(document.id)
            revised = comparison.revised(document, from_record(hit["_source"]) if hit else None)
            if isinstance(revised, Document):
                spool.add(revised)
                outcomes[document.id] = "updated" if hit else "added"
                if hit:
                    replaced[document.id] = reading.version_of(hit)
            else:
                outcomes[document.id] = revised or "unchanged"
        comparison.count(outcomes)
    return replaced


def _create(
    spool: Spool, describer: Describer, comparison: Comparison, writer: LiveWriter, report: Report
) -> None:
    namespace = writer.namespace
    switching.prepare(namespace)
    with lease.lease(namespace):
        if (live := generations.find_live(namespace)) is None:
            refused = Build(namespace, None, describer, spool).run()
            report.failed += [InputError(f"document {id!r}", why.reason, id) for id, why in refused.items()]
            report.added, report.fitted = report.added - len(refused), True
            return
    # Describing may have taken hours, and another process has made the collection meanwhile.
    if live.settings != describer.settings:
        raise switching.overtaken(namespace)
    report.added = 0
    with writer.searchable():
        _write(spool, comparison, writer)
