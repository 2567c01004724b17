"""What a run did."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from esmm.errors import InputError


class Taken(InputError):
    """The document's id belongs to another source."""


class Missing(InputError):
    """No stored document has the id."""


@dataclass
class Report:
    cluster: str
    added: int = 0
    updated: int = 0
    moved: int = 0
    """Documents whose files were moved or renamed, which now have a new id in place of the old."""
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    """Files of unknown kinds, by ending."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Each file that was passed over, and why."""
    failed: list[InputError] = field(default_factory=list)
    """Each has a `source` and a `reason`. Everything else was indexed."""
    fitted: bool = False
    """A new generation was built."""

    def count(
        self, outcomes: Iterable[Literal["added", "updated", "moved", "unchanged"] | InputError]
    ) -> None:
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                self.failed.append(outcome)
            else:
                setattr(self, outcome, getattr(self, outcome) + 1)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"failed": [each.to_json() for each in self.failed]}
