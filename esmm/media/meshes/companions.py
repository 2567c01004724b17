"""The files that a model names: materials, buffers and textures.

A model may come from anyone, and what it names ends up in a thumbnail. So a name reaches only the model's own
folder, those below it, and a `textures` folder beside it; never a URL, a device, or a link that leads outside.
"""

import io
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from PIL import Image

from esmm.media.meshes.mesh import RefusalError, Texture, check_bytes

TEXTURE_SIZE = 256
TEXTURE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "TGA")


def may_open(model: Path, path: Path) -> bool:
    """Whether the path is a file in the folders that the model may use."""
    folder = Path(os.path.realpath(model.parent))
    # First by name alone: on Windows, even looking at //host/share would reach that host.
    for resolve in (os.path.normpath, os.path.realpath):
        path = Path(resolve(path))
        if not (path.is_relative_to(folder) or path.is_relative_to(folder.parent / "textures")):
            return False
    return os.path.isfile(path)  # noqa: PTH113 - unlike Path.is_file, it never raises


def companion(model: Path, name: str) -> Path | None:
    """The file that `name` means. A path from the author's own disk is tried by its last part."""
    folder = Path(os.path.realpath(model.parent))
    usual = (folder, folder / "textures", folder.parent / "textures")
    for spelling in dict.fromkeys([name, unquote(name)]):
        given = PurePosixPath(spelling.strip().replace("\\", "/").replace("\0", ""))
        for path in (folder / given, *(root / given.name for root in usual)):
            if may_open(model, path):
                return Path(os.path.normpath(path))
    return None


def needed_companion(model: Path, name: str) -> Path:
    path = companion(model, name)
    if path is None:
        raise RefusalError(f"the model needs {name[:100]!r}, which is not in its folder")
    check_bytes(path.stat().st_size)
    return path


def texture_file(model: Path, name: str, *, opaque: bool = False) -> Texture | None:
    path = companion(model, name)
    return None if path is None else _texture(lambda: Image.open(path, formats=TEXTURE_FORMATS), opaque)


def texture_bytes(data: bytes | memoryview, *, opaque: bool) -> Texture:
    return _texture(lambda: Image.open(io.BytesIO(data), formats=TEXTURE_FORMATS), opaque)


def texture_image(picture: Image.Image) -> Texture | None:
    """From a picture that a library has opened but not yet decoded."""
    return _texture(lambda: picture, False) if picture.format in TEXTURE_FORMATS else None


def _texture(opened: Callable[[], Image.Image], opaque: bool) -> Texture:
    @cache
    def load() -> Image.Image | None:
        try:
            with opened() as picture:
                picture.draft(None, (TEXTURE_SIZE, TEXTURE_SIZE))
                small = picture.convert("RGBA" if picture.has_transparency_data and not opaque else "RGB")
        except Exception:  # a damaged texture does not spoil the shape
            return None
        small.thumbnail((TEXTURE_SIZE, TEXTURE_SIZE), Image.Resampling.BOX)
        return small.convert("RGBA")

    return load
