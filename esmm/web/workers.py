"""Decodes files in worker processes, so that a crash or a hang costs one request.

There are three queues, each with its own processes. A search with a photo thus never waits behind a page of
previews, and neither waits behind a heavy mesh.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from esmm import metrics
from esmm.describing.pool import Pool, cores
from esmm.describing.tasks import Result, Task
from esmm.descriptors.registry import CONTAINERS
from esmm.descriptors.toolkit import Toolkit
from esmm.errors import Error, InputError
from esmm.media import remote
from esmm.store.generations import Generation, pinned
from esmm.web.policy import Rejection

_LIGHT_BYTES = {"image": 16 * 2**20}
_OTHER_LIGHT_BYTES = 2 * 2**20
_LONGEST_QUEUE = 512
_MOST_WORKERS = 8


class Queue:
    """Requests wait their turn here without holding a thread."""

    def __init__(self, name: str, size: int) -> None:
        self._queued = metrics.QUEUED.labels(name)
        self.pool = Pool(size)
        self._turns = {False: anyio.Semaphore(size), True: anyio.Semaphore(1)}
        self._threads = anyio.CapacityLimiter(size + 1)

    async def run(
        self, task: Task, toolkit: Toolkit, abandoned: Callable[[], Awaitable[bool]] | None = None
    ) -> Result:
        threaded = any(toolkit.descriptor(modality).threaded for modality in task.modalities)
        if self._turns[threaded].statistics().tasks_waiting >= _LONGEST_QUEUE:
            raise Rejection(503, "the server is busy; try again shortly")
        with self._queued.track_inprogress():
            async with self._turns[threaded]:
                if abandoned and await abandoned():
                    raise Rejection(408, "the client has gone")
                [outcome] = await run_sync(self.pool.run, [task], toolkit, threaded, limiter=self._threads)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome


class Workers:
    def __init__(self) -> None:
        size = min(max(2, cores()), _MOST_WORKERS)
        # A small file can be slow too, so queries have workers to spare. None starts until it is needed.
        self._queries = Queue("query", size + 2)
        self._previews = Queue("preview", size)
        self._heavy = Queue("heavy", max(2, size // 2))
        self._warmed: set[str] = set()

    def for_query(self, task: Task) -> Queue:
        return self._heavy if _is_heavy(task) else self._queries

    def for_preview(self, task: Task) -> Queue:
        """A preview reads one frame of a video or one page of a PDF, whatever the file's size."""
        return self._heavy if task.modality not in CONTAINERS and _is_heavy(task) else self._previews

    async def warm(self, generation: Generation) -> None:
        """Starts a worker and loads the descriptors, while the user is still choosing a file."""
        if generation.id in self._warmed:
            return
        self._warmed.add(generation.id)
        for modality in pinned(generation.kinds):
            with suppress(Error):
                await self._queries.run(Task(modality, os.devnull), generation.toolkit)

    def close(self) -> None:
        for queue in (self._queries, self._previews, self._heavy):
            queue.pool.close()


def _is_heavy(task: Task) -> bool:
    size = Path(remote.container(task.path)).stat().st_size if task.path else 0
    return size > _LIGHT_BYTES.get(task.modality, _OTHER_LIGHT_BYTES)
