"""The files in a zip archive, and in the archives within it."""

import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from shutil import copyfileobj
from typing import IO

from esmm.errors import InputError
from esmm.media.texts import decode

MAX_DEPTH = 3
"""An archive in an archive in an archive."""
MAX_RATIO = 100
"""An archive, with all those in it, may unpack to this many times its size, or else to `ALWAYS_BYTES`."""
ALWAYS_BYTES = 256 * 2**20
_BLOCK_BYTES = 4096
"""Each file counts as at least this much, which also limits the number of files."""
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError)
_BAD_HEADER = (*_DAMAGE, NotImplementedError, ValueError, OverflowError, OSError, struct.error)


class Archive:
    """An open zip file. Raises InputError if it is damaged or past a limit, before anything is unpacked."""

    def __init__(self, file: IO[bytes], label: str, outer: "Archive | None" = None) -> None:
        self.label = label
        self.depth: int = outer.depth + 1 if outer else 1
        self.limit: int = outer.limit if outer else max(ALWAYS_BYTES, MAX_RATIO * file.seek(0, 2))
        self._file = file
        self._last_inner: tuple[str, Archive] | None = None
        try:
            self._zip = zipfile.ZipFile(file)
        except _BAD_HEADER:
            raise InputError(label, "the archive is damaged or cut short") from None
        members = [member for member in self._zip.infolist() if not member.filename.endswith(("/", "\\"))]
        self.files = {name: member for member in members if (name := _safe_name(member))}
        self.unpacked = sum(max(member.file_size, _BLOCK_BYTES) for member in members)
        self.check_size(self.unpacked)

    def __del__(self) -> None:
        self._file.close()

    def check_size(self, unpacked: int) -> None:
        if unpacked > self.limit:
            reason = (
                f"the archive unpacks to more than its limit of {self.limit >> 20:,} MiB; unpack it yourself"
            )
            raise InputError(self.label, reason)

    @cached_property
    def by_lower_case(self) -> dict[str, str]:
        return {name.lower(): name for name in self.files}

    def find(self, name: str) -> tuple["Archive", str]:
        """The innermost archive that holds the file, and the file's name there."""
        if name in self.files:
            return self, name
        for at in (at for at, character in enumerate(name) if character == "/"):
            if name[:at] in self.files:
                return self.inner(name[:at]).find(name[at + 1 :])
        raise InputError(f"{self.label}/{name}", "no such file in the archive")

    def inner(self, name: str) -> "Archive":
        """The archive that is a file of this one. The last is kept, since its files are read in a row."""
        if (last := self._last_inner) and last[0] == name:
            return last[1]
        label = f"{self.label}/{name}"
        if self.depth == MAX_DEPTH:
            raise InputError(label, f"archives may be nested only {MAX_DEPTH} deep; unpack it yourself")
        with self.open(name) as packed:
            archive = Archive(unnamed_copy(packed), label, self)
        self._last_inner = name, archive
        return archive

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """The file's bytes. No more come than the archive declares."""
        member, label = self.files[name], f"{self.label}/{name}"
        if member.flag_bits & _ENCRYPTED:
            raise InputError(label, "the archive has a password; unpack it yourself")
        # Python unpacks bzip2 and LZMA with no bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(label, "the archive uses a compression other than Deflate; unpack it yourself")
        damaged = InputError(label, "the archive is damaged at this file")
        try:
            file = self._zip.open(member)
        except _BAD_HEADER:
            raise damaged from None
        try:
            with file:
                yield file
        except _DAMAGE:
            raise damaged from None


def unnamed_copy(file: IO[bytes]) -> IO[bytes]:
    """A temporary file that is gone once closed, even if the process is killed."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - the archive closes it
    copyfileobj(file, copy)
    return copy


def _safe_name(member: zipfile.ZipInfo) -> str:
    """The name as a relative path that cannot lead out of a folder."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 without saying so
        name = decode(name.encode("cp437", errors="replace"), legacy="cp850")
    steps = name.replace("\\", "/").replace(":", "_").split("/")
    return "/".join(step for step in steps if step not in ("", ".", ".."))
