"""`.npz` files as documents, a block of rows at a time, and described documents as `.npz` files."""

import zipfile
import zlib
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from esmm import records
from esmm.documents import Document, Item
from esmm.errors import InputError
from esmm.sources import locations
from esmm.sources.npz import OWNERS, Entry, json_values
from esmm.sources.npz_writing import write_arrays
from esmm.sources.source import Entries, Reading, Source, id_fault, identifier

__all__ = ["read", "write_arrays"]

_BLOCK_VALUES = 1 << 19


def read(source: Source, location: str, reading: Reading) -> Entries:
    with locations.opened(location) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                arrays = _Arrays(archive, reading)
                for name in arrays.tables:
                    source.left_out[f"{source.origin}/{name}.npy"] = "it has far fewer rows than the rest"
                yield from arrays.documents(source.origin)
        except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
            raise InputError(source.origin, f"not a readable .npz file: {error}") from None
        except ValueError as error:
            raise InputError(source.origin, str(error)) from None


class _Arrays:
    """The arrays of one file, sorted into their roles. Raises ValueError if they do not fit together."""

    def __init__(self, archive: zipfile.ZipFile, reading: Reading) -> None:
        excluded = locations.excluder(reading.exclude)
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        entries = {name: Entry(archive, name) for name in names if not excluded(name)}
        self.records = [entries.pop(name) for name in sorted(entries) if name.startswith(records.KEY)]
        entries = {name: entry for name, entry in entries.items() if entry.shape}
        for name in reading.fields.values():
            if name not in entries:
                raise ValueError(
                    f"it has no array {name!r}, which --field names; it has {', '.join(entries)}"
                )
        roles = {name: role for role, name in reading.fields.items()}
        ids = entries.pop(reading.fields.get("id", "id"), None)
        if ids and len(ids.shape) != 1:
            raise ValueError(f"the array {ids.name!r} has shape {ids.shape}; ids must be one-dimensional")
        self.ids = ids.whole() if ids else None

        matrices = {name: entries.pop(name) for name in list(entries) if entries[name].is_matrix}
        owners = {
            name: self._rows_of(entries.pop(name + OWNERS)) for name in matrices if name + OWNERS in entries
        }
        self.words = {name for name in entries if roles.get(name) == "text"}
        if not matrices and not self.words and not self.records:
            raise ValueError("it has no 2-D array of numbers, so nothing to index")
        plain = [entry for entry in (ids, *matrices.values()) if entry and entry.name not in owners]
        last = max((int(rows.max(initial=-1)) for rows in owners.values()), default=-1)
        owned = min(last + 1, sum(map(len, owners.values())))
        self.count = plain[0].shape[0] if plain else max([owned, *(one.shape[0] for one in entries.values())])
        # A much shorter array is a table of its own, such as the names of the classes.
        self.tables = [name for name, entry in entries.items() if entry.shape[0] * 2 < self.count]
        self.columns = {name: entry for name, entry in entries.items() if name not in self.tables}
        for entry in (*plain, *self.columns.values()):
            if entry.shape[0] != self.count:
                rows = f"{entry.shape[0]:,} rows for {self.count:,} documents"
                raise ValueError(f"the array {entry.name!r} has {rows}; mend it, or use --exclude")
        self.modalities = [
            _Modality(roles.get(name, name), entry, owners.get(name), self.count)
            for name, entry in matrices.items()
        ]
        self.step = max(
            1, min(4096, _BLOCK_VALUES // max((entry.shape[1] for entry in matrices.values()), default=1))
        )

    def _rows_of(self, owners: Entry) -> NDArray[np.intp]:
        """Each item's document as a row number. The file gives row numbers, or else ids."""
        values = owners.whole()
        if values.ndim == 1 and values.dtype.kind in "iu":
            in_range = self.ids is None or (
                values.max(initial=-1) < len(self.ids) and values.min(initial=0) >= 0
            )
            if in_range:
                return values.astype(np.intp)
        if self.ids is not None and values.ndim == 1:
            rows = {str(id): row for row, id in enumerate(json_values(self.ids))}
            return np.array([rows.get(str(id), -1) for id in json_values(values)], np.intp)
        raise ValueError(f"{owners.name} must list whole row numbers, or ids from an `id` array")

    def documents(self, label: str) -> Entries:
        kept = (record for entry in self.records for record in _records(entry))
        for start in range(0, self.count, self.step):
            stop = min(start + self.step, self.count)
            block = [Document(row) for row in range(start, stop)]
            faults: dict[int, str] = {}
            if self.ids is not None:
                for at, value in enumerate(json_values(self.ids[start:stop])):
                    try:
                        block[at].id = identifier(value)
                    except ValueError as error:
                        block[at].id, faults[at] = "", "it has no id" if value is None else str(error)
            for modality in self.modalities:
                modality.add_items(block, start, faults)
            for name, entry in self.columns.items():
                for document, value in zip(block, json_values(entry.take(len(block))), strict=True):
                    if value is not None and name in self.words:
                        document.items += Document("", text=str(value)).items
                    elif value is not None:
                        document.meta[name] = value
            for at, document in enumerate(block):
                if self.records:
                    try:
                        document = _with_record(document, next(kept, None))
                    except ValueError as error:
                        faults.setdefault(at, str(error))
                fault = faults.get(at) if document.items else faults.get(at, "all its vectors are absent")
                if fault := fault or id_fault(document.id):
                    yield InputError(f"{label}:{start + at}", fault, document.id or None)
                else:
                    yield document


class _Modality:
    """One 2-D array, read in the order of the documents."""

    def __init__(self, name: str, entry: Entry, owners: NDArray[np.intp] | None, count: int) -> None:
        self.name = name
        self.owners = owners
        self.take: Callable[[int], NDArray[Any]] = entry.take
        if owners is None:
            return
        if len(owners) != entry.shape[0]:
            raise ValueError(
                f"{entry.name} has {entry.shape[0]:,} rows and {entry.name}{OWNERS} {len(owners):,}"
            )
        if len(strays := np.flatnonzero((owners < 0) | (owners >= count))):
            raise ValueError(f"{entry.name}{OWNERS}[{strays[0]}] names no document of this file")
        if (np.diff(owners) < 0).any():
            order = owners.argsort(kind="stable")
            self.owners = owners[order]
            matrix, rows = entry.whole(), iter(order)
            self.take = lambda count: matrix[list(islice(rows, count))]

    def add_items(self, block: list[Document], start: int, faults: dict[int, str]) -> None:
        if self.owners is None:
            owners = np.arange(len(block))
        else:
            first, last = self.owners.searchsorted([start, start + len(block)])
            owners = self.owners[first:last] - start
        with np.errstate(over="ignore"):
            vectors = self.take(len(owners)).astype(np.float32, order="C")
        finite = np.isfinite(vectors).all(axis=1)
        if not finite.all():
            for at in owners[~finite & ~np.isnan(vectors).all(axis=1)].tolist():
                faults[at] = f"its {self.name} vector holds NaN or infinity"
            owners, vectors = owners[finite], vectors[finite]
        for at, vector in zip(owners.tolist(), vectors, strict=True):
            block[at].items.append(Item(self.name, None, None, vector))


def _with_record(plain: Document, record: Any) -> Document:
    """Adds what `write_arrays` could not put into arrays. The arrays overrule it, since people edit those."""
    if not isinstance(record, dict) or record.get("id") != plain.id:
        raise ValueError(f"the rows have changed since esmm wrote them; add --exclude '{records.KEY}*'")
    document = records.restore(plain.id, record)
    document.source = document.origin = ""  # it now belongs to this file
    document.meta = plain.meta | document.meta
    unclaimed: dict[str, list[Item]] = {}
    for item in reversed(plain.items):
        unclaimed.setdefault(item.modality, []).append(item)
    items = []
    for item, written in zip(document.items, record["items"], strict=True):
        if "vector" in written and item.vector is None:
            if not unclaimed.get(item.modality):
                continue
            item.vector = unclaimed[item.modality].pop().vector
        items.append(item)
    document.items = items + [item for rest in unclaimed.values() for item in reversed(rest)]
    return document


def _records(entry: Entry) -> list[Any]:
    found = orjson.loads(entry.whole().item()) if entry.dtype.kind == "S" else None
    if not isinstance(found, list):
        raise ValueError(f"the array {entry.name!r} is damaged; use --exclude")
    return found
