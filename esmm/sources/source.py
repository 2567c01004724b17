"""What all sources have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

from esmm.documents import MOST_ID_BYTES, Document
from esmm.errors import InputError
from esmm.sources import locations

Entries: TypeAlias = Iterator[Document | InputError]

PYTHON = "Python"
"""The origin of documents that a program hands over."""
UNKNOWN_KIND = "no descriptor reads files of this kind"


@dataclass(frozen=True)
class Reading:
    """The user's choices about how sources are read."""

    group: Literal["stem", "folder", "file"] = "stem"
    exclude: tuple[str, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    """The column that has each role: `id`, `text` or a modality."""
    name: str | None = None
    """Stands in for the source's own name."""
    mapping: Mapping[str, Any] = field(default_factory=dict)
    """An Elasticsearch mapping for the metadata."""


@dataclass(eq=False)
class Source:
    """A stream of documents, with an InputError in the place of each that cannot be read.

    Iterating raises InputError if the source as a whole cannot be read.
    """

    name: str
    origin: str
    """An absolute path, a URL without its secrets, `-`, `es:INDEX` or PYTHON."""
    read: Callable[["Source"], Iterable[Document | InputError]] = field(repr=False)
    _: KW_ONLY
    named: bool = False
    """The user gave it its name, so it is the same source as any other of that name."""
    merges: bool = False
    """It is a few files of a folder, so a stored document keeps its other files."""

    # Iterating fills these in.
    whole: bool = field(default=False, init=False)
    """Every document at the origin was listed or is among `failed_ids`, so any other may be pruned."""
    exported: bool = field(default=False, init=False)
    """It is an export, whose documents keep the sources that they came from."""
    failed_ids: set[str] = field(default_factory=set, init=False, repr=False)
    left_out: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    """Each file that was passed over, and why."""

    @property
    def skipped(self) -> Counter[str]:
        """How many files of each ending were left out."""
        return Counter(locations.ending(path) or "(no ending)" for path in self.left_out)

    def __iter__(self) -> Entries:
        self.whole, self.failed_ids, self.left_out = False, set(), {}
        whole = not self.merges
        for entry in self.read(self):
            if not isinstance(entry, InputError):
                self._sign(entry)
            elif entry.document is None:  # There is no telling which stored document it would have kept.
                whole = False
            else:
                self.failed_ids.add(entry.document)
            yield entry
        self.whole = whole

    def _sign(self, document: Document) -> None:
        if document.origin:
            self.exported = self.origin != PYTHON
        elif document.source in ("", self.name):
            document.source, document.origin = self.name, self.origin


def id_fault(id: str) -> str | None:
    if len(id) * 4 > MOST_ID_BYTES and (size := len(id.encode())) > MOST_ID_BYTES:
        return f"its id has {size} bytes; at most {MOST_ID_BYTES} are allowed"
    return None


def checked(document: Document, where: str) -> Document | InputError:
    """The document, or the reason why it cannot be stored. `where` is its file, or its file and line."""
    fault = id_fault(document.id)
    return InputError(where, fault, document.id) if fault else document


def identifier(value: object) -> str:
    """An id as text. Tables with gaps turn whole numbers into floats, so 7.0 is "7"."""
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise ValueError(f"the id {value!r:.60} is not a string or an exact whole number")
