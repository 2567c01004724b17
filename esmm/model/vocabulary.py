"""Which terms a fit has seen, and in how many documents."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from esmm.model.storage import key, stored_as


@stored_as("vocabulary")
class Vocabulary:
    """Terms are kept as sorted hashes, which load at once however many there are."""

    hashes: NDArray[np.uint64] = key("hashes")
    counts: NDArray[np.int32] = key("counts")
    documents: int = key("documents")

    @classmethod
    def fit(cls, documents: Sequence[Iterable[str]]) -> Self:
        counts = Counter(term for terms in documents for term in set(terms))
        hashes = _hashes(counts)
        order = hashes.argsort()
        return cls(hashes[order], np.fromiter(counts.values(), np.int32)[order], len(documents))

    def frequencies(self, terms: Iterable[str]) -> NDArray[np.int32]:
        """The number of documents with each term."""
        hashes = _hashes(terms)
        if not len(self.hashes):
            return np.zeros(len(hashes), np.int32)
        at = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[at] == hashes, self.counts[at], 0)


def _hashes(terms: Iterable[str]) -> NDArray[np.uint64]:
    encoded = (term.encode() for term in terms)
    return np.fromiter((zlib.crc32(term) << 32 | zlib.crc32(term[::-1]) for term in encoded), np.uint64)
