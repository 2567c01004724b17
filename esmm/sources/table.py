"""CSV files and Excel workbooks as documents."""

import csv
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple

from esmm.descriptors import registry
from esmm.errors import InputError
from esmm.media import texts
from esmm.media.archives import Archive
from esmm.sources import cells, locations
from esmm.sources.rows import Roles, Rows
from esmm.sources.source import Entries, Reading, Source

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_MAX_CELL_CHARACTERS = 1 << 24
_VERSION_COLUMN = re.compile(r"(?:\b|_)(?:versions?(?:\b|_)|(?:v|ver|rev|revision|release|firmware|build)$)")
_VERSION = re.compile(r"\d+(?:\.\d+)+")

log = logging.getLogger(__name__)


class _Header(NamedTuple):
    names: list[str]
    last_line: int
    delimiter: str = ""

    @property
    def columns(self) -> list[str]:
        return [name or f"column_{number}" for number, name in enumerate(self.names, 1)]

    def is_repeated_by(self, record: list[Any]) -> bool:
        return record[-1] == self.names[-1] and _tidy(record) == self.names


def read(source: Source, location: str, reading: Reading) -> Entries:
    rows = Rows(source.name, source.origin, reading)
    with locations.opened(location) as file:
        data = file.read()
    if locations.ending(location).startswith(".xls"):
        return _workbook_documents(source, data, rows)
    return _Csv(data, source.origin, rows).documents()


class _Csv:
    def __init__(self, data: bytes, label: str, rows: Rows) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        self._data, self._label, self._rows = data, label, rows
        self._encoding = texts.encoding_of(data)
        if self._encoding == texts.WESTERN:
            log.info("%s is read as Western text; if accents look wrong, save it as 'CSV UTF-8'", label)
        self._header = _best_header(self._possible_headers(), rows.roles, label)
        self._metadata = [at for at, name in enumerate(self._header.columns) if not rows.roles.of(name)]
        self._conventions = cache(self._conventions_in)
        self._reported: set[int] = set()
        self._errors: list[InputError] = []

    def documents(self) -> Entries:
        columns = self._header.columns
        readers = [self._reader(at, name) for at, name in enumerate(columns)]
        for line, record in self._records():
            where = f"{self._label}:{line}"
            if isinstance(record, str):
                yield InputError(where, record)
                continue
            values = [reader(cell, where) for reader, cell in zip(readers, record, strict=True)]
            while self._errors:
                yield self._errors.pop(0)
            yield self._rows.document(_row(columns, values), where)

    def _reader(self, at: int, column: str) -> Callable[[str, str], Any]:
        if self._rows.roles.of(column) or self._rows.roles.is_mapped_as_text(column):
            return lambda cell, _: None if cell in ("", "NaN") else cell
        # Nothing in the cell tells the version 1.10 from the price 1.10.
        if _VERSION_COLUMN.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower()):
            return lambda cell, where: cell if _VERSION.fullmatch(cell) else self._value(at, cell, where)
        return lambda cell, where: self._value(at, cell, where)

    def _value(self, at: int, cell: str, where: str) -> Any:
        """A cell with two meanings follows the convention of its column or else its file, or stays text."""
        meanings = cells.meanings(cell)
        if len(meanings) == 1:
            return meanings[0]
        readings = cells.readings(cell)
        shown = readings.keys() & self._conventions(at) or readings.keys() & self._conventions(
            *self._metadata
        )
        # Where commas are decimal marks, spreadsheets separate with semicolons.
        if "," not in cell and (
            self._header.delimiter == "," or (self._header.delimiter != ";" and not shown)
        ):
            shown |= readings.keys() & {cells.DECIMAL_POINT}
        if len(shown) == 1:
            return readings[shown.pop()]
        if at not in self._reported:
            self._reported.add(at)
            cure = (
                "numbers like 1234 or 1234.50" if cells.DECIMAL_POINT in readings else "dates as YYYY-MM-DD"
            )
            reason = (
                f"in column {self._header.columns[at]!r}, {cell!r} could be {meanings[0]} or {meanings[1]}, "
                f"so such cells are kept as text; write {cure}"
            )
            self._errors.append(InputError(where, reason, ""))  # It hides no document, so pruning goes on.
        return cell

    def _conventions_in(self, *columns: int) -> set[str]:
        """The conventions that some cell of these columns has to follow to be a number or a date."""
        records = (record for _, record in self._records() if not isinstance(record, str))
        readings = (cells.readings(record[at]) for record in records for at in columns)
        return {convention for found in readings if len(found) == 1 for convention in found}

    def _lines(self) -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(self._data), self._encoding, errors="replace")

    def _possible_headers(self) -> Iterator[_Header]:
        lines = list(islice(self._lines(), _HEADER_WITHIN_LINES))
        for delimiter in _DELIMITERS:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            try:
                yield from (_Header(_tidy(record), reader.line_num, delimiter) for record in reader)
            except csv.Error:
                continue

    def _records(self) -> Iterator[tuple[int, list[str] | str]]:
        """The first line and the cells of each row below the header, or what is wrong with the row."""
        header, width = self._header, len(self._header.names)
        lines = islice(self._lines(), header.last_line, None)
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        while True:
            line = header.last_line + reader.line_num + 1
            try:
                record = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                last = header.last_line + reader.line_num
                lost = f", so lines {line} to {last} were not read" if last > line else ""
                yield line, f"its quotation marks do not pair up ({error}){lost}"
                continue
            if not any(record) or record in (["\x1a"], ["```"]) or header.is_repeated_by(record):
                continue
            if any(record[width:]):
                yield (
                    line,
                    f"it has {len(record)} cells, not {width}; quote any cell with a {header.delimiter!r}",
                )
            else:
                yield line, record[:width] + [""] * (width - len(record))


def _workbook_documents(source: Source, data: bytes, rows: Rows) -> Entries:
    """The rows of the first sheet that has something to index. Cells keep the types that Excel gave them."""
    import openpyxl

    if data.startswith(b"PK"):
        Archive(io.BytesIO(data), source.origin)  # It refuses a workbook that unpacks to too much.
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not know
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception:  # On a damaged file, it raises errors of every kind.
        raise InputError(
            source.origin, "not a readable Excel workbook; save it as .xlsx, with no password"
        ) from None
    with closing(workbook):
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        refusals = []
        for sheet in sheets:
            first = islice(_sheet_records(sheet, source.origin), _HEADER_WITHIN_LINES)
            try:
                header = _best_header(
                    (_Header(_tidy(one), line) for line, one in first), rows.roles, source.origin
                )
                break
            except InputError as error:
                refusals.append(error)
        else:
            raise refusals[0] if refusals else InputError(source.origin, "the file is empty")
        for other in sheets:
            if other is not sheet and any(islice(_sheet_records(other, source.origin), 1)):
                source.left_out[f"{source.origin}/{other.title}.sheet"] = f"only {sheet.title!r} is read"
        for line, record in _sheet_records(sheet, source.origin):
            if line > header.last_line and not header.is_repeated_by(record):
                columns = header._replace(
                    names=header.names + [""] * (len(record) - len(header.names))
                ).columns
                yield rows.document(_row(columns, record), f"{source.origin}:{line}")


def _sheet_records(sheet: Any, label: str) -> Iterator[tuple[int, list[Any]]]:
    """The number and the values of each row that is not empty."""
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    try:
        for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
            record = list(map(_sheet_value, row))
            if any(value is not None for value in record):
                yield line, record
    except Exception:
        raise InputError(label, f"the sheet {sheet.title!r} is damaged") from None


def _sheet_value(value: Any) -> Any:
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


def _best_header(candidates: Iterable[_Header], roles: Roles, label: str) -> _Header:
    """The row that names the most roles. Titles and notes may stand above it."""

    def merit(header: _Header) -> tuple[int, int, int]:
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


def _row(columns: list[str], values: list[Any]) -> dict[str, Any]:
    """A column that is repeated gives a list."""
    pairs = [(name, value) for name, value in zip(columns, values, strict=False) if value is not None]
    if len(set(columns)) == len(columns):
        return dict(pairs)
    row: dict[str, Any] = {}
    for name, value in pairs:
        row[name] = [*row.get(name, ()), value] if columns.count(name) > 1 else value
    return row
