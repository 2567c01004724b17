"""The nouns: a document is items that mean the same thing, plus metadata."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from esmm.errors import UsageError

Floats: TypeAlias = NDArray[np.float32]
Location: TypeAlias = str | os.PathLike[str]

MOST_ID_BYTES = 512
MOST_ITEMS = 10_000
"""Elasticsearch's limits on an id, and on the nested objects of one document."""

_COVERS = {"image": 0, "video": 1, "pdf": 2, "mesh": 3, "audio": 4}
"""Which files make the best thumbnail. A plugin's come after these."""
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_SECRET_PARAMETER = re.compile(
    r"""
      x-(amz|goog|oss|bce|cos)-.* | googleaccessid | expires | policy       # S3 and its like, CloudFront
    | s[vrpet] | s[rid]t | s[is] | s[pi]r | sip | sdd | sk(oid|tid|[tesv])  # Azure's shared access signatures
    | (.*[-_.])?(sig|sign|auth|jwt|hmac|pass|pwd|sas) | hdn(ts|tl|ea)
    | .*(signature|token|secret|passw|credential|authoriz|(api|access|auth)[-_]?key|key-?pair).* | key
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Part:
    """A decoded piece of a file, which becomes one item. A photo has one part, and a video many."""

    content: Any
    start: float | None = None
    """Seconds into the file, where it has several parts."""
    title: str = ""
    """Descriptive words that the file carries: its embedded title and tags."""
    _: KW_ONLY
    page: int | None = None
    facts: Mapping[str, Any] | None = None
    """What the file says of itself, such as its width. The first part's are kept."""
    modality: str | None = None
    """Where it is not the file's own, as for a video's frame."""
    container: str | None = None
    prominence: float = -1
    """The first of a file's most prominent parts is its thumbnail."""


@dataclass(slots=True, eq=False)
class Item:
    """One picture, mesh, sound, text or vector. It has a `vector` once it is described."""

    modality: str
    path: str | None = None
    """An absolute path or a URL."""
    text: str | None = None
    vector: Floats | None = None
    start: float | None = None
    """Seconds into its recording or video."""
    descriptor: str | None = None
    """What made the vector, as `name@version`. None for the user's own vectors."""
    implied: bool = False
    """Added by esmm (a mesh's render, a file's name, a long text's passage), and never listed or counted."""
    stamp: str | None = None
    """Changes whenever the file at `path` does."""
    regions: Floats | None = None
    """A row of features for each region of a picture, in collections made with `sis`."""
    page: int | None = None
    """Which page of its file it is, from 1."""
    container: str | None = None
    """The modality of the whole file, where that is not the item's own: "video" for a frame or a sound track."""
    facts: dict[str, Any] | None = None
    """What the file says of itself, such as its width or the date it was taken. Only its first item has them."""
    digest: str | None = None
    """A hash of the file's bytes, by which it is known after a move or a copy."""
    look: Floats | None = None
    """A picture's `look` vector, where a pretrained model made its `vector`. It tells near copies better."""

    @property
    def listed_as(self) -> str:
        """The modality that users see and filter on. Descriptors and models go by `modality`."""
        return self.container or self.modality

    @property
    def is_passage(self) -> bool:
        """A long text's item is followed by one for each of its passages."""
        return self.container == "text"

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

    __slots__ = ("id", "items", "listed_meta", "loose", "meta", "origin", "source", "thumbnail")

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
        self.listed_meta: dict[str, Any] | None = None
        """The metadata as its source listed it, where facts or `update` have made `meta` differ."""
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

    @property
    def cover(self) -> Item | None:
        """The item whose file the thumbnail shows."""
        files = (item for item in self.items if item.path and not item.implied and item.listed_as != "text")
        return min(files, key=lambda item: _COVERS.get(item.listed_as, len(_COVERS)), default=None)

    @property
    def facts(self) -> dict[str, Any]:
        """What the files of a loose document say of themselves. Where they differ, the cover decides."""
        facts: dict[str, Any] = {}
        if self.loose:
            for item in filter(None, [self.cover, *self.items]):
                facts = item.facts | facts if item.facts and not item.implied else facts
        return facts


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


def without_secrets(location: str) -> str:
    """A URL as it is stored: without its login, or the parameters that sign it. Others may name the file."""
    if not is_url(location):
        return location
    address, _, query = _LOGIN.sub("", location, count=1).partition("?")
    kept = [pair for pair in query.split("&") if not _SECRET_PARAMETER.fullmatch(pair.partition("=")[0])]
    return f"{address}?{'&'.join(kept)}" if any(kept) else address


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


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
