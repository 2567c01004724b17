"""Sound files and sound tracks -> windows of mono samples, decoded as a stream."""

import io
import mmap
import re
import wave
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr
from av.audio.stream import AudioStream
from av.container import InputContainer

from esmm.documents import Floats, Part
from esmm.errors import InputError
from esmm.media import streams

RATE = 22050
WINDOW_SECONDS = 4
HOP_SECONDS = 1
"""Windows overlap so much that an excerpt from anywhere is nearly one of them."""
MAX_WINDOWS = 4500
"""A recording that would have more gets a longer hop."""
WHOLE_SECONDS = 20
"""A recording up to this long is also described in one piece."""
MIN_RATE = 1000
SILENCE = 1e-4
"""-80 dB, just above the dither of 16-bit sound."""

_BLOCK_SAMPLES = 2**17
_SANE = 1e12
"""Far beyond any scale that sound is stored in, and small enough to square."""
_NO_SOUND = "no sound can be decoded from it"
_OGG_PAGE, _FIRST_OGG_PAGE = b"OggS\0", b"OggS\0\x02"


def read_sound(path: Path) -> Iterator[Part]:
    """A short recording whole, a long one in windows, and one in between as both. Memory is that of a window."""
    spans = _ogg_spans(path)
    links = _links(path, spans)
    container, track = next(links)
    rate, tags = track.codec_context.sample_rate, streams.tags(track, container)
    seconds = streams.seconds(container) + sum(streams.seconds(link) for link, _ in _links(path, spans[1:]))
    frames = (frame for link in chain([(container, track)], links) for frame in _frames(*link, path))
    blocks = _mono(_blocks(frames, path), RATE)
    held = np.zeros(0, np.float32)
    while len(held) <= WHOLE_SECONDS * RATE and (block := next(blocks, None)) is not None:
        held = np.concatenate([held, block])
    if not len(held):
        raise InputError(path, _NO_SOUND)
    is_whole = len(held) <= WHOLE_SECONDS * RATE
    seconds = len(held) / RATE if is_whole else seconds
    facts = {"sample_rate": rate} | ({"seconds": round(seconds, 2)} if seconds else {})
    whole = Part(held[: WHOLE_SECONDS * RATE], title=streams.title(tags), facts=facts)

    windows = _windows(chain([held], blocks), seconds) if len(held) > 2 * WINDOW_SECONDS * RATE else iter(())
    first = next(windows, None)
    if is_whole or first is None:
        yield whole
    for start, samples in chain([first] if first else [], windows):
        yield replace(whole, content=samples, start=round(start, 2))


def read_track(path: Path, seconds: float) -> Iterator[tuple[float, Floats]]:
    """The windows of a video's sound track, each with its start. A track may be silent or empty."""
    with streams.opened(path, "video") as container:
        track = next(track for track in container.streams.audio if track.codec_context)
        frames = _frames(container, track, path)
        if first := next(frames, None):
            delay = max(0, (first.time or 0) - streams.origin(container))
            for start, samples in _windows(_mono(_blocks(chain([first], frames), path), RATE), seconds):
                yield round(start + delay, 2), samples


def read_mono(path: Path, rate: int, start: float = 0) -> Iterator[Floats]:
    """A recording or a video's sound track, in blocks of mono samples at `rate`."""
    return _mono(read_blocks(path, start), rate)


def read_blocks(path: Path, start: float = 0) -> Iterator[tuple[Floats, int]]:
    """The samples from `start` on, as they are stored: blocks of shape (channels, frames), each with its rate."""
    spans, skip, found = _ogg_spans(path), start, False
    for container, track in _links(path, spans):
        frames = _frames(container, track, path)
        if start > 1 and len(spans) == 1:
            origin = streams.origin(container)
            with suppress(av.FFmpegError):  # then it is decoded from its beginning
                container.seek(int((origin + start - 1) * av.time_base))
            if first := next(frames, None):
                frames, skip = chain([first], frames), origin + start - (first.time or 0)
        for block, rate in _blocks(frames, path):
            wanted = block[:, round(max(0, skip) * rate) :]
            skip -= block.shape[1] / rate
            if wanted.size:
                found = True
                yield wanted, rate
    if not found:
        raise InputError(path, f"it ends before {start:g} s" if start else _NO_SOUND)


def as_wav(path: Path, start: float = 0, seconds: float = WHOLE_SECONDS, rate: int = 44100) -> bytes:
    """A stretch of any recording as a mono 16-bit WAV file, which every browser plays."""
    wanted = round(seconds * rate)
    kept: list[Floats] = []
    for samples in read_mono(path, rate, start):
        kept.append(samples[:wanted])
        if not (wanted := wanted - len(kept[-1])):
            break
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.concatenate(kept).clip(-1, 1) * 32767).round().astype(np.int16).tobytes())
    return buffer.getvalue()


def silent_lead(samples: Floats, threshold: float = SILENCE) -> int:
    """How many samples come before the first that exceeds the threshold."""
    for start in range(0, len(samples), 8192):  # most sounds begin at once
        audible = np.abs(samples[start : start + 8192]) > threshold
        if audible.any():
            return start + int(audible.argmax())
    return len(samples)


def _ogg_spans(path: Path) -> list[tuple[int, int] | None]:
    """The spans of bytes that are Ogg files of their own, or [None] for any other file.

    FFmpeg stops where a chain of them changes its rate or channels, and does not look for one inside a WAV.
    """
    head = streams.head(path)
    in_wav = head[8:16] == b"WAVEfmt " and head[21:22] == b"g"  # the format tags of Vorbis are 0x67..
    if not (in_wav or head.startswith(_FIRST_OGG_PAGE)):
        return [None]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        firsts = [found.start() for found in re.finditer(_FIRST_OGG_PAGE, data)]
        # Streams that play together have their first pages in a row.
        starts = firsts[:1] + [
            at for before, at in pairwise(firsts) if data.rfind(_OGG_PAGE, 0, at) != before
        ]
        return list(pairwise([*starts, len(data)])) or [None]


def _links(path: Path, spans: list[tuple[int, int] | None]) -> Iterator[tuple[InputContainer, AudioStream]]:
    """Each span with its sound track. It is open until the next is asked for."""
    for span in spans:
        with streams.opened(path, "sound", span) as container:
            if not container.streams.audio:
                raise InputError(path, "it has no sound track")
            if container.streams.audio[0].codec_context is None:
                raise InputError(path, "its sound is in an unknown encoding")
            yield container, container.streams.audio[0]


def _frames(container: InputContainer, track: AudioStream, path: Path) -> Iterator[av.AudioFrame]:
    stored = track.codec_context
    decoder: Any = stored
    if stored.name.endswith("le") and streams.head(path).startswith(
        b"RIFX"
    ):  # FFmpeg overlooks the byte order
        decoder = av.AudioCodecContext.create(stored.name.removesuffix("le") + "be", "r")
        decoder.sample_rate, decoder.layout = stored.sample_rate, stored.layout
    decoder.thread_count = 1  # the cores are busy with other files
    for packet in streams.packets(container, track):
        yield from streams.decoded(decoder, packet)


def _blocks(frames: Iterable[av.AudioFrame], path: Path) -> Iterator[tuple[Floats, int]]:
    seconds = 0.0
    for frame in _gathered(frames):
        if frame.rate < MIN_RATE:
            raise InputError(path, f"its rate of {frame.rate} Hz is below the limit of {MIN_RATE} Hz")
        seconds += frame.samples / frame.rate
        streams.check_length(path, seconds)
        yield _floats(frame), frame.rate


def _gathered(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Joins a codec's small frames into large ones, so that NumPy is called seldom."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # the rate or the channels change in mid-file, as in joined MP3s
            yield from filter(None, [queue.read()])
            queue = av.AudioFifo()
            queue.write(frame)
        if queue.samples >= _BLOCK_SAMPLES:
            yield from filter(None, [queue.read()])
    yield from filter(None, [queue.samples and queue.read()])


def _floats(frame: av.AudioFrame) -> Floats:
    """(channels, frames), with 1 as full scale."""
    stored = frame.to_ndarray()
    if not frame.format.is_planar:
        stored = stored.reshape(frame.samples, -1).T
    if stored.dtype.kind == "f":
        if not -_SANE < stored.min() <= stored.max() < _SANE:  # NaN fails this too
            stored = np.where(np.abs(stored) < _SANE, stored, 0)
        return np.ascontiguousarray(stored, np.float32)
    half = 2.0 ** (8 * stored.itemsize - 1)
    samples: Floats = stored.astype(np.float32, order="C")
    samples /= half
    return samples - 1 if stored.dtype.kind == "u" else samples


def _mono(blocks: Iterable[tuple[Floats, int]], rate: int) -> Iterator[Floats]:
    for stored_rate, run in groupby(blocks, key=lambda block: block[1]):
        mixed = (_mixed(block) for block, _ in run)
        if stored_rate == rate:
            yield from mixed
        else:
            resampler = soxr.ResampleStream(stored_rate, rate, 1, quality="MQ")
            yield from map(resampler.resample_chunk, mixed)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _mixed(block: Floats) -> Floats:
    """The channels' mean, or the loudest channel if they are wired in opposite phase and would cancel."""
    if len(block) == 1:
        return block.ravel()
    mean: Floats = np.full(len(block), 1 / len(block), np.float32) @ block
    energies = np.einsum("ij,ij->i", block, block)
    cancelled = len(block) ** 2 * (mean @ mean) < 0.1 * energies.sum()
    return block[energies.argmax()].ravel() if cancelled else mean


def _windows(blocks: Iterable[Floats], seconds: float) -> Iterator[tuple[float, Floats]]:
    """A window begins where the silence before it ends, so leading silence moves the times and nothing else."""
    hop = round(max(HOP_SECONDS, seconds / MAX_WINDOWS) * RATE)
    window = max(WINDOW_SECONDS * RATE, hop)
    held = np.zeros(0, np.float32)
    dropped = covered = 0
    for block in blocks:
        held = np.concatenate([held, block])
        while (length := silent_lead(held)) or len(held) >= window:
            if not length:
                yield dropped / RATE, held[:window]
                length, covered = hop, dropped + window
            held, dropped = held[length:], dropped + length
    rest = held[max(0, covered + hop // 4 - dropped) if covered else 0 :]
    if silent_lead(rest) < len(rest):
        yield dropped / RATE, held
