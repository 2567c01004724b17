"""The terms that a fit has seen: in how many documents, and how they are spelled."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from esmm.descriptors.words import SHORTEST_HALF
from esmm.model.storage import key, stored_as

MOST_SPELLINGS = 100_000
ONE_TYPO, TWO_TYPOS = 4, 8
"""The letters that a word needs before so many edits are taken for typos."""


@stored_as("vocabulary")
class Vocabulary:
    """Terms are kept as sorted hashes, which load at once however many there are."""

    hashes: NDArray[np.uint64] = key("hashes")
    counts: NDArray[np.int32] = key("counts")
    documents: int = key("documents")
    spellings: NDArray[np.uint8] = key("spellings")
    """Words as they were written, the commonest first, as lines of UTF-8."""

    @classmethod
    def fit(cls, documents: Sequence[Mapping[str, str]]) -> Self:
        """Each document maps its terms to their spellings."""
        counts = Counter(term for terms in documents for term in terms)
        written = Counter(word for terms in documents for word in terms.values() if word.isalpha())
        spellings = "\n".join(word for word, _ in written.most_common(MOST_SPELLINGS)).encode()
        hashes = _hashes(counts)
        order = hashes.argsort()
        frequencies = np.fromiter(counts.values(), np.int32)[order]
        return cls(hashes[order], frequencies, len(documents), np.frombuffer(spellings, np.uint8))

    def frequencies(self, terms: Iterable[str]) -> NDArray[np.int32]:
        """The number of documents with each term."""
        hashes = _hashes(terms)
        if not len(self.hashes):
            return np.zeros(len(hashes), np.int32)
        at = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[at] == hashes, self.counts[at], 0)

    def correction(self, word: str, *, unfinished: bool) -> str | None:
        """What an unknown word most likely stands for: a longer word, one with a typo mended, or two words."""
        from rapidfuzz import distance, process

        if len(word) < SHORTEST_HALF or not word.isalpha():
            return None
        # As in Lucene's suggester, the first letter is taken to be right.
        alike = self._by_first_letter.get(word[0], [])
        if unfinished and (longer := next((each for each in alike if each.startswith(word)), None)):
            return longer
        edits = (len(word) >= ONE_TYPO) + (len(word) >= TWO_TYPOS)
        if mended := process.extractOne(word, alike, scorer=distance.OSA.distance, score_cutoff=edits):
            return mended[0]
        for cut in range(SHORTEST_HALF, len(word) - SHORTEST_HALF + 1):
            if word[:cut] in alike and word[cut:] in self._by_first_letter.get(word[cut], []):
                return f"{word[:cut]} {word[cut:]}"
        return None

    @cached_property
    def _by_first_letter(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for word in self.spellings.tobytes().decode().split():
            groups.setdefault(word[0], []).append(word)
        return groups


def _hashes(terms: Iterable[str]) -> NDArray[np.uint64]:
    encoded = (term.encode() for term in terms)
    return np.fromiter((zlib.crc32(term) << 32 | zlib.crc32(term[::-1]) for term in encoded), np.uint64)
