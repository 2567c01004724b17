"""A stored file in a form that every browser shows: a picture, a strip of a mesh's views, or a short clip."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from esmm.describing.tasks import Outcome, Result, Step, Task
from esmm.descriptors.toolkit import Toolkit, blamed_on
from esmm.errors import InputError
from esmm.media import remote

Size = Literal["small", "large"]

FRAMES = 24
CLIP_SECONDS = 20
_PICTURE_PIXELS = {"small": 480, "large": 1400}
_STILL_PIXELS = 384
_FRAME_PIXELS = 448


@dataclass(slots=True)
class Rendered(Result):
    content: bytes = b""


@dataclass(frozen=True, slots=True)
class Preview(Task):
    """A task for the worker pool. A large preview of a mesh is one turn, as square frames side by side."""

    size: Size = "small"
    start: float = 0
    page: int = 1

    @property
    def modalities(self) -> list[str]:
        return []

    @property
    def media_type(self) -> str | None:
        if self.modality == "audio":
            return "audio/wav"
        if (self.modality, self.size) == ("video", "large"):
            return "video/webm"
        return "image/jpeg" if self.modality in ("image", "mesh", "video", "pdf") else None

    def perform(self, toolkit: Toolkit, step: Step) -> Outcome:
        try:
            with blamed_on(self.item), remote.local_file(self.path or "") as path:
                step(path.stat().st_size)
                return Rendered(content=self._content(path))
        except InputError as error:
            return error

    def _content(self, path: Path) -> bytes:
        # Each reader is slow to import, and only workers need one.
        if self.media_type == "audio/wav":
            from esmm.media.sounds import as_wav

            return as_wav(path, self.start, CLIP_SECONDS)
        if self.media_type == "video/webm":
            from esmm.web.clips import as_webm

            return as_webm(path, self.start, CLIP_SECONDS)
        buffer = io.BytesIO()
        self._picture(path, _PICTURE_PIXELS[self.size]).save(buffer, "JPEG", quality=85)
        return buffer.getvalue()

    def _picture(self, path: Path, pixels: int) -> Image.Image:
        if self.modality == "image":
            from esmm.media.pictures import read_picture

            return read_picture(path, pixels)
        if self.modality == "video":
            from esmm.media.videos import read_frame

            return read_frame(path, self.start, pixels)
        if self.modality == "pdf":
            from esmm.media.pdfs import read_page

            return read_page(path, self.page, pixels)
        from esmm.media.meshes import read_mesh
        from esmm.media.render import render, turntable

        if self.size == "small":
            return render(read_mesh(path), size=_STILL_PIXELS)
        strip = Image.new("RGB", (FRAMES * _FRAME_PIXELS, _FRAME_PIXELS))
        for at, frame in enumerate(turntable(read_mesh(path), FRAMES, _FRAME_PIXELS)):
            strip.paste(frame, (at * _FRAME_PIXELS, 0))
        return strip
