"""What a metadata value can be compared as. That depends on the value alone, never on its neighbours.

Every value is a `keyword`. "150" is a `double` too, "yes" a `boolean`, and "2024-03-01" a `date` and a `day`.
A filter's own values are read by the same functions, so that the two always agree.
"""

import math
import re
import unicodedata
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeAlias

Scalar: TypeAlias = str | int | float | bool

_KEYWORD = {"type": "keyword", "ignore_above": 8000}  # Lucene refuses longer terms.
_DATE = {"type": "date", "ignore_malformed": True}  # Python accepts more time zones than Java.
KINDS: dict[str, dict[str, Any]] = {
    "keyword": _KEYWORD,
    "double": {"type": "double"},
    "long": {"type": "long"},
    "boolean": {"type": "boolean"},
    "date": _DATE,
    # The day as written, whatever the time zone.
    "day": _DATE,
    # An integer that a double would round, and a version such as 1.10.2, as text that sorts rightly.
    "huge": _KEYWORD,
    "version": _KEYWORD,
    # A string that spells a number. The number 1.1 equals 1.10, but the string "1.1" does not.
    "numeral": _KEYWORD | {"doc_values": False},
}
"""The mapping of each kind of value."""

_NUMBER = re.compile(r"[-+]?(?:(\d{1,38})|(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?)", re.ASCII)
_VERSION = re.compile(r"v?\d{1,20}(?:\.\d{1,20}){0,9}", re.ASCII)
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d(?::\d\d(?:\.\d{1,9})?)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
)
_MONTH = re.compile(r"[12]\d{3}-(?:0[1-9]|1[0-2])", re.ASCII)
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "off", "0"], False
)
_PLAIN_WORDS = re.compile(r"[^\s\d+.v-].{4,}\S")
"""The start of most strings that can be no other kind, which spares trying each kind."""
_LONGEST = 250
"""Characters. A longer string is only ever a keyword."""


def spelling(value: Scalar) -> str:
    """The value as a keyword. Equal numbers have one spelling, and so have NFC and NFD."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return (
        str(int(value))
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e21
        else str(value)
    )


def number(text: str) -> int | float | None:
    if len(text) > _LONGEST or not (match := _NUMBER.fullmatch(text)):
        return None
    value = int(text) if match[1] else float(text)
    return value if math.isfinite(value) else None


def is_huge(value: float) -> bool:
    return isinstance(value, int) and abs(value) >= 2**53


def sortable_integer(value: float) -> str:
    return f"{max(-(10**38), min(int(value), 10**38)) + 10**38:039}"


def sortable_version(text: str) -> str | None:
    if not _VERSION.fullmatch(text):
        return None
    parts = text.removeprefix("v").split(".")
    return ".".join(part.zfill(20) for part in parts + ["0"] * (3 - len(parts)))


def truth(text: str) -> bool | None:
    return _TRUTHS.get(text.strip().lower())


def date(text: str) -> str | None:
    """An ISO 8601 month, day or time, as Elasticsearch reads it."""
    if not _TIME.fullmatch(text):
        return text if _MONTH.fullmatch(text) else None
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return None
    return text.replace(" ", "T")  # SQL and Python write a space.


def readings(value: Scalar) -> dict[str, Scalar]:
    """The value as each of the `KINDS` that it is. The first is the kind that it was given as."""
    if isinstance(value, str) and (len(value) > _LONGEST or _PLAIN_WORDS.match(value)):
        return {"keyword": spelling(value)}
    return _readings(value)


@lru_cache(maxsize=4096, typed=True)
def _readings(value: Scalar) -> dict[str, Scalar]:
    text = spelling(value)
    found: dict[str, Scalar] = {"keyword": text}
    given = "boolean" if isinstance(value, bool) else "keyword"
    if (amount := number(text)) is not None:
        found["double"] = float(amount) if is_huge(amount) else amount
        if isinstance(amount, int) and abs(amount) < 2**63:
            found["long"] = amount
        if is_huge(amount):
            found["huge"] = sortable_integer(amount)
        if isinstance(value, str):
            found["numeral"] = text
        else:
            given = "long" if is_huge(value) and "long" in found else "double"
    elif moment := date(text):
        found |= {"date": moment, "day": moment[:10]}
        given = "keyword" if _MONTH.fullmatch(text) else "date"
    elif version := sortable_version(text):
        found["version"] = version
    if (flag := truth(text)) is not None:
        found["boolean"] = flag
    return {given: found[given]} | found
