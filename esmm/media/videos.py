"""A video -> its parts: frames chosen by its shots, windows of its sound track, and its subtitles."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorTrc, VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from esmm.documents import Floats, Part
from esmm.errors import InputError
from esmm.media import animations, endings, shots, sounds, streams, subtitles
from esmm.media.facts import video_facts
from esmm.media.pictures import fitted
from esmm.media.pixels import from_hlg, from_pq, tone_mapped

MAX_PIXELS = 8192 * 8192

_SMOOTH_RATE = 20
"""At this many frames a second, those that no other depends on can be skipped, as their neighbours are alike."""
_HDR: dict[int, Callable[[Floats], Floats]] = {ColorTrc.SMPTE2084: from_pq, ColorTrc.ARIB_STD_B67: from_hlg}


def read_video(path: Path, size: int) -> Iterator[Part]:
    """Frames are at most `size` pixels on a side. A file that holds only sound is read as a recording."""
    if path.suffix.lower() in endings.SUBTITLES:
        yield from subtitles.read_subtitles(path)
        return
    if path.suffix.lower() in endings.IMAGE:
        yield from (replace(part, modality="image") for part in animations.read_parts(path, size))
        return
    with streams.opened(path, "video") as container:
        has_sound = any(stream.codec_context for stream in container.streams.audio)
        if has_sound and not _video_streams(container):
            yield from (replace(part, modality="audio") for part in sounds.read_sound(path))
            return
        stream, tags = _video_stream(container, path), streams.tags(container)
        seconds = streams.seconds(container) or _measured(path)
        facts = {"seconds": round(seconds, 2), **video_facts(tags)}
        if has_sound and (sound := container.streams.audio[0].codec_context):
            facts["sample_rate"] = sound.sample_rate
        whole = Part(None, title=streams.title(tags), facts=facts, modality="image", container="video")

        seen = False
        for frame in shots.chosen(_frames(container, stream, path, seconds, size, facts), seconds):
            seen = True
            yield frame.part(whole)
    if "width" not in facts:
        raise InputError(path, "no frame can be decoded")
    if has_sound:
        for start, samples in sounds.read_track(path, seconds):
            seen = True
            yield replace(whole, content=samples, start=start, modality="audio")
    if not seen:
        raise InputError(path, "all its frames are blank")
    yield from subtitles.embedded(path)


def read_frame(path: Path, start: float, size: int) -> Image.Image:
    """What a player shows `start` seconds into a video or an animated picture."""
    return next(read_frames(path, size, start))[1]


def read_frames(path: Path, size: int, start: float = 0) -> Iterator[tuple[float, Image.Image]]:
    """Every frame from the one that is shown at `start`, with its time, at most `size` pixels on a side."""
    if path.suffix.lower() in endings.IMAGE:
        yield from animations.read_frames(path, size, start)
        return
    for lead in (0, 15, start):  # in a file without an index, a seek can land after the key frame
        with streams.opened(path, "video") as container:
            stream, origin = _video_stream(container, path), streams.origin(container)
            if seeks := lead < start:
                with suppress(av.FFmpegError):
                    container.seek(int((origin + start - lead) * av.time_base))
            frames = _decoded(stream, streams.packets(container, stream), origin)
            first = next(frames, None)
            if first is None or (seeks and first[0] > start):
                continue
            for (seconds, frame), (until, _) in pairwise(chain([first], frames, [(np.inf, first[1])])):
                if until > start + shots.ROUNDING:
                    yield seconds, _picture(frame, stream, size)
            return
    raise InputError(path, "no frame can be decoded")


def _video_streams(container: InputContainer) -> list[VideoStream]:
    """A recording's cover is stored as a video of one frame."""
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


def _video_stream(container: InputContainer, path: Path) -> VideoStream:
    found = _video_streams(container)
    if not found:
        raise InputError(path, "it has neither pictures nor sound that can be decoded")
    if (decoder := found[0].codec_context) is None:
        raise InputError(path, "its pictures are in an unknown encoding")
    if decoder.width * decoder.height > MAX_PIXELS:
        raise InputError(path, f"its frames are larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    # Other cores are busy with other files, but a second thread decodes while the first describes.
    decoder.thread_count, decoder.thread_type = 2, "AUTO"
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    return found[0]


def _measured(path: Path) -> float:
    """The length of a video whose header gives none, such as a browser's recording."""
    with streams.opened(path, "video") as container:
        packets = streams.packets(container, _video_streams(container)[0])
        seconds = max(filter(None, map(_time, packets)), default=0) - streams.origin(container)
    streams.check_length(path, seconds)
    return max(0, seconds)


def _frames(
    container: InputContainer,
    stream: VideoStream,
    path: Path,
    seconds: float,
    size: int,
    facts: dict[str, Any],
) -> Iterator[shots.Frame]:
    """A frame about every `shots.interval`. The first adds its width and height to the facts."""
    interval, origin, sketcher = shots.interval(seconds), streams.origin(container), VideoReformatter()
    if (stream.average_rate or 0) >= max(_SMOOTH_RATE, 4 / max(interval, 0.01)):
        stream.codec_context.skip_frame = "NONREF"
    last = -np.inf
    packets = _needed(streams.packets(container, stream), 2 * interval)
    for (now, frame), (until, _) in pairwise(chain(_decoded(stream, packets, origin), [(0, None)])):
        stays = until - now > 2 * interval  # where the frame rate varies
        if frame is None or (0 <= now - last < interval - shots.ROUNDING and not stays):
            continue
        streams.check_length(path, last := now)
        if "width" not in facts:
            shape = _shape(frame, stream)
            facts["width"], facts["height"] = shape[::-1] if frame.rotation % 180 == 90 else shape
        sketch = sketcher.reformat(frame, *shots.SKETCH, "rgb24", interpolation="AREA", threads=1)
        pixels = sketch.to_ndarray().astype(np.float32)
        yield shots.Frame(now, pixels, partial(_picture, frame, stream, size))


def _needed(packets: Iterable["av.Packet[Any]"], gap: float) -> Iterator["av.Packet[Any] | None"]:
    """The packets but for those within `gap` seconds before a key frame, on which nothing later depends.

    So of a camera's video, which has a key frame every second, only those are decoded. None marks an omission.
    """
    held: deque[tuple[float, av.Packet[Any]]] = deque()
    resumed = -np.inf
    for packet in packets:
        if not packet.size:
            continue
        now = _time(packet)
        while held and (now is None or len(held) > 300 or not -gap < now - held[0][0] <= gap):
            yield held.popleft()[1]
        if now is None:
            yield packet
        elif packet.is_keyframe:
            if held:
                held.clear()
                resumed = now
                yield None
            yield packet
        elif not resumed - gap < now < resumed:  # shown before the key frame, so it needs the omitted ones
            held.append((now, packet))
    yield from (packet for _, packet in held)


def _time(packet: "av.Packet[Any]") -> float | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else float(stamp * packet.time_base)


def _decoded(
    stream: VideoStream, packets: Iterable["av.Packet[Any] | None"], origin: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Frames and their seconds. At None, the decoder gives up the frames that it holds, and starts afresh."""
    for packet in chain(packets, [None]):
        for frame in streams.decoded(stream.codec_context, packet):
            if (stamp := frame.best_effort_timestamp) is not None:
                yield max(0, float(stamp * stream.time_base) - origin), frame
        if packet is None:
            stream.codec_context.flush_buffers()


def _shape(frame: av.VideoFrame, stream: VideoStream) -> tuple[int, int]:
    """The width and height in square pixels, before any turn."""
    return max(1, round(frame.width * float(stream.sample_aspect_ratio or 1))), frame.height


def _picture(frame: av.VideoFrame, stream: VideoStream, size: int) -> Image.Image:
    """Upright, and in sRGB."""
    to_linear = _HDR.get(frame.color_trc)
    layout = "rgb48le" if to_linear else "rgb24"
    width, height = fitted(_shape(frame, stream), size)
    pixels = frame.reformat(width, height, layout, interpolation="BICUBIC", threads=1).to_ndarray()
    picture = (
        tone_mapped(to_linear(np.asarray(pixels / 65535, np.float32)))
        if to_linear
        else Image.fromarray(pixels)
    )
    return picture.rotate(frame.rotation, expand=True)
