"""What a cell of a CSV file means. Each cell is read by itself, so one odd cell changes no other.

A few cells have two meanings, such as 01/02/2024 and 1,234. Only for those does the file's convention count.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from math import isfinite
from typing import Any, TypeAlias

import jiter

Parser: TypeAlias = Callable[[str], Any]
"""Returns None for a cell that is not of its type."""

ABSENT = frozenset({"", "NaN", "nan", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"})
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)(?:0|[1-9][0-9]{0,14})\.[0-9]+")
_BOOLEANS = {"true": True, "false": False}
_LONGEST_VALUE = 80
_DIGIT = re.compile(r"\d")
_CURRENCY = "$€£¥₹"
_SPACES = " '’"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: n for n, name in enumerate(_MONTHS, 1) for length in (3, 4, len(name))}
_TIME = r"(?:,?[T ]\s*(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"  # noqa: E501
_YEAR = r"(?P<y>\d{4}|\d\d)"
# Two-digit years only after a slash, or in full dd.mm.yy: 1.2.24 is a version and 10-11-12 a code.
_SHORT = r"(?=\d+/|\d\d\.\d\d\.|\d+[-.] ?\d+[-.] ?\d{4})"


def _number(pattern: re.Pattern[str], point: str, cell: str) -> int | float | None:
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if cell.endswith("-"):  # as SAP writes it
        cell = "-" + cell[:-1]
    if cell.startswith("(") and cell.endswith(")") and not cell[1:-1].isdigit():  # accountants' minus
        cell = "-" + cell[1:-1]
    if not (match := pattern.fullmatch(cell)):
        return None
    whole = re.sub(r"\D", "", match["whole"] or "0")
    sign = "-" if "-" in (match["sign"], match["inner"]) else ""
    if match["fraction"] is None and not match["power"] and not match["percent"]:
        # A card number would lose digits as a float, and a telephone number its plus.
        return None if len(whole) > (6 if match["sign"] == "+" else 15) else int(sign + whole)
    power = int(match["power"] or 0) - (2 if match["percent"] else 0)
    number = float(f"{sign}{whole}.{match['fraction'] or 0}e{power}")
    return number if isfinite(number) else None


def _numbers(point: str, group: str) -> Parser:
    pattern = rf"""(?P<sign>[-+])?(?:[{_CURRENCY}]\s?(?P<inner>-)?)?(?=[{point}]?\d)
        (?P<whole>0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})?
        (?:[{point}](?P<fraction>\d+))?
        (?:[eE](?P<power>[-+]\d{{1,3}}|(?(fraction)\d{{1,3}}|(?!))))?
        (?:\s?(?:(?P<percent>%)|[{_CURRENCY}]))?"""
    return partial(_number, re.compile(pattern, re.VERBOSE), point)


def _date(patterns: list[re.Pattern[str]], cell: str) -> str | None:
    cell = unicodedata.normalize("NFKC", cell)
    if not (match := next(filter(None, (pattern.fullmatch(cell) for pattern in patterns)), None)):
        return None
    year, hour = int(match["y"]), int(match["H"] or 0)
    if len(match["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
    zone = (match["zone"] or "").upper().replace("UTC", "Z")
    try:
        month = _MONTH_NUMBERS.get(match["m"].lower()) or int(match["m"])
        time = f"{hour:02}:{match['M'] or '00'}:{match['S'] or '00'}.{match['f'] or 0}{zone}"
        moment = datetime.fromisoformat(f"{year:04}-{month:02}-{int(match['d']):02}T{time}")
    except ValueError:
        return None
    return moment.isoformat().replace("+00:00", "Z") if match["H"] else moment.date().isoformat()


def _dates(first: str, second: str) -> Parser:
    forms = [
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        rf"{_SHORT}(?P<{first}>\d\d?)[-/.] ?(?P<{second}>\d\d?)[-/.] ?{_YEAR}",
        rf"(?:[a-z]+day, )?(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<m>[a-z]{{3,9}})\.?,?[- ]{_YEAR}",
        r"(?:[a-z]+day, )?(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    ]
    if first == "m":  # no country puts the month first and separates with dots
        forms[1] = forms[1].replace("[-/.]", "[-/]")
    return partial(_date, [re.compile(form + _TIME, re.IGNORECASE) for form in forms])


_POINT = "a decimal point"
_CONVENTIONS = {
    _POINT: _numbers(".", ","),
    "a decimal comma": _numbers(",", "."),
    "the day first": _dates("d", "m"),
    "the month first": _dates("m", "d"),
}


@lru_cache(4096)
def readings(cell: str) -> dict[str, Any]:
    """The cell's number or date under each convention that gives it one."""
    if len(cell) > _LONGEST_VALUE or not _DIGIT.search(cell):
        return {}
    if _DECIMAL.fullmatch(cell):  # common, and ten times as fast
        return {_POINT: float(cell)}
    parsed = ((convention, parse(cell)) for convention, parse in _CONVENTIONS.items())
    return {convention: value for convention, value in parsed if value is not None}


def meanings(cell: str) -> list[Any]:
    """The one value of a cell, or its two if that depends on the convention. None is an absent value."""
    if cell in ABSENT:
        return [None]
    if _INTEGER.fullmatch(cell):  # the commonest, and ten times as fast
        return [int(cell)]
    if cell[0] in "[{":
        with suppress(ValueError):
            return [jiter.from_json(cell.encode())]
    return list(dict.fromkeys(readings(cell).values())) or [
        _BOOLEANS.get(cell.lower(), cell.replace("\xa0", " "))
    ]


class Conventions:
    """How a file writes numbers and dates, as its cells with only one reading show."""

    def __init__(self, cells: Iterable[tuple[int, str]], delimiter: str) -> None:
        """Each cell comes with the number of its column."""
        self._delimiter = delimiter
        self._in_column: defaultdict[int, set[str]] = defaultdict(set)
        wordy = set()
        for column, cell in cells:
            if len(found := readings(cell)) == 1:
                self._in_column[column].update(found)
            elif not found and _DIGIT.search(cell):
                wordy.add(column)
        # Among codes or lists, a cell may look like a number by chance, so those columns speak for no other.
        self._in_file = {
            one for column, shown in self._in_column.items() if column not in wordy for one in shown
        }

    def settle(self, column: int, cell: str) -> Any:
        """The value of a cell that has two meanings. None if the file shows both conventions, or neither."""
        found = readings(cell)
        shown = found.keys() & self._in_column[column] or found.keys() & self._in_file
        # Where commas are decimal marks, spreadsheets separate with semicolons.
        if "," not in cell and (self._delimiter == "," or (self._delimiter != ";" and not shown)):
            shown |= found.keys() & {_POINT}
        return found[shown.pop()] if len(shown) == 1 else None
