"""Finds descriptors by name, through the entry point group `esmm.descriptors`."""

import inspect
import sys
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from esmm.descriptors.base import Descriptor
from esmm.errors import Error, UsageError
from esmm.media import endings

GROUP = "esmm.descriptors"
BUILT_IN = {"image": endings.IMAGE, "mesh": endings.MESH, "audio": endings.AUDIO, "text": endings.TEXT}
BUILT_IN |= {"video": endings.VIDEO, "pdf": endings.PDF}
CONTAINERS = {"video": ("image", "audio", "text"), "pdf": ("image", "text")}
"""Modalities that have no descriptor, since their files hold parts of these others."""
_BUILT_IN_ENDINGS = {ending: modality for modality, several in BUILT_IN.items() for ending in several}


def modality_of(ending: str) -> str | None:
    """The modality of files with this ending, such as ".JPG". A plugin cannot take over a built-in ending."""
    ending = ending.lower()
    return _BUILT_IN_ENDINGS.get(ending) or _plugin_endings().get(ending)


def modalities() -> set[str]:
    """The modalities whose files some installed descriptor reads."""
    return {*BUILT_IN, *(plugin.modality for plugin in plugins().values())}


def names(modality: str | None = None) -> list[str]:
    """The installed descriptors. Asking for one modality's imports them all."""
    if modality is None:
        return list(_entries())
    return [row["name"] for row in available() if row["modality"] == modality]


@cache
def load(spec: str) -> Descriptor:
    """The descriptor that `NAME` or `NAME:ARGUMENT` stands for."""
    name, _, argument = spec.partition(":")
    kind = _class(name)
    arguments = [argument] if argument else []
    try:
        inspect.signature(kind).bind(*arguments)
    except TypeError:
        wish = "takes no argument" if argument else f"needs an argument: write {name}:ARGUMENT"
        raise UsageError(f"the descriptor {name} {wish}") from None
    try:
        return kind(*arguments)
    except Error:
        raise
    except Exception as error:
        raise Error(f"the descriptor {spec} cannot start: {one_line(error)}") from error


def available() -> list[dict[str, Any]]:
    """A row for each installed descriptor. `problem` is None, or why it cannot be used."""
    rows = []
    for name, entry in _entries().items():
        row: dict[str, Any] = {"name": name, "modality": None, "version": None, "endings": [], "summary": ""}
        row |= {"package": _package(entry), "problem": None}
        try:
            kind = _class(name)
            summary = (kind.__doc__ or "").strip().partition("\n")[0]
            row |= {"modality": kind.modality, "endings": list(kind.endings), "summary": summary}
            row["version"] = load(name).version
        except Error as error:
            row["problem"] = str(error)
        rows.append(row)
    return rows


@cache
def plugins() -> dict[str, type[Descriptor]]:
    """The working descriptors of other packages, by name."""
    found = {}
    for name, entry in _entries().items():
        if _package(entry) != "esmm":
            with suppress(Error):  # `available` says what is wrong with it
                found[name] = _class(name)
    return found


def one_line(error: BaseException) -> str:
    """An exception's message, short enough to stand in one of ours."""
    message = " ".join(str(error).split())[:300]
    if isinstance(error, LookupError) or not message:  # such a message means nothing alone
        return f"{type(error).__name__} {message}".strip()
    return message


@cache
def _entries() -> dict[str, EntryPoint]:
    # Where two packages use one name, esmm's own comes last and wins.
    found = sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, _package(entry) == "esmm"))
    return {entry.name: entry for entry in found}


def _package(entry: EntryPoint) -> str:
    if entry.module.startswith("esmm."):  # spares a query the parsing of package metadata
        return "esmm"
    return entry.dist.name if entry.dist else ""


@cache
def _plugin_endings() -> dict[str, str]:
    return {ending.lower(): plugin.modality for plugin in plugins().values() for ending in plugin.endings}


def _class(name: str) -> type[Descriptor]:
    if name not in _entries():
        raise UsageError(f"there is no descriptor {name!r}; choose from {', '.join(names())}")
    entry = _entries()[name]
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            kind = entry.load()
    except (Exception, SystemExit) as error:
        raise Error(
            f"the descriptor {name} of {_package(entry)} cannot be imported: {one_line(error)}"
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Descriptor) and hasattr(kind, "modality")):
        raise Error(f"the descriptor {name} of {_package(entry)} is not an esmm.Descriptor with a modality")
    if isinstance(kind.endings, str) or not all(ending.startswith(".") for ending in kind.endings):
        raise Error(f'the endings of the descriptor {name} must be a tuple such as (".csv",)')
    return kind
