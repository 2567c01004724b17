"""A query whose items are described, as one generation sees it. Each mode makes a Plan from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from esmm.descriptors.words import whole_terms
from esmm.documents import Floats, Item
from esmm.errors import UsageError
from esmm.model.batch import Batch, Items
from esmm.search.filters import translate
from esmm.search.query import Ranking
from esmm.search.words import Word, words_of
from esmm.store import dsl
from esmm.store.dsl import Dsl
from esmm.store.generations import Generation

UNLIKE = 0.5
"""How hard the unwanted items push, where the wanted ones pull with 1."""
SOUND_TRACK = 0.15
"""The weight of a clip's sound beside its frames, which say far more about what it is."""
CONTAINERS = ("video", "pdf")
"""Modalities that documents list, but whose items are pictures, sounds and texts."""

T = TypeVar("T")


@dataclass
class PreparedQuery:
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
        kinds, ranking = self.generation.kinds, self.ranking
        if ranking.returns is not None and ranking.returns not in (*kinds, *CONTAINERS):
            raise UsageError(
                f"{self.name} has no {ranking.returns} items to return; it has {', '.join(sorted(kinds))}"
            )
        if not (self.items or ranking.filters or ranking.query or ranking.sort or ranking.facets):
            raise UsageError("the query is empty; give a file, --text, --like or --filter")
        if not ranking.weights:
            return
        asked = {item.modality for item in self.items + self.unlike}
        if unknown := ranking.weights.keys() - asked - kinds.keys() - set(CONTAINERS):
            raise UsageError(
                f"there is no {min(unknown)} item to weigh; {self.name} has {', '.join(sorted(kinds))}"
            )
        given, self.items = self.items, [item for item in self.items if self._given_weight(item)]
        if given and not self.items:
            raise UsageError("every part of the query has the weight 0; raise one")

    @property
    def name(self) -> str:
        return self.generation.namespace.name

    @cached_property
    def weights(self) -> dict[str, float]:
        """Of each modality that the query has. Only their ratios count, so the greatest is 1."""
        given: dict[str, float] = {}
        for item in self.items:
            given[item.modality] = max(given.get(item.modality, 0), self._given_weight(item))
        greatest = max(given.values(), default=1)
        return {modality: weight / greatest for modality, weight in given.items()}

    def weight(self, modality: str) -> float:
        return self.weights.get(modality, 1.0)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    @cached_property
    def filters(self) -> list[Dsl]:
        """What every hit must match. A clause that lacks one of these would let other documents in."""
        ranking = self.ranking
        filters = list(translate(self.generation, ranking.filters)) if ranking.filters else []
        if ranking.returns:
            filters.append(dsl.any_term("modalities", [ranking.returns]))
        if self.excluded:
            filters.append(dsl.none_of(dsl.ids(self.excluded)))
        if ranking.without:
            filters.append(dsl.none_of(dsl.any_term("esmm.terms", whole_terms(ranking.without))))
        return filters

    @property
    def is_narrowed(self) -> bool:
        """The filters may keep only a few documents."""
        return bool(self.ranking.filters or self.ranking.returns)

    @cached_property
    def has_files(self) -> bool:
        """Or vectors: anything but words."""
        return any(not item.text for item in self.items if not item.implied)

    @cached_property
    def typed(self) -> list[Item]:
        """The texts that the user wrote, as against those of files and stored documents."""
        return [
            item for item in self.items if item.text and not (item.path or item.implied or item in self.liked)
        ]

    @cached_property
    def words(self) -> list[Word]:
        texts = [item for item in self.items if item.text and not item.implied]
        return words_of(texts, self.typed, self.generation.vocabulary) if texts else []

    @cached_property
    def known(self) -> dict[str, list[Item]]:
        """The wanted items that the model can embed, by modality."""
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
            if self.unlike or min(self.weights.values()) < 1:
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

    def joint_of(self, item: Item) -> str | None:
        """The joint model that described the item, even if the collection has none of its modality."""
        if kind := self.generation.kinds.get(item.modality):
            return kind.joint
        return self.generation.toolkit.descriptor(item.modality).joint if item.descriptor else None

    def note_unused(self, besides: Iterable[str] = ()) -> None:
        """Say which of the query's modalities count for nothing, and why."""
        generation = self.generation
        for modality in sorted(self.weights.keys() - self.known.keys() - set(besides)):
            if modality not in generation.kinds:
                self.note(f"{self.name} has no {modality} items, so it cannot be searched with one")
            elif modality not in generation.model.modalities:
                self.note(f"the model has not learned {modality} yet; run `esmm fit {self.name}`")
            else:
                self.note_no_words()

    def note_no_words(self) -> None:
        if self.words:
            advice = f"check their spelling, or run `esmm fit {self.name}` if they are new"
            self.note(f"this mode knows none of these words; {advice}")
        else:
            self.note('words as common as "the" are ignored, and the query has no others')

    def _given_weight(self, item: Item) -> float:
        weights = self.ranking.weights
        if item.modality == "audio" and item.container == "video" and "audio" not in weights:
            return SOUND_TRACK * weights.get("video", 1.0)
        return weights.get(item.modality, 1.0) * weights.get(item.container or "", 1.0)

    def _known(self, items: Iterable[Item]) -> dict[str, list[Item]]:
        known: dict[str, list[Item]] = {}
        modalities = self.generation.model.modalities
        for item in items:
            if item.modality in modalities and not item.is_passage:
                seen = (
                    self._in_known_words(item) if item.text and self.is_bag_of_words(item.modality) else item
                )
                if seen:
                    known.setdefault(item.modality, []).append(seen)
        return known

    def _in_known_words(self, item: Item) -> Item | None:
        """The text with unknown words corrected or left out: their hashes would stand for other words."""
        found = words_of([item], self.typed, self.generation.vocabulary)
        if all(word.count for word in found):
            return item if found else None
        text = " ".join(filter(None, (word.spelling if word.count else word.correction for word in found)))
        return (
            self.generation.toolkit.describe(replace(item, text=text, path=None, vector=None))[0]
            if text
            else None
        )


def vectors(items: Sequence[Item]) -> Floats:
    return np.array([item.vector for item in items], np.float32)


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """At most `most` of the items, such as the parts of a long recording."""
    if len(items) <= most:
        return list(items)
    return [items[at * len(items) // most] for at in range(most)]
