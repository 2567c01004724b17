"""Keeping NumPy's matrix products to one thread. Idle BLAS threads spin, on cores that a local node needs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_LOCK = threading.Lock()
_LIMIT = ExitStack()
_blocks = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of several overlapping blocks lifts it."""
    global _blocks
    with _LOCK:
        if not _blocks:
            _LIMIT.enter_context(threadpool_limits(1, user_api="blas"))
        _blocks += 1
    try:
        yield
    finally:
        with _LOCK:
            _blocks -= 1
            if not _blocks:
                _LIMIT.close()
