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
from scipy.spatial import KDTree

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
_MESH_ERROR = 5e-4
"""How far rounding may move a point, as a share of the mesh's radius."""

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
    if not _are_congruent(*map(_centres, meshes)):
        return None
    paint, other_paint = map(_paint, meshes)
    is_alike = paint.shape == other_paint.shape and np.abs(paint - other_paint).max(initial=0) <= _ROUNDING
    if paint.size and other_paint.size and not is_alike:
        return None
    return float(paint.size > 0), float(other_paint.size > 0)


def _centres(mesh: Mesh) -> Array:
    """Those of its triangles, or else its points, around the origin and within a radius of 1."""
    vertices = mesh.vertices.astype(np.float64)
    centres = vertices[mesh.faces].mean(axis=1) if len(mesh.faces) else vertices
    middle = centres.mean(axis=0)
    scaled: Array = (centres - middle) / np.linalg.norm(vertices - middle, axis=1).max()
    return scaled


def _are_congruent(ours: Array, theirs: Array) -> bool:
    """Whether a rotation takes each of our points to one of theirs.

    Two points fix a rotation. So two of ours are tried against their pairs of the same lengths and angle.
    """
    if len(ours) != len(theirs):
        return False
    first = ours[squares(ours).argmax()]
    second = ours[squares(np.cross(ours, first)).argmax()]
    local, tree, radii = ours @ _frame(first, second), KDTree(theirs), np.linalg.norm(theirs, axis=1)
    for other_first in theirs[_smallest(np.abs(radii - np.linalg.norm(first)))]:
        errors = np.abs(radii - np.linalg.norm(second)) + np.abs(theirs @ other_first - first @ second)
        for other_second in theirs[_smallest(errors)]:
            turned = local @ _frame(other_first, other_second).T
            samples = turned[:: 1 + len(turned) // 64], turned  # A few points rule out most rotations.
            if all(
                np.isfinite(tree.query(each, distance_upper_bound=_MESH_ERROR)[0]).all() for each in samples
            ):
                return True
    return False


def _smallest(errors: Array) -> Array:
    """The rows of the few least errors that rounding can explain. A symmetric mesh has many."""
    rows = np.flatnonzero(errors < 2 * _MESH_ERROR)
    return rows[np.argsort(errors[rows])[:24]]


def _frame(first: Array, second: Array) -> Array:
    """(3, 3) right-handed axes in its columns: along the first point, and then towards the second."""
    axes, lengths = np.linalg.qr(np.transpose([first, second]))
    axes = axes * np.where(lengths.diagonal() < 0, -1, 1)
    return np.column_stack([axes, np.cross(*axes.T)])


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
