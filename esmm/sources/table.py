"""A CSV file as documents."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import IO, Any

from esmm.errors import InputError
from esmm.media import texts
from esmm.sources import cells, locations
from esmm.sources.headers import HEADER_WITHIN_LINES, Header, best_header
from esmm.sources.rows import Rows
from esmm.sources.source import Entries, Reading, Source

_DELIMITERS = ",;\t|"
_MAX_CELL_CHARACTERS = 1 << 24
_VERSION_COLUMN = re.compile(r"(?:\b|_)(?:versions?(?:\b|_)|(?:v|ver|rev|revision|release|firmware|build)$)")
_VERSION = re.compile(r"\d+(?:\.\d+)+")
_SHORT_VERSION = re.compile(r"\d\d?\.\d\d?")

log = logging.getLogger(__name__)


def read(source: Source, location: str, reading: Reading) -> Entries:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    with locations.opened(location) as file:
        table = _Table(file.read(), source.origin, Rows(source.name, source.origin, reading))
    return table.documents()


class _Table:
    def __init__(self, data: bytes, label: str, rows: Rows) -> None:
        self._data, self._label, self._rows = data, label, rows
        self._encoding = texts.encoding_of(data)
        if self._encoding == texts.WESTERN:
            log.info("%s is read as Western text; if accents look wrong, save it as 'CSV UTF-8'", label)
        self._header = best_header(self._possible_headers(), rows.roles, label)
        self._spellings: dict[tuple[int, float], str] = {}
        self._warned: set[int] = set()
        self._doubts: dict[int, InputError] = {}
        """For each column, its first doubtful cell. These errors hide no document, so pruning goes on."""

    def documents(self) -> Entries:
        readers = [self._reader(at) for at in range(len(self._header.names))]
        for line, record in self._records():
            where = f"{self._label}:{line}"
            if isinstance(record, str):
                yield InputError(where, record)
            else:
                values = [reader(cell, where) for reader, cell in zip(readers, record, strict=True)]
                yield self._rows.document(self._header.row(values), where)
        yield from self._doubts.values()

    def _reader(self, at: int) -> Callable[[str, str], Any]:
        column = self._header.column(at)
        if self._rows.roles.of(column) or self._rows.roles.is_mapped_as_text(column):
            return lambda cell, _: None if cell in ("", "NaN") else cell
        # Nothing in the cell tells the version 1.10 from the price 1.10.
        if _VERSION_COLUMN.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower()):
            return lambda cell, where: cell if _VERSION.fullmatch(cell) else self._value(at, cell, where)
        return lambda cell, where: self._value(at, cell, where)

    def _value(self, at: int, cell: str, where: str) -> Any:
        meanings = cells.meanings(cell)
        if len(meanings) == 1:
            if isinstance(meanings[0], float) and _SHORT_VERSION.fullmatch(cell):
                self._compare_spelling(at, cell, meanings[0], where)
            return meanings[0]
        if (value := self._conventions.settle(at, cell)) is not None:
            return value
        if at not in self._doubts:
            reason = (
                f"in column {self._header.column(at)!r}, {cell!r} could be {meanings[0]} or {meanings[1]}, so such "
                "cells are kept as text; write dates as YYYY-MM-DD, and numbers like 1234 or 1234.50"
            )
            self._doubts[at] = InputError(where, reason, "")
        return cell

    def _compare_spelling(self, at: int, cell: str, number: float, where: str) -> None:
        """1.1 and 1.10 in one column may be versions under a name that does not say so."""
        other = self._spellings.setdefault((at, number), cell)
        if other != cell and at not in self._warned:
            self._warned.add(at)
            cure = "if they differ, put 'version' in the column's name, or make it a keyword with --mapping"
            column = self._header.column(at)
            log.warning("%s: in column %r, %s and %s are one number; %s", where, column, other, cell, cure)

    @cached_property
    def _conventions(self) -> cells.Conventions:
        """This reads the file a second time, so it waits for a cell that needs it."""
        metadata = [at for at, name in enumerate(self._header.names) if not self._rows.roles.of(name)]
        records = (record for _, record in self._records() if not isinstance(record, str))
        return cells.Conventions(
            ((at, one[at]) for one in records for at in metadata), self._header.delimiter
        )

    def _lines(self) -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(self._data), self._encoding, errors="replace")

    def _possible_headers(self) -> Iterator[Header]:
        lines = list(islice(self._lines(), HEADER_WITHIN_LINES))
        for delimiter in _DELIMITERS:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            try:
                yield from (Header(record, reader.line_num, delimiter) for record in reader)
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
