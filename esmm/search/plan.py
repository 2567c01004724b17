"""What a mode says to score. `request.py` writes it as one Elasticsearch request."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from esmm.store.dsl import Dsl

_STEEPNESS = 4


@dataclass
class Nearest:
    """Scores the documents that are nearest to a vector."""

    name: str
    """What `--explain` calls it."""
    field: str
    vector: str
    boost: float
    within: Sequence[Dsl] = ()
    """Filters of its own, besides the search's."""
    is_narrow: bool = False
    """They keep about a hundredth of the items."""

    def among(self, documents: Dsl) -> "Nearest":
        return replace(self, within=[*self.within, documents])


@dataclass
class Plan:
    """A document's score is the sum of what these give it. Without any, nothing is found."""

    nearest: list[Nearest] = field(default_factory=list)
    clauses: dict[str, Dsl] = field(default_factory=dict)
    """Ordinary queries, by what `--explain` calls them."""
    explained: bool = False
    """Hits say what they matched, even without `explain`."""

    baseline: float = 0.0
    """Added to a score, it gives the evidence for a document over an unrelated one."""
    borderline: float = 1.0
    """The evidence at which a hit is as likely right as wrong."""

    all_words: Dsl | None = None
    """Matches the documents that have all the typed words."""
    only_words: bool = False
    """The query is words, and no joint model says what they mean."""
    doubted: dict[str, Dsl] = field(default_factory=dict)
    """Typed words that no document may have, each with a query for those that do."""
    corrections: dict[str, str] = field(default_factory=dict)
    """What unknown words were taken for. Each has a clause, named by `correction_name`."""

    def confidence(self, score: float) -> float:
        """The odds of being right are a power of the evidence."""
        odds = min(max(score + self.baseline, 0) / self.borderline, 1e6) ** _STEEPNESS
        return float(odds / (1 + odds))

    def least_score(self, confidence: float) -> float:
        odds = confidence / max(1 - confidence, 1e-6)
        return float(self.borderline * odds ** (1 / _STEEPNESS) - self.baseline)


def correction_name(typed: str, correction: str) -> str:
    return f"{typed} as {correction}"
