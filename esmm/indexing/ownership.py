"""Which source owns a stored document. Only that source may replace the document, or prune it."""

import logging
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from esmm.documents import Document
from esmm.errors import Error, InputError, UsageError
from esmm.indexing.listing import Listing
from esmm.indexing.report import Report, Taken
from esmm.indexing.reuse import why_unavailable
from esmm.sources import PYTHON, Source
from esmm.store import reading
from esmm.store.connection import Cluster
from esmm.store.layout import Namespace
from esmm.store.settings import Kind

_PLACELESS = (PYTHON, "-")
"""These origins say nothing of where documents come from, so their sources are known by name."""
_LARGE = 50

log = logging.getLogger(__name__)


class Owners:
    """Decides whether a listed document may replace the stored one of its id."""

    def __init__(self, listing: Listing, report: Report) -> None:
        self._listing, self._report = listing, report
        self._waiting: list[tuple[Source, Document, Source, Taken]] = []
        self._given_up: dict[str, str] = {}
        """The ids that a source of this run no longer lists, and the origin of that source."""

    def conflict(self, document: Document, stored: Document) -> Taken | None:
        source = self._listing.listed[document.id]
        if stored.origin in _PLACELESS:
            owns = stored.source in (source.name, document.source)
        else:
            owns = stored.origin == document.origin or (source.named and stored.source == source.name)
        if owns or self._given_up.get(document.id) == stored.origin:
            return None
        reason = (
            f"the id {document.id!r} belongs to another source, {stored.origin}; "
            f"if this is the same source, add --source-name {shlex.quote(stored.source)}"
        )
        return Taken(document.origin, reason, document.id)

    def admit(self, document: Document, stored: Document) -> bool:
        """If not, the document is reported, or waits to see whether its owner still lists it."""
        if (taken := self.conflict(document, stored)) is None:
            return True
        source = self._listing.listed.pop(document.id)  # Its owner may yet update it, or prune it.
        if owner := next((each for each in self._listing.sources if each.origin == stored.origin), None):
            self._waiting.append((source, document, owner, taken))
        else:
            self._report.failed.append(taken)
        return False

    def given_up(self) -> dict[Source, list[Document]]:
        """Once all is listed: the documents that have gone from one of the run's sources to another."""
        found: dict[Source, list[Document]] = {}
        for source, document, owner, taken in self._waiting:
            is_kept = document.id in self._listing.listed or document.id in owner.failed_ids
            if is_kept or not owner.whole or owner.origin in _PLACELESS:
                self._report.failed.append(taken)
            else:
                self._listing.listed[document.id], self._given_up[document.id] = source, owner.origin
                found.setdefault(source, []).append(document)
        return found


def _owned_by(source: Source) -> dict[str, Any]:
    """Matches the stored documents that the source is expected to list."""
    name, origin = {"term": {"esmm.source": source.name}}, {"term": {"esmm.origin": source.origin}}
    if source.origin in _PLACELESS:
        return name if source.named else {"bool": {"filter": [name, origin]}}
    return {"bool": {"should": [name, origin]}} if source.named else origin


class Pruning:
    """Finds the documents that have gone from their sources.

    It is made before a run writes anything, so that what others add meanwhile is never taken for gone.
    """

    def __init__(
        self,
        namespace: Namespace,
        listing: Listing,
        kinds: Mapping[str, Kind],
        report: Report,
        *,
        prune: bool,
    ) -> None:
        if prune and any(source.origin == PYTHON and not source.named for source in listing.sources):
            raise UsageError("to prune documents that come from Python, give them a source_name")
        self._namespace, self._listing, self._kinds, self._report = namespace, listing, kinds, report
        sources = [source for source in listing.sources if prune and not source.merges]
        self._stored = {source: self._ids(_owned_by(source)) for source in sources}

    def gone(self, moved: Collection[str], *, force: bool) -> set[str]:
        gone: set[str] = set()
        # Sources of one name share their documents, so what one could not read is spared by all.
        unread = set[str]().union(*(stored for source, stored in self._stored.items() if not source.whole))
        for source, stored in self._stored.items():
            name = source.name if source.named else source.origin
            absent = self._absent(source, stored.difference(moved))
            if source.exported:
                log.warning("Nothing is pruned by %s: its documents belong to their first sources", name)
            elif absent and not source.whole:
                log.warning("Nothing is pruned from %s, because only part of it was read", name)
            elif absent := absent - unread:
                # An unmounted disk or a truncated manifest looks just like this.
                if not force and (absent == stored or _LARGE <= len(stored) < 5 * len(absent)):
                    raise Error(
                        f"{len(absent):,} of the {len(stored):,} documents of {name} have gone, so nothing was "
                        "pruned; if that is right, add --force"
                    )
                gone |= absent
        return gone

    def mention_gone(self) -> None:
        """For the end of a run that does not prune. Sources that may come a part at a time are passed over."""
        listed = Counter(self._listing.listed.values())
        for source in self._listing.sources:
            if not source.whole or source.named or source.exported or source.origin in _PLACELESS:
                continue
            body = {"query": _owned_by(source), "size": 0, "track_total_hits": True}
            stored = reading.of_live(self._namespace, partial(reading.search, body=body))["hits"]["total"][
                "value"
            ]
            may_lack = stored > listed[source] - len(self._report.failed)
            if may_lack and (absent := self._absent(source, self._ids(_owned_by(source)))):
                count = f"{len(absent):,}"
                log.info("%s no longer has %s of its documents; --prune removes them", source.origin, count)

    def _absent(self, source: Source, stored: set[str]) -> set[str]:
        absent = stored.difference(self._listing.listed, *(each.failed_ids for each in self._listing.sources))
        for modality, kind in self._kinds.items() if absent else ():
            reason = why_unavailable(kind.descriptor)
            if reason and (kept := absent & self._ids({"term": {"modalities": modality}})):
                absent -= kept
                problem = (
                    f"{len(kept):,} of its documents with {modality} items were left as they are: {reason}"
                )
                self._report.failed.append(InputError(source.origin, problem))
        return absent

    def _ids(self, query: dict[str, Any]) -> set[str]:
        def ids(cluster: Cluster, index: str) -> set[str]:
            reading.refresh(cluster, index)
            return {id for id, _ in reading.scan_versions(cluster, index, query)}

        return reading.of_live(self._namespace, ids)
