"""Groups of near-copies. Pictures are compared by their thumbnails, and all else by its vectors."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import xxhash
from numpy.typing import NDArray
from scipy import sparse

from esmm.descriptors.base import Descriptor
from esmm.descriptors.picture import PictureDescriptor
from esmm.documents import Document, Floats
from esmm.errors import UsageError
from esmm.folders import scratch_folder
from esmm.model.batch import Batch, Items
from esmm.search import thumbnails
from esmm.store import reading
from esmm.store.generations import Generation

_REFERENCES = 4
"""An item is compared with those that have its nearest reference among their first few."""
_BLOCK = 512
_ROUNDING = 1e-14

Pairs = NDArray[np.intp]
"""(2, pairs): rows of a shelf."""


@dataclass(frozen=True)
class Copy:
    id: str
    path: str | None


@dataclass(frozen=True)
class Group:
    modality: str
    copies: list[Copy]


@dataclass
class _Shelf:
    """One modality's distinct files, a row each. Their vectors and sketches wait in temporary files."""

    modality: str
    tolerance: float
    by_thumbnail: bool
    vectors: IO[bytes]
    sketches: IO[bytes]
    copies: dict[bytes, list[Copy]] = field(default_factory=dict)
    sketched: list[bool] = field(default_factory=list)

    def add(self, document: Document) -> None:
        thumbnail = document.thumbnail if self.by_thumbnail else None
        for path, vector in _whole_files(document, self.modality):
            sketch = None
            if path and thumbnail:  # it shows the document's first picture
                sketch, thumbnail = thumbnails.sketch(thumbnail), None
            if not (sketch or vector.any()):  # such as a text of stop words
                continue
            key = xxhash.xxh3_128_digest(vector.tobytes() + (sketch or b""))
            if key not in self.copies:
                self.vectors.write(vector.tobytes())
                self.sketches.write(sketch or b"")
                self.sketched.append(sketch is not None)
            self.copies.setdefault(key, []).append(Copy(document.id, path))

    def pairs(self, generation: Generation) -> Iterator[Pairs]:
        self.vectors.flush()
        self.sketches.flush()
        sketched = np.array(self.sketched)
        if sketched.any():
            sketches = np.memmap(self.sketches, thumbnails.SKETCH, "r")
            yield np.flatnonzero(sketched)[thumbnails.same_pictures(sketches)]
        if not sketched.all():
            vectors = np.memmap(self.vectors, np.float32, "r").reshape(len(sketched), -1)
            for pairs in _near_vectors(vectors, _ranks(generation, self.modality, vectors), self.tolerance):
                yield pairs[:, ~sketched[pairs].all(axis=0)]


def duplicates(generation: Generation, tolerance: float | None = None) -> list[Group]:
    """Largest groups first. With a `tolerance`, all is compared by its vectors, pictures too."""
    if tolerance is not None and not 0 <= tolerance < 1:
        raise UsageError("the tolerance must be from 0 to below 1")
    if unlearned := generation.kinds.keys() - generation.model.modalities.keys():
        raise UsageError(
            f"the model has not learned {min(unlearned)} yet; run `esmm fit {generation.namespace.name}`"
        )
    namespace = generation.namespace
    with ExitStack() as stack:
        shelves = [stack.enter_context(_shelf(generation, each, tolerance)) for each in generation.kinds]
        for document, _ in reading.scan_documents(namespace.cluster, namespace.of("search", generation.id)):
            for shelf in shelves:
                shelf.add(document)
        groups = [group for shelf in shelves if shelf.copies for group in _groups(generation, shelf)]
    return sorted(groups, key=lambda group: (-len(group.copies), group.copies[0].id, group.modality))


@contextmanager
def _shelf(generation: Generation, modality: str, tolerance: float | None) -> Iterator[_Shelf]:
    described = generation.kinds[modality].descriptor is not None
    descriptor = generation.toolkit.descriptor(modality) if described else Descriptor()
    by_thumbnail = tolerance is None and isinstance(descriptor, PictureDescriptor)
    within = descriptor.tolerance if tolerance is None else tolerance
    with (
        tempfile.TemporaryFile(dir=scratch_folder()) as vectors,
        tempfile.TemporaryFile(dir=scratch_folder()) as sketches,
    ):
        yield _Shelf(modality, within, by_thumbnail, vectors, sketches)


def _whole_files(document: Document, modality: str) -> Iterator[tuple[str | None, Floats]]:
    """A long recording is compared as a whole. Documents that merely share a caption are no copies."""
    files: dict[str, list[Floats]] = {}
    for item in document.items:
        if item.modality == modality and item.vector is not None and not item.implied:
            if item.path:
                files.setdefault(item.path, []).append(item.vector)
            elif item.text is None or len(document.modalities) == 1:
                yield None, item.vector
    yield from ((path, np.mean(parts, axis=0)) for path, parts in files.items())


def _ranks(generation: Generation, modality: str, vectors: Floats) -> NDArray[np.intp]:
    ranks = []
    for start in range(0, len(vectors), _BLOCK):
        some = np.array(vectors[start : start + _BLOCK])
        batch = Batch(len(some), {modality: Items(some, np.arange(len(some)))})
        ranks.append(generation.model.codes(batch)[modality].ranks[:, :_REFERENCES])
    return np.concatenate(ranks)


def _near_vectors(vectors: Floats, ranks: NDArray[np.intp], tolerance: float) -> Iterator[Pairs]:
    """Those that have a near reference in common, and differ by at most `tolerance` times their length."""
    rows = np.arange(len(ranks)).repeat(ranks.shape[1])
    sharing = sparse.csr_array((np.ones(len(rows), bool), (ranks.ravel(), rows)))
    for reference in np.unique(ranks[:, 0]):
        others = sharing.indices[sharing.indptr[reference] : sharing.indptr[reference + 1]]
        owners, theirs = others[ranks[others, 0] == reference], vectors[others].astype(np.float64)
        for start in range(0, len(owners), _BLOCK):
            some = owners[start : start + _BLOCK]
            ours = vectors[some].astype(np.float64)
            lengths = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1)
            a, b = np.nonzero(lengths - 2 * ours @ theirs.T <= (tolerance**2 / 2 + _ROUNDING) * lengths)
            yield np.array([some[a], others[b]])


def _groups(generation: Generation, shelf: _Shelf) -> Iterator[Group]:
    """The file with the most copies takes them all, and so on. A chain of small changes is thus no group."""
    rows = list(shelf.copies.values())
    itself = np.tile(np.arange(len(rows)), (2, 1))
    a, b = np.hstack([itself, *shelf.pairs(generation)])
    near = sparse.csr_array((np.ones(2 * len(a), bool), (np.r_[a, b], np.r_[b, a])))
    free = np.ones(len(rows), bool)
    for row in np.argsort(-np.diff(near.indptr), kind="stable"):
        if free[row]:
            members = near.indices[near.indptr[row] : near.indptr[row + 1]]
            copies = [copy for member in members[free[members]] for copy in rows[member]]
            free[members] = False
            # A document's dog.obj and dog.stl are one thing, kept in two formats on purpose.
            if len({(copy.id, (copy.path or "").rpartition(".")[0]) for copy in copies}) > 1:
                yield Group(shelf.modality, sorted(copies, key=lambda copy: (copy.id, copy.path or "")))
