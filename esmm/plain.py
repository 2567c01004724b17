"""Python values as JSON has them."""

import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import orjson


def as_json(value: Any) -> Any:
    """Dates become ISO 8601 and NaN null. Raises TypeError for bad Unicode, or an integer beyond 64 bits."""
    return orjson.loads(orjson.dumps(value, _simpler, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS))


def _simpler(value: Any) -> Any:
    if type(value).__name__ in ("NaTType", "NAType"):  # pandas' missing values
        return None
    if isinstance(value, Decimal | Real):
        return int(str(value)) if str(value).removeprefix("-").isdecimal() else float(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def spellings(name: str) -> list[str]:
    """A name as it was given, and then in Unicode's other normal forms. macOS writes é as e and an accent."""
    return list(dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]))
