"""What a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, TypedDict

from esmm.documents import Item, several
from esmm.errors import UsageError

MODES = ("auto", "space", "similar", "footrule", "dictionary", "sis")
WINDOW = 100
WIDEST_WINDOW = 10_000
"""Elasticsearch's limit on `num_candidates`, and on `from` + `size`."""
UNSURE = 0.5
"""A hit of less confidence is more likely wrong than right."""
MOST_FACET_VALUES = 1000
_HEAVIEST = 1_000_000

Filter: TypeAlias = str | Mapping[str, Any]


@dataclass
class Query:
    """What to look for. Items that have no vector are described first."""

    items: list[Item] = field(default_factory=list)
    like: list[str] = field(default_factory=list)
    """Ids of stored documents, whose items join the query. They are left out of the hits."""
    unlike_items: list[Item] = field(default_factory=list)
    unlike: list[str] = field(default_factory=list)
    within: Sequence[Filter] = ()
    """Filters that the `like` and `unlike` documents themselves must pass."""


class RankingKeywords(TypedDict, total=False):
    """How to rank, and which hits to return."""

    k: int
    filter: Filter | None
    without: str | Sequence[str] | None
    returns: str | None
    min_confidence: float
    query: Filter | None
    sort: str | None
    collapse: str | None
    facets: str | Sequence[str]
    mode: str | None
    weights: Mapping[str, float]
    options: Mapping[str, Any]
    offset: int
    window: int | None
    explain: bool


@dataclass(frozen=True)
class Ranking:
    """`RankingKeywords`, checked."""

    mode: str | None = None
    """None is `auto`, or `space` for a collection made by the paper's method."""
    k: int = 10
    offset: int = 0
    window: int | None = None
    """How many candidates each part of the query puts forward. Pages of one search must share it."""
    filters: Sequence[Filter] = ()
    returns: str | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    explain: bool = False
    without: str = ""
    """Documents that have any of these words are left out."""
    min_confidence: float = 0.0
    query: Filter | None = None
    """The application's own query. What it matches is a candidate, and its score is added."""
    sort: str | None = None
    collapse: str | None = None
    facets: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.mode is not None and self.mode not in MODES:
            raise UsageError(f"there is no mode {self.mode!r}; choose from {', '.join(MODES)}")
        if not all(isinstance(number, int | Integral) for number in (self.k, self.offset, self.window or 0)):
            raise UsageError("k, the offset and the window must be whole numbers")
        if not isinstance(self.returns, str | None):
            raise UsageError("`returns` names one modality; for several, filter on `modalities`")
        if not all(name and isinstance(name, str) for name in (*several(self.sort), *several(self.collapse))):
            raise UsageError("`sort` and `collapse` each take the name of one field")
        if not all(name and isinstance(name, str) for name in self.facets):
            raise UsageError("`facets` takes the names of fields")
        if not (isinstance(self.min_confidence, float | Real) and 0 <= self.min_confidence <= 1):
            raise UsageError("the least confidence must be from 0 to 1")
        if not 1 <= self.k <= WIDEST_WINDOW or self.offset < 0:
            raise UsageError(f"k must be from 1 to {WIDEST_WINDOW:,}, and the offset 0 or more")
        if not 1 <= self.candidates <= WIDEST_WINDOW:
            raise UsageError(f"the window must be from 1 to {WIDEST_WINDOW:,}")
        for modality, weight in self.weights.items():
            if not (isinstance(weight, Real) and 0 <= weight <= _HEAVIEST):
                raise UsageError(
                    f"the weight of {modality} must be from 0 to {_HEAVIEST:,}; to push away, use --unlike"
                )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From the `RankingKeywords` among a search's keywords."""
        names = RankingKeywords.__optional_keys__
        given = {name: value for name, value in keywords.items() if value is not None and name in names}
        if "filter" in given:
            given["filters"] = [given.pop("filter")]
        if "options" in given:
            given["options"] = {key: str(value) for key, value in given["options"].items()}
        if "facets" in given:
            given["facets"] = several(given["facets"])
        if "without" in given:
            given["without"] = " ".join(map(str, several(given["without"])))
        return cls(**given)

    @property
    def candidates(self) -> int:
        return max(WINDOW, self.k) if self.window is None else self.window
