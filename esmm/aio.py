"""A collection for asyncio. Each call runs `Collection`'s own code in a thread, so the loop is never blocked."""

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeVar, Unpack

from esmm.collection import Collection, Source
from esmm.documents import Location
from esmm.errors import InputError
from esmm.search.hits import Hits
from esmm.search.query import RankingKeywords
from esmm.store.connection import Client
from esmm.store.layout import check_name

if TYPE_CHECKING:
    from esmm.indexing.report import Report

P = ParamSpec("P")
T = TypeVar("T")
Work = Literal["reading", "writing"]


@functools.cache
def _threads(work: Work, process: int) -> ThreadPoolExecutor:
    """Searches never queue behind long writes. Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(32, f"esmm-{work}")


async def _in_thread(work: Work, call: Callable[[], T]) -> T:
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_threads(work, os.getpid()), contextvars.copy_context().run, call)


async def _each(work: Work, start: Callable[[], Iterator[T]]) -> AsyncIterator[T]:
    results = await _in_thread(work, start)
    while some := await _in_thread(work, lambda: list(islice(results, 1))):
        yield some[0]


def _awaitable(
    method: Callable[Concatenate[Collection, P], T], work: Work
) -> Callable[Concatenate["AsyncCollection", P], Coroutine[Any, Any, T]]:
    async def call(self: "AsyncCollection", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(work, lambda: method(self.sync, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class AsyncCollection:
    """A `Collection` whose methods are awaited. `client` may be an `AsyncElasticsearch` or an `Elasticsearch`.

    A call that is cancelled once it has begun still runs to its end, so a write is never left half done.
    """

    def __init__(
        self,
        name: str,
        client: Client | None = None,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        check_name(name)
        self.name = name
        self._open = functools.partial(Collection, name, client, jobs=jobs, scheduler=scheduler)

    def __repr__(self) -> str:
        return f"AsyncCollection({self.name!r})"

    @functools.cached_property
    def sync(self) -> Collection:
        """The blocking collection. It is made on first use, since that may start the local node."""
        return self._open()

    search = _awaitable(Collection.search, "reading")
    request = _awaitable(Collection.request, "reading")
    annotate = _awaitable(Collection.annotate, "reading")
    get = _awaitable(Collection.get, "reading")
    status = _awaitable(Collection.status, "reading")
    evaluate = _awaitable(Collection.evaluate, "reading")
    duplicates = _awaitable(Collection.duplicates, "reading")
    export = _awaitable(Collection.export, "reading")
    add = _awaitable(Collection.add, "writing")
    update = _awaitable(Collection.update, "writing")
    update_many = _awaitable(Collection.update_many, "writing")
    delete = _awaitable(Collection.delete, "writing")
    fit = _awaitable(Collection.fit, "writing")
    rollback = _awaitable(Collection.rollback, "writing")
    drop = _awaitable(Collection.drop, "writing")

    async def search_many(
        self, queries: Source, **keywords: Unpack[RankingKeywords]
    ) -> AsyncIterator[tuple[str, Hits] | InputError]:
        """For `async for`."""
        async for result in _each("reading", lambda: self.sync.search_many(queries, **keywords)):
            yield result

    async def watch(self, *sources: Location, **options: Any) -> AsyncIterator["Report"]:
        """For `async for`. It ends when its task is cancelled."""
        stop = options.setdefault("stop", threading.Event())
        try:
            async for report in _each("writing", lambda: self.sync.watch(*sources, **options)):
                yield report
        finally:
            stop.set()
