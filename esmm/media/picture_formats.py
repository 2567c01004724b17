"""The picture formats that Pillow cannot decode: SVG, camera RAW, JPEG XL and OpenEXR.

Each reader imports its library, and returns a Pillow picture whose `info` may hold the file's FACTS and SHAPE.
"""

import gzip
import io
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from esmm.errors import InputError
from esmm.media import endings
from esmm.media.facts import exif_facts
from esmm.media.pixels import tone_mapped

FACTS, SHAPE = (0, 1), (0, 2)
"""Keys in `info` that no text in a PNG can have."""
MAX_SVG_BYTES = 32 * 2**20
MAX_PIXELS = 178_000_000
"""As Pillow's limit for its own formats."""

_DATA_URL = re.compile(r"data:[^,#]*,")
_EXIF_ORIENTATIONS = {3: 3, 5: 8, 6: 6}
"""By LibRaw's `flip`."""
_SVG_PICTURE_LINKS = "//*[local-name()='image' or local-name()='feImage']/@*[local-name()='href']"
_SVG_WORDS = "/*/*[local-name()='title' or local-name()='desc']/text() | //*[local-name()='text']//text()"
_FONT_FAMILIES = [
    f"{kind}_family" for kind in ("font", "serif", "sans_serif", "cursive", "fantasy", "monospace")
]


def read_other(path: Path, size: int) -> Image.Image | None:
    """None if the file is of another format. `size` is the side that is wanted; the picture may be larger."""
    with path.open("rb") as file:
        head = file.read(12)
    if head.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        return _jpeg_xl(path)
    if head.startswith(b"v/1\x01"):
        return _exr(path, size)
    if head.startswith((b"\xff\xd8", b"\x89PNG")):  # whatever its ending
        return None
    if path.suffix.lower() in endings.RAW:  # most are TIFF files, of which Pillow would read a thumbnail
        return _raw(path, size)
    if path.suffix.lower() in endings.SVG or head.startswith((b"<svg", b"<?xml")):
        return _svg(path, size, zipped=head.startswith(b"\x1f\x8b"))
    return None


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(path, f"the picture is larger than the limit of {MAX_PIXELS // 10**6} megapixels")


def _svg(path: Path, size: int, zipped: bool) -> Image.Image:
    """resvg runs no script and opens no URL. It would open local files, so links to them are removed."""
    import resvg_py
    from lxml import etree

    with gzip.open(path) if zipped else path.open("rb") as file:
        data = file.read(MAX_SVG_BYTES + 1)
    if len(data) > MAX_SVG_BYTES:
        raise InputError(path, f"it is larger than the limit of {MAX_SVG_BYTES >> 20} MiB for an SVG")
    root = etree.fromstring(
        data, etree.XMLParser(resolve_entities="internal", no_network=True, huge_tree=True)
    )
    for link in root.xpath(_SVG_PICTURE_LINKS):
        if not _DATA_URL.match(link):
            del link.getparent().attrib[link.attrname]
    drawn = resvg_py.svg_to_bytes(
        svg_string=etree.tostring(root, encoding="unicode"),
        width=size,
        height=size,
        dpi=96,
        skip_system_fonts=True,  # a drawing must look the same on every machine
        font_files=[str(_font())],
        **dict.fromkeys(_FONT_FAMILIES, "DejaVu Sans"),  # type: ignore[arg-type]
    )
    picture = Image.open(io.BytesIO(drawn))
    picture.info = {"Title": " ".join(root.xpath(_SVG_WORDS)), SHAPE: None}
    return picture


def _font() -> Path:
    """One that comes with matplotlib, which is too slow to import."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"


def _raw(path: Path, size: int) -> Image.Image:
    """The camera's own JPEG, which is what its owner knows, or else the sensor's data developed at half size."""
    import rawpy

    with rawpy.RawPy() as raw:
        try:
            raw.open_file(str(path))
        except rawpy.LibRawError as error:
            raise InputError(path, "it is not a RAW file of a known camera, or it is damaged") from error
        sizes = raw.sizes
        picture: Image.Image | None = None
        _check_size(path, sizes.width, sizes.height)
        with suppress(rawpy.LibRawError, OSError):
            if isinstance(preview := raw.extract_thumb().data, bytes):
                picture = Image.open(io.BytesIO(preview), formats=["JPEG"])
        facts = exif_facts(picture.getexif()) if picture else {}
        if picture is None or max(picture.size) < size:
            picture = Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
    with suppress(Exception), path.open("rb") as file:  # only the formats that are TIFF inside
        (own := Image.Exif()).load_from_fp(file)
        facts |= exif_facts(own)
    picture.info |= {FACTS: facts, SHAPE: (sizes.width, sizes.height)}
    picture.getexif()[ExifTags.Base.Orientation] = _EXIF_ORIENTATIONS.get(sizes.flip, 1)
    return picture


def _jpeg_xl(path: Path) -> Image.Image:
    import imagecodecs

    # The library tells no size beforehand, but stops if this is too small. Pages that it leaves take no memory.
    room: Any = memoryview(np.empty(3 * MAX_PIXELS, np.uint8).data)
    try:
        pixels = imagecodecs.jpegxl_decode(path.read_bytes(), index=0, numthreads=1, out=room)
    except ValueError as error:
        raise InputError(path, f"its pixels take more than the limit of {len(room) // 10**6} MB") from error
    if pixels.dtype.kind == "f":
        pixels = (np.nan_to_num(pixels).clip(0, 1) * 255).round().astype(np.uint8)
    elif pixels.dtype != np.uint8:
        pixels = (pixels >> 8).astype(np.uint8)
    return Image.fromarray(pixels)


def _exr(path: Path, size: int) -> Image.Image:
    """The first layer that has colours, or else the first channel."""
    import OpenEXR  # type: ignore[import-not-found]

    with OpenEXR.File(str(path), header_only=True) as file:
        low, high = file.header()["dataWindow"]
        width, height = (high.astype(np.int64) - low + 1).tolist()
    _check_size(path, width, height)
    with OpenEXR.File(str(path)) as file:
        layers = {name: channel.pixels for name, channel in file.channels().items()}
    name = min(layers, key=lambda name: (name not in ("RGB", "RGBA", "Y"), layers[name].ndim != 3))
    step = max(1, max(width, height) // (4 * size))
    light = np.atleast_3d(layers[name][::step, ::step]).astype(np.float32)
    light = np.nan_to_num(light, posinf=65504, neginf=0)
    alpha = light[..., 3:].clip(0, 1) if light.shape[2] == 4 and light[..., 3].any() else None
    colours = light[..., :3] if light.shape[2] >= 3 else light[..., [0, 0, 0]]
    if alpha is not None:  # the colours are multiplied by it
        colours = colours / np.maximum(alpha, 1e-3)
    # Scenes and depths are stored in any unit, so one that is mostly brighter than white is dimmed.
    picture = tone_mapped(colours / max(1, float(np.percentile(colours, 75))))
    if alpha is not None:
        picture.putalpha(Image.fromarray((alpha[..., 0] * 255).round().astype(np.uint8)))
    picture.info = {SHAPE: (width, height)}
    return picture
