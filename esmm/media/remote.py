"""A file by its location: a path or a URL, either of which may go on through an archive, as in `a.zip/b.obj`."""

import os
import re
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from esmm.documents import is_url
from esmm.errors import InputError
from esmm.media import urls
from esmm.media.archives import Archive, unnamed_copy
from esmm.media.references import named_files
from esmm.media.urls import MAX_BYTES, public

__all__ = ["MAX_BYTES", "public"]

ARCHIVE_ENDINGS = (".zip", ".cbz", ".sh3f", ".sh3t", ".pk3", ".kmz", ".mcpack")
"""These are archives by name. On disk, a file of any other unknown ending is one if it starts like a zip."""
_ARCHIVE_IN_URL = re.compile(rf"(?i)(?:{'|'.join(map(re.escape, ARCHIVE_ENDINGS))})(?=/)")


class Status(NamedTuple):
    size: int | None
    version: str
    """Changes when the file does. It is empty if a server gives none."""
    modified: str | None = None
    """In ISO 8601. An archive gives the local time of its maker, and a disk UTC."""


def status(location: str) -> Status:
    if not (member := _member(location)):
        return _own_status(location)
    entry, modified = member[0].files[member[1]], None
    with suppress(ValueError):  # Some archivers write zeros for the date.
        modified = datetime(*entry.date_time).isoformat()
    return Status(entry.file_size, f"{entry.CRC:08x}", modified)


def stamp(location: str) -> str:
    """A short string that changes whenever the file does. It ends in ":" if a server gives no version."""
    size, version, _ = status(location)
    return f"{size}:{version}"


def is_file(location: str) -> bool:
    try:
        status(location)
    except InputError:
        return False
    return True


def has_archive_ending(location: str) -> bool:
    return public(location).lower().endswith(ARCHIVE_ENDINGS)


def is_archive(location: str) -> bool:
    """Whether a file that no descriptor reads is a zip. A URL is judged by its ending alone."""
    if has_archive_ending(location):
        return True
    with suppress(InputError, OSError):
        if not is_url(location):
            with opened(location) as file:
                return file.read(4) == b"PK\3\4"
    return False


def container(location: str) -> str:
    """The file that holds the location's bytes: the outermost archive, or else the file itself."""
    return _split(location)[0]


def archive(location: str) -> Archive:
    """The archive at the location, opened."""
    if member := _member(location):
        return member[0].inner(member[1])
    return _open_archive(location, _own_status(location), os.getpid())


def within(archive: str, name: str) -> str:
    """The location of a file in an archive."""
    address, mark, query = archive.partition("?") if is_url(archive) else (archive, "", "")
    return f"{address}/{quote(name) if _is_http(archive) else name}{mark}{query}"


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    if member := _member(location):
        with member[0].open(member[1]) as file:
            yield file
    else:
        with _on_disk(location) as path, path.open("rb") as file:
            yield file


@contextmanager
def local_file(location: str) -> Iterator[Path]:
    """The file itself, or a temporary copy. It is a regular file and not empty."""
    member = _member(location)
    with _unpacked(*member) if member else _on_disk(location) as path:
        if not path.stat().st_size:
            raise InputError(public(location), "the file is empty")
        yield path


def companions(mesh: str, by_lower_case: Mapping[str, str] | None = None) -> list[str]:
    """The materials, buffers and textures that a mesh on disk or in an archive names, and that exist.

    `by_lower_case` holds the files on disk that may also be named in another letter case.
    """
    if member := _member(mesh):
        holder, name = member
        address, mark, query = mesh.partition("?") if is_url(mesh) else (mesh, "", "")
        outer = address.replace(os.sep, "/").rsplit("/", name.count("/") + 1)[0] + mark + query
        return [within(outer, other) for other in _companions_in(holder, name)]

    def find(path: str) -> str | None:
        path = os.path.normpath(path)
        return path if os.path.isfile(path) else (by_lower_case or {}).get(path.lower())  # noqa: PTH113

    return [] if is_url(mesh) else named_files(mesh, opened, find)


def _companions_in(archive: Archive, mesh: str) -> list[str]:
    return named_files(
        mesh,
        archive.open,
        lambda name: name if name in archive.files else archive.by_lower_case.get(name.lower()),
    )


def _member(location: str) -> tuple[Archive, str] | None:
    """The innermost archive that holds the file, and its name there. None for a file of its own."""
    outer, name = _split(location)
    return _open_archive(outer, _own_status(outer), os.getpid()).find(name) if name else None


def _split(location: str) -> tuple[str, str]:
    """The first part of the location that is a file, and the rest."""
    if is_url(location):
        address, mark, query = location.partition("?")
        for match in _ARCHIVE_IN_URL.finditer(address, len("/".join(address.split("/")[:3]))):
            outer, name = address[: match.end()] + mark + query, address[match.end() + 1 :]
            with suppress(InputError):  # It may be a folder with such a name.
                _own_status(outer)
                return outer, unquote(name) if _is_http(location) else name
        return location, ""
    outer = location
    while not os.access(outer, os.F_OK) and outer != (above := os.path.dirname(outer)):  # noqa: PTH120 - quicker
        outer = above
    if outer != location and os.path.isfile(outer):  # noqa: PTH113
        return outer, location[len(outer) + 1 :].replace(os.sep, "/")
    return location, ""


@lru_cache(16)
def _open_archive(location: str, status: Status, process: int) -> Archive:
    """Each version of an archive is fetched and listed once. A forked process must not share its open file."""
    try:
        with _on_disk(location) as path:
            if not is_url(location):
                return Archive(path.open("rb"), location)
            with path.open("rb") as download:
                return Archive(unnamed_copy(download), public(location))
    except OSError as error:
        raise InputError(public(location), error.strerror or str(error)) from None


@contextmanager
def _unpacked(archive: Archive, name: str) -> Iterator[Path]:
    """The file in a scratch folder, with the files that it names if it is a mesh."""
    with tempfile.TemporaryDirectory(prefix="esmm-") as scratch:
        root = Path(scratch, "archive")  # A mesh reader also looks in ../textures.
        for each in (name, *_companions_in(archive, name)):
            try:
                (root / each).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(each) as packed, (root / each).open("wb") as copy:
                    copyfileobj(packed, copy)
            except OSError as error:
                raise InputError(f"{archive.label}/{each}", f"cannot unpack it: {error.strerror}") from None
        yield root / name


@contextmanager
def _on_disk(location: str) -> Iterator[Path]:
    if not is_url(location):
        _own_status(location)
        yield Path(location)
        return
    with tempfile.TemporaryDirectory(prefix="esmm-") as scratch:
        ending = PurePosixPath(unquote(urlsplit(location).path)).suffix
        copy = Path(scratch, "download" + (ending if re.fullmatch(r"\.\w{1,10}", ending) else ""))
        urls.download(location, copy)
        yield copy


def _own_status(location: str) -> Status:
    if is_url(location):
        return Status(*urls.size_and_version(location))
    try:
        found = os.stat(location)  # noqa: PTH116 - making a Path costs more than the call
    except FileNotFoundError:
        reason = "it is a link to a file that has gone" if Path(location).is_symlink() else "no such file"
        raise InputError(location, reason) from None
    except (OSError, ValueError) as error:
        raise InputError(location, getattr(error, "strerror", None) or str(error)) from None
    if stat.S_ISDIR(found.st_mode):
        raise InputError(location, "it is a folder")
    if not stat.S_ISREG(found.st_mode):  # Reading a pipe would never end.
        raise InputError(location, "it is not a regular file")
    modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(found.st_mtime, 0), 2**33)))
    return Status(found.st_size, str(found.st_mtime_ns), modified)


def _is_http(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))
