"""An Excel workbook as documents. Its cells keep the types that Excel gave them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

import openpyxl

from esmm.errors import InputError
from esmm.media.archives import Archive
from esmm.sources import cells, locations
from esmm.sources.headers import HEADER_WITHIN_LINES, Header, best_header
from esmm.sources.roles import Roles
from esmm.sources.rows import Rows
from esmm.sources.source import Entries, Reading, Source


def read(source: Source, location: str, reading: Reading) -> Entries:
    rows, label = Rows(source.name, source.origin, reading), source.origin
    with closing(_opened(location, label)) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        sheet, header = _first_to_index(sheets, rows.roles, label)
        for other in sheets:
            if other is not sheet and next(_records(other, label), None):
                source.left_out[f"{label}/{other.title}.sheet"] = f"only {sheet.title!r} is read"
        for line, record in _records(sheet, label):
            if line > header.last_line and not header.is_repeated_by(record):
                yield rows.document(header.row(record), f"{label}:{line}")


def _opened(location: str, label: str) -> Any:
    with locations.opened(location) as file:
        data = file.read()
    if data.startswith(b"PK"):
        Archive(io.BytesIO(data), label)  # It refuses a workbook that unpacks to too much.
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of styles that it does not know.
            return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception:  # On a damaged file, it raises errors of every kind.
        raise InputError(label, "not a readable Excel workbook; save it as .xlsx, with no password") from None


def _first_to_index(sheets: list[Any], roles: Roles, label: str) -> tuple[Any, Header]:
    refusals = []
    for sheet in sheets:
        top = islice(_records(sheet, label), HEADER_WITHIN_LINES)
        try:
            return sheet, best_header((Header(record, line) for line, record in top), roles, label)
        except InputError as error:
            refusals.append(error)
    raise refusals[0] if refusals else InputError(label, "the file is empty")


def _records(sheet: Any, label: str) -> Iterator[tuple[int, list[Any]]]:
    """The number and the values of each row that is not empty."""
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    try:
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            record = list(map(_value, row))
            if any(value is not None for value in record):
                yield line, record
    except Exception:
        raise InputError(label, f"the sheet {sheet.title!r} is damaged") from None


def _value(value: Any) -> Any:
    match value:
        case str():
            return None if value.strip() in cells.ABSENT else value.strip()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
    return value
