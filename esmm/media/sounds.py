"""Sound files -> stretches of mono samples, decoded as a stream by the FFmpeg libraries inside PyAV."""

import io
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
import soxr
from av.container import InputContainer

from esmm.documents import Floats
from esmm.errors import InputError
from esmm.media.texts import decode

RATE = 22050
PART_SECONDS = 10
WHOLE_SECONDS = 20
"""A recording up to this long stays in one piece."""
MAX_HOURS = 24
"""8,640 parts, within the 10,000 items that Elasticsearch allows a document."""
MIN_RATE = 1000
SILENCE = 1e-4
"""-80 dB, just above the dither of 16-bit sound."""

_BLOCK_SAMPLES = 2**17
_SANE = 1e12
"""Far beyond any scale that sound is stored in, and small enough to square."""
_TITLE_TAGS = ("title", "genre", "description", "subject", "keywords")
# FFmpeg goes by content, not by ending, and some of its other formats are lists of files or URLs to open.
_CONTAINERS = "aac,ac3,aiff,amr,ape,asf,au,caf,eac3,flac,matroska,mov,mp3,ogg,w64,wav,wv"


@dataclass(frozen=True, slots=True)
class Stretch:
    samples: Floats
    """Mono, at RATE."""
    start: float | None
    """Seconds into the file. None where the stretch is the whole recording."""
    title: str


def read_sound(path: Path) -> Iterator[Stretch]:
    """A short recording whole, or a long one in parts, without the silent ones. Memory is that of a part."""
    with _opened(path) as container:
        title = _title(container)
        for start, samples in _parts(_mono(_blocks(container, path), RATE)):
            yield Stretch(samples, start, title)


def read_blocks(path: Path) -> Iterator[tuple[Floats, int]]:
    """The samples as they are stored: blocks of shape (channels, frames), each with its rate."""
    with _opened(path) as container:
        yield from _blocks(container, path)


def as_wav(path: Path, start: float = 0, seconds: float = WHOLE_SECONDS, rate: int = 44100) -> bytes:
    """A stretch of any recording as a mono 16-bit WAV file, which every browser plays."""
    wanted = round(seconds * rate)
    kept: list[Floats] = []
    with _opened(path) as container:
        for samples in _mono(_blocks(container, path, start), rate):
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


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    options["max_probe_packets"] = (
        "1"  # or FFmpeg spends 25 ms a WAV file looking for compressed sound inside
    )
    try:
        container = av.open(f"file:{path}", container_options=options)
    except OSError as error:
        raise InputError(path, error.strerror or "it cannot be read") from error
    except av.FFmpegError as error:
        raise InputError(path, "it is not a sound file, or its header is damaged") from error
    with container:
        if not container.streams.audio:
            raise InputError(path, "it has no sound track")
        if container.streams.audio[0].codec_context is None:
            raise InputError(path, "its sound is in an unknown encoding")
        container.streams.audio[0].codec_context.thread_count = 1  # the cores are busy with other files
        _check_length(path, (container.duration or 0) / av.time_base)
        yield container


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(path, f"it is longer than the limit of {MAX_HOURS} hours")


def _title(container: InputContainer) -> str:
    found = container.streams.audio[0].metadata | container.metadata  # Ogg keeps its tags in the stream
    stored = {name.lower(): value.encode(errors="surrogateescape") for name, value in found.items()}
    tags = {name: decode(value).strip() for name, value in stored.items()}
    return " ".join(dict.fromkeys(tags[name] for name in _TITLE_TAGS if tags.get(name)))[:500]


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """As a player does, this skips a damaged packet, and stops where a file is cut short."""
    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                continue
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # the disk failed, not the file
            raise


def _blocks(container: InputContainer, path: Path, start: float = 0) -> Iterator[tuple[Floats, int]]:
    frames = _frames(container)
    skip = 0.0
    if start > 0:
        frames, skip = _from(container, start)
    seconds = 0.0
    for frame in _gathered(frames):
        if frame.rate < MIN_RATE:
            raise InputError(path, f"its rate of {frame.rate} Hz is below the limit of {MIN_RATE} Hz")
        block = _floats(frame)[:, round(max(0, skip - seconds) * frame.rate) :]
        seconds += frame.samples / frame.rate
        _check_length(path, seconds)
        if block.size:
            yield block, frame.rate
    if seconds <= skip:
        raise InputError(path, f"it ends before {start:g} s" if start else "no sound can be decoded from it")


def _from(container: InputContainer, start: float) -> tuple[Iterator[av.AudioFrame], float]:
    """The frames from a little before `start`, and the seconds of them to drop."""
    start += (container.start_time or 0) / av.time_base
    try:
        container.seek(int(max(0, start - 1) * av.time_base))
    except av.FFmpegError:
        return iter(()), 0
    frames = _frames(container)
    first = next(frames, None)
    return (chain([first], frames), max(0, start - (first.time or 0))) if first else (frames, 0)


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


def _parts(blocks: Iterable[Floats]) -> Iterator[tuple[float | None, Floats]]:
    """A part begins where the silence before it ends, so leading silence moves the times and nothing else."""
    part, whole = PART_SECONDS * RATE, WHOLE_SECONDS * RATE
    held = np.zeros(0, np.float32)
    dropped = given = 0
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > (part * 3 // 2 if given else whole):
            if not (length := silent_lead(held[: -part // 2])):
                yield round(dropped / RATE, 2), held[:part]
                length, given = part, given + 1
            held, dropped = held[length:], dropped + length
    if dropped and (length := silent_lead(held)) < len(held):
        yield round((dropped + length) / RATE, 2), held[length:]
    elif not given:
        yield None, held
