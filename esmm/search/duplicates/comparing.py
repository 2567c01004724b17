"""Whether two files hold the same thing, judged on their whole content.

Each comparison returns None if they differ. Otherwise it says how much detail each file has, such as its pixels.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, dropwhile, zip_longest
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from scipy import fft

from esmm.documents import Floats
from esmm.media import endings, streams
from esmm.media.meshes.mesh import Array, Mesh
from esmm.media.meshes.reading import read_mesh
from esmm.media.pdfs import read_pages
from esmm.media.pictures import read_picture
from esmm.media.pixels import opaque
from esmm.media.sounds import SILENCE, read_mono
from esmm.media.videos import read_frames
from esmm.model.arrays import squares

Details: TypeAlias = tuple[float, float] | None

_PICTURE_SIDE, _PAGE_SIDE, _FRAME_SIDE = 2048, 1600, 480
"""The most pixels on a side at which they are compared."""
_LOSSLESS = ("PNG", "BMP", "TIFF", "TGA", "PPM", "QOI")
_ROUNDING = 2
_FINE, _COARSE = 24, 6
"""How many grey levels an altered picture may differ by: around any pixel, and over any 16 x 16 of them."""
_MOST_LAG = 0.25
"""Seconds by which two videos' frames may be out of step."""

_RATE = 8000
"""Encoders keep the waveform of low frequencies, but may put other noise in place of the high ones."""
_WINDOW, _BLOCK = _RATE // 10, 20 * _RATE
_MOST_NOISE, _INAUDIBLE = 0.15, 3e-4
"""A window's difference may have this share of its energy, plus this share of the loudest window's."""


def same_picture(a: Path, b: Path) -> Details:
    """Two lossless files of one size must have the same pixels. Blank pictures, and files of pages, never match."""
    pictures = _picture(a), _picture(b)
    if any(each.info["frames"] > 1 or _is_blank(each) for each in pictures):
        return None
    areas = [
        each.info["facts"].get("width", each.width) * each.info["facts"].get("height", each.height)
        for each in pictures
    ]
    is_lossless = [each.info["format"] in _LOSSLESS for each in pictures]
    if not same_pixels(*pictures, exact=all(is_lossless) and areas[0] == areas[1]):
        return None
    first, second = (areas[at] + is_lossless[at] / 2 + (pictures[at].mode == "RGBA") / 4 for at in (0, 1))
    return first, second


@lru_cache(8)
def _picture(path: Path) -> Image.Image:
    """RGBA only if some of it is transparent."""
    picture = read_picture(path, _PICTURE_SIDE, transparent=True)
    is_opaque = picture.mode == "RGBA" and picture.getchannel("A").getextrema() == (255, 255)
    return picture.convert("RGB") if is_opaque else picture


def _is_blank(picture: Image.Image) -> bool:
    return picture.convert("RGBa" if picture.mode == "RGBA" else "RGB").getcolors(1) is not None


def same_pixels(ours: Image.Image, theirs: Image.Image, *, exact: bool = False) -> bool:
    """At the size of the smaller. Unless `exact`, they may differ as resizing and compression make them."""
    ours, theirs = sorted((ours, theirs), key=lambda picture: picture.width * picture.height)
    if np.abs(np.multiply(theirs.size, max(ours.size) / max(theirs.size)) - ours.size).max() > 1.5:
        return False
    if ours.mode != theirs.mode:
        ours, theirs = opaque(ours), opaque(theirs)
    theirs = theirs.resize(ours.size, Image.Resampling.BICUBIC)
    for one, other, share in zip(_channels(ours), _channels(theirs), (1, 0.5, 0.5, 1), strict=False):
        if exact:
            is_same = _difference(one, other) <= _ROUNDING
        else:
            blur = ImageFilter.GaussianBlur(1.2)
            cells = max(1, one.width // 16), max(1, one.height // 16)
            is_same = (
                share * _difference(*(each.resize(cells, Image.Resampling.BILINEAR) for each in (one, other)))
                <= _COARSE
                and share * _difference(one.filter(blur), other.filter(blur)) <= _FINE
            )
        if not is_same:
            return False
    return True


def _channels(picture: Image.Image) -> tuple[Image.Image, ...]:
    """Brightness, the two chromas, which encoders keep less well, and any opacity."""
    if picture.mode != "RGBA":
        return picture.convert("YCbCr").split()
    on_grey = Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture)
    return *on_grey.convert("YCbCr").split(), picture.getchannel("A")


def _difference(one: Image.Image, other: Image.Image) -> int:
    return int(np.asarray(ImageChops.difference(one, other)).max())


def same_pdf(a: Path, b: Path) -> Details:
    """Every page looks the same."""
    for ours, theirs in zip_longest(read_pages(a, _PAGE_SIDE), read_pages(b, _PAGE_SIDE)):
        if not (ours and theirs and same_pixels(ours, theirs)):
            return None
    return _sizes(a, b)


def same_video(a: Path, b: Path) -> Details:
    """The same frames at the same times, and the same sound if both have one."""
    is_lossless = {a.suffix.lower(), b.suffix.lower()} <= {".gif", ".png", ".apng"}
    for ours, theirs in zip_longest(read_frames(a, _FRAME_SIDE), read_frames(b, _FRAME_SIDE)):
        if not (ours and theirs) or abs(ours[0] - theirs[0]) > _MOST_LAG:
            return None
        if not same_pixels(ours[1], theirs[1], exact=is_lossless and ours[1].size == theirs[1].size):
            return None
    has_sound = _has_sound(a), _has_sound(b)
    if all(has_sound):
        return same_sound(a, b)
    return has_sound if any(has_sound) else _sizes(a, b)


def _has_sound(path: Path) -> bool:
    if path.suffix.lower() in endings.IMAGE:
        return False
    with streams.opened(path, "video") as container:
        return bool(container.streams.audio)


def _sizes(a: Path, b: Path) -> tuple[float, float]:
    return a.stat().st_size, b.stat().st_size


def same_sound(a: Path, b: Path) -> Details:
    """The same waveform in every tenth of a second, but for its level, a delay and an encoder's noise."""
    streams = [
        dropwhile(lambda block: np.abs(block).max() < SILENCE, _blocks(read_mono(path, _RATE)))
        for path in (a, b)
    ]
    heads = [next(stream, np.zeros(_BLOCK, np.float32)) for stream in streams]
    spectra = fft.rfft(heads, 2 * _BLOCK)
    lag = int(fft.irfft(spectra[0] * spectra[1].conj()).argmax())
    delays = (0, lag) if lag < _BLOCK else (2 * _BLOCK - lag, 0)
    aligned = [
        _blocks(chain([np.zeros(delay, np.float32), head], stream))
        for delay, head, stream in zip(delays, heads, streams, strict=True)
    ]
    gain, loudest = None, 0.0
    for ours, theirs in zip_longest(*aligned, fillvalue=np.zeros(_BLOCK, np.float32)):
        gain = gain or float(np.linalg.norm(ours) / (np.linalg.norm(theirs) + 1e-12))
        energy, noise = (squares(each.reshape(-1, _WINDOW)) for each in (ours, ours - gain * theirs))
        loudest = max(loudest, float(energy.max()))
        if (noise > _MOST_NOISE * energy + _INAUDIBLE * loudest).any() or (theirs.any() and not gain):
            return None
    return _sizes(a, b)


def _blocks(pieces: Iterable[Floats]) -> Iterator[Floats]:
    """The samples in blocks of one length. The last is filled up with silence."""
    held = np.zeros(0, np.float32)
    for piece in pieces:
        held = np.concatenate([held, piece])
        while len(held) >= _BLOCK:
            yield held[:_BLOCK]
            held = held[_BLOCK:]
    if len(held):
        yield np.pad(held, (0, _BLOCK - len(held)))


def same_mesh(a: Path, b: Path) -> Details:
    """The same triangles in any order, pose and scale. A mirror image is another mesh, and so is another paint."""
    meshes = read_mesh(a), read_mesh(b)
    ours, theirs = map(_invariants, meshes)
    if ours.shape != theirs.shape or np.abs(ours - theirs).max() > 1e-3:
        return None
    paint, other_paint = map(_paint, meshes)
    is_alike = paint.shape == other_paint.shape and np.abs(paint - other_paint).max(initial=0) <= _ROUNDING
    if paint.size and other_paint.size and not is_alike:
        return None
    return float(paint.size > 0), float(other_paint.size > 0)


def _invariants(mesh: Mesh) -> Array:
    """(3, triangles), each row sorted: distance from the centre, perimeter, and a number that a mirror negates."""
    corners = mesh.vertices[mesh.faces if len(mesh.faces) else np.arange(len(mesh.vertices)).repeat(3)]
    corners = corners.reshape(-1, 3, 3).astype(np.float64)
    corners -= corners.mean(axis=(0, 1))
    corners /= np.linalg.norm(corners, axis=2).max()
    radii = np.linalg.norm(corners, axis=2)
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    # Swapping two corners negates both factors, and a mirror only the first.
    handedness = np.cbrt(np.linalg.det(corners) * (radii - np.roll(radii, 1, axis=1)).prod(axis=1))
    return np.sort([radii.mean(axis=1), sides.mean(axis=1), handedness], axis=1)


def _paint(mesh: Mesh) -> Array:
    """Its distinct colours, and its textures in miniature."""
    colours = [np.unique(each, axis=0) for each in (mesh.colours, mesh.face_colours) if each is not None]
    textures = [np.asarray(picture.resize((16, 16))) for load in mesh.textures if (picture := load())]
    return np.concatenate([np.zeros(0), *(each.ravel() for each in colours + textures)])


COMPARISONS: dict[str, Callable[[Path, Path], Details]] = {
    "image": same_picture,
    "audio": same_sound,
    "mesh": same_mesh,
    "pdf": same_pdf,
    "video": same_video,
}
