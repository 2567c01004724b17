"""The `words` descriptor, and the tokenizer that it shares with the literal word index."""

import hashlib
import math
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

from esmm.descriptors.base import Descriptor, Part
from esmm.documents import Floats
from esmm.media import endings
from esmm.media.texts import read_text

WIDTH = 4096
MAX_TERM = 48
SHORTEST_HALF = 3
"""Letters in each half of a compound."""

# Only words that never name a thing: "can", "will", "may", "mine" and "down" are missing on purpose.
STOP_WORDS = frozenset(
    """
    a about also am an and any are as at be because been being both but by could did do does each either for
    from had has have having he her here hers herself him himself his how i if in into is it its itself me
    my myself neither no nor not of on onto or our ours shall she should so some such than that the their
    theirs them themselves then there these they this those though thus to too upon very was we were what
    when where whether which while who whom whose why with would you your yours aren't can't couldn't didn't
    doesn't don't hasn't haven't i'd i'll i'm i've isn't they're wasn't we're weren't won't wouldn't you're
    """.split()  # noqa: SIM905 - a list would take a hundred lines
)
# Plurals that the stemmer does not bring to their singular's stem.
_SINGULARS = dict(
    pair.split(":")
    for pair in """
    buses:bus cacti:cactus calves:calf children:child elves:elf feet:foot fungi:fungus gases:gas geese:goose
    halves:half hooves:hoof knives:knife leaves:leaf lenses:lens loaves:loaf men:man mice:mouse oxen:ox
    people:person scarves:scarf shelves:shelf bookshelves:bookshelf teeth:tooth thieves:thief wives:wife
    wolves:wolf women:woman
    """.split()  # noqa: SIM905
)

_WORD_SIGNS = r"\p{Han}\p{Hangul}"
_UNSPACED = _WORD_SIGNS + r"\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"[\p{L}\p{N}\p{M}]"
_WORD = rf"[{_LETTER}--[{_UNSPACED}]]+"
_EMOJI = r"\p{Regional_Indicator}{2}|[\p{Emoji}--[\p{ASCII}\p{Emoji_Component}©®]]"
_TOKEN = regex.compile(
    rf"(?P<unspaced>[{_LETTER}&&[{_UNSPACED}]]+)|{_WORD}(?:[-_./']{_WORD})*[+#]{{0,2}}|{_EMOJI}",
    regex.V1,
)
_JOINERS = regex.compile(r"[-_./]")
_CHARACTER = regex.compile(r"\X")
_WORD_SIGN = regex.compile(f"[{_WORD_SIGNS}]")
_CLITICS = regex.compile(r"'s$|^(?:[cdjlmnst]|qu|un|all|dell|nell)'")
_PIECES = regex.compile(r"\d+|\D+")
# Marks that writers often leave out. In Indic scripts and kana they tell words apart, and stay.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}е])\p{Mn}+|ـ")
# Invisible characters, and marks that would be spelled out as part of the word before them.
_IGNORED = regex.compile(r"[[\p{Default_Ignorable_Code_Point}™℠]--\u200b]+", regex.V1)
_PUNCTUATION = str.maketrans("’ʼ‐‑–−", "''----")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})

_stemmer = Stemmer("english", 0)
_stemming = threading.Lock()  # a Stemmer has state


class Words(Descriptor):
    """A bag of words in any script, without English stop words.

    A term that occurs n times adds 1 + ln n to two of 4,096 buckets. Two terms share one bucket now and then,
    and both almost never.
    """

    modality = "text"
    endings = endings.TEXT
    scaling = "idf"
    tolerance = 0.1  # about one word in 200

    def read(self, path: Path) -> Iterable[Part]:
        return [Part(read_text(path))]

    def describe(self, content: str) -> Floats:
        vector = np.zeros(WIDTH, np.float32)
        for term, count in Counter(terms(content)).items():
            for bucket in buckets(term):
                vector[bucket] += 1 + math.log(count)
        return vector


@lru_cache(2**16)
def buckets(term: str) -> tuple[int, int]:
    """The two columns of a `words` vector that a term counts in, one in each half."""
    number = int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest())
    half = WIDTH // 2
    return number % half, half + number // half % half


def terms(text: str) -> list[str]:
    """The text's terms, in order. None holds white space or is longer than MAX_TERM characters."""
    return [term for term, _ in words(text)]


def words(text: str) -> list[tuple[str, str]]:
    """Each term, with the word that it came from in lower case."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _IGNORED.sub("", text)).translate(_PUNCTUATION)
    found: list[tuple[str, str]] = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup:
            found += ((gram[:MAX_TERM], gram) for gram in _grams(match[0]))
        else:
            found += _spaced(match[0][: 4 * MAX_TERM].lower())
    return found


def whole_terms(text: str) -> list[str]:
    """Its terms, less the pieces of codes: XK-4471 gives xk4471 alone."""
    found = [terms(token) for token in text.split()]
    return [term for each in found for term in (each[:1] if each and not each[0].isalpha() else each)]


def tails(text: str) -> Iterator[str]:
    """The terms that the text's words may end in, were they compounds: "steelsword" gives "sword" among others."""
    for term, word in words(text):
        yield from _tails(term, word)


@lru_cache(2**16)
def _tails(term: str, word: str) -> tuple[str, ...]:
    if not word.isalpha() or len(word) > MAX_TERM:
        return ()
    # A tail must begin inside the stem, or every "colored" would end in "red".
    cuts = range(SHORTEST_HALF, min(len(word) - SHORTEST_HALF, len(term) - 2) + 1)
    return tuple(filter(None, (_stem(word[cut:]) for cut in cuts)))


def _grams(run: str) -> Iterator[str]:
    """For scripts without spaces: each pair of characters, and each character that may be a word alone."""
    characters = _CHARACTER.findall(run)
    for at, character in enumerate(characters):
        if len(characters) == 1 or _WORD_SIGN.match(character):
            yield character
        if at + 1 < len(characters):
            yield character + characters[at + 1]


@lru_cache(2**16)
def _spaced(token: str) -> tuple[tuple[str, str], ...]:
    """The terms of a word, a compound or a code. XK-4471/B gives xk4471b, then xk, 4471 and b."""
    parts = _JOINERS.split(token)
    if not any(character.isdigit() for character in token):
        found = [(_stem(part), part) for part in parts]
    else:
        pieces = [piece for part in parts for piece in _PIECES.findall(part)]
        # Between digits a joiner counts: 1.5 is not 15.
        whole = regex.sub(r"(?<!\d)[-_./]|[-_./](?!\d)", "", token)
        found = [(_folded(whole), token)] if len(pieces) > 1 else []
        found += [(_stem(piece), piece) for piece in pieces]
    return tuple((term[:MAX_TERM], surface) for term, surface in found if term)


def _stem(word: str) -> str:
    """Empty for a stop word."""
    word = _CLITICS.sub("", _folded(word))
    if word in STOP_WORDS:
        return ""
    with _stemming:
        return str(_stemmer.stemWord(_SINGULARS.get(word, word)))


def _folded(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)
