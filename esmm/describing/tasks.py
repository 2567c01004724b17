"""The unit of describing: all that is wanted from one file or text, so that it is decoded once."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from esmm.chunks import overlapped
from esmm.descriptors import regions
from esmm.descriptors.registry import CONTAINERS
from esmm.descriptors.toolkit import Toolkit, blamed_on
from esmm.documents import Item, Part, is_url
from esmm.errors import InputError
from esmm.media import remote

if TYPE_CHECKING:
    from PIL.Image import Image

THUMBNAIL_PIXELS = 128
MAX_VIEWS = 3
BATCH = 16
"""How many parts a threaded descriptor is given at once."""
_LOCATION = ("latitude", "longitude")

Step = Callable[[int], None]
"""Renews a worker's time limit. It is given the bytes that the next step may have to go through."""


@dataclass(slots=True)
class Result:
    items: list[Item] = field(default_factory=list)
    """They have no path, which may hold a secret, and is known to whoever asked."""
    implied: list[Item] = field(default_factory=list)
    """The views and the title."""
    thumbnail: str | None = None


Outcome = Result | InputError


@dataclass(frozen=True, slots=True)
class Task:
    modality: str
    path: str | None
    text: str | None = None
    thumbnail: bool = False
    regions: bool = False
    views: bool = False
    title: bool = False
    location: bool = False

    @property
    def item(self) -> Item:
        return Item(self.modality, self.path, self.text)

    @property
    def modalities(self) -> list[str]:
        """Those whose descriptors it uses."""
        return [
            *CONTAINERS.get(self.modality, [self.modality]),
            *["image"] * self.views,
            *["text"] * self.title,
        ]

    def perform(self, toolkit: Toolkit, step: Step) -> Outcome:
        """What a worker calls. A subclass may have other work done with the same protection from decoders."""
        try:
            return _results([self], toolkit, step, batch=1)[0]
        except InputError as error:
            return error


def perform_all(tasks: Sequence[Task], toolkit: Toolkit, step: Step, batched: bool) -> Iterator[Outcome]:
    if batched and all(type(task) is Task for task in tasks):
        with suppress(InputError):  # then one by one, which shows whose fault it was
            return iter(_results(tasks, toolkit, step, BATCH))
    return (task.perform(toolkit, step) for task in tasks)


def _results(tasks: Sequence[Task], toolkit: Toolkit, step: Step, batch: int) -> list[Result]:
    def describe(contents: dict[Item, Any]) -> None:
        vectors = toolkit.vectors(next(iter(contents)).modality, list(contents.values()))
        for item, vector in zip(contents, vectors, strict=True):
            item.vector = vector

    first, results = tasks[0], [Result() for _ in tasks]
    parts = (_read(task, toolkit, step, result) for task, result in zip(tasks, results, strict=True))
    batches = _batches(chain.from_iterable(parts), batch)
    # One long video can keep a model busy for minutes, while the other workers have nothing left to do.
    pictures = toolkit.descriptor("image") if first.modality in CONTAINERS else None
    in_threads = pictures is not None and pictures.loads_model and not pictures.threaded
    with blamed_on(first.item):
        for _ in overlapped(describe, batches) if in_threads else map(describe, batches):
            pass
    return results


def _batches(parts: Iterable[tuple[Item, Any]], size: int) -> Iterator[dict[Item, Any]]:
    """Each is of one modality."""
    waiting: dict[str, dict[Item, Any]] = {}
    for item, content in parts:
        waiting.setdefault(item.modality, {})[item] = content
        if len(waiting[item.modality]) == size:
            yield waiting.pop(item.modality)
    yield from waiting.values()


def _read(task: Task, toolkit: Toolkit, step: Step, result: Result) -> Iterator[tuple[Item, Any]]:
    """Fills in the result, and yields each of its items with the content that is to give it a vector."""
    given = task.item
    if task.path:
        step(remote.MAX_BYTES if is_url(task.path) else 0)
        given.stamp = remote.stamp(task.path)  # first, so that a change during the reading is seen next time
    cover: tuple[Part, Item] | None = None
    title = ""
    for part, item in toolkit.read(given, step):
        item.path = None
        if item.facts and not task.location:
            item.facts = {name: value for name, value in item.facts.items() if name not in _LOCATION}
        if task.regions and item.modality == "image":
            picture = toolkit.descriptor("image").preview(part.content, regions.PIXELS)
            item.regions = regions.regions(picture) if picture else None
        if cover is None or part.prominence > cover[0].prominence:
            cover = part, item
        title = title or part.title
        result.items.append(item)
        yield item, part.content

    assert cover
    content, descriptor = cover[0].content, toolkit.descriptor(cover[1].modality)
    if task.thumbnail and (picture := descriptor.preview(content, THUMBNAIL_PIXELS)):
        result.thumbnail = _data_url(picture)
    for view in islice(descriptor.views(content), MAX_VIEWS) if task.views else ():
        result.implied.append(Item("image", descriptor=toolkit.identity("image"), implied=True))
        yield result.implied[-1], view
    if task.title and title:
        from esmm.sources.names import descriptive_words

        if words := " ".join(descriptive_words(title)):
            result.implied.append(Item("text", text=words, descriptor=toolkit.identity("text"), implied=True))
            yield result.implied[-1], words


def _data_url(picture: "Image") -> str:
    buffer = io.BytesIO()
    small = picture.convert("RGB")
    small.info = {}  # or Pillow would copy the original's comment
    small.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    small.save(buffer, "JPEG", quality=75, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
