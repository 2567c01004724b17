"""What the routes of one server share, and how a route asks for it."""

import time
from collections.abc import Callable
from typing import Annotated, TypeVar, TypeVarTuple

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache
from elasticsearch import Elasticsearch
from fastapi import Depends, Query, Request

from esmm import metrics
from esmm.errors import ClusterError
from esmm.store.deadlines import impatient, within
from esmm.web.access import Caller, Credentials
from esmm.web.folders import MediaFolders
from esmm.web.library import Library
from esmm.web.policy import Policy
from esmm.web.uploads import Uploads
from esmm.web.view import View
from esmm.web.workers import Workers
from esmm.web.writing import Writer

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_PROBE_SECONDS = 1.5
_PREVIEW_BYTES = 128 * 2**20


class Services:
    def __init__(self, client: Elasticsearch, policy: Policy) -> None:
        self.policy = policy
        self.credentials = Credentials(policy.callers)
        self.library = Library(client, policy)
        self.folders = MediaFolders(policy.media)
        self.workers = Workers()
        self.uploads = Uploads(self.workers)
        self.writer = Writer(self.library.filtered_fields)
        self.previews: LRUCache[str, bytes] = LRUCache(_PREVIEW_BYTES, len)
        self._probes = anyio.CapacityLimiter(4)
        self._unreachable_at = 0.0

    async def read(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Runs work that asks Elasticsearch, in a thread. In an outage it fails within 5 seconds."""
        queued_at = time.monotonic()

        def run() -> T:
            # Otherwise those who waited for a thread would each wait out the outage in turn.
            if self._unreachable_at > queued_at:
                raise ClusterError("Elasticsearch could not be reached while this request waited")
            try:
                with impatient():
                    return work(*arguments)
            except ClusterError as error:
                if type(error) is ClusterError:  # A subclass is an answer, and about one request only.
                    self._unreachable_at = time.monotonic()
                raise

        with metrics.QUEUED.labels("read").track_inprogress():
            return await run_sync(run)

    async def probe(self, work: Callable[[], None]) -> None:
        """Like `read`, but it ends within 2 seconds whatever happens, and never waits behind searches."""
        with within(_PROBE_SECONDS), anyio.move_on_after(_PROBE_SECONDS + 0.3):
            return await run_sync(work, abandon_on_cancel=True, limiter=self._probes)
        raise ClusterError(f"Elasticsearch gave no answer within {_PROBE_SECONDS} seconds")

    def close(self) -> None:
        self.writer.close()
        self.workers.close()


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller  # The guard has put it there.
    return caller


Shared = Annotated[Services, Depends(_services)]
Calling = Annotated[Caller, Depends(_caller)]


async def _view(name: str, request: Request, caller: Calling, services: Shared) -> View:
    library = services.library
    view = library.opened(name, caller) or await services.read(library.open, name, caller)
    request.state.view = view
    return view


Opened = Annotated[View, Depends(_view)]
DocumentId = Annotated[str, Query(min_length=1, max_length=512, description="The document's id.")]
