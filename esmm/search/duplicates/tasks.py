"""Reading files for `duplicates`, in worker processes, where a decoder that crashes or hangs costs one file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from esmm.chunks import batched
from esmm.describing.pool import Pool, cores
from esmm.describing.tasks import THUMBNAIL_PIXELS, Outcome, Result, Step, Task
from esmm.descriptors.toolkit import Toolkit, blamed_on
from esmm.errors import InputError
from esmm.media import remote
from esmm.media.pictures import read_picture
from esmm.search.duplicates.candidates import sketch
from esmm.search.duplicates.comparing import COMPARISONS


@dataclass(slots=True)
class Answer(Result):
    value: Any = None


@dataclass(frozen=True)
class FileTask(Task):
    """With `other`, the comparison of two files. Without, the sketch of a picture."""

    other: str | None = None

    @property
    def modalities(self) -> list[str]:
        return []

    def perform(self, toolkit: Toolkit, step: Step) -> Outcome:
        assert self.path
        step(remote.MAX_BYTES)
        try:
            with blamed_on(self.item), remote.local_file(self.path) as file:
                if self.other is None:
                    step(file.stat().st_size)
                    return Answer(value=sketch(read_picture(file, THUMBNAIL_PIXELS)))
                with remote.local_file(self.other) as other:
                    step(file.stat().st_size + other.stat().st_size)
                    return Answer(value=COMPARISONS[self.modality](file, other))
        except InputError as error:
            return InputError(f"{error.source} or {self.other}", error.reason) if self.other else error


def answers(tasks: Sequence[FileTask], jobs: int | None) -> Iterator[Any]:
    """Each task's answer, or its InputError."""
    size = min(jobs or cores(), 1 + len(tasks) // 32)
    with ThreadPoolExecutor(size) as threads, closing(Pool(size)) as pool:
        for outcomes in threads.map(lambda some: pool.run(some, Toolkit(), False), batched(tasks, 32)):
            yield from (each.value if isinstance(each, Answer) else each for each in outcomes)
