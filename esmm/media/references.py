"""Finds the materials, buffers and textures that a mesh names, without loading the mesh."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from html import unescape
from typing import IO
from urllib.parse import unquote

import orjson

from esmm.errors import InputError
from esmm.media import endings
from esmm.media.texts import decode

_HEAD_BYTES = 1 << 16
_MOST_BYTES = 1 << 28
_COMPANION_ENDINGS = (".mtl", ".bin", *endings.IMAGE)
_USUAL_FOLDERS = ("", "textures/", "texture/", "tex/", "maps/", "images/", "../textures/")
_MTL_MAP = re.compile(rb"(?im)^[ \t]*(?:map_\w+|bump|disp|decal|refl|norm)[ \t]+([^\r\n]+)")
_MTL_OPTIONS = re.compile(r"(?:-(?:imfchan|type)\s+\S+\s+|-[a-z]+\s+(?:(?:on|off|[-+.\d]+)\s+)+)*")
_FBX_NAME = re.compile(rb'RelativeFilename(?:S(.{4})|:\s*"([^"\r\n]*)")', re.DOTALL)
_PICTURE = rb"\.(?i:png|jpe?g|tga|bmp|tiff?|gif|webp|dds)"

Opener = Callable[[str], AbstractContextManager[IO[bytes]]]


def named_files(mesh: str, opened: Opener, find: Callable[[str], str | None]) -> list[str]:
    """The files that the mesh names, itself or through its material files.

    `find` gives the file at a path, or None. Exporters often write a path on the author's machine, so the
    usual folders are tried too.
    """
    found = [mesh]
    for path in found:  # It grows, since a material file names textures.
        folder, file = posixpath.split(path.replace("\\", "/"))
        stem, ending = posixpath.splitext(file)
        names = [
            *_names(path, ending.lower(), opened),
            *([f"{stem}.mtl"] if ending.lower() == ".obj" else []),
        ]
        for name in dict.fromkeys(names):
            last = posixpath.basename(name)
            guesses = [name, *(usual + last for usual in _USUAL_FOLDERS), f"{stem}.fbm/{last}"]
            paths = (posixpath.normpath(posixpath.join(folder, guess)) for guess in guesses)
            if (companion := next(filter(None, map(find, paths)), None)) and companion not in found:
                found.append(companion)
    return found[1:]


def _names(path: str, ending: str, opened: Opener) -> Iterator[str]:
    if ending not in _FINDERS:
        return
    try:
        with opened(path) as file:
            names = _FINDERS[ending](file)
    except (InputError, OSError, ValueError, TypeError, AttributeError):
        return  # Describing the mesh will report what is wrong with it.
    for name in names:
        name = name.strip(' \t"').replace("\\", "/")
        # Blender starts relative paths with //. Windows would take that for a host, and contact it.
        name = re.sub(r"^(?:file:)?//+", "", name)
        if name.lower().endswith(_COMPANION_ENDINGS) and "://" not in name and "\0" not in name:
            yield name


def _search(pattern: bytes | re.Pattern[bytes], data: bytes) -> list[str]:
    return [decode(found) for found in re.findall(pattern, data)]


def _obj(file: IO[bytes]) -> list[str]:
    # A line may name one library with spaces in its name, or several.
    lines = _search(rb"mtllib[ \t]+([^\r\n]+)", file.read(_HEAD_BYTES))
    return [name for line in lines for name in (line, *line.split())]


def _mtl(file: IO[bytes]) -> list[str]:
    return [_MTL_OPTIONS.sub("", line, count=1) for line in _search(_MTL_MAP, file.read(_MOST_BYTES))]


def _ply(file: IO[bytes]) -> list[str]:
    header = file.read(_HEAD_BYTES).partition(b"end_header")[0]
    return _search(rb"(?i)comment +TextureFile +([^\r\n]+)", header)


def _gltf(file: IO[bytes], length: int = _MOST_BYTES) -> list[str]:
    uris = _search(rb'"uri"\s*:\s*"(?!data:)([^"]{1,1024})"', file.read(length))
    return [unquote(orjson.loads(f'"{uri}"')) for uri in uris]


def _glb(file: IO[bytes]) -> list[str]:
    return _gltf(file, min(int.from_bytes(file.read(20)[12:16], "little"), _MOST_BYTES))


def _dae(file: IO[bytes]) -> list[str]:
    names = _search(rb"<init_from>(?:\s*<ref>)?([^<]{1,1024})<", file.read(_MOST_BYTES))
    return [unquote(unescape(name)).strip() for name in names]


def _fbx(file: IO[bytes]) -> list[str]:
    data, names = file.read(_MOST_BYTES), []
    for match in _FBX_NAME.finditer(data):
        length = min(int.from_bytes(match[1] or b"", "little"), 1024)
        names.append(decode(match[2] or data[match.end() : match.end() + length]))
    return names


def _vrml(file: IO[bytes]) -> list[str]:
    return _search(rb'"([^"\r\n]{1,1024}' + _PICTURE + rb')"', file.read(_MOST_BYTES))


def _usda(file: IO[bytes]) -> list[str]:
    return _search(rb"@([^@\n]{1,1024})@", file.read(_MOST_BYTES))


_FINDERS: dict[str, Callable[[IO[bytes]], list[str]]] = {
    ".obj": _obj,
    ".mtl": _mtl,
    ".ply": _ply,
    ".gltf": _gltf,
    ".glb": _glb,
    ".dae": _dae,
    ".fbx": _fbx,
    ".wrl": _vrml,
    ".vrml": _vrml,
    ".usda": _usda,
}
