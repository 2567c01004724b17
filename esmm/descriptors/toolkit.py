"""Which descriptor serves each modality, and applying it to an item."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from esmm.descriptors import registry
from esmm.descriptors.base import Descriptor
from esmm.documents import Floats, Item, Part, digest_of_file
from esmm.errors import Error, InputError, UsageError
from esmm.media import remote
from esmm.media.passages import is_long, passages

PRESETS = {
    "classic": {"image": "look", "mesh": "shape", "audio": "timbre", "text": "words"},
    "neural": {"image": "neural-image", "mesh": "neural-mesh", "audio": "timbre", "text": "neural-text"},
}


@dataclass(frozen=True)
class Toolkit:
    """A descriptor for each modality: the one that is `pinned`, else the `chosen` one, else the preset's."""

    preset: str = "classic"
    chosen: Mapping[str, str] = field(default_factory=dict)
    """Modality -> `NAME` or `NAME:ARGUMENT`."""
    pinned: Mapping[str, str] = field(default_factory=dict)
    """Modality -> the identity that a collection recorded."""

    def check(self) -> None:
        """Refuse a wrong preset or choice before any work is done."""
        self._preset()
        for modality, spec in self.chosen.items():
            _load_for(modality, spec)

    def identity(self, modality: str) -> str:
        """`SPEC@VERSION`. Vectors can be compared only if their identities are equal."""
        return f"{self._spec(modality)}@{self.descriptor(modality).version}"

    def descriptor(self, modality: str) -> Descriptor:
        spec = self._spec(modality)
        pin = self.pinned.get(modality)
        if pin is None:
            return _load_for(modality, spec)
        made = f"the collection's {modality} items were described by {pin}"
        again = f"describe them again with `esmm index NAME SOURCE --descriptor {modality}="
        if spec.partition(":")[0] not in registry.names():
            raise Error(f"{made}, which is not installed here; install it, or {again}NAME`")
        descriptor = _load_for(modality, spec)
        if (here := f"{spec}@{descriptor.version}") != pin:
            raise Error(f"{made}, but this is {here}; install that version, or {again}{spec}`")
        return descriptor

    def prepared(self, modality: str) -> Descriptor:
        """The descriptor, with its weights loaded. Failing here is no file's fault."""
        descriptor = self.descriptor(modality)
        try:
            descriptor.prepare()
        except Error:
            raise
        except Exception as error:
            reason = registry.one_line(error)
            raise Error(f"the descriptor {self._spec(modality)} cannot start: {reason}") from error
        return descriptor

    def describe(self, item: Item) -> list[Item]:
        """An item with a vector for each part of a file, URL or text, made in this process."""
        if item.vector is not None:
            return [item]
        items = []
        with blamed_on(item):
            for part, described in self.read(item):
                [described.vector] = self.vectors(described.modality, [part.content])
                items.append(described)
        return items

    def read(
        self, item: Item, step: Callable[[int], None] = lambda size: None
    ) -> Iterator[tuple[Part, Item]]:
        """Each part of a file, URL or text, with the item that stands for it, which still lacks its vector.

        Before each part, `step` is told the size of the file.
        """
        with ExitStack() as stack:
            parts: Iterable[Part] = [Part(item.text)]
            size, empty = 0, True
            if path := file_of(item):
                file = stack.enter_context(remote.local_file(path))
                step(size := file.stat().st_size)
                item = replace(item, digest=digest_of_file(file))
                parts = self._parts(item.modality, file)
            for part in parts:
                step(size)
                whole = self._item(item, part)
                whole.facts = dict(part.facts) if part.facts and empty else None
                empty = False
                yield part, whole
                if whole.listed_as == "text" and is_long(whole.text or ""):
                    for text in passages(whole.text or ""):
                        step(size)
                        passage = replace(whole, text=text, implied=True, container="text", facts=None)
                        yield Part(text), passage
        if empty:
            raise failure(item, "it holds nothing to describe")

    def vectors(self, modality: str, contents: Sequence[Any]) -> list[Floats]:
        vectors = [np.asarray(each, np.float32) for each in self.prepared(modality).describe_many(contents)]
        for vector in vectors:
            if vector.ndim != 1 or not vector.size:
                raise ValueError(
                    f"{self._spec(modality)} gave an array of shape {vector.shape}, not a vector"
                )
            if not np.isfinite(vector).all():
                raise ValueError(f"{self._spec(modality)} gave a vector with NaN or infinity")
        return vectors

    def _parts(self, modality: str, file: Path) -> Iterable[Part]:
        """The readers of containers are slow to import, and most queries need none."""
        if modality not in registry.CONTAINERS:
            return self.prepared(modality).read(file)
        from esmm.descriptors.picture import PictureDescriptor

        if not isinstance(pictures := self.descriptor("image"), PictureDescriptor):
            raise InputError(file, f"the descriptor {self._spec('image')} reads only picture files")
        if modality == "pdf":
            from esmm.media.pdfs import read_pdf

            return read_pdf(file, pictures.side)
        from esmm.media.videos import read_video

        return read_video(file, pictures.side)

    def _item(self, given: Item, part: Part) -> Item:
        modality = part.modality or given.modality
        return replace(
            given,
            modality=modality,
            text=part.content if modality == "text" and isinstance(part.content, str) else given.text,
            start=part.start,
            page=part.page,
            container=part.container,
            descriptor=self.identity(modality),
            look=self._look(part) if modality == "image" else None,
        )

    def _look(self, part: Part) -> Floats | None:
        from PIL.Image import Image

        if not (self.descriptor("image").loads_model and isinstance(part.content, Image)):
            return None
        # With half the precision, it packs into half the bytes.
        return np.asarray(registry.load("look").describe(part.content.convert("RGB")), np.float16).astype(
            np.float32
        )

    def _preset(self) -> dict[str, str]:
        if self.preset not in PRESETS:
            raise UsageError(f"there is no preset {self.preset!r}; choose from {', '.join(PRESETS)}")
        return PRESETS[self.preset]

    def _spec(self, modality: str) -> str:
        if modality in self.pinned:
            return self.pinned[modality].rpartition("@")[0]
        if spec := self.chosen.get(modality) or self._preset().get(modality):
            return spec
        for name, plugin in registry.plugins().items():
            if plugin.modality == modality:
                return name
        known = ", ".join(sorted(registry.modalities()))
        raise UsageError(f"no descriptor reads {modality!r} files; install one, or choose from {known}")


@contextmanager
def blamed_on(item: Item) -> Iterator[None]:
    """Turns whatever a decoder raises into an InputError that names the item. Other errors of esmm pass."""
    try:
        yield
    except InputError as error:  # it may name a temporary copy
        raise failure(item, error.reason) from error
    except Error:
        raise
    except MemoryError as error:
        raise failure(item, "there is not enough memory to read it") from error
    except Exception as error:
        raise failure(item, getattr(error, "strerror", None) or registry.one_line(error)) from error


def failure(item: Item, reason: str) -> InputError:
    name = remote.public(item.path) if item.path else f"the text {(item.text or '')[:40]!r}"
    return InputError(name, reason)


def file_of(item: Item) -> str | None:
    """What must be read to describe the item. Words that it already holds need no reading."""
    if item.modality == "text" and item.text is not None:
        return None
    if item.path is None:
        raise UsageError(f"an item of the modality {item.modality} has neither a file nor a vector")
    return item.path


@cache
def _load_for(modality: str, spec: str) -> Descriptor:
    if parts := registry.CONTAINERS.get(modality):
        raise UsageError(f"{modality} has no descriptor of its own; choose those of {', '.join(parts)}")
    if spec.partition(":")[0] not in registry.names():
        problem = f"there is no descriptor {spec!r}"
    elif (descriptor := registry.load(spec)).modality != modality:
        problem = f"{spec} describes {descriptor.modality}, not {modality}"
    else:
        return descriptor
    if modality not in registry.modalities():
        raise UsageError(
            f"there is no modality {modality!r}; choose from {', '.join(sorted(registry.modalities()))}"
        )
    raise UsageError(f"{problem}; for {modality}, choose from {', '.join(registry.names(modality))}")
