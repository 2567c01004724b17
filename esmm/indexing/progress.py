"""Progress, as a bar on a terminal and otherwise as a line in the log now and then."""

import logging
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")

_COUNTED_AHEAD = 20_000
_SECONDS_A_LINE = 10

log = logging.getLogger(__name__)


def tracked(things: Iterable[T], doing: str, total: int | None = None, *, bar: bool) -> Iterable[T]:
    if not bar:
        return _logged(things, doing, total)
    from tqdm import tqdm

    return tqdm(things, doing, total, unit=" documents", leave=False, delay=0.5)


def counted(things: Iterable[T], *, bar: bool) -> tuple[Iterator[T], int | None]:
    """The same stream, and its length unless it is very long or nobody would be told."""
    stream = iter(things)
    if not bar and not log.isEnabledFor(logging.INFO):
        return stream, None
    first = list(islice(stream, _COUNTED_AHEAD))
    return chain(iter(first), stream), len(first) if len(first) < _COUNTED_AHEAD else None


def _logged(things: Iterable[T], doing: str, total: int | None) -> Iterator[T]:
    begun = said = time.monotonic()
    for done, thing in enumerate(things, 1):
        if (now := time.monotonic()) >= said + _SECONDS_A_LINE:
            said, line = now, f"{done:,} documents"
            if total:
                left = timedelta(seconds=round((now - begun) * (total - done) / done))
                line = f"{done:,} of {total:,} documents, about {left} left"
            log.info("%s: %s", doing, line, extra={"done": done, "total": total})
        yield thing
