"""Gathering one modality's files, and sorting them into groups of copies."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Literal

import numpy as np
import xxhash
from numpy.typing import NDArray

from esmm.descriptors.base import Descriptor
from esmm.documents import Document, Item, digest_of_file, is_url
from esmm.errors import InputError
from esmm.media import remote
from esmm.search.duplicates import candidates
from esmm.search.duplicates.candidates import Pairs
from esmm.search.duplicates.comparing import COMPARISONS
from esmm.search.duplicates.tasks import FileTask, answers
from esmm.store.generations import Generation

_CONTAINER_TOLERANCE = 0.25
"""For the mean vector of a video's frames or a PDF's pages. Encoders move the frames that are chosen."""


@dataclass(frozen=True)
class Copy:
    id: str
    path: str | None
    variant: int = 1
    """Within a group, the copies with the same number are identical."""


@dataclass(frozen=True)
class Group:
    modality: str
    copies: list[Copy]
    """The one with the most detail is first. Each of the others was compared with it."""
    match: Literal["identical", "altered", "similar"] = "identical"
    """Copies that are "altered" were compared in full. Of "similar" ones, only the vectors were."""


@dataclass(slots=True)
class _File:
    """A file, or a text or vector that a document holds itself."""

    id: str
    path: str | None
    stamp: str | None
    digest: str | None
    """Of its content. Format 1 did not store one."""
    key: bytes
    """A hash of its vector or its words, which identical files share."""
    row: int
    """Where its vector or sketch is in the grouper's temporary file."""


def grouper_for(
    item: Item, generation: Generation, tolerance: float | None, file: IO[bytes], jobs: int | None
) -> "Grouper":
    modality = item.listed_as
    if tolerance is not None or not item.descriptor:
        return Grouper(modality, file, jobs, Descriptor.tolerance if tolerance is None else tolerance)
    if modality == "text" and item.text:
        return TextGrouper(modality, file, jobs, is_checked=True)
    if modality == "image" and item.path:
        return PictureGrouper(modality, file, jobs, is_checked=True)
    if item.container and item.modality != "image":  # such as a file of subtitles
        return Grouper(modality, file, jobs)
    if item.container:
        return ContainerGrouper(modality, file, jobs, _CONTAINER_TOLERANCE, is_checked=True)
    is_checked = bool(item.path) and modality in COMPARISONS
    return Grouper(modality, file, jobs, generation.toolkit.descriptor(modality).tolerance, is_checked)


@dataclass
class Grouper:
    """One modality's files. Their vectors wait in a temporary file, and propose the pairs."""

    modality: str
    file: IO[bytes]
    jobs: int | None
    tolerance: float = 0
    is_checked: bool = False
    """Pairs are compared in full."""
    files: list[_File] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    has_unread_files: bool = False
    """Some vectors came from outside esmm, with a path that it has never read."""

    def add(self, document: Document, item: Item) -> None:
        key, digest = self.keep(document, item), item.digest
        if not (item.path and item.descriptor):
            digest = xxhash.xxh3_128_hexdigest(item.text.encode()) if item.text else key.hex()
            self.has_unread_files |= item.path is not None
        self.files.append(_File(document.id, item.path, item.stamp, digest, key, len(self.files)))

    def keep(self, document: Document, item: Item) -> bytes:
        """Put aside what `pairs` needs, and return the item's key."""
        vector = np.asarray(item.vector).tobytes()
        self.file.write(vector)
        return xxhash.xxh3_128_digest(vector)

    def pairs(self, files: Sequence[_File]) -> Pairs:
        vectors = np.memmap(self.file, np.float32, "r").reshape(len(self.files), -1)
        return candidates.near_vectors(vectors, np.array([file.row for file in files]), self.tolerance)

    def groups(self) -> Iterator[Group]:
        """The file with the most detail takes all its copies, and so on. A chain of small changes is thus no group."""
        self.file.flush()
        variants = self._identical_files()
        if not variants:
            return
        firsts = [files[0] for files in variants]
        pairs, details = self.pairs(firsts), np.zeros(len(variants))
        if self.is_checked:
            pairs = self.checked(firsts, pairs, details)
        copies = defaultdict(list)
        for a, b in pairs.T.tolist():
            copies[a].append(b)
            copies[b].append(a)
        free = copies.keys() | {row for row, files in enumerate(variants) if len(files) > 1}
        for row in sorted(free, key=lambda row: (-details[row], -len(copies[row]), _order(firsts[row]))):
            if row in free:
                others = sorted(free.intersection(copies[row]), key=lambda other: _order(firsts[other]))
                free.difference_update([row, *others])
                yield from self._group([variants[member] for member in (row, *others)])

    def checked(self, files: Sequence[_File], pairs: Pairs, details: NDArray[np.float64]) -> Pairs:
        """The pairs that hold the same thing. It fills in how much detail their files have."""
        tasks = [FileTask(self.modality, files[a].path, other=files[b].path) for a, b in pairs.T.tolist()]
        is_same = np.zeros(len(tasks), bool)
        for at, answer in enumerate(answers(tasks, self.jobs)):
            if isinstance(answer, InputError):
                self.problems.append(answer)
            elif answer:
                is_same[at], details[pairs[:, at]] = True, np.maximum(details[pairs[:, at]], answer)
        return pairs[:, is_same]

    def _identical_files(self) -> list[list[_File]]:
        keys, digests = Counter(file.key for file in self.files), Counter(file.digest for file in self.files)
        by_content = defaultdict(list)
        for file in self.files:
            is_alone = keys[file.key] == 1 and (not file.digest or digests[file.digest] == 1)
            if is_alone or self._is_as_indexed(file):
                by_content[file.digest or file.path].append(file)
        return [sorted(files, key=_order) if files[1:] else files for files in by_content.values()]

    def _is_as_indexed(self, file: _File) -> bool:
        """False if it has been edited since. One that cannot be reached is taken as it was. Fills in its digest."""
        if not (file.path and file.stamp) or (file.digest and is_url(file.path)):
            return True
        with suppress(InputError, OSError):
            is_touched = remote.stamp(file.path) != file.stamp
            if is_touched or not file.digest:
                with remote.local_file(file.path) as path:
                    digest = digest_of_file(path)
                if is_touched and digest != file.digest:
                    self.problems.append(InputError(file.path, "it has changed since it was indexed"))
                    return False
                file.digest = digest
        return True

    def _group(self, variants: list[list[_File]]) -> Iterator[Group]:
        copies = [
            Copy(file.id, file.path, number) for number, files in enumerate(variants, 1) for file in files
        ]
        # A document's dog.obj and dog.stl are one thing, kept in two formats on purpose.
        if len({(copy.id, (copy.path or "").rpartition(".")[0]) for copy in copies}) < 2:
            return
        if len(variants) == 1 and not self.has_unread_files:
            yield Group(self.modality, copies, "identical")
        else:
            yield Group(self.modality, copies, "altered" if self.is_checked else "similar")


class TextGrouper(Grouper):
    """Texts are copies if they differ only in white space and Unicode form. The collection holds them whole."""

    def keep(self, document: Document, item: Item) -> bytes:
        return _hash_of_words(item.text or "")

    def pairs(self, files: Sequence[_File]) -> Pairs:
        first: dict[bytes, int] = {}
        pairs = np.array([(first.setdefault(file.key, row), row) for row, file in enumerate(files)]).T
        return pairs[:, pairs[0] != pairs[1]]

    def checked(self, files: Sequence[_File], pairs: Pairs, details: NDArray[np.float64]) -> Pairs:
        return pairs


@dataclass
class ContainerGrouper(Grouper):
    """For videos and PDFs. All pages of text look alike, so a pair of PDFs must have the same words too."""

    words: list[bytes] = field(default_factory=list)

    def keep(self, document: Document, item: Item) -> bytes:
        texts = (part.text or "" for part in document.items if part.path == item.path and not part.implied)
        self.words.append(_hash_of_words(" ".join(texts) if self.modality == "pdf" else ""))
        return super().keep(document, item)

    def pairs(self, files: Sequence[_File]) -> Pairs:
        pairs, words = super().pairs(files), np.array([self.words[file.row] for file in files])
        return pairs[:, words[pairs[0]] == words[pairs[1]]]


class PictureGrouper(Grouper):
    """Sketches propose the pairs. They come from the thumbnails, or from the files that have none."""

    def keep(self, document: Document, item: Item) -> bytes:
        cover, thumbnail = document.cover, document.thumbnail
        sketch = thumbnail and cover and cover.path == item.path and candidates.sketch_of_thumbnail(thumbnail)
        self.file.write(sketch or bytes(candidates.SKETCH.itemsize))
        return xxhash.xxh3_128_digest(np.asarray(item.vector).tobytes())

    def pairs(self, files: Sequence[_File]) -> Pairs:
        sketches = np.memmap(self.file, candidates.SKETCH, "r+")
        rows = np.array([file.row for file in files])
        lacking = [files[at] for at in np.flatnonzero(sketches["size"][rows, 0] == 0).tolist()]
        tasks = [FileTask(self.modality, file.path) for file in lacking]
        for file, answer in zip(lacking, answers(tasks, self.jobs), strict=True):
            if isinstance(answer, InputError):
                self.problems.append(answer)
            else:
                sketches[file.row] = np.frombuffer(answer, candidates.SKETCH)[0]
        drawn = np.flatnonzero(sketches["size"][rows, 0])
        return drawn[candidates.near_sketches(sketches, rows[drawn])]


def _hash_of_words(text: str) -> bytes:
    return xxhash.xxh3_128_digest(" ".join(unicodedata.normalize("NFC", text).split()).encode())


def _order(file: _File) -> tuple[str, str]:
    return file.id, file.path or ""
