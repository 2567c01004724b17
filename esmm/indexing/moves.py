"""Recognising a source, or some files of one, at a new place. Content decides, and names only suggest."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from esmm.chunks import batched
from esmm.documents import Document, is_url
from esmm.errors import InputError
from esmm.indexing.listing import Remembered, recall, remember
from esmm.indexing.reuse import identify, match, stamp_files, stamp_of, undescribed
from esmm.sources import identities
from esmm.store import fingerprints, reading
from esmm.store.connection import Cluster
from esmm.store.layout import Namespace
from esmm.store.records import SUMMARY, from_record, summary_of
from esmm.store.writing import LiveWriter

_SAMPLE = 16
"""So many documents of a former source are looked for at the new place, and most must be there."""
_MOST_ORIGINS = 1000

log = logging.getLogger(__name__)


def follow_sources(writer: LiveWriter, given: Sequence[Any], options: Mapping[str, Any]) -> None:
    """Hand the documents and options of each source that has moved, or been copied, to its new place."""
    namespace = writer.namespace
    known_as = [identities(source) for source in given if isinstance(source, str | os.PathLike)]
    places = [names[0] for names in known_as if len(names) == 1 and Path(names[0]).is_absolute()]
    if not places or "name" in options:  # A name says by itself which source this is.
        return
    origins = reading.of_live(namespace, _origins)
    others = [origin for origin in origins if Path(origin).is_absolute() and origin not in places]
    for place in places if others else ():
        source = recall(namespace, place)
        if place not in origins and not (source and source.moving_from):
            source = next(filter(None, (_if_moved(namespace, each, place, options) for each in others)), None)
        if source and source.moving_from in others:
            log.info(
                "%s is the source that was at %s, and takes over its documents", place, source.moving_from
            )
            remember(namespace, place, source)  # First, so that a run that is killed can go on.
            _hand_over(writer, source.moving_from, place)
            remember(namespace, place, replace(source, moving_from=None))


def moved_files(
    namespace: Namespace, documents: Sequence[Document], claimed: set[str]
) -> dict[Document, list[Document]]:
    """For each undescribed file of these, a stored document that had it at a path where it is no more.

    Their ids are added to `claimed`, so that identical files pair off one by one.
    """
    wanted = {
        document: {name for item in document.items if item.vector is None for name in identify(item)}
        for document in documents
    }
    holders: dict[str, dict[str, Document]] = {}
    if names := sorted(set[str]().union(*wanted.values())):
        for former in reading.of_live(namespace, partial(_lacking_files, names)):
            for item in former.items:
                if not item.implied and _is_absent(item.path):
                    holders.setdefault(fingerprints.of_file(item)[0], {})[former.id] = former
    found = {}
    for document, own in wanted.items():
        ending = "/" + document.id.rpartition("/")[2]
        formers: dict[str, Document] = {}
        for name in sorted(own & holders.keys()):
            others = [id for id in holders[name] if id != document.id]
            if others and formers.keys().isdisjoint(others):
                best = min(others, key=lambda id: (id in claimed, not id.endswith(ending), id))
                formers[best] = holders[name][best]
        if formers:
            claimed.update(formers)
            found[document] = list(formers.values())
    return found


def has_gone(stored: Document) -> bool:
    return all(map(_is_absent, {item.path for item in stored.items if item.path and not item.implied}))


def _is_absent(path: str | None) -> bool:
    return path is not None and not is_url(path) and stamp_of(path) is None


def _lacking_files(names: list[str], cluster: Cluster, index: str) -> list[Document]:
    """The documents that hold one of these files, and of which some file is absent."""
    ids = set()
    for some in batched(names, 10_000):
        query = {"terms": {"esmm.files": some}}
        body = {"query": query, "stored_fields": "_none_", "docvalue_fields": ["esmm.id", SUMMARY]}
        for hit in reading.scan(cluster, index, body, page=2000):
            if any(_is_absent(item.path) for item in summary_of(hit)[0]):
                ids.add(hit["fields"]["esmm.id"][0])
    return [
        each for some in batched(ids, 250) for each in reading.documents_of(cluster, index, some).values()
    ]


def _origins(cluster: Cluster, index: str) -> list[str]:
    reading.refresh(cluster, index)
    body = {"size": 0, "aggs": {"origins": {"terms": {"field": "esmm.origin", "size": _MOST_ORIGINS}}}}
    return [
        bucket["key"] for bucket in reading.search(cluster, index, body)["aggregations"]["origins"]["buckets"]
    ]


def _if_moved(namespace: Namespace, origin: str, place: str, options: Mapping[str, Any]) -> Remembered | None:
    """What to remember of `place`, if it holds the documents of `origin`.

    While the original is still there, a copy under another name is a source of its own.
    """
    if Path(origin).name != Path(place).name and os.path.lexists(origin):
        return None
    query = {"function_score": {"query": _from(origin), "random_score": {"seed": 0, "field": "_seq_no"}}}
    reply = reading.of_live(namespace, partial(reading.search, body={"query": query, "size": _SAMPLE}))
    sample = {hit["_id"]: from_record(hit["_source"]) for hit in reply["hits"]["hits"]}
    if not any(_may_be_at(stored, origin, place) for stored in sample.values()):
        return None
    name = next(iter(sample.values())).source
    source = replace(recall(namespace, origin) or Remembered(), former_name=name, moving_from=origin)
    same = 0
    try:
        for listed in source.with_options(options).open([place], namespace.cluster)[0]:
            if isinstance(listed, Document) and listed.id in sample and _is_copy(listed, sample[listed.id]):
                same += 1
    except InputError:  # The run itself will say why.
        return None
    return source if 2 * same > len(sample) else None


def _may_be_at(stored: Document, origin: str, place: str) -> bool:
    """A quick look, which spares most listings."""
    if stored.loose and not os.path.isfile(place):  # noqa: PTH113 - it never raises
        return any(item.path and _relocated(item.path, origin, place) != item.path for item in stored.items)
    return Path(origin).suffix == Path(place).suffix


def _is_copy(listed: Document, stored: Document) -> bool:
    stamp_files(listed)
    vectors = {item.vector.tobytes() for item in stored.items if item.vector is not None}
    return (listed.loose or listed.meta == undescribed(stored).meta) and all(
        found if item.vector is None else item.vector.tobytes() in vectors
        for item, found in match(listed, [stored]).items()
        if not item.implied
    )


def _hand_over(writer: LiveWriter, origin: str, place: str) -> None:
    def handed_over(_: str, stored: Document | None) -> Document | None:
        if stored is None or stored.origin != origin:
            return None
        stored.origin = place
        paths = {
            path: _relocated(path, origin, place) for path in {item.path for item in stored.items} if path
        }
        for item in stored.items:
            item.path = item.path and paths[item.path]
        return stored

    stored_ids = reading.of_live(
        writer.namespace, lambda cluster, index: dict(reading.scan_versions(cluster, index, _from(origin)))
    )
    for ids in batched(stored_ids, 500):
        writer.revise(ids, handed_over)


def _relocated(path: str, origin: str, place: str) -> str:
    """Where the file is now, if it has moved with its folder, archive or manifest."""
    for old, new in ((origin, place), (os.path.dirname(origin), os.path.dirname(place))):  # noqa: PTH120
        if path.startswith(old + os.sep):
            moved = new + path.removeprefix(old)
            return path if _is_absent(moved) else moved
    return path


def _from(origin: str) -> dict[str, Any]:
    return {"term": {"esmm.origin": origin}}
