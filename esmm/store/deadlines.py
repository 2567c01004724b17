"""For how long a block of code waits for the cluster. Outside these blocks, `connection.PATIENCE` holds."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from esmm.store.wire import Timeouts

IMPATIENCE = 4.0
_SILENCE = 0.5
"""Seconds after which an impatient caller asks whether the node is alive."""
_SHORTEST_WAIT = 0.3


@dataclass
class Deadline:
    """A soft one begins with a request, and is lifted whenever the cluster shows that it works."""

    seconds: float
    is_hard: bool
    _end: float | None = None

    def left(self) -> float:
        now = time.monotonic()
        self._end = self._end or now + self.seconds
        return self._end - now

    def lift(self) -> None:
        if not self.is_hard:
            self._end = None

    def hurry(self) -> None:
        """Give the next request one short try."""
        if not self.is_hard:
            self._end = time.monotonic()

    def timeouts(
        self, longest: float, *, has_other_nodes: bool, ping: Callable[[Timeouts], object]
    ) -> Timeouts:
        """For one request to one node. `ping` sends it a trivial request, which only a hung node leaves unanswered."""

        def share() -> float:
            return min(max(self.left() / (2 if has_other_nodes else 1), _SHORTEST_WAIT), longest)

        def extension() -> float:
            if time.monotonic() > end:
                return 0
            ping(Timeouts(share(), share()))
            self.lift()
            return min(_SILENCE, share())

        end, first = time.monotonic() + longest, share()
        return Timeouts(first, first) if self.is_hard else Timeouts(first, min(_SILENCE, first), extension)


current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def impatient() -> AbstractContextManager[None]:
    """Someone waits, so fail within 5 s of an outage or a hang. A node that is only slow is waited for."""
    return _under(Deadline(IMPATIENCE, is_hard=False))


def within(seconds: float) -> AbstractContextManager[None]:
    """All the block's requests together take at most about this long."""
    return _under(Deadline(seconds, is_hard=True))


@contextmanager
def _under(deadline: Deadline) -> Iterator[None]:
    outer = current.get()
    token = current.set(outer if outer and outer.is_hard else deadline)
    try:
        yield
    finally:
        current.reset(token)
