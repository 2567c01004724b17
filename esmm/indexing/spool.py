"""Described documents that wait for a model: in memory while they are few, then in a temporary file."""

import tempfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import orjson

from esmm import records
from esmm.documents import Document, Floats, Item
from esmm.folders import scratch_folder
from esmm.store.metadata import Census

_MEMORY_BYTES = 300 << 20
_SAMPLE_BYTES = 600 << 20
_BLOCK_BYTES = 40 << 20
_OVERHEAD = 500
"""Roughly what Python spends on an item, besides its vector."""


class Spool:
    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.census = Census()
        self.items: Counter[str] = Counter()
        self.implied: set[str] = set()
        self._held: list[Document | None] = []
        """None stands for the next line of the file."""
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        # For each document: a random number fixed by its id, its set of modalities, and its size.
        self._lots, self._shapes, self._sizes = array("I"), array("I"), array("I")
        self._shape_numbers: dict[frozenset[str], int] = {}

    def __len__(self) -> int:
        return len(self._lots)

    def __iter__(self) -> Iterator[Document]:
        return self._read([True] * len(self))

    def add(self, document: Document) -> None:
        size = len(orjson.dumps(document.meta)) + len(document.thumbnail or "")
        for item in document.items:
            assert item.vector is not None
            size += item.vector.nbytes + len(item.text or "") + _OVERHEAD
            size += sum(array.nbytes for array in (item.regions, item.look) if array is not None)
            self.items[item.modality] += 1
            if item.implied:
                self.implied.add(item.modality)
        shape = frozenset(item.modality for item in document.items)
        self.ids.add(document.id)
        self.census.add(document.meta)
        self._lots.append(zlib.crc32(document.id.encode()) * 2654435761 & 0xFFFFFFFF)
        self._shapes.append(self._shape_numbers.setdefault(shape, len(self._shape_numbers)))
        self._sizes.append(size)
        if self._held_bytes + size <= _MEMORY_BYTES and not any(map(_is_sparse, document.items)):
            self._held.append(document)
            self._held_bytes += size
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115 - closed by `close`
        record = records.encode(document) | {"meta": document.meta}
        self._file.write(orjson.dumps([document.id, record], option=orjson.OPT_APPEND_NEWLINE))
        self._held.append(None)

    def sample(self, size: int | None) -> list[Document]:
        """About `size` documents, or all. The same documents give the same sample, in whatever order they came.

        Each set of modalities gets a share, so that a rare modality, or a rare link between two, is learned too.
        """
        chosen = np.ones(len(self), bool)
        if size is not None:
            order = np.argsort(self._lots, kind="stable")
            shapes = np.asarray(self._shapes)[order]
            share = max(1, size // (4 * len(self._shape_numbers)))
            first = np.zeros(len(self), bool)
            for shape in range(len(self._shape_numbers)):
                first[np.flatnonzero(shapes == shape)[:share]] = True
            order = np.concatenate([order[first], order[~first]])
            fitting = np.searchsorted(np.cumsum(np.asarray(self._sizes, np.int64)[order]), _SAMPLE_BYTES)
            chosen[order[max(first.sum(), min(size, fitting)) :]] = False
        return sorted(_in_blocks(self._read(chosen.tolist())), key=lambda document: document.id)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _read(self, wanted: Iterable[bool]) -> Iterator[Document]:
        if self._file:
            self._file.seek(0)
        for document, is_wanted in zip(self._held, wanted, strict=True):
            line = self._file.readline() if self._file and document is None else b""
            if is_wanted:
                yield document or records.decode(*orjson.loads(line))


def _in_blocks(documents: Iterable[Document]) -> Iterator[Document]:
    """Moves sparse vectors into large arrays. Unlike many small ones, those go back to the system when freed."""
    free: dict[int, list[Floats]] = {}
    for document in documents:
        for item in filter(_is_sparse, document.items):
            assert item.vector is not None
            width = len(item.vector)
            if not free.get(width):
                free[width] = list(np.empty((_BLOCK_BYTES // item.vector.nbytes + 1, width), np.float32))
            row = free[width].pop()
            row[:] = item.vector
            item.vector = row
        yield document


def _is_sparse(item: Item) -> bool:
    """A line of words has a vector of 16 kB, and a record of a hundred bytes."""
    return (
        item.text is not None
        and item.vector is not None
        and 4 * int(np.count_nonzero(item.vector)) < len(item.vector)
    )
