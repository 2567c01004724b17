"""A described query, as one generation's model sees it. Each mode makes a Plan from a Probe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from esmm.descriptors.words import words
from esmm.documents import Floats, Item
from esmm.errors import UsageError
from esmm.model.batch import Batch, Items
from esmm.search.filters import translate
from esmm.search.query import Ranking
from esmm.store.generations import Generation

UNLIKE = 0.5
"""How hard the unwanted items push, where the wanted ones pull with 1."""


@dataclass
class Knn:
    name: str
    """What `--explain` calls it."""
    clause: dict[str, Any]
    is_narrow: bool = False
    """Its filter keeps about a hundredth of the items."""


@dataclass
class Plan:
    """The parts of a request whose scores are summed. Without any, nothing is found."""

    knn: list[Knn] = field(default_factory=list)
    """Each carries the probe's filters itself."""
    should: list[dict[str, Any]] = field(default_factory=list)
    """Ordinary queries. The probe's filters are added to them."""
    explained: bool = False
    """Hits say which named parts they matched, even without `explain`."""
    chance: float = 0.0
    """A score that documents reach without being like the query, if the mode knows one."""


@dataclass
class Probe:
    generation: Generation
    ranking: Ranking
    items: list[Item]
    unlike: list[Item] = field(default_factory=list)
    excluded: Sequence[str] = ()
    """Ids that are left out of the hits."""
    liked: Sequence[Item] = ()
    """Those of the items that come from stored documents."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about the result."""

    def __post_init__(self) -> None:
        kinds, returns = self.generation.kinds, self.ranking.returns
        if returns is not None and returns not in kinds:
            raise UsageError(
                f"{self.name} has no {returns} items to return; it has {', '.join(sorted(kinds))}"
            )
        asked = {item.modality for item in self.items + self.unlike}
        if unknown := self.ranking.weights.keys() - asked - kinds.keys():
            raise UsageError(
                f"there is no {min(unknown)} item to weigh; {self.name} has {', '.join(sorted(kinds))}"
            )
        if not self.items:
            raise UsageError("the query is empty; give a file, --text or --like")
        self.items = [item for item in self.items if self.weight(item.modality)]
        if not self.items:
            raise UsageError("every part of the query has the weight 0; raise one")

    @property
    def name(self) -> str:
        return self.generation.namespace.name

    def weight(self, modality: str) -> float:
        return self.ranking.weights.get(modality, 1.0)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    @cached_property
    def filters(self) -> list[dict[str, Any]]:
        """What every hit must match. A clause that lacks one of these would let other documents in."""
        filters = translate(self.generation, self.ranking.filters)
        if self.ranking.returns:
            filters.append({"term": {"modalities": self.ranking.returns}})
        if self.excluded:
            filters.append({"bool": {"must_not": {"ids": {"values": list(self.excluded)}}}})
        return filters

    @property
    def is_narrowed(self) -> bool:
        """The filters may keep only a few documents."""
        return bool(self.ranking.filters or self.ranking.returns)

    @cached_property
    def known(self) -> dict[str, list[Item]]:
        """The wanted items that the model can place, by modality."""
        return self._known(self.items)

    @cached_property
    def known_unlike(self) -> dict[str, list[Item]]:
        return self._known(self.unlike)

    @cached_property
    def batch(self) -> Batch:
        """The whole query as one document. In each modality, the wanted items come first."""
        items = {}
        for modality in sorted(self.known.keys() | self.known_unlike.keys()):
            wanted, unwanted = self.known.get(modality, []), self.known_unlike.get(modality, [])
            weights = None
            if self.ranking.weights or self.unlike:
                pulls = [1 / len(wanted) for _ in wanted] + [-UNLIKE / len(unwanted) for _ in unwanted]
                weights = np.array(pulls, np.float32) * self.weight(modality)
            items[modality] = Items(
                vectors(wanted + unwanted), np.zeros(len(wanted + unwanted), np.intp), weights
            )
        return Batch(1, items)

    def check_options(self, *allowed: str) -> None:
        if unknown := self.ranking.options.keys() - set(allowed):
            choice = f"choose from {', '.join(allowed)}" if allowed else "it takes none"
            raise UsageError(f"this mode has no option {min(unknown)!r}; {choice}")

    def is_bag_of_words(self, modality: str) -> bool:
        kind = self.generation.kinds.get(modality)
        return modality == "text" and kind is not None and kind.scaling == "idf"

    def joint_of(self, modality: str) -> str | None:
        """The joint model that describes the modality, even if the collection has no such items."""
        if kind := self.generation.kinds.get(modality):
            return kind.joint
        described = any(item.descriptor for item in self.items + self.unlike if item.modality == modality)
        return self.generation.toolkit.descriptor(modality).joint if described else None

    def _known(self, items: Iterable[Item]) -> dict[str, list[Item]]:
        known: dict[str, list[Item]] = {}
        for item in items:
            if item.modality not in self.generation.model.modalities:
                continue
            seen = self._seen_words(item) if item.text and self.is_bag_of_words(item.modality) else item
            if seen:
                known.setdefault(item.modality, []).append(seen)
        return known

    def _seen_words(self, item: Item) -> Item | None:
        """The text without the words that the fit never saw: their hashes would stand for other words."""
        found = words(item.text or "")
        seen = self.generation.vocabulary.frequencies(term for term, _ in found) > 0
        if not seen.any():
            return None
        if seen.all():
            return item
        text = " ".join(word for (_, word), is_seen in zip(found, seen, strict=True) if is_seen)
        return self.generation.toolkit.describe(replace(item, text=text, path=None, vector=None))[0]


def vectors(items: Sequence[Item]) -> Floats:
    return np.array([item.vector for item in items], np.float32)


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced, such as the parts of a long recording."""
    if len(items) <= most:
        return list(items)
    return [items[at * len(items) // most] for at in range(most)]
