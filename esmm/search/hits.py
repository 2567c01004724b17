"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from esmm.documents import Item
from esmm.store.records import read_summary


@dataclass(slots=True)
class Hit:
    id: str
    score: float
    """Comparable only with the other scores of the same search."""
    items: list[Item]
    """The modality, path and start of each. The one that matches best comes first."""
    meta: dict[str, Any]
    why: dict[str, float] = field(default_factory=dict)
    """What each part of the query added to the score, if `explain` was asked for."""

    def to_json(self) -> dict[str, Any]:
        items = [{"modality": item.modality, "path": item.path, "start": item.start} for item in self.items]
        why = {"why": self.why} if self.why else {}
        return {"id": self.id, "score": self.score, "items": items, "meta": self.meta, **why}


class Hits(list[Hit]):
    """The hits, best first."""

    def __init__(self, hits: Iterable[Hit] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.notes = list(notes)
        """What the user should know, such as that nothing links two modalities."""


def to_hit(found: dict[str, Any]) -> Hit:
    score, id = found["sort"]
    items, meta = read_summary(found["fields"]["esmm.card"][0])
    shown = [Item(modality, path, start=start) for modality, path, start in items]
    return Hit(id, score, shown, meta, found.get("matched_queries", {}))
