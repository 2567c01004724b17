"""The titles, descriptions and keywords that people put in picture files: EXIF, IPTC, XMP and PNG text."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from PIL import ExifTags, Image, ImageFile

from esmm.media.texts import decode

MAX_CHARACTERS = 2000

_WINDOWS_TAGS = (ExifTags.Base.XPTitle, ExifTags.Base.XPSubject, ExifTags.Base.XPKeywords)
_IPTC_TITLE_CAPTION_KEYWORDS = ((2, 5), (2, 120), (2, 25))
_XMP_ENTRIES = ".//{{http://purl.org/dc/elements/1.1/}}{}//{{*}}li"
_BOILERPLATE = re.compile(
    r"""
      [\W\d_]*                                                   # no words at all
    | (default|untitled|unknown|none|image|picture|photo|screenshot|jpeg|oplus)[\W\d_]*
    | (oz)?(dav|sdr|r?hdr|cof|mde|edf|nor|ptr|smart(capture)?)(_\w+)?  # Huawei's modes
    | my\ beautiful\ picture | binary\ comment | lead\ technologies.* | maker:.*
    | (olympus|minolta|konica|sanyo|samsung|kodak|sony|exif|digital)[\w .]*(camera|csc|dsc|picture|pictures)
    | (file\ )?(created|made|written|processed|generated|converted|edited)\ (with|by|using)\ .*
    | exif_jpeg.* | <.* | \{.* | \w+=\S.* | dcim[/\\].*          # markup, settings and paths
    | _?(img|dsc|dscn|dscf|pxl|dji|gopr|p)[_-]?\d\S* | .*\.(jpe?g|png|tiff?|heic|docx?|pdf|dvi|indd)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def embedded_title(file: Image.Image, exif: Image.Exif) -> str:
    found: list[str] = []
    for source in (xmp_phrases(file.info.get("xmp")), _iptc(file), _exif(exif), _png(file)):
        with contextlib.suppress(Exception):  # damaged metadata does not spoil the picture
            found += filter(None, source)
    return joined_phrases(found)


def joined_phrases(found: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(_meaningful(found)))[:MAX_CHARACTERS]


def xmp_phrases(packet: bytes | None) -> Iterator[str]:
    if packet:
        from xml.etree import ElementTree

        root = ElementTree.fromstring(packet.strip(b"\0 \n"))
        for field in ("title", "description", "subject"):
            yield from _meaningful(entry.text or "" for entry in root.iterfind(_XMP_ENTRIES.format(field)))


def _meaningful(found: Iterable[str]) -> Iterator[str]:
    """Without what cameras and programs write by themselves."""
    phrases = (" ".join(phrase[:MAX_CHARACTERS].replace("\0", " ").split()) for phrase in found)
    return (phrase for phrase in phrases if not _BOILERPLATE.fullmatch(phrase))


def _iptc(file: Image.Image) -> Iterator[str]:
    if isinstance(file, ImageFile.ImageFile) and ("photoshop" in file.info or file.format == "TIFF"):
        from PIL import IptcImagePlugin

        fields = IptcImagePlugin.getiptcinfo(file) or {}
        for key in _IPTC_TITLE_CAPTION_KEYWORDS:
            values = fields.get(key) or []
            for value in values if isinstance(values, list) else [values]:
                yield decode(value)


def _exif(exif: Image.Exif) -> Iterator[str]:
    for tag in filter(exif.get, _WINDOWS_TAGS):
        yield from bytes(exif[tag]).decode("utf-16-le", errors="replace").split(";")
    # Programs write UTF-8 here, and Pillow reads it as Latin-1.
    yield decode(exif.get(ExifTags.Base.ImageDescription, "").encode("latin-1"))


def _png(file: Image.Image) -> Iterator[str]:
    yield from (str(file.info.get(key, "")) for key in ("Title", "Description", "Keywords"))
