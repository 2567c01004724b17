"""A picture file -> its parts: the picture, or if it is animated, frames chosen as a video's are."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from esmm.documents import Part
from esmm.errors import InputError
from esmm.media import shots
from esmm.media.pictures import as_shown, opened, read_picture

MAX_PIXELS = 4 * 10**9
"""In all frames together, since each must be decoded."""


def read_parts(path: Path, size: int) -> Iterator[Part]:
    first = read_picture(path, size)
    whole = Part(first, title=first.info["title"], facts=first.info["facts"])
    seen = False
    if first.info["animated"]:
        seconds = sum(length for _, length, _ in _timed(path))
        facts = first.info["facts"] | {"seconds": round(seconds, 2)}
        for frame in shots.chosen(_frames(path, shots.interval(seconds), size), seconds):
            seen = True
            yield frame.part(Part(None, title=whole.title, facts=facts, container="video"))
    if not seen:
        yield whole


def read_frames(path: Path, size: int, start: float) -> Iterator[tuple[float, Image.Image]]:
    """Every frame from the one that is shown at `start`, with its time. After the end it starts again."""
    found = False
    for begin, length, frame in _timed(path):
        if begin + length > start + shots.ROUNDING:
            found = True
            yield begin, as_shown(frame, size)
    if not found:
        yield from read_frames(path, size, 0)


def _frames(path: Path, interval: float, size: int) -> Iterator[shots.Frame]:
    last = -np.inf
    for begin, length, frame in _timed(path):
        if begin + length > last + 2 * interval:
            last, picture = begin, as_shown(frame, size)
            sketch = np.asarray(picture.resize(shots.SKETCH, Image.Resampling.BOX), np.float32)
            yield shots.Frame(begin, sketch, partial(Image.Image.copy, picture))


def _timed(path: Path) -> Iterator[tuple[float, float, Image.Image]]:
    """Each frame with its start and length in seconds. It is good until the next is asked for."""
    begin, pixels = 0.0, 0
    with opened(path) as file:
        for frame in ImageSequence.Iterator(file):
            if (pixels := pixels + frame.width * frame.height) > MAX_PIXELS:
                raise InputError(path, f"its frames hold more than the limit of {MAX_PIXELS:,} pixels")
            frame.load()
            milliseconds = frame.info.get("duration", 0)
            length = milliseconds / 1000 if milliseconds > 10 else 0.1  # as browsers play it
            yield begin, length, frame
            begin += length
