"""Chooses the frames that stand for a video: one for each shot, and more for a long one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from esmm.documents import Floats, Part

SKETCH = (48, 32)
"""The width and height at which frames are compared."""
LONGEST_SECONDS = 6
"""How much of a shot one frame may stand for. It is in the middle, so about three seconds from either end."""
FRAMES = 6
"""A short video is cut into this many stretches, even if it is one shot."""
MAX_STRETCHES = 2400
ROUNDING = 0.006
"""Times are stored in hundredths of a second."""

_BLANK = 4
"""Contrast, in levels of 255."""
_FADED = 0.7
"""A share of the contrast that the same scene has next to it."""
_CUT = 0.3
"""1 - correlation. A change must also be twice the one before it, or fast motion would be all cuts."""
_SAME = 0.25
"""The largest difference at any spot between two frames of a still picture, in deviations."""
_REPEAT_SECONDS = 300
"""A still picture is given again this often, or a worker that gave nothing for hours would count as hung."""


@dataclass
class Frame:
    seconds: float
    sketch: Floats
    """(height, width, 3)"""
    picture: Callable[[], Image.Image]
    """Converting a large frame takes long, so only chosen ones are."""

    @cached_property
    def contrast(self) -> float:
        """Over all channels, so that a plain red frame has some, and a black, grey or white one has none."""
        return float(self.sketch.std())

    @cached_property
    def pattern(self) -> Floats:
        """With a mean of 0 and a deviation of 1, which a fade leaves as it is."""
        pattern: Floats = (self.sketch - self.sketch.mean()) / max(self.contrast, _BLANK)
        return pattern

    def change(self, other: "Frame") -> float:
        """1 - their correlation."""
        return float(np.square(self.pattern - other.pattern).mean()) / 2

    def part(self, whole: Part) -> Part:
        """As a part of its video. The frame with the most shades makes the thumbnail, rather than a title card."""
        picture = self.picture()
        start, shades = round(self.seconds, 2), picture.entropy()
        return replace(whole, content=picture, start=start, prominence=shades)


def longest_stretch(seconds: float) -> float:
    """How many seconds of a video of this length one frame may stand for."""
    return max(min(seconds / FRAMES, LONGEST_SECONDS), seconds / MAX_STRETCHES)


def interval(seconds: float) -> float:
    """How often a video of this length should be looked at."""
    return max(min(longest_stretch(seconds) / 6, 0.5), seconds / (6 * MAX_STRETCHES))


def chosen(frames: Iterable[Frame], seconds: float) -> Iterator[Frame]:
    """Of frames about an `interval` apart, those that are neither blank, faded nor the same as the one before."""
    held = None
    for frame in map(_middle, _stretches(frames, longest_stretch(seconds))):
        if frame.contrast < _BLANK:
            continue
        if held and frame.seconds < held.seconds + _REPEAT_SECONDS and frame.change(held) < 2 * _CUT:
            if np.abs(frame.pattern - held.pattern).max() < _SAME:
                held = frame if held.contrast < 0.95 * frame.contrast else held
                continue
            if frame.contrast < _FADED * held.contrast:
                continue
            if held.contrast < _FADED * frame.contrast:
                held = None
        if held:
            yield held
        held = frame
    if held:
        yield held


def _stretches(frames: Iterable[Frame], longest: float) -> Iterator[list[Frame]]:
    """Runs of frames that end at a cut, or after `longest` seconds. A shot's last few frames make no run."""
    run: list[Frame] = []
    begins_shot, before = True, 0.0
    for frame in frames:
        if run:
            change, length = frame.change(run[-1]), frame.seconds - run[0].seconds
            is_cut, before = change > max(_CUT, 2 * before), change
            if is_cut or length >= longest:
                if begins_shot or length > longest / 6:
                    yield run
                run, begins_shot = [], is_cut
            if is_cut:
                before /= 4  # the next shot may be a single frame
        run.append(frame)
    if run and (begins_shot or run[-1].seconds - run[0].seconds > longest / 6):
        yield run


def _middle(run: list[Frame]) -> Frame:
    """The frame nearest to the middle, of those that are not in a fade."""
    clear = 0.85 * max(frame.contrast for frame in run)
    middle = run[len(run) // 2].seconds
    return min(
        (frame for frame in run if frame.contrast >= clear), key=lambda frame: abs(frame.seconds - middle)
    )
