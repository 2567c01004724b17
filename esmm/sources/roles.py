"""Which columns of a manifest are the id, the text, files or vectors. The others are metadata."""

from collections.abc import Iterable, Iterator
from typing import Any

from esmm.descriptors import registry
from esmm.sources import locations
from esmm.sources.source import Reading

_TEXT_TYPES = ("keyword", "text", "match_only_text", "wildcard", "version")


def _folded(column: str) -> str:
    return locations.composed(column).strip().casefold()


class Roles:
    """Columns are recognised in any letter case."""

    def __init__(self, reading: Reading) -> None:
        self.modalities = registry.modalities() | {"text"}
        self.chosen = {_folded(role): column for role, column in reading.fields.items()}
        self._id = _folded(self.chosen.get("id", "id"))
        self._roles = {self._id: "id"}  # first, since the id's column may have another role as well
        self._roles |= {role: role for role in {"vectors", *self.modalities} - self.chosen.keys()}
        for role, columns in self.chosen.items():
            if role != "id":
                self._roles |= {_folded(column): role for column in (columns, *columns.split(","))}
        self._nested = [column for column in self._roles if "." in column]
        self.mapped = reading.mapping.get("mappings", reading.mapping).get("properties", {})

    def of(self, column: str) -> str | None:
        """None for metadata."""
        return self._roles.get(_folded(column))

    def is_id(self, column: str) -> bool:
        return _folded(column) == self._id

    def is_mapped_as_text(self, column: str) -> bool:
        return self.mapped.get(column, {}).get("type") in _TEXT_TYPES

    def nested_cells(self, row: dict[str, Any]) -> dict[str, Any]:
        """The values inside objects that have a role, by their dotted names, such as `media.url`."""
        if not self._nested:
            return {}
        found = {path: list(_reached(row, path.split("."))) for path in self._nested}
        return {path: values[0] if len(values) == 1 else values for path, values in found.items() if values}

    def absent(self, columns: Iterable[str]) -> list[str]:
        """The columns that the user named and that are not among these."""
        present = set(map(_folded, columns))
        named = (text for text in self.chosen.values() if _folded(text) not in present)
        return [column for text in named for column in text.split(",") if _folded(column) not in present]

    def advice(self) -> str:
        return f"name a column {', '.join(sorted(self.modalities))} or vectors, or use --field image=COLUMN"


def _reached(value: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield value
    elif isinstance(value, list):
        for inner in value:
            yield from _reached(inner, steps)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _reached(inner, steps[1:]) if _folded(key) == steps[0] else ()
