"""Describing on a Dask cluster. Each thread of a Dask worker drives one process of a local pool."""

import threading
from collections.abc import Sequence
from typing import Any

from esmm.describing.pool import Pool
from esmm.describing.tasks import Outcome, Task
from esmm.descriptors.registry import one_line
from esmm.descriptors.toolkit import Toolkit
from esmm.errors import Error
from esmm.extras import missing_extra
from esmm.media.remote import public

CONNECT_SECONDS = 10
WORKER_SECONDS = 300
"""How long the cluster may be without any worker."""
MAX_IN_FLIGHT = 256

_pool: Pool | None = None
_starting = threading.Lock()


class DaskPool:
    """Dask runs a chunk again if its worker dies. A decoder that crashes leaves the Dask worker alive."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Error(missing_extra("dask")) from None
        self._address = public(address)
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError):
            raise Error(f"no Dask scheduler answers at {self._address}; check the address") from None
        self._closed = threading.Event()
        # A cluster that is still starting, or that scales with its queue, needs work waiting for it.
        self.size: int = min(MAX_IN_FLIGHT, max(8, self._threads()))

    def run(self, tasks: Sequence[Task], toolkit: Toolkit, threaded: bool) -> list[Outcome]:
        request = _Request(tasks, toolkit, threaded)
        try:
            future = self._client.submit(_run_here, request, pure=False)
            return self._result(future)
        except Error as error:
            raise Error(f"on the Dask cluster at {self._address}: {error}") from None
        except Exception as error:
            hint = "every worker needs the same version of esmm as this machine"
            raise Error(f"the Dask cluster at {self._address} failed ({one_line(error)}); {hint}") from error

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _result(self, future: Any) -> list[Outcome]:
        deserted = 0
        while not self._closed.is_set():
            try:
                return list(future.result(timeout=1))
            except TimeoutError:
                if future.done():
                    return list(future.result())
                deserted = 0 if self._threads() else deserted + 1
                if deserted >= WORKER_SECONDS:
                    raise Error(f"it has had no workers for {WORKER_SECONDS} seconds") from None
        raise Error("describing was stopped")


class _Request:
    """Opaque to Dask, which would search lists and dataclasses for futures."""

    def __init__(self, tasks: Sequence[Task], toolkit: Toolkit, threaded: bool) -> None:
        self.tasks, self.threaded = tasks, threaded
        self.identities = {name: toolkit.identity(name) for task in tasks for name in task.modalities}


def _run_here(request: _Request) -> list[Outcome]:
    from distributed import get_worker

    toolkit = Toolkit(chosen={name: wanted.rpartition("@")[0] for name, wanted in request.identities.items()})
    for modality, wanted in request.identities.items():
        if (here := toolkit.identity(modality)) != wanted:
            raise Error(f"this run uses {wanted}, but a worker has {here}; install the same version on both")
    global _pool
    with _starting:
        _pool = _pool or Pool(get_worker().state.nthreads)
    return _pool.run(request.tasks, toolkit, request.threaded)
