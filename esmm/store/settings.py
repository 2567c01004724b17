"""What a collection remembers: its options, and what each modality's vectors are."""

import contextlib
import re
from typing import Any, Literal

from esmm.descriptors import registry
from esmm.documents import Document
from esmm.errors import Error
from esmm.model.storage import key, stored_as

MOST_MODALITIES = 32
_MODALITY = re.compile(r"\w[\w-]{0,63}")


@stored_as("settings")
class Settings:
    preset: str = key("preset", default="classic")
    descriptors: dict[str, str] = key("descriptors", factory=dict)
    """The user's choices by modality, which override the preset."""
    method: str = key("method", default="default")
    options: dict[str, str] = key("options", factory=dict)
    sis: bool = key("sis", default=False)
    location: bool = key("location", default=False)
    """Keep where a photo was taken."""
    learn_from: str | None = key("learn_from", default=None)
    shards: int | None = key("shards", default=None)
    replicas: int | None = key("replicas", default=None)
    mapping: dict[str, Any] = key("mapping", factory=dict)
    """The user's own `properties` and `analysis` for metadata fields."""


@stored_as("kind")
class Kind:
    """The vectors of one modality. A collection never holds two kinds under one modality."""

    descriptor: str | None = key("descriptor")
    """`name@version`, or None for the user's own vectors."""
    length: int = key("length")
    scaling: Literal["none", "standard", "idf"] = key("scaling", default="none")
    joint: str | None = key("joint", default=None)

    def __str__(self) -> str:
        return f"{self.length} numbers from {self.descriptor or 'outside esmm'}"


class Kinds(dict[str, Kind]):
    """The kind of each modality. The first item of a new modality decides it."""

    def admit(self, document: Document) -> str | None:
        """Why the document cannot join the collection, or None if it can."""
        fresh: dict[str, Kind] = {}
        for item in document.items:
            assert item.vector is not None
            kind = self.get(item.modality) or fresh.get(item.modality)
            if kind is None:
                if not _MODALITY.fullmatch(item.modality):
                    return f"{item.modality!r} cannot name a modality; use letters, digits, - and _"
                fresh[item.modality] = _kind(item.descriptor, len(item.vector))
            elif kind.descriptor != item.descriptor or kind.length != len(item.vector):
                given = Kind(item.descriptor, len(item.vector))
                return f"its {item.modality} item is {given}, but the collection's are {kind}"
        if len(self) + len(fresh) > MOST_MODALITIES:
            return f"a collection can have at most {MOST_MODALITIES} modalities"
        self.update(fresh)
        return None


def _kind(descriptor: str | None, length: int) -> Kind:
    spec = (descriptor or "").rpartition("@")[0]
    # Vectors that were described elsewhere can be indexed without their descriptor.
    with contextlib.suppress(Error):
        if spec:
            maker = registry.load(spec)
            return Kind(descriptor, length, maker.scaling, maker.joint)
    return Kind(descriptor, length)
