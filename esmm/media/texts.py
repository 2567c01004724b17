"""The one place where bytes become text."""

import io
from pathlib import Path
from typing import IO, cast

from esmm.errors import InputError

MAX_BYTES = 16 * 2**20
WESTERN = "Windows-1252"


def encoding_of(data: bytes, legacy: str = WESTERN) -> str:
    """UTF-8, the UTF-16 that a byte-order mark names, or else the `legacy` encoding."""
    if data.isascii():  # spares a query the 0.1 s that chardet takes to load
        return "utf-8"
    import chardet

    choices = ["utf-8", "utf-8-sig", "utf-16", legacy]
    found = chardet.detect(data, max_bytes=len(data), include_encodings=choices, no_match_encoding=legacy)
    return found["encoding"] or "utf-8"


def decode(data: bytes, legacy: str = WESTERN) -> str:
    """The text of a file, a tag or a name. A damaged character becomes U+FFFD."""
    return data.decode(encoding_of(data, legacy), errors="replace")


def unicode_lines(file: IO[bytes]) -> IO[str]:
    """A stream in UTF-8 or UTF-16. A damaged line cannot be encoded again, so that it fails alone."""
    stream = io.BufferedReader(cast(io.RawIOBase, file))
    return io.TextIOWrapper(stream, encoding_of(stream.peek()[:4], "utf-8"), errors="surrogateescape")


def read_text(path: Path) -> str:
    """The words of a text file."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(path, f"it is larger than the limit of {MAX_BYTES >> 20} MiB for a text")
    text = decode(path.read_bytes()).strip()
    if "\0" in text:
        raise InputError(path, "it is not text")
    if not text:
        raise InputError(path, "it holds only blanks")
    return text.replace("\r\n", "\n")
