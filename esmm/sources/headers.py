"""The header of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from esmm.descriptors import registry
from esmm.errors import InputError
from esmm.sources import locations
from esmm.sources.roles import Roles

HEADER_WITHIN_LINES = 50


class Header:
    def __init__(self, cells: list[Any], last_line: int, delimiter: str = "") -> None:
        self.names = _tidy(cells)
        self.last_line, self.delimiter = last_line, delimiter
        self._repeated = {name for name, count in Counter(self.names).items() if name and count > 1}

    def column(self, at: int) -> str:
        return (at < len(self.names) and self.names[at]) or f"column_{at + 1}"

    def is_repeated_by(self, record: list[Any]) -> bool:
        return record[-1] == self.names[-1] and _tidy(record) == self.names

    def row(self, values: Iterable[Any]) -> dict[str, Any]:
        """The values by their columns. A column that is repeated gives a list."""
        row: dict[str, Any] = {}
        for at, value in enumerate(values):
            if value is not None:
                name = self.column(at)
                row[name] = [*row.get(name, ()), value] if name in self._repeated else value
        return row


def best_header(candidates: Iterable[Header], roles: Roles, label: str) -> Header:
    """The row that names the most roles. Titles and notes may stand above it."""

    def merit(header: Header) -> tuple[int, int, int]:
        found = {roles.of(name) for name in header.names} - {None}
        if any(registry.modality_of(locations.ending(name)) for name in header.names if not roles.of(name)):
            found = set()  # a row such as `dog.jpg,image`
        return len(found), -header.last_line if found else 0, sum(map(bool, header.names))

    header = max((header for header in candidates if any(header.names)), key=merit, default=None)
    if header is None:
        raise InputError(label, "the file is empty")
    listed = f"its columns are {', '.join(filter(None, header.names)):.200}"
    if absent := roles.absent(header.names):
        raise InputError(label, f"it has no column {absent[0]!r}, which --field names; {listed}")
    if not {roles.of(name) for name in header.names} - {None, "id"}:
        raise InputError(label, f"nothing to index: {listed}; {roles.advice()}")
    return header


def _tidy(names: list[Any]) -> list[str]:
    return ["" if name is None else " ".join(str(name).replace("\ufeff", "").split()) for name in names]
