"""Opening sound and video files with the FFmpeg libraries inside PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from esmm.errors import InputError
from esmm.media.texts import decode

MAX_HOURS = 24

# FFmpeg goes by content, not by ending, and some of its other formats are lists of files or URLs to open.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,w64,wav,wv"
)
_TITLE_TAGS = ("title", "genre", "description", "subject", "keywords")


@contextmanager
def opened(path: Path, kind: str, span: tuple[int, int] | None = None) -> Iterator[InputContainer]:
    """The file, or a `span` of its bytes. `kind` is what an error says it should have been."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file,subfile"}
    prefix = "subfile,,start,{},end,{},,:".format(*span) if span else ""
    try:
        if head(path)[8:12] == b"WAVE":  # or FFmpeg spends 25 ms looking for compressed sound inside
            options["max_probe_packets"] = "1"
        container = av.open(f"{prefix}file:{path}", container_options=options)
    except OSError as error:
        raise InputError(path, error.strerror or "it cannot be read") from error
    except av.FFmpegError as error:
        raise InputError(path, f"it is not a {kind} file, or its header is damaged") from error
    with container:
        check_length(path, seconds(container))
        yield container


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


def seconds(container: InputContainer) -> float:
    """The length that the header gives, or 0."""
    return max(0, container.duration or 0) / av.time_base


def origin(container: InputContainer) -> float:
    """The time stamp that a player shows as 0:00."""
    return (container.start_time or 0) / av.time_base


def check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(path, f"it is longer than the limit of {MAX_HOURS} hours")


def tags(*holders: InputContainer | Stream) -> dict[str, str]:
    """By lower-case name. Of equal names, the last counts."""
    return {
        name.lower(): decode(value.encode(errors="surrogateescape")).strip()
        for holder in holders
        for name, value in holder.metadata.items()
    }


def title(tags: dict[str, str]) -> str:
    return " ".join(dict.fromkeys(tags[name] for name in _TITLE_TAGS if tags.get(name)))[:500]


def packets(container: InputContainer, *wanted: Stream) -> Iterator["av.Packet[Any]"]:
    """The streams' packets, and then an empty one for each. As a player does, it stops where a file is cut short."""
    for stream in container.streams:
        stream.discard = Discard.default if stream in wanted else Discard.all
    try:
        yield from container.demux(*wanted)
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # the disk failed, not the file
            raise


def decoded(decoder: Any, packet: "av.Packet[Any] | None") -> list[Any]:
    """A packet's frames, or none if it is damaged."""
    try:
        return list(decoder.decode(packet))
    except av.FFmpegError:
        return []
