"""Described documents as an `.npz` file that NumPy users can load, and that esmm reads back whole."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.lib import format as npy
from numpy.typing import NDArray

from esmm import records
from esmm.documents import Document, Floats, Location
from esmm.errors import InputError
from esmm.sources.npz import OWNERS, json_values

_RECORDS_AN_ENTRY = 20_000
_ARRAY_NAME = re.compile(rf"(?!{records.KEY}|id$|.*{OWNERS}$)[\w .-]{{1,200}}")
# An array is as long as the file and as wide as its longest string, so other metadata goes into the records.
_LONGEST_STRING = 256
_MOST_COLUMNS = 200


def write_arrays(documents: Iterable[Document], path: Location) -> int:
    """Writes all of the file or none of it. Returns the number of documents."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        # Opened first, so that a wrong path is told before the describing and not after.
        with zipfile.ZipFile(partial, "w") as archive:
            described = list(documents)
            _write(archive, described)
        partial.replace(target)
    except OSError as error:
        raise InputError(path, f"cannot write it: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    return len(described)


def _write(archive: zipfile.ZipFile, documents: list[Document]) -> None:
    _add(archive, "id", np.array([document.id for document in documents], str))
    modalities: dict[str, list[tuple[int, Floats]]] = {}
    for row, document in enumerate(documents):
        for item in document.items:
            if item.vector is not None and not item.implied:
                vectors = modalities.setdefault(item.modality, [])
                if vectors and item.vector.shape != vectors[0][1].shape:
                    sizes = f"{len(item.vector)} numbers, and earlier ones have {len(vectors[0][1])}"
                    raise InputError(document.id, f"its {item.modality} vector has {sizes}", document.id)
                vectors.append((row, item.vector))
    for modality, vectors in modalities.items():
        _add_modality(archive, modality, vectors, len(documents))

    read_back = {}
    counts = Counter(key for document in documents for key in document.meta)
    for key, _ in counts.most_common(_MOST_COLUMNS):
        if key not in modalities and _ARRAY_NAME.fullmatch(key):
            column = _column([document.meta.get(key) for document in documents])
            if column is not None:
                _add(archive, key, column)
                read_back[key] = json_values(column)

    def record(row: int) -> dict[str, Any]:
        document = documents[row]
        rest = {
            key: value
            for key, value in document.meta.items()
            if key not in read_back or value is None or repr(read_back[key][row]) != repr(value)
        }
        return {"id": document.id} | records.record_of(document, rest, vectors=False)

    for number, start in enumerate(range(0, len(documents), _RECORDS_AN_ENTRY)):
        rows = range(start, min(start + _RECORDS_AN_ENTRY, len(documents)))
        text = orjson.dumps([record(row) for row in rows], option=orjson.OPT_SERIALIZE_NUMPY)
        _add(archive, f"{records.KEY}_{number:05}", np.array(text))


def _add(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        npy.write_array(file, array, allow_pickle=False)


def _add_modality(archive: zipfile.ZipFile, name: str, vectors: list[tuple[int, Floats]], count: int) -> None:
    if not _ARRAY_NAME.fullmatch(name):
        raise InputError(name, "an .npz file cannot hold a modality of this name")
    width = len(vectors[0][1])
    by_row = dict(vectors)
    if len(by_row) < len(vectors):
        _add(archive, name + OWNERS, np.array([row for row, _ in vectors]))
        rows = [vector for _, vector in vectors]
    else:
        absent = np.full(width, np.nan, np.float32)
        rows = [by_row.get(row, absent) for row in range(count)]
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        npy.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (len(rows), width)}
        )
        for start in range(0, len(rows), 1024):
            file.write(np.array(rows[start : start + 1024], "<f4").tobytes())


def _column(values: list[Any]) -> NDArray[Any] | None:
    """The values as an array, if they have one simple type that can also say "absent"."""
    kinds = {type(value) for value in values}
    if kinds <= {str, type(None)}:
        strings = [value or "" for value in values]
        return np.array(strings, str) if max(map(len, strings)) <= _LONGEST_STRING else None
    if kinds in ({bool}, {int}):
        array = np.array(values)
        return None if array.dtype.hasobject else array
    if kinds <= {int, float, type(None)}:
        return np.array(values, float)
    return None
