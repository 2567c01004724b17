"""Changing the metadata of stored documents, with no describing."""

from collections.abc import Mapping
from typing import Any

import orjson

from esmm.documents import Document, is_id
from esmm.errors import InputError
from esmm.indexing.listing import too_large
from esmm.indexing.report import Missing, Report
from esmm.media.texts import MAX_BYTES
from esmm.plain import as_json
from esmm.records import stored_meta
from esmm.sources import PYTHON


def checked(changes: Mapping[str, Mapping[str, Any]], report: Report) -> dict[str, dict[str, Any]]:
    """The changes as plain JSON. Those that cannot be made go to the report."""
    plain = {}
    for id, fields in changes.items():
        if not is_id(id):
            report.failed.append(_missing(id))
        elif not isinstance(fields, Mapping):
            report.failed.append(_failure(id, "give its metadata as an object of fields and values"))
        else:
            try:
                plain[id] = as_json(dict(fields))
            except TypeError as error:
                report.failed.append(_failure(id, f"its metadata cannot be stored as JSON: {error}"))
    return plain


def updated(id: str, stored: Document | None, fields: dict[str, Any]) -> Document | InputError | None:
    """The document with these fields set, or None if it has them already."""
    if stored is None:
        return _missing(id)
    before = stored.meta
    stored.meta = {
        name: value for name, value in (before | fields).items() if fields.get(name, 0) is not None
    }
    stored.meta = stored_meta(stored)
    written = orjson.dumps(stored.meta)
    if len(written) > MAX_BYTES:
        return _failure(id, too_large(len(written)))
    # A source's next run can then tell these fields from its own. A program's next `add` replaces them all.
    if stored.listed_meta is None and stored.origin != PYTHON:
        stored.listed_meta = before
    return None if written == orjson.dumps(before) else stored


def _missing(id: str) -> Missing:
    return Missing(f"document {id!r}", "there is no such document", id)


def _failure(id: str, reason: str) -> InputError:
    return InputError(f"document {id!r}", reason, id)
