"""A stored document as the API shows it: file names without their folders, and a bounded size."""

from collections.abc import Sequence
from pathlib import PurePath

from esmm.documents import Document, Item
from esmm.media.remote import public
from esmm.search.browsing import Stored
from esmm.web.folders import MediaFolders
from esmm.web.schemas import ShownItem, Summary

MOST_ITEMS = 50
MOST_CHARACTERS = 2000


def summary(
    stored: Stored, folders: MediaFolders, ranked: Sequence[Item] = (), *, whole: bool = False
) -> Summary:
    """`ranked` is a hit's items, best match first. Only they can say where in a file the match is."""
    numbers = {item.path: number for number, item in enumerate(stored.files)}
    pages = {item.path: item.page for item in sorted(stored.items, key=lambda item: item.page or 0)}
    cover = Document(stored.id, items=stored.items).cover
    firsts: dict[tuple[str, str | None], Item] = {}
    for item in ranked or stored.items:
        firsts.setdefault((item.listed_as, item.path), item)

    def shown(item: Item) -> ShownItem:
        if not item.path:
            return ShownItem(modality=item.listed_as)
        withheld = folders.withheld(item.path)
        return ShownItem(
            modality=item.listed_as,
            name=PurePath(public(item.path)).name,
            start=item.start if ranked else None,
            page=item.page if ranked else None,
            pages=pages.get(item.path),
            pictured=cover is not None and item.path == cover.path,
            file=None if withheld else numbers.get(item.path),
            withheld=withheld,
        )

    items = list(firsts.values())[: None if whole else MOST_ITEMS]
    text = stored.text[: None if whole else MOST_CHARACTERS]
    return Summary(
        id=stored.id,
        items=list(map(shown, items)),
        meta=stored.meta,
        text=text,
        thumbnail=stored.thumbnail,
        cut=len(items) < len(firsts) or len(text) < len(stored.text),
    )
