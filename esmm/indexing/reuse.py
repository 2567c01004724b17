"""Taking over the stored vectors of files and texts that have not changed."""

from collections.abc import Callable
from dataclasses import dataclass

from esmm.descriptors.toolkit import Toolkit
from esmm.documents import Document, Item, is_url
from esmm.records import stored_path


@dataclass(frozen=True)
class Standard:
    """How the collection describes its items from now on."""

    toolkit: Toolkit
    regions: bool

    def is_met_by(self, item: Item) -> bool:
        if item.descriptor is None:
            return True
        if (
            self.regions
            and item.modality == "image"
            and item.path
            and not item.implied
            and item.regions is None
        ):
            return False
        # A pin is compared as it is, so that a refit needs no descriptor to be installed.
        return item.descriptor == (
            self.toolkit.pinned.get(item.modality) or self.toolkit.identity(item.modality)
        )


def reuse(document: Document, stored: Document, is_current: Callable[[Item], bool]) -> None:
    """Replace each item that waits to be described by the stored items that it would become."""
    described = by_input(stored)
    cover = _cover(document)
    new_cover = cover != _cover(stored)
    items: list[Item] = []
    for item in document.items:
        key = input_of(item)
        known = described.get(key) if item.vector is None else None
        if known and item.path:
            unchanged = known[0].stamp == item.stamp or (is_url(item.path) and item.stamp is None)
            # A file that becomes the thumbnail has to be read again to draw it.
            if not unchanged or (key == cover and new_cover):
                known = None
        if known and all(map(is_current, known)):
            items += known
            if key == cover:
                document.thumbnail = stored.thumbnail
        else:
            items.append(item)
    # A mesh's renders stand in for a picture only while the document has none.
    pictured = "image" in document.modalities
    document.items = [item for item in items if not (pictured and item.implied and item.modality == "image")]


def undescribed(stored: Document) -> Document:
    """The document as its source gave it."""
    document = Document(stored.id, meta=stored.meta)
    document.source, document.origin, document.loose = stored.source, stored.origin, stored.loose
    for item in stored.items:
        if item.descriptor is None or not (item.path or item.text):
            document.items.append(item)
        elif not item.path:
            document.items.append(Item(item.modality, text=item.text, implied=item.implied))
        elif not item.implied and not (document.items and document.items[-1].path == item.path):
            document.items.append(Item(item.modality, path=item.path, stamp=item.stamp))
    return document


def input_of(item: Item) -> tuple[str | None, str | None, bool]:
    """The file or the words that an item was made from."""
    return (stored_path(item), None, False) if item.path else (None, item.text, item.implied)


def by_input(document: Document) -> dict[tuple[str | None, str | None, bool], list[Item]]:
    """A file's parts, renders and title belong together."""
    groups: dict[tuple[str | None, str | None, bool], list[Item]] = {}
    for item in document.items:
        if item.path or item.text:
            groups.setdefault(input_of(item), []).append(item)
    return groups


def _cover(document: Document) -> tuple[str | None, str | None, bool] | None:
    files = [item for item in document.items if item.path and not item.implied and item.modality != "text"]
    best = min(files, key=lambda item: (item.modality != "image", item.modality != "mesh"), default=None)
    return input_of(best) if best else None
