"""Gathers tasks into chunks, and runs them in the background on the local pool or a Dask cluster."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from esmm.describing.journal import Journal
from esmm.describing.pool import Pool, cores
from esmm.describing.tasks import Outcome, Task
from esmm.descriptors.toolkit import Toolkit

CHUNK_TASKS = 16
CHUNK_BYTES = 2**21


class Workers(Protocol):
    size: int

    def run(self, tasks: Sequence[Task], toolkit: Toolkit, threaded: bool) -> list[Outcome]: ...
    def close(self) -> None: ...


@dataclass
class _Chunk:
    tasks: list[Task] = field(default_factory=list)
    futures: list[Future[Outcome]] = field(default_factory=list)
    size: int = 0


class Dispatcher:
    def __init__(
        self, toolkit: Toolkit, jobs: int | None, scheduler: str | None, journal: Path | None
    ) -> None:
        self._toolkit = toolkit
        self._jobs = jobs
        self._scheduler = scheduler
        self._journal = Journal(journal, toolkit) if journal else None
        self._filling: dict[bool, _Chunk] = {}
        """The chunk being filled for threaded descriptors, and the one for the others."""
        self._threads: dict[bool, ThreadPoolExecutor] = {}
        self._sent = 0

    @cached_property
    def _workers(self) -> Workers:
        if self._scheduler is None:
            return Pool(self._jobs or cores())
        from esmm.describing.dask import DaskPool

        return DaskPool(self._scheduler)

    @property
    def capacity(self) -> int:
        """How many tasks should be waiting, so that no worker idles behind one slow file."""
        return 8 * CHUNK_TASKS * (self._workers.size if self._threads else 1) + 512

    def submit(self, task: Task) -> Future[Outcome]:
        """The task may wait in a chunk that is not yet full: `hasten` it before waiting for it."""
        future: Future[Outcome] = Future()
        descriptors = [self._toolkit.descriptor(modality) for modality in task.modalities]
        threaded = any(descriptor.threaded for descriptor in descriptors)
        if task.path is None and not (threaded or descriptors[0].loads_model):
            future.set_result(task.perform(self._toolkit, lambda size: None))
            return future
        chunk = self._filling.setdefault(threaded, _Chunk())
        chunk.tasks.append(task)
        chunk.futures.append(future)
        with suppress(OSError, ValueError):  # a URL, or a file whose trouble the worker will report
            chunk.size += os.path.getsize(task.path or "")  # noqa: PTH202
        # Chunks start small, so that a short run is spread over the workers too.
        length = min(CHUNK_TASKS, 1 + self._sent // self._workers.size)
        if len(chunk.tasks) >= length or chunk.size >= CHUNK_BYTES:
            self._send(threaded)
        return future

    def hasten(self, future: Future[Outcome]) -> None:
        """Sends the chunk that holds this task, if it is still being filled."""
        for threaded, chunk in list(self._filling.items()):
            if future in chunk.futures:
                self._send(threaded)

    def flush(self) -> None:
        for threaded in list(self._filling):
            self._send(threaded)

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)
        if "_workers" in vars(self):
            self._workers.close()
        for threads in self._threads.values():
            threads.shutdown()
        if self._journal:
            self._journal.close()

    def _send(self, threaded: bool) -> None:
        if threaded not in self._threads:
            # Twice the workers, so that each has its next chunk ready.
            self._threads[threaded] = ThreadPoolExecutor(2 * self._workers.size, "esmm-describe")
        self._threads[threaded].submit(self._run, self._filling.pop(threaded), threaded)
        self._sent += 1

    def _run(self, chunk: _Chunk, threaded: bool) -> None:
        try:
            known = [self._journal.recall(task) if self._journal else None for task in chunk.tasks]
            new = [task for task, result in zip(chunk.tasks, known, strict=True) if not result]
            outcomes = self._workers.run(new, self._toolkit, threaded) if new else []
            if self._journal:
                self._journal.record(zip(new, outcomes, strict=True))
            for future, result in zip(chunk.futures, known, strict=True):
                future.set_result(result or outcomes.pop(0))
        except BaseException as error:
            for future in chunk.futures:
                future.set_exception(error)
