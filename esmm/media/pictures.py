"""Any picture file -> a small, upright, opaque sRGB picture."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from esmm.documents import Location
from esmm.errors import InputError
from esmm.media.facts import exif_facts
from esmm.media.picture_formats import FACTS, SHAPE, read_other
from esmm.media.picture_titles import embedded_title
from esmm.media.pixels import opaque, shrink, to_srgb

MAX_JPEG_PIXELS = 260_000_000
"""Other formats decode at full size, and stop at Pillow's limit of 178 megapixels."""

# Editors leave megabytes of history in one PNG chunk. Pillow's limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 16 << 20)

_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF", "FLI")
"""In other formats, further frames are pages, layers or sizes."""
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
"""What cannot occur among a JPEG's compressed pixels."""
_LIMIT_LOCK = threading.Lock()
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_picture(path: Location, size: int, *, transparent: bool = False) -> Image.Image:
    """The picture as a viewer shows it, in RGB, at most `size` pixels on a side. Of several, the first.

    Its `info` holds the `title` embedded in the file, its `facts`, its `format`, how many `frames` it has, and
    whether it is `animated`. With `transparent`, a picture that has transparency keeps it, in RGBA.
    """
    with _blamed(path), warnings.catch_warnings():
        # Pillow warns of 100-megapixel photos and of odd metadata, and reads both well.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        with read_other(Path(path), size) or _open(path) as file:
            try:
                return _decode(file, size, transparent)
            except OSError:
                if file.format not in ("JPEG", "MPO"):
                    raise
        with _without_trailer(Path(path)) as file:
            return _decode(file, size, transparent)


@contextmanager
def opened(path: Location) -> Iterator[Image.Image]:
    """A file in one of Pillow's formats, to go through its frames."""
    with _blamed(path), _open(path) as file:
        yield file


def as_shown(file: Image.Image, size: int, transparent: bool = False) -> Image.Image:
    """The file's current frame: small, upright and in sRGB."""
    drafted = file.draft(None, fitted(file.size, size)) if max(file.size) > size else None
    file.load()
    # A reduced JPEG ends in part of a pixel. Leaving that out keeps it aligned with other encodings.
    extent = drafted[1][2:] if drafted else file.size
    picture = shrink(file, extent, fitted(file.size, size))
    picture = to_srgb(picture, file.info.get("icc_profile"))
    picture = picture if transparent else opaque(picture)
    turn = _UPRIGHT.get(_exif(file).get(ExifTags.Base.Orientation, 1))
    return picture if turn is None else picture.transpose(turn)


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    """A width and height in the same proportion, neither above `side`."""
    scale = min(1.0, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _open(path: Location) -> ImageFile.ImageFile:
    try:
        file = _identify(path)
    except Image.DecompressionBombError:
        file = _open_large_jpeg(path)
    if file.format in ("EPS", "IPTC"):  # an IPTC file may wrap an EPS one
        file.close()
        raise InputError(path, f"esmm does not read {file.format}, which can hold a program; save it as PNG")
    return file


def _identify(path: Location) -> ImageFile.ImageFile:
    try:
        return Image.open(path)
    except UnidentifiedImageError:
        import pillow_heif  # slow to load, so only for what Pillow does not know

        pillow_heif.register_heif_opener()
        return Image.open(path)


def _open_large_jpeg(path: Location) -> ImageFile.ImageFile:
    """Phones take 200 megapixels. Pillow's limit is the whole application's, so it lifts only for the header."""
    with _LIMIT_LOCK:
        usual = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS // 2  # it refuses at twice this
        try:
            return Image.open(path, formats=["JPEG"])
        except UnidentifiedImageError:
            limit = 2 * (usual or 0)
        except Image.DecompressionBombError:
            limit = MAX_JPEG_PIXELS
        finally:
            Image.MAX_IMAGE_PIXELS = usual
    raise InputError(path, f"the picture is larger than the limit of {limit // 10**6} megapixels")


def _without_trailer(path: Path) -> Image.Image:
    """A JPEG that may lack only its end marker, as some phones' panoramas do, often with a video after it.

    The decoder reads a few bytes ahead, so it is given those. A picture that lacks pixels still fails.
    """
    data = path.read_bytes()
    JpegImagePlugin.JpegImageFile(header := io.BytesIO(data))
    marker = _MARKER.search(data, header.tell())
    return JpegImagePlugin.JpegImageFile(io.BytesIO(data[: marker.start() if marker else None] + bytes(16)))


def _decode(file: Image.Image, size: int, transparent: bool) -> Image.Image:
    shape = file.info.get(SHAPE, file.size)  # None for a drawing, which has no pixels of its own
    picture, exif = as_shown(file, size, transparent), _exif(file)
    facts = exif_facts(exif) | file.info.get(FACTS, {})
    if shape:
        on_its_side = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        facts["width"], facts["height"] = shape[::-1] if on_its_side else shape
    title, frames = embedded_title(file, exif), 1
    with suppress(Exception):  # a damaged frame does not spoil the first
        frames = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)
    picture.info = {"title": title, "facts": facts, "format": file.format, "frames": frames}
    picture.info["animated"] = frames > 1 and file.format in _ANIMATED
    return picture


def _exif(file: Image.Image) -> Image.Exif:
    try:
        return file.getexif()
    except Exception:  # damaged metadata does not spoil the pixels
        return Image.Exif()


@contextmanager
def _blamed(path: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # on a damaged file, decoders raise errors of every kind
        raise InputError(path, _reason(path, error)) from error


def _reason(path: Location, error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        if not Path(path).stat().st_size:
            return "the file is empty"
        return "not a picture in any known format, or its header is damaged"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode the picture"
    detail = " ".join(str(error).split()) or type(error).__name__
    return f"the picture is {'' if 'truncated' in detail.lower() else 'damaged or '}cut short ({detail})"
