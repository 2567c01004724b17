"""Queries that are bytes, open files or Pillow pictures. Descriptors read files, so each is put into one."""

import io
import re
import tempfile
from pathlib import Path, PurePath
from typing import Any

import filetype

from esmm.descriptors import registry
from esmm.errors import InputError

# filetype knows the common pictures, sounds and videos, but no 3-D format.
_SIGNATURES = {
    ".glb": rb"\AglTF",
    ".ply": rb"\Aply\r?\n",
    ".off": rb"\A(?:#.*\n|\s)*(?:ST)?C?N?OFF(?:#.*\n|\s)*\d",
    ".fbx": rb"\A(?:Kaydara FBX Binary|; FBX)",
    ".wrl": rb"\A#VRML",
    ".stl": rb"\A\s*(?i:solid\b.*\s+facet)\b",
    ".dae": rb"<COLLADA\b",
    ".svg": rb"\A\s*<(?s:.*)(?<![^<])svg\b",
    ".obj": rb"(?m)^v[ \t]+-?[\d.]\S*[ \t]+-?[\d.]\S*[ \t]+-?[\d.]",
    ".au": rb"\A\.snd",
    ".caf": rb"\Acaff",
    ".wav": rb"\A(?:RF64|RIFX)....WAVE",
    ".mp3": rb"\A\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_HEAD = 1 << 16


def ending_of(content: bytes, name: str = "the query") -> str:
    """The ending that a file of this content would have, such as ".jpg"."""
    head = content[:_HEAD]
    # A binary STL has no signature, but its length follows from its count of triangles.
    if len(content) == 84 + 50 * int.from_bytes(head[80:84], "little") > 84:
        return ".stl"
    if (guess := filetype.guess_extension(head)) and registry.modality_of(f".{guess}"):
        return f".{guess}"
    if guess == "zip" and b".model" in content[-_HEAD:]:
        return ".3mf"
    if head.lstrip().startswith(b"{") and b'"accessors"' in content:
        return ".gltf"
    for ending, signature in _SIGNATURES.items():
        if re.search(signature, head) and registry.modality_of(ending):
            return ending
    if picture := _picture_ending(content):
        return picture
    if content.startswith((b"\xff\xfe", b"\xfe\xff")) or (content and not guess and not _BINARY.search(head)):
        return ".txt"
    raise InputError(
        name,
        "it is no picture, sound, video, 3-D model or text that esmm knows" if content else "it is empty",
    )


def written(given: Any, folder: Path) -> tuple[Path, str]:
    """A file in the folder that holds the bytes, the rest of an open file, or a picture; and what to call it."""
    name = given.name if isinstance(getattr(given, "name", None), str) else "the query"
    if hasattr(given, "getbands"):
        content = _encoded(given)
    else:
        content = given.read() if hasattr(given, "read") else given
        content = content.encode() if isinstance(content, str) else bytes(content)
    ending = PurePath(name).suffix
    path = Path(
        tempfile.mkdtemp(dir=folder),
        "query" + (ending if registry.modality_of(ending) else ending_of(content, name)),
    )
    path.write_bytes(content)
    return path, name


def _picture_ending(content: bytes) -> str | None:
    from PIL import Image

    endings = {
        format: ending
        for ending, format in Image.registered_extensions().items()
        if registry.modality_of(ending) == "image"
    }
    try:
        with Image.open(
            io.BytesIO(content), formats=[each for each in endings if each in Image.OPEN]
        ) as picture:
            return endings.get(picture.format or "")
    except Exception:  # Pillow's readers raise errors of every kind.
        return None


def _encoded(picture: Any) -> bytes:
    """Without loss, and the right way up."""
    from PIL import ImageOps

    file, upright = io.BytesIO(), ImageOps.exif_transpose(picture)
    if upright.mode in ("CMYK", "LAB", "I", "F"):
        upright.save(file, "TIFF", compression="raw")
    else:
        in_png = upright.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
        (upright if in_png else upright.convert("RGBA")).save(file, "PNG", compress_level=0)
    return file.getvalue()
