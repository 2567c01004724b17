"""What a file says of itself, under the names by which users filter and sort."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

_DATE = re.compile(r"(\d{4})[-:](\d\d)[-:](\d\d)[ T](\d\d:\d\d:\d\d)")
_UNSET_CLOCKS = ("1904-01-01", "1970-01-01")
_ISO_6709 = re.compile(r"([-+]\d{1,2}(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)")


def exif_facts(exif: Image.Exif) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    tag, gps = ExifTags.Base, ExifTags.GPS
    with suppress(Exception):  # damaged metadata does not spoil the picture
        facts |= _camera(exif.get(tag.Make, ""), exif.get(tag.Model, ""))
        facts |= _taken(
            exif.get_ifd(ExifTags.IFD.Exif).get(tag.DateTimeOriginal) or exif[tag.DateTimeOriginal]
        )
    with suppress(Exception):
        place = exif.get_ifd(ExifTags.IFD.GPSInfo)
        facts |= _location(
            _degrees(place[gps.GPSLatitude], place[gps.GPSLatitudeRef]),
            _degrees(place[gps.GPSLongitude], place[gps.GPSLongitudeRef]),
        )
    return facts


def video_facts(tags: Mapping[str, str]) -> dict[str, Any]:
    """From a video's tags. Apple's date is local time, as a photo's is; the usual one is UTC."""
    short = {name.rpartition(".")[2]: value for name, value in tags.items() if "location." not in name}
    facts = _camera(short.get("make") or short.get("manufacturer", ""), short.get("model", ""))
    facts |= _taken(short.get("creationdate") or short.get("creation_time", ""))
    if place := _ISO_6709.match(tags.get("com.apple.quicktime.location.iso6709") or tags.get("location", "")):
        facts |= _location(float(place[1]), float(place[2]))
    return facts


def _camera(make: str, model: str) -> dict[str, Any]:
    """Many models repeat their make: "NIKON CORPORATION" and "NIKON D750" give "NIKON D750"."""
    makes, models = (text.replace("\0", " ").split() for text in (make, model))
    repeated = makes and models and makes[0].lower() == models[0].lower()
    words = models if repeated else makes + models
    return {"camera": " ".join(words)[:200]} if words else {}


def _taken(written: str) -> dict[str, Any]:
    if found := _DATE.match(written):
        with suppress(ValueError):  # such as 0000:00:00
            taken = datetime.fromisoformat("{}-{}-{}T{}".format(*found.groups())).isoformat()
            if not taken.startswith(_UNSET_CLOCKS):
                return {"taken": taken}
    return {}


def _degrees(sexagesimal: tuple[float, float, float], hemisphere: str) -> float:
    degrees, minutes, seconds = map(float, sexagesimal)
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if hemisphere[0] in "SW" else 1)


def _location(latitude: float, longitude: float) -> dict[str, Any]:
    """Devices that have no fix write zeros."""
    known = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return {"latitude": round(latitude, 6), "longitude": round(longitude, 6)} if known else {}
