"""Describing, and how to avoid it: a file or text that has not changed keeps its stored items."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from esmm import describing
from esmm.descriptors import registry
from esmm.descriptors.toolkit import Toolkit
from esmm.documents import Document, Item, digest_of_file, is_url
from esmm.errors import Error, InputError
from esmm.media import remote
from esmm.store import fingerprints
from esmm.store.fingerprints import input_of, inputs
from esmm.store.generations import Generation, pinned
from esmm.store.settings import Kinds, Settings

UNKNOWN = "unknown"
"""The stamp of a file that cannot be told from its stored state without describing it."""


@dataclass(frozen=True)
class Workers:
    jobs: int | None
    scheduler: str | None
    journal: Path
    bar: bool


class Describer:
    """How a collection describes its documents from now on."""

    def __init__(self, settings: Settings, kinds: Kinds, workers: Workers, old: Generation | None) -> None:
        self.settings, self.kinds, self.workers = settings, kinds, workers
        self._toolkit = Toolkit(settings.preset, settings.descriptors, pinned(kinds))
        self._other_facts = old is not None and old.settings.location != settings.location

    def describe(self, documents: Iterable[Document]) -> Iterator[Document | InputError]:
        return describing.describe(
            documents,
            self._toolkit,
            regions=self.settings.sis,
            location=self.settings.location,
            jobs=self.workers.jobs,
            scheduler=self.workers.scheduler,
            journal=self.workers.journal,
        )

    def is_current(self, item: Item) -> bool:
        """Whether describing its file or text again would give the same item."""
        if item.descriptor is None:
            return True
        if item.path and not item.implied:
            if self._other_facts and item.listed_as in ("image", "video"):
                return False
            if self.settings.sis and item.listed_as == "image" and item.regions is None:
                return False
        # A pin is compared as it is, so that a refit needs no descriptor to be installed.
        return item.descriptor == (
            self._toolkit.pinned.get(item.modality) or self._toolkit.identity(item.modality)
        )

    def reuse(self, document: Document, formers: Sequence[Document]) -> None:
        """Replace each file or text that waits to be described by the stored items that it would become."""
        items: list[Item] = []
        cover = None if document.thumbnail else document.cover
        for item, found in match(document, formers).items():
            former, stored = found or (document, [])
            is_cover = item is cover
            # A file that becomes the cover has to be read again to draw the thumbnail.
            if (
                not stored
                or not all(map(self.is_current, stored))
                or (is_cover and former.cover not in stored)
            ):
                items.append(item)
                continue
            if is_cover:
                document.thumbnail = former.thumbnail
            place = {"path": item.path, "stamp": item.stamp, "digest": item.digest}
            changes: dict[str, Any] = {name: value for name, value in place.items() if value}
            items += [replace(each, **changes) for each in stored]
        # A mesh's renders stand in for a picture only while the document has none.
        meshes = {item.path for item in document.items if item.modality == "mesh"}
        rendered = meshes if "image" in document.modalities else set()
        document.items = [
            item
            for item in items
            if not (item.implied and item.modality == "image" and item.path in rendered)
        ]


def match(document: Document, formers: Sequence[Document]) -> dict[Item, tuple[Document, list[Item]] | None]:
    """For each item, the stored document and its items that were made from the same words or the same bytes."""
    known: dict[Any, tuple[Document, list[Item]]] = {}
    for former in reversed(formers):
        for key, items in inputs(former).items():
            known[key] = former, items
            if key.path:
                known[key.role, key.implied, fingerprints.of_file(items[0])[0]] = former, items

    def find(item: Item) -> tuple[Document, list[Item]] | None:
        if item.vector is not None or (key := input_of(item)) is None:
            return None
        found = known.get(key)
        # A URL has no stamp unless the run rechecks it.
        if not item.path or (found and item.stamp in (None, found[1][0].stamp)):
            return found
        return next(filter(None, (known.get((key.role, key.implied, name)) for name in identify(item))), None)

    return {item: find(item) for item in document.items}


def stamp_files(document: Document, *, urls: bool = False) -> None:
    for item in document.items:
        if item.path and item.vector is None and (urls or not is_url(item.path)):
            item.stamp = stamp_of(item.path) or UNKNOWN  # Describing it will give the reason.
            if item.stamp.endswith(":"):  # The server gives no version.
                item.stamp = UNKNOWN


def stamp_of(path: str) -> str | None:
    try:
        return remote.stamp(path)
    except InputError:
        return None


def identify(item: Item) -> list[str]:
    """The fingerprints of a stamped local file, which is read once for them."""
    if not item.path or is_url(item.path) or item.stamp == UNKNOWN:
        return []
    if item.digest is None:
        with contextlib.suppress(InputError, OSError), remote.local_file(item.path) as file:
            item.digest = digest_of_file(file)
    return fingerprints.of_file(item)


def undescribed(stored: Document) -> Document:
    """The document as its source listed it."""
    document = copy(stored)
    document.meta = dict(stored.meta if stored.listed_meta is None else stored.listed_meta)
    document.listed_meta = document.thumbnail = None
    document.items = [item for item in stored.items if input_of(item) is None]
    for key, (first, *_) in inputs(stored).items():
        document.items.append(
            Item(first.listed_as, key.path, key.text, implied=key.implied, stamp=first.stamp)
        )
    return document


def with_whole_meta(document: Document, former: Document | None) -> Document:
    """Adds the files' facts to the listed metadata, and the changes that `update` made to the former document.

    Such a change stays until the source changes that same field.
    """
    updated = former is not None and former.listed_meta is not None
    if document.listed_meta is not None or not (document.loose or updated):  # An export has it whole.
        return document
    listed = document.facts | document.meta
    meta = dict(listed)
    if former and former.listed_meta is not None:
        before = former.facts | former.listed_meta
        for name in dict.fromkeys([*before, *former.meta]):
            if former.meta.get(name) != before.get(name) == listed.get(name):
                meta[name] = former.meta.get(name)
                if meta[name] is None:
                    del meta[name]
    whole = copy(document)
    whole.meta, whole.listed_meta = meta, None if meta == document.meta else document.meta
    return whole


def why_unavailable(descriptor: str | None) -> str | None:
    """While a plugin is broken, sources do not know its files, which would look as if they had gone."""
    try:
        if descriptor:
            registry.load(descriptor.rpartition("@")[0])
    except Error as error:
        return str(error)
    return None
