"""Subtitles, in a video or in a file of their own -> text parts with their times."""

import io
import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path

import av
from av.container import InputContainer

from esmm.documents import Part
from esmm.errors import InputError
from esmm.media import streams
from esmm.media.texts import decode, read_text

MAX_TRACKS = 3
MAX_PARTS = 2000
"""Of one track."""
SECONDS = 2
"""Cues that begin within this time of each other make one part."""

_TEXT_CODECS = ("ass", "ssa", "srt", "subrip", "mov_text", "webvtt", "text")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>")


def read_subtitles(path: Path) -> Iterator[Part]:
    """A SubRip, WebVTT or SubStation file."""
    text = io.BytesIO(read_text(path).encode() + b"\n")
    try:
        container = av.open(text, "r", container_options={"format_whitelist": "srt,webvtt,ass"})
    except av.FFmpegError as error:
        raise InputError(path, "it is not a SubRip, WebVTT or SubStation file") from error
    with container:
        yield from _parts(container, 0)


def embedded(path: Path) -> Iterator[Part]:
    with streams.opened(path, "video") as container:
        yield from _parts(container, streams.origin(container))


def _parts(container: InputContainer, origin: float) -> Iterator[Part]:
    """Tracks that hold pictures of words, as those of discs do, are left out."""
    tracks = [
        track
        for track in container.streams.subtitles
        if track.codec_context and track.codec_context.name in _TEXT_CODECS
    ][:MAX_TRACKS]
    cues: dict[int, list[tuple[float, str]]] = {track.index: [] for track in tracks}
    for packet in streams.packets(container, *tracks) if tracks else ():
        if packet.size and packet.stream and packet.pts is not None:
            lines = (decode(cue.dialogue) for cue in streams.decoded(packet.stream.codec_context, packet))
            if text := " ".join(unescape(_MARKUP.sub("", " ".join(lines))).split()):
                cues[packet.stream.index].append(
                    (max(0, float(packet.pts * packet.time_base) - origin), text)
                )
    for track in filter(None, cues.values()):
        track.sort(key=lambda cue: cue[0])
        span = max(SECONDS, track[-1][0] / MAX_PARTS if len(track) > MAX_PARTS else 0)
        groups: list[tuple[float, list[str]]] = []
        for start, text in track:
            if not groups or start >= groups[-1][0] + span:
                groups.append((start, []))
            groups[-1][1].append(text)
        for start, texts in groups:
            yield Part(" ".join(dict.fromkeys(texts)), round(start, 2), modality="text", container="video")
