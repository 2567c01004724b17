"""Folders, archives, manifests, arrays, web pages and indices as streams of documents."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from esmm.documents import Location, absolute, is_url
from esmm.errors import InputError, UsageError
from esmm.media import remote, urls
from esmm.sources import locations
from esmm.sources.listing import is_archive
from esmm.sources.source import PYTHON, Entries, Reading, Source

__all__ = ["PYTHON", "Reading", "Source", "identities", "open_sources"]

Scan: TypeAlias = Callable[[str], Iterator[tuple[str, dict[str, Any]]]]

# The module whose `read(source, location, reading)` reads each kind of file. It is imported when needed.
_READERS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"], "manifest"),
    **dict.fromkeys([".csv", ".tsv", ".csv.gz", ".tsv.gz"], "table"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "pages"),
    ".npz": "arrays",
}
_OTHER_TABLES = (".xls", ".ods", ".parquet")


def open_sources(
    given: Sequence[Location],
    reading: Reading = Reading(),  # noqa: B008 - it is frozen
    *,
    scan: Scan | None = None,
) -> list[Source]:
    """Checks that each source exists, and reads none yet. Files of one folder become one source.

    `scan(index)` yields the `_id` and `_source` of each document, for `es:INDEX`.
    """
    if reading.group not in ("stem", "folder", "file"):
        raise UsageError(f"cannot group by {reading.group!r}; choose stem, folder or file")
    sources: dict[str, Source] = {}
    loose: dict[str, list[str]] = {}

    def add(name: str, origin: str, module: str, what: object, merges: bool = False) -> None:
        read = partial(_read, module, what, reading)
        sources[origin] = Source(reading.name or name, origin, read, named=bool(reading.name), merges=merges)

    for text in [os.fspath(one) for one in given]:
        if text == "-":
            add("stdin", text, "manifest", text)
        elif text.startswith("es:") and not os.path.lexists(text):
            add(text, text, "rows", _scanner(text, scan))
        else:
            location = _existing(text)
            origin, ending = locations.origin(location), locations.ending(location)
            if _is_folder(location):
                add(locations.file_name(origin), origin, "files", location)
            elif ending in _READERS:
                # Many manifests are called manifest.jsonl, so the folder is part of the name.
                name = f"{locations.name(locations.parent(origin))}/{locations.name(origin)}"
                add(name, origin, _READERS[ending], location)
            elif len(given) == 1 and ending in _OTHER_TABLES:
                raise InputError(origin, "save this table as .xlsx, CSV or JSON lines, and give that file")
            else:
                loose.setdefault(locations.parent(origin), []).append(location)
    for folder, files in loose.items():
        if folder not in sources:
            add(locations.name(folder), folder, "files", files, merges=True)
    return list(sources.values())


def identities(given: Location) -> list[str]:
    """What a source is known by from run to run, and then the source that it is a part of, if any."""
    text = os.fspath(given)
    if text == "-" or text.startswith("es:"):
        return [text]
    location = _absolute(text)
    origin = locations.origin(location)
    if locations.ending(location) in _READERS or _is_folder(location):
        return [origin]
    return [f"{locations.parent(origin)}/*", locations.parent(origin)]


def _read(module: str, what: object, reading: Reading, source: Source) -> Entries:
    try:
        for entry in import_module(f"{__name__}.{module}").read(source, what, reading):
            if isinstance(entry, InputError):  # It may quote a cell that holds a signed URL.
                entry = InputError(entry.source, urls.redacted(entry.reason), entry.document)
            yield entry
    except InputError as error:
        raise InputError(error.source, urls.redacted(error.reason)) from None
    except OSError as error:
        raise InputError(source.origin, error.strerror or str(error)) from None


def _scanner(given: str, scan: Scan | None) -> Callable[[], object]:
    if given == "es:":
        raise UsageError("name the index to read, as in es:products")
    if scan is None:
        raise InputError(given, "an index can be read only with a cluster")
    return partial(scan, given.removeprefix("es:"))


def _absolute(given: str) -> str:
    location = absolute(locations.local(given))
    return location if is_url(location) else locations.as_on_disk(location)


def _is_folder(location: str) -> bool:
    return os.path.isdir(location) or is_archive(location)  # noqa: PTH112 - unlike pathlib, it never raises


def _existing(given: str) -> str:
    """The absolute path or URL, once it is known to be there."""
    if not given:
        raise UsageError("a source is an empty string; give a folder or a file")
    location = _absolute(given)
    if not locations.is_unicode(location):
        raise InputError(locations.printable(urls.public(given)), locations.NOT_UNICODE)
    if is_url(location):
        _check_url(location)
    if not os.path.exists(location):  # noqa: PTH110
        try:
            remote.status(location)
        except InputError as error:
            if is_url(location) or error.source != location:
                raise
            raise InputError(given, error.reason + " or folder" * (error.reason == "no such file")) from None
    return location


def _check_url(url: str) -> None:
    try:
        path = urlsplit(url).path
    except ValueError:
        raise InputError(urls.public(url), "this is not a valid URL") from None
    if not path.strip("/") or not locations.ending(url):
        raise InputError(urls.public(url), "a URL must name a manifest or a file, with its ending")
    if _READERS.get(locations.ending(url)) == "pages":
        raise InputError(urls.public(url), "pages are not fetched; save it with its pictures, and give that")
