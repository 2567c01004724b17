"""A stored file in a form that every browser shows: a picture, a strip of a mesh's views, or a WAV clip."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from esmm.describing.tasks import Outcome, Result, Task
from esmm.descriptors.toolkit import Toolkit, blamed_on
from esmm.errors import InputError

Size = Literal["small", "large"]

FRAMES = 24
_PICTURE_PIXELS = {"small": 480, "large": 1400}
_STILL_PIXELS = 384
_FRAME_PIXELS = 448
TYPES = {"image": "image/jpeg", "mesh": "image/jpeg", "audio": "audio/wav"}


@dataclass(slots=True)
class Rendered(Result):
    content: bytes = b""


@dataclass(frozen=True, slots=True)
class Preview(Task):
    """A task for the worker pool. A large preview of a mesh is one turn, as square frames side by side."""

    size: Size = "small"
    start: float = 0

    @property
    def modalities(self) -> list[str]:
        return []

    def perform(self, toolkit: Toolkit, step: Callable[[int], None]) -> Outcome:
        path = Path(self.path or "")
        try:
            with blamed_on(self.item):
                step(path.stat().st_size)
                return Rendered(content=self._content(path))
        except InputError as error:
            return error

    def _content(self, path: Path) -> bytes:
        # Each reader is slow to import, and only workers need one.
        if self.modality == "audio":
            from esmm.media.sounds import as_wav

            return as_wav(path, self.start)
        if self.modality == "image":
            from esmm.media.pictures import read_picture

            return _jpeg(read_picture(path, _PICTURE_PIXELS[self.size]))
        from esmm.media.meshes import read_mesh
        from esmm.media.render import render, turntable

        if self.size == "small":
            return _jpeg(render(read_mesh(path), size=_STILL_PIXELS))
        strip = Image.new("RGB", (FRAMES * _FRAME_PIXELS, _FRAME_PIXELS))
        for at, frame in enumerate(turntable(read_mesh(path), FRAMES, _FRAME_PIXELS)):
            strip.paste(frame, (at * _FRAME_PIXELS, 0))
        return _jpeg(strip)


def _jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
