"""The files that say more about the one beside them: XMP, Google Takeout's JSON, and subtitles."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import jiter

from esmm.errors import InputError
from esmm.media import endings, remote, texts
from esmm.sources import locations
from esmm.sources.listing import File

ENDINGS = (".xmp", ".json")
_TAKEOUT_NAME = 46
"""Takeout cuts a sidecar's name to this many characters, before its counter and ending."""
_TAKEOUT_STEM = re.compile(r"(?P<base>.*?)(?:-edited)?(?P<counter>\(\d+\))?", re.DOTALL)
_XMP_DATES = ("DateTimeOriginal", "DateCreated", "CreateDate")


class Sidecar(NamedTuple):
    phrases: list[str]
    taken: str | None


def names_for(file: str) -> list[str]:
    """What the sidecars of a file may be called, in lower case."""
    stem, ending = locations.split_ending(file.lower())
    names = [f"{stem}{ending}.xmp", f"{stem}.xmp"]
    parts = _TAKEOUT_STEM.fullmatch(stem)
    assert parts is not None
    for base, counter in ((stem, ""), (parts["base"], parts["counter"] or "")):
        for whole in (f"{base}{ending}.supplemental-metadata", f"{base}{ending}", base):
            names.append(f"{whole[:_TAKEOUT_NAME]}{counter}.json")
    return list(dict.fromkeys(names))


def read(file: File) -> Sidecar | None:
    """None for JSON that is not Takeout's."""
    try:
        with remote.opened(file.location) as stream:
            data = stream.read(texts.MAX_BYTES)
        return _xmp(data) if file.ending == ".xmp" else _takeout(data)
    except OSError as error:
        raise InputError(remote.public(file.location), error.strerror or str(error)) from None
    except (ValueError, SyntaxError, LookupError, TypeError, AttributeError, OverflowError):
        raise InputError(remote.public(file.location), "the sidecar is damaged") from None


def subtitles(files: list[File]) -> dict[File, list[File]]:
    """For each video among the files of a folder, its subtitles: `a.srt` and `a.en.forced.vtt` for `a.mp4`."""
    videos = {file.stem.lower(): file for file in files if file.modality == "video"}
    found: dict[File, list[File]] = {}
    for file in files:
        if file.ending in endings.SUBTITLES:
            stem = file.stem.lower()
            while stem not in videos and "." in stem:
                stem = stem.rpartition(".")[0]
            if stem in videos:
                found.setdefault(videos[stem], []).append(file)
    return found


def _xmp(data: bytes) -> Sidecar:
    from xml.etree import ElementTree

    from esmm.media.picture_titles import xmp_phrases

    # XMP may write a property as an element or as an attribute.
    values = {
        name.rpartition("}")[2]: (value or "").strip()
        for element in ElementTree.fromstring(data.strip(b"\0 \n")).iter()
        for name, value in ((element.tag, element.text), *element.attrib.items())
    }
    taken = next(filter(None, map(values.get, _XMP_DATES)), None)
    return Sidecar(list(xmp_phrases(data)), taken)


def _takeout(data: bytes) -> Sidecar | None:
    if b'"photoTakenTime"' not in data:
        return None
    photo = jiter.from_json(texts.decode(data).encode())
    phrases = [photo.get("description", ""), *(person.get("name", "") for person in photo.get("people", ()))]
    taken = datetime.fromtimestamp(int(photo["photoTakenTime"]["timestamp"]), UTC)
    return Sidecar([phrase.strip() for phrase in phrases if phrase.strip()], f"{taken:%Y-%m-%dT%H:%M:%SZ}")
