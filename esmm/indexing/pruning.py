"""Finding the documents that have gone from their sources."""

import logging
from collections.abc import Sequence
from functools import partial

from esmm.errors import Error, UsageError
from esmm.indexing.feeds import PLACELESS, PYTHON, Feed
from esmm.store import reading
from esmm.store.connection import Cluster
from esmm.store.layout import Namespace

_LARGE = 50

log = logging.getLogger(__name__)


class Pruning:
    """Made before a run writes anything, so that what others add meanwhile is never taken for gone."""

    def __init__(self, namespace: Namespace, feeds: Sequence[Feed], *, force: bool) -> None:
        if any(feed.origin == PYTHON and not feed.named for feed in feeds):
            raise UsageError("to prune documents that come from Python, give them a source_name")
        self._force = force
        self._stored = [
            (feed, reading.of_live(namespace, partial(_stored_ids, feed)))
            for feed in feeds
            if not feed.merges
        ]

    def gone(self, seen: set[str]) -> list[str]:
        gone: set[str] = set()
        # Sources of one name share their documents, so what one could not read is spared by all.
        spared = seen.union(*(feed.failed_ids for feed, _ in self._stored))
        unread = set[str]().union(*(stored for feed, stored in self._stored if not feed.whole))
        for feed, stored in self._stored:
            source = feed.name if feed.named else feed.origin
            absent = stored - spared
            if feed.exported:
                log.warning("Nothing is pruned by %s: its documents belong to their first sources", source)
                continue
            if absent and not feed.whole:
                log.warning("Nothing is pruned from %s, because only part of it was read", source)
                continue
            absent -= unread
            # An unmounted disk or a truncated manifest looks just like this.
            if absent and not self._force and (absent == stored or _LARGE <= len(stored) < 5 * len(absent)):
                raise Error(
                    f"{len(absent):,} of the {len(stored):,} documents of {source} have gone, so nothing was "
                    "pruned; if that is right, add --force"
                )
            gone |= absent
        return sorted(gone)


def mention_gone(namespace: Namespace, feeds: Sequence[Feed], seen: set[str]) -> None:
    """For a run that does not prune. Sources that may be given a part at a time are passed over."""
    for feed in feeds:
        if feed.whole and not (feed.named or feed.exported or feed.origin in PLACELESS):
            absent = reading.of_live(namespace, partial(_stored_ids, feed)) - seen - feed.failed_ids
            if absent:
                log.info(
                    "%s no longer has %s of its documents; --prune removes them",
                    feed.origin,
                    f"{len(absent):,}",
                )


def _stored_ids(feed: Feed, cluster: Cluster, index: str) -> set[str]:
    reading.refresh(cluster, index)
    return {id for id, _ in reading.scan_versions(cluster, index, feed.stored_query())}
