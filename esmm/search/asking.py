"""The arguments of a search, as a Query."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from esmm.descriptors import registry
from esmm.documents import Document, Item, Location, absolute, is_url, several, text_items, vector_items
from esmm.errors import InputError
from esmm.media import remote
from esmm.search.query import Query

if TYPE_CHECKING:
    from PIL.Image import Image

Media: TypeAlias = "Location | bytes | IO[bytes] | Image"
"""A path or URL, a file's content, an open file or a Pillow picture."""


@contextmanager
def to_query(files: Iterable[Any], keywords: Mapping[str, Any]) -> Iterator[Query]:
    """What was given in memory lies in temporary files until the block ends."""
    names: dict[str, str] = {}

    def item(given: Any) -> Item:
        if not _is_in_memory(given):
            return file_item(given)
        from esmm.search.in_memory import written

        path, name = written(given, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="esmm-"))))
        names[str(path)] = name
        return file_item(path)

    with ExitStack() as stack:
        query = Query(like=[str(id) for id in several(keywords.get("like"))])
        for given in files:
            query.items += query_of(given).items if isinstance(given, Document) else map(item, _each(given))
        query.items += text_items(keywords.get("text"))
        if keywords.get("vectors") is not None:
            query.items += vector_items(keywords["vectors"])
        for unwanted in _each(keywords.get("unlike")):
            if (
                isinstance(unwanted, os.PathLike)
                or _is_in_memory(unwanted)
                or (not is_url(str(unwanted)) and remote.is_file(str(unwanted)))
            ):
                query.unlike_items.append(item(unwanted))
            else:
                query.unlike.append(str(unwanted))
        try:
            yield query
        except InputError as error:
            if error.source in names:
                raise InputError(names[error.source], error.reason) from None
            raise


def query_of(document: Document) -> Query:
    """A query file's name is not part of the query."""
    return Query([item for item in document.items if not item.implied])


def file_item(location: Location) -> Item:
    path = absolute(location)
    if not (path.isascii() or is_url(path)):
        from esmm.sources.locations import as_on_disk

        path = as_on_disk(path)
    ending = PurePath(remote.public(path)).suffix
    if modality := registry.modality_of(ending):
        return Item(modality, path=path)
    if Path(path).is_dir() or remote.is_archive(path):
        reason = "it is a folder or an archive; to search with each of its documents, use --queries"
        raise InputError(remote.public(path), reason)
    if is_url(path) or remote.is_file(path):
        reason = f"no descriptor reads {ending or 'such'} files; see `esmm descriptors`"
        raise InputError(remote.public(path), reason)
    raise InputError(location, "no such file; to search with words, use --text")


def _is_in_memory(given: Any) -> bool:
    return (
        isinstance(given, bytes | bytearray | memoryview)
        or hasattr(given, "read")
        or hasattr(given, "getbands")
    )


def _each(given: Any) -> list[Any]:
    """An open file is one thing, although it can be iterated."""
    return [given] if _is_in_memory(given) else several(given)
