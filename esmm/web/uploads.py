"""Files that requests bring. They are described and deleted; only their vectors are kept, in memory."""

import os
import pickle
import re
import secrets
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
from esmm.store.generations import Generation
from esmm.web.workers import Workers

_KEPT_BYTES = 64 * 2**20


@dataclass
class Described:
    name: str
    modality: str
    items: list[Item]
    thumbnail: str | None

    @property
    def size(self) -> int:
        return min(len(pickle.dumps(self)), _KEPT_BYTES)


class Uploads:
    """Use it from the event loop alone."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._kept: LRUCache[tuple[str, str], Described] = LRUCache(_KEPT_BYTES, lambda each: each.size)

    async def describe(self, file: UploadFile, generation: Generation, *, thumbnail: bool) -> Described:
        with tempfile.TemporaryDirectory(prefix="esmm-") as folder:
            task = replace(await run_sync(save, file, Path(folder)), thumbnail=thumbnail)
            described = await self.describe_saved(task, name_of(file), generation)
        for item in described.items:  # Explanations show the name, and no file can be at this path.
            item.path, item.stamp = f"{os.devnull}/{described.name}", None
        return described

    async def describe_saved(self, task: Task, name: str, generation: Generation) -> Described:
        kind = generation.kinds.get(task.modality)
        if kind and kind.descriptor is None:
            raise InputError(name, f"this collection's {task.modality} items are vectors from outside esmm")
        task = replace(task, regions=generation.settings.sis and task.modality == "image")
        try:
            result = await self._workers.for_query(task).run(task, generation.toolkit)
        except InputError as error:
            raise InputError(name, error.reason) from None
        return Described(name, task.modality, result.items, result.thumbnail)

    async def words(self, text: str, generation: Generation) -> list[Item]:
        """A pretrained model runs in a worker. Plain words are left to the search, which takes less time."""
        kind, task = generation.kinds.get("text"), Task("text", None, text)
        if (kind and kind.descriptor is None) or not generation.toolkit.descriptor("text").loads_model:
            return [task.item]
        return (await self._workers.for_query(task).run(task, generation.toolkit)).items

    def keep(self, collection: str, described: Described) -> str:
        id = secrets.token_urlsafe(12)
        self._kept[collection, id] = described
        return id

    def recall(self, collection: str, id: str) -> Described:
        if (collection, id) not in self._kept:
            raise NotFoundError("the server no longer has that upload; send the file again")
        return self._kept[collection, id]


def name_of(file: UploadFile) -> str:
    return PurePosixPath((file.filename or "").replace("\\", "/")).name[-200:] or "the upload"


def save(file: UploadFile, empty_folder: Path) -> Task:
    """Writes the file one folder further down, where a model that names other files can reach none."""
    name = PurePosixPath(name_of(file))
    modality = registry.modality_of(name.suffix)
    if modality is None:
        raise InputError(name, f"no descriptor reads {name.suffix or 'such'} files")
    stem = re.sub(r"[^\w -]", "_", name.stem)[:50]
    path = empty_folder / "file" / f"{stem}{name.suffix}"
    path.parent.mkdir(parents=True)
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    return Task(modality, str(path))
