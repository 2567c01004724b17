"""Describing: fills in the vectors of a stream of documents, in parallel.

Each file or text becomes a task (tasks.py). The dispatcher looks tasks up in the journal, and sends the others in
chunks to worker processes, on this machine (pool.py) or on a cluster (dask.py).
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from esmm.describing.dispatcher import Dispatcher
from esmm.describing.tasks import Outcome, Result, Task
from esmm.descriptors.base import Descriptor
from esmm.descriptors.registry import CONTAINERS
from esmm.descriptors.toolkit import Toolkit, file_of
from esmm.documents import MOST_ITEMS, Document, Item
from esmm.errors import InputError, UsageError

Work = dict[Item, tuple[Task, Future[Outcome]]]


def describe(
    documents: Iterable[Document | InputError],
    toolkit: Toolkit,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    regions: bool = False,
    location: bool = False,
    journal: Path | None = None,
) -> Iterator[Document | InputError]:
    """Yields the documents in order. One that has items without vectors comes as a described copy.

    An item that fails is dropped, and its InputError comes before its document. A document that is left with
    only implied items is dropped too. An error that is no file's fault, such as a missing model, is raised.
    `location` keeps the latitude and longitude at which a file was made.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs is {jobs}; give 1 or more")
    waiting: deque[tuple[Document | InputError, Work]] = deque()
    load = 0
    with closing(Dispatcher(toolkit, jobs, scheduler, journal)) as dispatcher:
        describer = _Describer(toolkit, dispatcher, regions, location)
        for entry in documents:
            work = describer.start(entry) if isinstance(entry, Document) else {}
            if not work and not waiting:
                yield entry
                continue
            waiting.append((entry, work))
            load += len(work) or 1
            while waiting and (load > dispatcher.capacity or _done(waiting[0][1])):
                load -= len(waiting[0][1]) or 1
                yield from describer.finish(*waiting.popleft())
        dispatcher.flush()
        while waiting:
            yield from describer.finish(*waiting.popleft())


def _done(work: Work) -> bool:
    return all(future.done() for _, future in reversed(work.values()))


def _has_picture(document: Document) -> bool:
    """A model's views count, and its textures, which are implied files of their own, do not."""
    listed = {item.path for item in document.items if not item.implied}
    return any(item.modality == "image" and item.path in listed for item in document.items)


def _thinned(items: list[Item]) -> list[Item]:
    """While a document has too many items, as an audio book would, its longest series loses every other one."""
    while len(items) > MOST_ITEMS:
        series: dict[tuple[str | None, str], list[Item]] = {}
        for item in items:
            if item.start is not None or item.is_passage:
                series.setdefault((item.path, item.modality), []).append(item)
        dropped = set(max(series.values(), key=len, default=[])[1::2])
        if not dropped:
            break
        items = [item for item in items if item not in dropped]
    return items


@dataclass
class _Describer:
    toolkit: Toolkit
    dispatcher: Dispatcher
    regions: bool
    location: bool

    def start(self, document: Document) -> Work:
        if all(item.vector is not None for item in document.items):
            return {}
        return {item: self._submit(task) for item, task in self._plan(document).items()}

    def finish(self, entry: Document | InputError, work: Work) -> Iterator[Document | InputError]:
        if isinstance(entry, InputError) or not work:
            yield entry
            return
        entry = copy(entry)  # the caller's own may be added again, after its files have changed
        while True:
            outcomes = {item: self._wait(future) for item, (_, future) in work.items()}
            results = {item: result for item, result in outcomes.items() if isinstance(result, Result)}
            if len(results) == len(outcomes):
                break
            for error in outcomes.values():
                if isinstance(error, InputError):
                    yield InputError(error.source, error.reason, entry.id)
            # What was asked of a file that failed, such as the thumbnail, falls to the next best.
            entry.items = [item for item in entry.items if item in results or item not in work]
            work = {
                item: work[item] if work[item][0] == task else self._submit(task)
                for item, task in self._plan(entry).items()
            }
        self._fill(entry, results)
        if entry.modalities:
            yield entry

    def _plan(self, document: Document) -> dict[Item, Task]:
        """A task for each item that has no vector."""
        tasks = {item: self._task(item, document) for item in document.items if item.vector is None}
        if document.thumbnail is None and (cover := document.cover) in tasks:
            tasks[cover] = replace(tasks[cover], thumbnail=True)
        if document.loose and not _has_picture(document):
            files = (item for item, task in tasks.items() if task.path and self._links_by_views(item))
            if first := next(files, None):
                tasks[first] = replace(tasks[first], views=True)
        return tasks

    def _task(self, item: Item, document: Document) -> Task:
        if (path := file_of(item)) is None:
            return Task(item.modality, None, item.text)
        if item.implied:
            return Task(item.modality, path)
        return Task(item.modality, path, regions=self.regions, title=document.loose, location=self.location)

    def _links_by_views(self, item: Item) -> bool:
        """Its descriptor draws views, and does not share a joint model with pictures."""
        if item.modality in CONTAINERS:
            return False
        descriptor = self.toolkit.descriptor(item.modality)
        if type(descriptor).views is Descriptor.views:
            return False
        return descriptor.joint is None or descriptor.joint != self.toolkit.descriptor("image").joint

    def _submit(self, task: Task) -> tuple[Task, Future[Outcome]]:
        return task, self.dispatcher.submit(task)

    def _wait(self, future: Future[Outcome]) -> Outcome:
        if not future.done():
            self.dispatcher.hasten(future)
        return future.result()

    def _fill(self, document: Document, results: dict[Item, Result]) -> None:
        items: list[Item] = []
        implied: list[Item] = []
        for given in document.items:
            if (result := results.get(given)) is None:
                items.append(given)
                continue
            document.thumbnail = document.thumbnail or result.thumbnail
            stamp, digest = result.items[0].stamp or given.stamp, result.items[0].digest
            for item in result.items + result.implied:
                item.path, item.stamp, item.digest = given.path, stamp, digest
                item.implied |= given.implied
            items += result.items
            implied += result.implied
        document.items = _thinned(items + implied)
