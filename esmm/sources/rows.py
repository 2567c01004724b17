"""A row of a manifest or an index as a document."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import jiter
import numpy as np
import orjson

from esmm.descriptors import registry
from esmm.documents import Document, Item, is_url, vector_items, without_secrets
from esmm.errors import InputError
from esmm.media import endings, remote
from esmm.sources import listing, locations, sidecars
from esmm.sources.roles import Roles
from esmm.sources.source import Entries, Reading, Source, checked, identifier

_SEPARATOR = re.compile(r"[;|,\n]")
_QUOTED = re.compile(r""""[^"]*"|'([^']*)'""")
_NO_FILE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})


class _Column(NamedTuple):
    role: str | None
    is_id: bool
    is_kept: bool
    """It stays in the metadata despite its role, since the application's own queries may name it."""


class Rows:
    """Turns the rows of one source into documents."""

    def __init__(self, name: str, origin: str, reading: Reading) -> None:
        self.roles = Roles(reading)
        self._name = name
        self._origin = origin
        # Rows that come from no file have paths relative to the working folder.
        self._in_file = is_url(origin) or Path(origin).is_absolute()
        self._folder = locations.parent(origin) if self._in_file else str(Path.cwd())
        self._columns: dict[str, _Column] = {}
        self._subtitles = lru_cache(64)(lambda folder: sidecars.subtitles(listing.files_in(folder)))
        self._repeats: Counter[str] = Counter()

    def document(self, row: dict[str, Any], where: str, given_id: str | None = None) -> Document | InputError:
        """`given_id` is an id from outside the row. Only a column that the user chose overrules it."""
        id = None if "id" in self.roles.chosen else given_id
        meta, content = {}, []
        # `id` comes first, so that it wins over an `ID`.
        cells = ({"id": None} if "id" in row else {}) | row | self.roles.nested_cells(row)
        try:
            for column, value in cells.items():
                role, is_id, is_kept = self._columns.get(column) or self._learn(column)
                if value is None or value != value:
                    continue
                if is_id and id is None:
                    id = without_secrets(identifier(value)) or None
                elif role is None or role == "id":
                    is_kept = True
                if is_kept and column in row:
                    meta[column] = value
                if role is not None and role != "id":
                    content.append((role, value))
            if id is None and "id" in self.roles.chosen:
                raise ValueError(f"it has no {self.roles.chosen['id']!r} to be its id")
            items = [item for role, value in content for item in self._items(role, value)]
            if not items:
                raise ValueError(f"nothing to index in this row; {self._advice()}")
            id = id or self._make_id(items, meta)
        except (ValueError, InputError, orjson.JSONEncodeError) as error:
            return InputError(where, str(error), id)
        for video in [listing.file_at(item.path) for item in items if item.modality == "video" and item.path]:
            beside = self._subtitles(locations.parent(video.location)).get(video, ())
            items += [Item("video", file.location) for file in beside]
        return checked(Document(id, items=items, meta=meta), where)

    def leftovers(self) -> Entries:
        """After the last row, an error for each column that the user named and no row had."""
        for column in self.roles.absent(self._columns) if self._columns else ():
            yield InputError(self._origin, f"no row has the field {column!r} that --field names")

    def _advice(self) -> str:
        content = [name for name, column in self._columns.items() if column.role not in (None, "id")]
        return f"it has no {' or '.join(content)}" if content else self.roles.advice()

    def _learn(self, column: str) -> _Column:
        role = self.roles.of(column)
        is_mapped = self._origin.startswith("es:") or column in self.roles.mapped
        is_kept = is_mapped and role in ("id", "text") and column != "text"
        self._columns[column] = _Column(role, self.roles.is_id(column), is_kept)
        return self._columns[column]

    def _items(self, role: str, value: Any) -> Iterator[Item]:
        if role == "text" and isinstance(value, str):
            if value.strip():
                yield Item("text", text=value)
            return
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            value = _literal(value)
        if isinstance(value, str):
            paths = _paths(value)
            if paths and role == "vectors":
                raise ValueError('vectors must look like {"modality": [numbers]}')
            if paths and role not in self.roles.modalities:
                known = ", ".join(sorted(self.roles.modalities))
                raise ValueError(f"{role!r} is not a modality with files ({known}), and this is no vector")
            for path in paths:
                yield from (Item(role, file) for file in _files(locations.resolve(path, self._folder), role))
        elif role == "vectors" and isinstance(value, dict):
            yield from _vector_items(value)
        elif role != "vectors" and _is_numbers(value):
            yield from _vector_items({role: value})
        elif isinstance(value, list) and not any(isinstance(one, list) for one in value):
            yield from (item for one in value if one is not None for item in self._items(role, one))
        elif role == "text" and isinstance(value, int | float):
            yield from [Item("text", text=str(value))] if value == value else []
        else:
            wanted = {"text": "words", "vectors": '{"modality": [numbers]}'}.get(
                role, "a path or a list of paths"
            )
            raise ValueError(f"{role} must be {wanted}, not {value!r:.60}")

    def _make_id(self, items: list[Item], meta: dict[str, Any]) -> str:
        """An id from the row's files, so that it survives new rows, edited words and a moved folder.

        A row without files is known by its words and vectors; one that repeats another's, by all it holds.
        """
        below = self._folder + "/" if self._in_file else ""
        paths = sorted(
            locations.origin(item.path).removeprefix(below).encode() for item in items if item.path
        )
        rest = [
            (item.text or "").encode() if item.vector is None else item.vector.tobytes() for item in items
        ]
        id = self._digest(paths or rest)
        if id in self._repeats:
            id = self._digest([*paths, *rest, orjson.dumps(meta, option=orjson.OPT_SORT_KEYS)])
        self._repeats[id] += 1
        return id if self._repeats[id] == 1 else f"{id}-{self._repeats[id]}"

    def _digest(self, parts: list[bytes]) -> str:
        return hashlib.blake2b(b"\0".join([self._name.encode(), *parts]), digest_size=10).hexdigest()


def read(
    source: Source, scan: Callable[[], Iterable[tuple[str, dict[str, Any]]]], reading: Reading
) -> Entries:
    """The documents of an `es:INDEX` source."""
    rows = Rows(source.name, source.origin, reading)
    for id, row in scan():
        yield rows.document(row, f"{source.origin}/{without_secrets(id)}", without_secrets(id))
    yield from rows.leftovers()


def _files(location: str, modality: str) -> list[str]:
    """The file itself, or the files of that modality if it is an archive."""
    if not remote.has_archive_ending(location):
        return [location]
    files = []
    for folder in listing.folders(location, lambda _: False):
        if isinstance(folder, InputError):
            raise folder
        files += [file.location for file in folder.files if file.modality == modality]
    if not files:
        raise InputError(remote.public(location), f"the archive holds no {modality} file")
    return files


def _literal(text: str) -> Any:
    """A list in a cell, as JSON or as Python prints it. `[draft] dog.jpg` stays a path."""
    try:
        return jiter.from_json(
            _QUOTED.sub(lambda found: found[0] if found[1] is None else f'"{found[1]}"', text).encode()
        )
    except ValueError:
        return text


def _paths(cell: str) -> list[str]:
    """One path, or several if each piece between separators has a known ending."""
    if "\0" in cell:
        raise ValueError("a path holds a NUL character")
    pieces = [piece.strip().strip('"') for piece in _SEPARATOR.split(cell) if piece.strip()]
    if len(pieces) > 1 and not all(map(_has_known_ending, pieces)):
        pieces = [cell.strip()]
    return [piece for piece in pieces if piece.lower() not in _NO_FILE]


def _has_known_ending(path: str) -> bool:
    ending = locations.ending(path)
    return bool(registry.modality_of(ending)) or ending in (*endings.SUBTITLES, *remote.ARCHIVE_ENDINGS)


def _is_numbers(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
        if type(value) in (int, float):
            return True
    return False


def _vector_items(vectors: dict[str, Any]) -> list[Item]:
    for modality, numbers in vectors.items():
        if numbers is not None and not isinstance(numbers, list):
            raise ValueError(f"the {modality} vector is not a list of numbers")
    with np.errstate(over="ignore"):  # what overflows is then reported as infinity
        return list(
            vector_items({str(modality): numbers for modality, numbers in vectors.items() if numbers})
        )
