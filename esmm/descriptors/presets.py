"""Which preset a new collection gets when the user names none."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TypeVar

from esmm.descriptors.toolkit import PRESETS
from esmm.documents import Document, Item

T = TypeVar("T")

VISIBLE = {"image", "mesh", "video"}
LOOK_AHEAD = 20_000


def default_preset(entries: Iterable[T], chosen: Mapping[str, str]) -> tuple[str, Iterator[T]]:
    """The preset for a stream of documents, and the whole stream again, since this reads its start.

    The first item that calls for a preset decides. Words, sounds and vectors alone are not worth a download.
    """
    stream, read = iter(entries), []
    for entry in islice(stream, LOOK_AHEAD):
        read.append(entry)
        for item in entry.items if isinstance(entry, Document) else ():
            if preset := _called_for(item, chosen):
                return preset, chain(read, stream)
    return os.environ.get("ESMM_PRESET") or "classic", chain(read, stream)


def _called_for(item: Item, chosen: Mapping[str, str]) -> str | None:
    if item.descriptor and item.modality in ("image", "mesh", "text"):  # it was described elsewhere
        return _preset_of(item.descriptor.rpartition("@")[0])
    if item.vector is not None or item.listed_as not in VISIBLE:
        return None
    spec = chosen.get("mesh" if item.modality == "mesh" else "image")
    return os.environ.get("ESMM_PRESET") or (_preset_of(spec) if spec else "neural")


def _preset_of(spec: str) -> str:
    return "neural" if spec in PRESETS["neural"].values() else "classic"
