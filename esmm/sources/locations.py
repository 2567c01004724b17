"""Paths and URLs: naming them, joining them and opening them."""

import fnmatch
import gzip
import hashlib
import os
import posixpath
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast
from urllib.parse import quote, unquote, urlsplit

from esmm.documents import absolute, is_url
from esmm.errors import InputError
from esmm.media import remote

NOT_UNICODE = "its name is not valid UTF-8; rename it"
# Stored ids and origins depend on this list, so it cannot grow.
_SIGNATURE = re.compile(r"(?i)x-amz-|x-goog-|(sig|se|st)=|[^=]*(signature|token|key|secret|password|expires)")


def composed(text: str) -> str:
    """In NFC. macOS decomposes the accents in file names, and keyboards do not."""
    return unicodedata.normalize("NFC", text)


def is_unicode(path: str) -> bool:
    return path.isascii() or printable(path) == path


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def local(location: str) -> str:
    """A `file://` URL as a path. Anything else stays."""
    if location[:7].lower() != "file://":
        return location
    from urllib.request import url2pathname

    return url2pathname(urlsplit(location).path)


def origin(location: str) -> str:
    """What tells one location from another, and can be printed and stored: a URL's query becomes a digest.

    Signatures are left out of the digest, since they differ each day for the same file.
    """
    if not is_url(location):
        return location
    query = "&".join(pair for pair in location.partition("?")[2].split("&") if not _SIGNATURE.match(pair))
    return remote.public(location) + (f"?{hashlib.sha256(query.encode()).hexdigest()[:12]}" if query else "")


def name(location: str) -> str:
    return (location.rpartition("/")[2] if is_url(location) else os.path.basename(location)) or "root"  # noqa: PTH119


def file_name(location: str) -> str:
    return unquote(name(location.partition("?")[0])) if is_url(location) else name(location)


def parent(location: str) -> str:
    return location.partition("?")[0].rpartition("/")[0] if is_url(location) else str(Path(location).parent)


def split_ending(file: str) -> tuple[str, str]:
    """A file name's stem, and its ending in lower case with the dot."""
    stem, dot, last = file.rpartition(".")
    return (stem, dot + last.lower()) if stem else (file, "")


def ending(location: str) -> str:
    """As in `split_ending`, but `.csv.gz` is one ending."""
    stem, last = split_ending(file_name(location))
    return split_ending(stem)[1] + last if last == ".gz" else last


def resolve(written: str, folder: str) -> str:
    """The absolute path or URL that a manifest in `folder` means."""
    if is_url(written):
        path = local(written)
        if path is written:
            return written
        if is_url(folder):
            raise ValueError(f"a remote manifest may not name the local file {written}")
        return as_on_disk(absolute(path))
    written = written.replace("\\", "/")
    if is_url(folder):
        url = urlsplit(folder)
        escaped = quote(written, safe="/%?=&") if url.scheme.startswith("http") else written
        return f"{url.scheme}://{url.netloc}{posixpath.normpath(posixpath.join(url.path or '/', escaped))}"
    if written.startswith("~/"):
        return str(Path(written).expanduser())
    return as_on_disk(os.path.normpath(os.path.join(folder, written)))  # noqa: PTH118 - pathlib is slow


def as_on_disk(path: str) -> str:
    """The path with its accents composed or decomposed, if only that spelling exists."""
    if path.isascii() or os.path.lexists(path) or (above := str(Path(path).parent)) == path:
        return path
    folder, last = as_on_disk(above), Path(path).name
    spellings = [
        str(Path(folder, each)) for each in (last, composed(last), unicodedata.normalize("NFD", last))
    ]
    return next(filter(lambda each: os.path.lexists(each) or remote.is_file(each), spellings), spellings[0])


def excluder(globs: Iterable[str], folder: str = "") -> Callable[[str], object]:
    """Tells whether a path below `folder`, or any tail of that path, matches a glob."""
    patterns, folder = [], composed(folder)
    for glob in globs:
        glob = composed(glob).replace("\\", "/").rstrip("/")
        # People also write the path as their shell would complete it.
        for start in ("", "./", "**/", f"{name(folder)}/", f"./{name(folder)}/", f"{folder}/"):
            if glob.startswith(start):
                patterns.append(fnmatch.translate(glob.removeprefix(start)))
    if not patterns:
        return lambda _: False
    pattern = re.compile(f"(?s:.*/)?(?:{'|'.join(dict.fromkeys(patterns))})", re.IGNORECASE)
    return lambda path: pattern.match(composed(path))


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """The bytes of a file, a URL or standard input, unzipped if need be."""
    if location == "-":
        yield sys.stdin.buffer
        return
    with ExitStack() as stack:
        file = stack.enter_context(remote.opened(location))
        if ending(location).endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
        try:
            yield file
        except (EOFError, zlib.error):
            raise InputError(origin(location), "the file is damaged or cut short") from None
