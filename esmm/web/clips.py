"""A stretch of any video as WebM, for a browser that cannot decode the file itself."""

import io
from contextlib import suppress
from fractions import Fraction
from itertools import chain, takewhile
from pathlib import Path

import av

from esmm.errors import InputError
from esmm.media.sounds import as_wav
from esmm.media.videos import read_frames

_PIXELS = 640
_RATE = 24
"""Frames a second, at most."""
_SAMPLE_RATE = 48_000


def as_webm(path: Path, start: float, seconds: float) -> bytes:
    frames = takewhile(lambda frame: frame[0] < start + seconds, read_frames(path, _PIXELS, start))
    if (first := next(frames, None)) is None:
        raise InputError(path, f"it has no frame at {start:g} seconds")
    buffer = io.BytesIO()
    # The sound is encoded first, and this has it wait for the pictures, however long.
    with av.open(buffer, "w", "webm", container_options={"max_interleave_delta": "0"}) as clip:
        video = clip.add_stream("libvpx", _RATE, {"deadline": "realtime", "cpu-used": "8", "b": "1200k"})
        assert isinstance(video, av.VideoStream)
        video.width, video.height = first[1].size
        with suppress(InputError):  # It is silent.
            _add_sound(clip, as_wav(path, start, seconds, _SAMPLE_RATE))
        last = -1
        for time, picture in chain([first], frames):
            if (number := round(max(0, time - start) * _RATE)) > last:
                frame = av.VideoFrame.from_image(picture)
                frame.pts, frame.time_base = (last := number), Fraction(1, _RATE)
                clip.mux(video.encode(frame))
        clip.mux(video.encode(None))
    return buffer.getvalue()


def _add_sound(clip: av.container.OutputContainer, wav: bytes) -> None:
    audio = clip.add_stream("libopus", _SAMPLE_RATE, layout="mono")
    assert isinstance(audio, av.AudioStream)
    with av.open(io.BytesIO(wav), "r") as sound:
        for frame in chain(sound.decode(audio=0), [None]):
            clip.mux(audio.encode(frame))
