"""Pixels of any depth, colour space and transparency -> what a viewer would show."""

import functools
import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import ExifTags, Image, ImageFilter

from esmm.documents import Floats

_STRIP_PIXELS = 1 << 20
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_PADDED = ("BMP", "DIB", "TGA", "DDS")
"""Formats in which programs leave a fourth channel at zero, and mean nothing by it."""
_WHITE, _GREY = (255, 255, 255), (96, 96, 96)
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
_WHITE_NITS = 203
"""How bright white paper is in HDR video (ITU-R BT.2408)."""
_KNEE = 0.8

Conversion = Callable[[Image.Image], Image.Image]


def shrink(picture: Image.Image, extent: tuple[float, float], size: tuple[int, int]) -> Image.Image:
    """The top left `extent` of the picture at `size`, in mode L, RGB, CMYK or RGBA.

    It converts a strip at a time, so a large picture is never in memory twice.
    """
    if (picture.format, picture.mode) == ("FITS", "I;16"):  # signed, which Pillow overlooks
        picture = Image.fromarray(np.asarray(picture).view("<i2").astype(np.int32))
    factor = max(1, max(picture.size) // (2 * max(size)))
    if convert := _conversion(picture):
        parts = [convert(strip).reduce(factor) for strip in _strips(picture, factor)]
        small = Image.new(parts[0].mode, (parts[0].width, sum(part.height for part in parts)))
        for number, part in enumerate(parts):
            small.paste(part, (0, number * parts[0].height))
    else:
        small = Image.Image.reduce(picture, factor) if factor > 1 else picture  # JPEG 2000 hides `reduce`
    return small.resize(size, Image.Resampling.BICUBIC, (0, 0, extent[0] / factor, extent[1] / factor))


def to_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """RGB or RGBA, through the embedded colour profile if there is a usable one."""
    if isinstance(profile, bytes) and (transform := _transform(profile, picture.mode)):
        return transform(picture)
    return picture if picture.mode in ("RGB", "RGBA") else picture.convert("RGB")


def opaque(picture: Image.Image) -> Image.Image:
    """RGB, with what was transparent made white, or grey if the drawing would vanish on white."""
    if picture.mode != "RGBA":
        return picture
    backdrop = Image.new("RGB", picture.size, _GREY if _vanishes_on_white(picture) else _WHITE)
    backdrop.paste(picture, mask=picture)
    return backdrop


def from_pq(signal: Floats) -> Floats:
    """HDR10 video's values from 0 to 1 -> linear light with sRGB's primaries, where white is 1 (ITU-R BT.2100)."""
    root = signal ** (1 / 78.84375)
    nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return np.asarray(nits @ _BT2020_TO_SRGB.T / _WHITE_NITS, np.float32)


def from_hlg(signal: Floats) -> Floats:
    """The same for hybrid log-gamma, which phones record, as a screen of 1,000 nits shows it."""
    scene = np.where(
        signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    nits = 1000 * scene * (scene @ _BT2020_LUMINANCE)[..., None] ** 0.2
    return np.asarray(nits @ _BT2020_TO_SRGB.T / _WHITE_NITS, np.float32)


def tone_mapped(light: Floats) -> Image.Image:
    """Linear light -> sRGB. Above a knee, brightness nears white smoothly, and keeps its hue."""
    peak = np.maximum(light.max(axis=2, keepdims=True), _KNEE)
    shown = np.maximum(light, 0) * (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    encoded = np.where(shown <= 0.0031308, 12.92 * shown, 1.055 * shown ** (1 / 2.4) - 0.055)
    return Image.fromarray((encoded * 255).round().astype(np.uint8))


def _vanishes_on_white(picture: Image.Image) -> bool:
    """Much of the drawing is white, and so is most of its outline."""
    pixels = np.asarray(picture)
    alpha = pixels[..., 3]
    white = np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]) > 224
    if alpha.min() == 255 or alpha[white].sum() <= 0.3 * alpha.sum():
        return False
    outline = alpha - np.asarray(Image.fromarray(alpha).filter(ImageFilter.MinFilter(3)))
    return bool(outline[white].sum() >= 0.5 * outline.sum())


def _strips(picture: Image.Image, multiple: int = 1) -> Iterator[Image.Image]:
    rows = max(1, _STRIP_PIXELS // (picture.width * multiple)) * multiple
    for top in range(0, picture.height, rows):
        yield picture.crop((0, top, picture.width, min(top + rows, picture.height)))


def _conversion(picture: Image.Image) -> Conversion | None:
    """What brings the picture to 8-bit channels that can be averaged, if it needs that."""
    if picture.mode in _DEEP_MODES:
        black, white = _black_and_white(picture)
        if getattr(picture, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
            black, white = white, black  # Pillow heeds "zero is white" only up to 8 bits
        return functools.partial(_eight_bits, levels=(black, white))
    if picture.mode == "RGBA" and picture.format in _PADDED and not picture.getbbox(alpha_only=True):
        return lambda strip: strip.convert("RGB")
    if picture.has_transparency_data:
        return lambda strip: strip.convert("RGBA")
    if picture.mode in ("L", "RGB", "CMYK"):
        return None
    return lambda strip: strip.convert("L" if picture.mode == "1" else "RGB")


def _black_and_white(picture: Image.Image) -> tuple[float, float]:
    """The values that stand for black and for white. Deep formats leave them to convention."""
    low, high = np.inf, -np.inf
    for strip in _strips(picture):
        values = np.asarray(strip)
        if (values := values[np.isfinite(values)]).size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    if picture.mode == "F" and low >= -0.1 and high < 128:  # as radiance, or depth in metres
        return 0, high if high > 1.1 else 1  # resampling overshoots a little
    if low >= 0 and high <= 65535:
        # Instruments store 8, 10 or 12 bits in 16, which would be all but black at full scale.
        return 0, next(white for white in (255, 1023, 4095, 65535) if high <= white)
    return low, high if high > low else low + max(1, abs(low))


def _eight_bits(strip: Image.Image, levels: tuple[float, float]) -> Image.Image:
    black, white = levels
    values = np.asarray(strip)
    scaled = np.nan_to_num(((values.astype(np.float64) - black) * (255 / (white - black))).clip(0, 255))
    grey = Image.fromarray(scaled.round().astype(np.uint8))
    if (key := strip.info.get("transparency")) is not None:
        grey = grey.convert("RGBA")
        grey.putalpha(Image.fromarray(values != key))
    return grey


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> Conversion | None:
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        target = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, target, mode, "RGBA" if mode == "RGBA" else "RGB").apply
    except (OSError, ValueError, ImageCms.PyCMSError):  # damaged, or meant for other channels
        return None
