"""Programs kept in the cache folder: fetched by one process at a time, and used only when whole."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from esmm.folders import cache_folder
from esmm.node.account import open_to_all
from esmm.node.locks import holding


def say(message: str) -> None:
    """Tell the user what the wait is for. Python prints a warning even where no log is set up."""
    logging.getLogger("esmm.node").warning(message)


def fetched(name: str, fetch: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, which `fetch` fills unless it is complete.

    It is filled in place, since an installed Java cannot be moved. A list of its files, written last,
    tells a whole folder from one that was interrupted or that a cache cleaner has thinned out.
    """
    cache = cache_folder().resolve()
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / name
    contents = folder / ".contents"
    with holding(cache / f"{name}.lock"):
        if not _is_whole(contents):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                fetch(folder)
                files = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
                contents.write_text("\n".join(files), encoding="utf-8")
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
        open_to_all(folder)
    return folder


def _is_whole(contents: Path) -> bool:
    names = contents.read_text(encoding="utf-8").splitlines() if contents.exists() else []
    return bool(names) and all((contents.parent / name).exists() for name in names)
