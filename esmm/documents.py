"""The nouns: a document is items that mean the same thing, plus metadata."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from esmm.errors import UsageError

Floats: TypeAlias = NDArray[np.float32]
Location: TypeAlias = str | os.PathLike[str]

MOST_ID_BYTES = 512
"""Elasticsearch's limit."""


@dataclass(slots=True, eq=False)
class Item:
    """One picture, mesh, sound, text or vector. It has a `vector` once it is described."""

    modality: str
    path: str | None = None
    """An absolute path or a URL."""
    text: str | None = None
    vector: Floats | None = None
    start: float | None = None
    """Seconds into the recording, where a long one became several items."""
    descriptor: str | None = None
    """What made the vector, as `name@version`. None for the user's own vectors."""
    implied: bool = False
    """Made by esmm to link modalities (a mesh's render, a file's name). It is never listed or counted."""
    stamp: str | None = None
    """Changes whenever the file at `path` does."""
    regions: Floats | None = None
    """A row of features for each region of a picture, in collections made with `sis`."""
    page: int | None = None
    """Which page of its file it is, from 1."""
    container: str | None = None
    """The modality of the whole file, where that is not the item's own: "video" for a frame or a sound track."""

    @property
    def listed_as(self) -> str:
        """The modality that users see and filter on. Descriptors and models go by `modality`."""
        return self.container or self.modality

    def __repr__(self) -> str:
        known = {name: getattr(self, name) for name in ("path", "text", "start", "page")}
        details = [f"{name}={value!r}" for name, value in known.items() if value is not None]
        details += [] if self.vector is None else [f"vector=<{len(self.vector)} numbers>"]
        return f"Item({', '.join([repr(self.modality), *details])})"


class Document:
    """Items that mean the same thing, plus metadata.

        Document("dog", image=["a.jpg", "b.jpg"], audio="bark.wav", text="a dog", meta={"year": 2020})
        Document("sku-1", vectors={"clip": vector})

    Any other keyword is a modality, with one path or URL or several. A 2-D array in `vectors` is an item a row.
    """

    __slots__ = ("id", "items", "loose", "meta", "origin", "source", "thumbnail")

    def __init__(
        self,
        id: str | int,
        *,
        text: str | Iterable[str] | None = None,
        vectors: Mapping[str, ArrayLike] | None = None,
        meta: Mapping[str, Any] | None = None,
        items: Iterable[Item] = (),
        **files: Location | Iterable[Location] | None,
    ) -> None:
        if id is None or id != id:
            raise UsageError("a document needs an id")
        self.id = str(id)
        self.meta = dict(meta) if meta else {}
        self.items = list(items)
        self.source = ""
        """The name of the folder or manifest that it came from."""
        self.origin = ""
        """Where that source is. Only the same source may replace or prune the document."""
        self.loose = False
        """It was found as files, not written down in a manifest, so esmm may add implied items to it."""
        self.thumbnail: str | None = None
        """A small picture, as a `data:` URL."""
        for modality, locations in files.items():
            self.items += [Item(modality, path=absolute(path)) for path in several(locations)]
        if text is not None:
            self.items += text_items(text)
        if vectors is not None:
            self.items += vector_items(vectors)

    def __repr__(self) -> str:
        return f"Document({self.id!r}, modalities={self.modalities}, meta={self.meta})"

    @property
    def modalities(self) -> list[str]:
        return sorted({item.listed_as for item in self.items if not item.implied})

    @property
    def text(self) -> str:
        return "\n".join(item.text for item in self.items if item.text and not item.implied)


def several(value: Any) -> list[Any]:
    """Lets an argument be nothing, one string or path, or many."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def is_id(text: str) -> bool:
    try:
        return 0 < len(text.encode()) <= MOST_ID_BYTES
    except UnicodeError:
        return False


def is_url(location: str) -> bool:
    return "://" in location


def without_login(location: str) -> str:
    """A URL's user and password are used to fetch it, and never stored."""
    return re.sub(r"(?<=://)[^/]*@", "", location, count=1) if is_url(location) else location


def absolute(location: Location) -> str:
    if not isinstance(location, str | os.PathLike):
        raise UsageError(f"expected a path or URL, not {type(location).__name__}; see `vectors=` and `meta=`")
    text = os.fspath(location)
    return text if is_url(text) else os.path.abspath(text)  # noqa: PTH100 - resolve() would follow links


def text_items(texts: str | Iterable[str] | None) -> Iterator[Item]:
    """An item for each text that is not blank. NaN is how tables write a blank."""
    for text in several(texts):
        if isinstance(text, str):
            if text.strip():
                yield Item("text", text=text)
        elif text is not None and text == text:
            raise UsageError(f"text must be a string, not {type(text).__name__}")


def vector_items(vectors: Mapping[str, ArrayLike]) -> Iterator[Item]:
    """An item for each vector, or for each row of a 2-D array. A row of NaN is an absent item."""
    if not isinstance(vectors, Mapping):
        raise UsageError("name each vector's modality, as in vectors={'clip': vector}")
    for modality, numbers in vectors.items():
        if numbers is None:
            continue
        try:
            rows = np.array(numbers, dtype=np.float32, ndmin=2)
        except (TypeError, ValueError):
            raise UsageError(f"the {modality} vector is not a list of numbers") from None
        if rows.ndim != 2 or not rows.shape[1]:
            raise UsageError(f"the {modality} vector has shape {rows.shape}; give a list of numbers")
        for row in rows:
            if np.isfinite(row).all():
                yield Item(modality, vector=row)
            elif not np.isnan(row).all():
                raise UsageError(f"the {modality} vector holds NaN or infinity")
