"""A generation's model and options, kept in the cluster so that any machine can search.

The models index holds a header under the generation's id, and each part of the model as an `.npz` file in
base64 chunks. Parts never change, so they are cached on disk.
"""

import base64
import contextlib
import io
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from esmm.descriptors.toolkit import Toolkit
from esmm.errors import Error, NotFoundError
from esmm.folders import cache_folder
from esmm.model import storage
from esmm.model.model import Model
from esmm.model.storage import Arrays, key, stored_as
from esmm.model.vocabulary import Vocabulary
from esmm.store import catalog
from esmm.store.layout import Namespace
from esmm.store.settings import Kind, Settings

FORMAT = 2
"""The version of all that esmm stores in a cluster. tests/formats/ holds what each version has promised.

Headers and records of every earlier format are read. Models are not: a fit replaces them, from the records.
"""
_CHUNK = 3 << 20

T = TypeVar("T")


class Superseded(Error):
    """The generation was replaced while it was in use."""


class Outdated(Superseded):
    """The generation is stored in an earlier format, and must be replaced before its model is used."""


@stored_as("header", frozen=False)
class Header:
    settings: Settings = key("settings")
    kinds: dict[str, Kind] = key("kinds")
    documents: int = key("documents")
    """How many documents there were when the generation was built."""
    items: dict[str, int] = key("items")
    """And how many items of each modality, implied ones too."""
    implied: list[str] = key("implied")
    """The modalities that had implied items."""
    built: str = key("built")
    previous: str | None = key("previous")
    """The generation that `rollback` returns to."""
    latest: int = key("latest")
    """The highest number that a generation of this collection has had."""
    shards: int = key("shards", default=0)
    """How many the index has, which the cluster may have chosen."""
    skips_safely: bool = key("skips_safely", default=False)
    """The server may skip the documents that cannot reach the top. Elasticsearch 8.15 then loses some that can."""
    chunks: dict[str, int] = key("chunks", factory=dict)
    """How many chunks each part of the model has."""
    format: int = key("format", default=FORMAT)

    @property
    def is_outdated(self) -> bool:
        return self.format < FORMAT


class Generation:
    """One fitted model, with the index built from it."""

    def __init__(
        self, namespace: Namespace, id: str, header: Header, parts: Mapping[str, Arrays] | None = None
    ) -> None:
        self.namespace = namespace
        self.id = id
        self.header = header
        self.fields: Any = []
        """The metadata fields, as last seen by a filter."""
        self._arrays = dict(parts or {})
        self._parts: dict[str, Any] = {}

    @property
    def number(self) -> int:
        return int(self.id.partition("-")[0])

    @property
    def settings(self) -> Settings:
        return self.header.settings

    @property
    def kinds(self) -> dict[str, Kind]:
        return self.header.kinds

    @property
    def is_outdated(self) -> bool:
        """Its documents can be read and deleted. Searching or writing needs a fit first."""
        return self.header.is_outdated

    def require_current(self) -> None:
        if self.is_outdated:
            name = self.namespace.name
            raise Outdated(
                f"{name} was stored by an earlier version of esmm; "
                f"run `esmm fit {name}`, which upgrades it without reading its files"
            )

    @cached_property
    def model(self) -> Model:
        return self.part("model", Model)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.part("vocabulary", Vocabulary)

    @cached_property
    def toolkit(self) -> Toolkit:
        return Toolkit(self.settings.preset, self.settings.descriptors, pinned(self.kinds))

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """What each modality's surrogate tokens begin with."""
        return {modality: f"{slot}:" for slot, modality in enumerate(sorted(self.model.modalities))}

    def part(self, name: str, cls: type[T]) -> T:
        """A part of the model, fetched on first use."""
        if name not in self._parts:
            self._parts[name] = storage.from_arrays(cls, self.arrays(name))
        part: T = self._parts[name]
        return part

    def arrays(self, name: str) -> Arrays:
        self.require_current()
        if name in self._arrays:
            return self._arrays[name]
        path = _cache(self.namespace) / f"{self.id}.{name}.npz"
        if path.is_file():
            with contextlib.suppress(Exception), np.load(path) as cached:  # A damaged copy is fetched again.
                return dict(cached)
        chunks = [
            catalog.read(self.namespace, f"{self.id}.{name}.{n}") for n in range(self.header.chunks[name])
        ]
        if None in chunks:
            raise Superseded(f"generation {self.number} of {self.namespace.name} is gone; try again")
        content = b"".join(base64.b64decode(chunk["data"]) for chunk in chunks if chunk)
        _keep(path, content, self.id)
        with np.load(io.BytesIO(content)) as fetched:
            return dict(fetched)

    def save(self) -> None:
        for name, arrays in self._arrays.items():
            file = io.BytesIO()
            np.savez(file, allow_pickle=False, **arrays)
            content = file.getvalue()
            starts = range(0, len(content), _CHUNK)
            for n, start in enumerate(starts):
                data = base64.b64encode(content[start : start + _CHUNK]).decode()
                catalog.write(self.namespace, f"{self.id}.{name}.{n}", {"generation": self.id, "data": data})
            self.header.chunks[name] = len(starts)
            _keep(_cache(self.namespace) / f"{self.id}.{name}.npz", content, self.id)
        header = storage.to_dict(self.header)
        header |= {"settings": storage.to_dict(self.settings), "kinds": _stored_kinds(self.kinds)}
        catalog.write(self.namespace, self.id, {"generation": self.id, **header})

    def add_kinds(self, kinds: Mapping[str, Kind]) -> None:
        """Record modalities that arrived after the fit. The next fit learns them."""
        catalog.merge(self.namespace, self.id, {"kinds": _stored_kinds(kinds)})
        self.kinds.update(kinds)


def pinned(kinds: Mapping[str, Kind]) -> dict[str, str]:
    return {modality: kind.descriptor for modality, kind in kinds.items() if kind.descriptor}


def load(namespace: Namespace, id: str) -> Generation:
    stored = catalog.read(namespace, id)
    if stored is None:
        raise Superseded(
            f"the model of {namespace.name} is missing from {namespace.models}; restore that index, "
            "or export the collection, drop it and index the file"
        )
    if stored["format"] > FORMAT:
        raise Error(
            f"{namespace.name} is stored in format {stored['format']}, and this esmm reads {FORMAT}; upgrade esmm"
        )
    stored["settings"] = storage.from_dict(Settings, stored["settings"])
    stored["kinds"] = {name: storage.from_dict(Kind, kind) for name, kind in stored["kinds"].items()}
    return Generation(namespace, id, storage.from_dict(Header, stored))


def find_live(namespace: Namespace) -> Generation | None:
    survey = namespace.survey()
    if survey.live is None:
        if bare := [id for id, aliases in survey.aliases.items() if not aliases]:
            raise Error(
                f"the index {namespace.of('data', bare[0])} has lost its aliases; "
                f"restore {namespace.alias}.* with them, or drop {namespace.name}"
            )
        return None
    try:
        return load(namespace, survey.live)
    except Superseded:
        if namespace.survey().live == survey.live:
            raise
        return find_live(namespace)


def live(namespace: Namespace) -> Generation:
    generation = find_live(namespace)
    if generation is None:
        raise missing(namespace)
    return generation


def missing(namespace: Namespace) -> NotFoundError:
    return NotFoundError(
        f"there is no collection {namespace.name} at {namespace.cluster.url} that you may read; "
        "`esmm list` shows what is there, and `esmm index` makes one"
    )


def forget(namespace: Namespace, keep: str | None = None) -> None:
    """Remove this machine's copies of the collection's models."""
    _clear(_cache(namespace), keep)


def _stored_kinds(kinds: Mapping[str, Kind]) -> dict[str, Any]:
    return {modality: storage.to_dict(kind) for modality, kind in kinds.items()}


def _cache(namespace: Namespace) -> Path:
    return cache_folder() / "models" / namespace.name


def _clear(folder: Path, keep: str | None) -> None:
    for path in folder.glob("*.npz"):
        if path.name.partition(".")[0] != keep:
            path.unlink(missing_ok=True)


def _keep(path: Path, content: bytes, generation: str) -> None:
    with contextlib.suppress(OSError):  # A read-only or full disk only makes the next start slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear(path.parent, keep=generation)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".npz", delete=False) as file:
            file.write(content)
        Path(file.name).replace(path)
