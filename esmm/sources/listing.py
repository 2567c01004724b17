"""Lists the files below a folder. An archive counts as a folder."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from esmm.descriptors import registry
from esmm.documents import is_url
from esmm.errors import InputError
from esmm.media import remote
from esmm.media.archives import Archive
from esmm.sources import locations

_CLUTTER = re.compile(
    r"""(?ix)
      \..* | ~\$.*                                                            # hidden files, Office's locks
    | __macosx | icon\r | network\ trash\ folder | temporary\ items | thevolumesettingsfolder      # macOS
    | (eh)?thumbs\.db | desktop\.ini | \$recycle\.bin | recycler | system\ volume\ information     # Windows
    | @eadir | @tmp | @sharebin | [#]recycle | [#]snapshot | @syno\w+                              # Synology
    | @recycle | @recently-snapshot | @__thumb | @transcode                                        # QNAP
    | ~snapshot | ~snapsht | @gmt-[-.\d]+ | trashbox | network\ recycle\ bin                       # other NAS
    | lost\+found | __pycache__ | .*\.lrdata                                  # Linux, Python, Lightroom's previews
    """
)
# These are zip files too, but documents and programs, whose pictures are mostly icons.
_NOT_ARCHIVES = re.compile(
    r"\.((doc|dot|xls|xlt|ppt|pot|pps|vsd)[xmb]|o[dt][tspgf]|pages|numbers|key|epub|o?xps|kra|ora|sketch|xd"
    r"|[jwea]ar|apk|aab|ipa|xpi|vsix|appx|msix|nupkg|whl|egg|npz|pth?|ckpt|keras|bin|usdz|fcstd|f3d)"
)


class File(NamedTuple):
    location: str
    name: str
    """With its accents composed."""
    stem: str
    ending: str
    modality: str
    """Empty if no descriptor reads it."""


class Folder(NamedTuple):
    below: str
    """Its path below the source: empty, or ending in a slash."""
    plain: str
    """The same without the endings of archives."""
    files: list[File]


def file_at(location: str) -> File:
    name = locations.composed(locations.file_name(location))
    stem, ending = locations.split_ending(name)
    modality = None if ending == ".mts" and _is_other_mts(location) else registry.modality_of(ending)
    return File(location, name, stem, ending, modality or "")


def _is_other_mts(location: str) -> bool:
    """TypeScript and games use the camcorders' ending too. A video has the sync byte "G" at 0 or 4."""
    with suppress(InputError, OSError):
        if not is_url(location):
            with remote.opened(location) as file:
                return b"G" not in file.read(5)[::4]
    return False


def files_in(folder: str) -> list[File]:
    """The files of one folder on disk. There are none if it cannot be listed."""
    try:
        return sorted(file_at(str(path)) for path in Path(folder).iterdir())
    except (OSError, ValueError):
        return []


def is_archive(location: str) -> bool:
    file = file_at(location)
    return not file.modality and not _NOT_ARCHIVES.fullmatch(file.ending) and remote.is_archive(location)


def folders(location: str, excluded: Callable[[str], object]) -> Iterator[Folder | InputError]:
    """The folder or archive at the location, and all those below it. Clutter and what is excluded are left out."""
    if Path(location).is_dir():
        return _Walk(excluded).disk(location)
    return _Walk(excluded).archive(
        location, Folder("", f"{file_at(location).stem}/", []), remote.archive(location)
    )


@dataclass
class _Walk:
    excluded: Callable[[str], object]
    unpacked: int = 0
    """The bytes so far of the outermost archive being listed."""

    def disk(self, top: str) -> Iterator[Folder | InputError]:
        """Each folder once. Links come last, so a folder that can be reached both ways keeps its real name."""
        waiting = deque([(top, "")])
        seen = {_identity(above) for above in Path(top).resolve().parents}
        while waiting:
            path, below = waiting.popleft()
            try:
                if not locations.is_unicode(below):
                    raise OSError(0, locations.NOT_UNICODE)
                if (identity := _identity(Path(path))) in seen:
                    continue
                seen.add(identity)
                with os.scandir(path) as listing:
                    entries = [entry for entry in listing if self._wanted(below, entry.name)]
            except OSError as error:
                if not below:
                    raise
                yield InputError(locations.printable(path), f"cannot list this folder: {error.strerror}")
                continue
            files = []
            for entry in sorted(entries, key=lambda entry: entry.name):
                if _is_folder(entry):
                    add = waiting.append if entry.is_symlink() else waiting.appendleft
                    add((entry.path, f"{below}{entry.name}/"))
                elif entry.is_symlink() or entry.is_file():  # A pipe or a device would hang its reader.
                    files.append(file_at(entry.path))
            yield from self._with_archives(Folder(below, below, files))

    def archive(self, location: str, top: Folder, archive: Archive) -> Iterator[Folder | InputError]:
        self.unpacked = archive.unpacked + (self.unpacked if archive.depth > 1 else 0)
        archive.check_size(self.unpacked)
        inside: dict[str, list[File]] = {}
        for member in sorted(archive.files):
            below = ""
            for name in member.split("/"):
                if not self._wanted(top.below + below, name):
                    break
                below += f"{name}/"
            else:
                inside.setdefault(member.removesuffix(name), []).append(
                    file_at(remote.within(location, member))
                )
        for below, files in inside.items():
            yield from self._with_archives(Folder(top.below + below, top.plain + below, files))
            archive.check_size(self.unpacked)  # The archives in it have added theirs.

    def _wanted(self, below: str, name: str) -> bool:
        return not _CLUTTER.fullmatch(name) and not self.excluded(below + name)

    def _with_archives(self, folder: Folder) -> Iterator[Folder | InputError]:
        files = []
        for file in folder.files:
            if file.modality or not locations.is_unicode(file.name) or not is_archive(file.location):
                files.append(file)
                continue
            top = Folder(f"{folder.below}{file.name}/", f"{folder.plain}{file.stem}/", [])
            try:
                yield from list(self.archive(file.location, top, remote.archive(file.location)))
            except InputError as error:
                if file.ending in remote.ARCHIVE_ENDINGS:
                    yield error
                else:
                    files.append(file)  # It is a file of an unknown kind after all.
        yield folder._replace(files=files)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A broken link without an ending counts: it may lead to a disk that is not mounted today."""
    if not entry.is_symlink():
        return entry.is_dir()
    try:
        entry.stat()
    except OSError as error:
        return "." not in entry.name and isinstance(error, FileNotFoundError | PermissionError)
    return entry.is_dir()


def _identity(folder: Path) -> object:
    status = folder.stat()
    return (
        (status.st_dev, status.st_ino) if status.st_ino else folder.resolve()
    )  # Some mounts have no inodes.
