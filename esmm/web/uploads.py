"""Files that requests bring. A query's are described and deleted; only their vectors are kept, in memory."""

import hashlib
import os
import pickle
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from anyio.to_thread import run_sync
from cachetools import LRUCache
from starlette.datastructures import UploadFile

from esmm.describing.tasks import Task
from esmm.descriptors import registry
from esmm.documents import Item
from esmm.errors import InputError, NotFoundError
from esmm.search.in_memory import ending_of
from esmm.store.generations import Generation
from esmm.web.view import View
from esmm.web.workers import Workers

_KEPT_BYTES = 64 * 2**20
_LONGEST_NAME = 240
"""Bytes. Most file systems allow 255."""
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f]")


@dataclass
class Described:
    name: str
    items: list[Item]
    thumbnail: str | None

    @property
    def size(self) -> int:
        return min(len(pickle.dumps(self)), _KEPT_BYTES)


class Uploads:
    """Use it from the event loop alone."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._kept: LRUCache[tuple[View, str], Described] = LRUCache(_KEPT_BYTES, lambda each: each.size)

    async def describe(self, file: UploadFile, generation: Generation, *, thumbnail: bool) -> Described:
        with tempfile.TemporaryDirectory(prefix="esmm-") as folder:
            described = await self.save_and_describe(file, Path(folder), generation, thumbnail=thumbnail)
        for item in described.items:  # Explanations show the name, and no file can be at this path.
            item.path, item.stamp = f"{os.devnull}/{described.name}", None
        return described

    async def save_and_describe(
        self, file: UploadFile, empty_folder: Path, generation: Generation, *, thumbnail: bool
    ) -> Described:
        name = PurePosixPath((file.filename or "").replace("\\", "/")).name or "upload"
        try:
            task = await run_sync(_save, file, name, empty_folder)
            kind = generation.kinds.get(task.modality)
            if kind and kind.descriptor is None:
                raise InputError(
                    name, f"this collection's {task.modality} items are vectors from outside esmm"
                )
            task = replace(task, thumbnail=thumbnail, regions=generation.settings.sis)
            result = await self._workers.for_query(task).run(task, generation.toolkit)
        except InputError as error:
            raise InputError(name[-200:], error.reason) from None
        return Described(
            name[-200:], [replace(item, path=task.path) for item in result.items], result.thumbnail
        )

    async def words(self, text: str, generation: Generation) -> list[Item]:
        """A pretrained model runs in a worker. Plain words are left to the search, which takes less time."""
        kind, task = generation.kinds.get("text"), Task("text", None, text)
        if (kind and kind.descriptor is None) or not generation.toolkit.descriptor("text").loads_model:
            return [task.item]
        return (await self._workers.for_query(task).run(task, generation.toolkit)).items

    async def keep(self, view: View, file: UploadFile, described: Described) -> str:
        """The id is a hash of the file, so sending it again mends every address that names it."""
        await file.seek(0)
        id = (await run_sync(hashlib.file_digest, file.file, "sha256")).hexdigest()[:20]  # type: ignore[arg-type]
        self._kept[view, id] = described
        return id

    def recall(self, view: View, id: str) -> Described:
        if (view, id) not in self._kept:
            raise NotFoundError("the server no longer has that upload; send the file again")
        return self._kept[view, id]


def _save(file: UploadFile, given_name: str, empty_folder: Path) -> Task:
    """Writes the file one folder further down, where a model that names other files can reach none."""
    name = PurePosixPath(_FORBIDDEN.sub("_", given_name))
    stem, ending = name.stem, name.suffix
    if not ending:  # A browser calls a canvas or a recording `blob`.
        ending = ending_of(file.file.read())
        file.file.seek(0)
    modality = registry.modality_of(ending)
    if modality is None:
        raise InputError(name, f"no descriptor reads {ending} files")
    stem = stem.encode(errors="replace")[: _LONGEST_NAME - len(ending)].decode(errors="ignore")
    path = empty_folder / "file" / f"{stem}{ending}"
    path.parent.mkdir(parents=True)
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    return Task(modality, str(path))
