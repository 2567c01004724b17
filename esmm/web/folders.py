"""Which files the server may give out."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from esmm.documents import is_url
from esmm.folders import data_folder
from esmm.media import remote
from esmm.store import added

Withheld = Literal["outside", "remote", "gone"]

WHY_WITHHELD: dict[Withheld, str] = {
    "outside": "that file is not in any folder that the server was given with --media",
    "remote": "that file was indexed by its URL, and the server does not fetch it",
    "gone": "that file has been moved or deleted since it was indexed",
}


class MediaFolders:
    """The folders that the server was given, and the two that esmm fills itself."""

    def __init__(self, given: Iterable[Path]) -> None:
        self._roots = [
            Path(os.path.realpath(each)) for each in (*given, data_folder() / "demo", added.root())
        ]

    def withheld(self, path: str) -> Withheld | None:
        """Why a stored item's file is not given out, or None if it is. No link on the way may lead outside."""
        if is_url(path):
            return "remote"
        if "\0" in path:
            return "outside"
        real = Path(os.path.realpath(remote.container(path)))
        if not any(map(real.is_relative_to, self._roots)):
            return "outside"
        return None if os.path.isfile(real) else "gone"  # noqa: PTH113 - it never raises
