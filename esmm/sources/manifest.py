"""JSON lines as documents, and documents as JSON lines."""

import re
from collections.abc import Iterator
from typing import IO, Any

import jiter
import orjson

from esmm import records
from esmm.documents import Document, Item
from esmm.errors import InputError
from esmm.media import texts
from esmm.sources import locations
from esmm.sources.rows import Rows
from esmm.sources.source import Entries, Reading, Source, checked, identifier

_RESERVED = ("id", "text", records.KEY)
_BETWEEN_OBJECTS = re.compile(r"(?m)^\}(\s*)\{")


def export_row(document: Document) -> bytes:
    """One line, with its newline, that `read` turns into the same document without opening any media."""
    row: dict[str, Any] = {"id": document.id}
    if text := document.text:
        row["text"] = text
    row |= {key: value for key, value in document.meta.items() if key not in _RESERVED}
    row[records.KEY] = records.record_of(
        document, {key: document.meta[key] for key in _RESERVED if key in document.meta}
    )
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def read(source: Source, location: str, reading: Reading) -> Entries:
    rows = Rows(source.name, source.origin, reading)
    label = "stdin" if location == "-" else source.origin
    with locations.opened(location) as file:
        for where, row in _rows(file, label):
            if isinstance(row, ValueError):
                yield InputError(where, str(row))
            elif not isinstance(row, dict):
                yield InputError(where, 'a row must be an object, such as {"image": "dog.jpg"}')
            elif records.KEY in row:
                yield _exported(row, where)
            elif row:
                yield rows.document(row, where)
    yield from rows.leftovers()


def _exported(row: dict[str, Any], where: str) -> Document | InputError:
    """What people can edit, the id, text and metadata at the top level, overrules the record."""
    id = None
    try:
        if row.get("id") in (None, ""):
            raise ValueError("an exported row needs its id")
        id = identifier(row["id"])
        document = records.restore(id, row[records.KEY])
        text = row.get("text") or ""
        if not isinstance(text, str):
            raise ValueError("the text of an exported row must be a string")
    except ValueError as error:
        return InputError(where, str(error), id)
    document.meta |= {key: value for key, value in row.items() if key not in _RESERVED}
    if text != document.text:
        document.items = [
            item for item in document.items if not item.is_passage and (item.implied or not item.text)
        ]
        document.items += [Item("text", text=text)] if text.strip() else []
    return checked(document, where)


def _rows(file: IO[bytes], label: str) -> Iterator[tuple[str, Any]]:
    """Where each row is, and its value, or a ValueError in the value's place."""
    text = texts.unicode_lines(file)
    first = True
    for number, line in enumerate(text, 1):
        bare = line.strip(" \t\n\ufeff")
        if not bare or bare.startswith(("#", "//", "```")):
            continue
        if first and (bare == "{" or bare.startswith("[")):
            # An array, or objects as `jq` indents them. Blank lines keep the line numbers in errors true.
            rest = bare + "\n" + text.read()
            array = rest if bare[0] == "[" else "[" + _BETWEEN_OBJECTS.sub(r"},\1{", rest) + "]"
            rows = _parsed("\n" * (number - 1) + array)
            if isinstance(rows, ValueError):
                raise InputError(label, str(rows))
            yield from ((f"{label}, row {at}", row) for at, row in enumerate(rows, 1))
            return
        first = False
        yield f"{label}:{number}", _parsed(bare.removesuffix(","))


def _parsed(text: str) -> Any:
    """jiter also reads NaN, which Python writes for a missing number, and keeps integers of any size."""
    try:
        return jiter.from_json(text.encode())
    except UnicodeError:
        return ValueError("it is not UTF-8; save it as UTF-8")
    except ValueError as error:
        return ValueError(f"not valid JSON: {str(error).replace(' line 1 ', ' ')}")
