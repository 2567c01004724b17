"""What the descriptors of pictures share."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from PIL import Image

from esmm.descriptors.base import Descriptor, Part
from esmm.media.animations import read_parts
from esmm.media.endings import IMAGE
from esmm.media.pictures import fitted


class PictureDescriptor(Descriptor):
    """Subclasses add `describe`, which takes an RGB picture of any size: a photo, or a view of a mesh."""

    modality = "image"
    endings = IMAGE
    side: ClassVar[int] = 256
    """Files are decoded to at most this many pixels on a side."""

    def read(self, path: Path) -> Iterable[Part]:
        return read_parts(path, self.side)

    def preview(self, content: Image.Image, size: int) -> Image.Image:
        return content.resize(fitted(content.size, size), Image.Resampling.BICUBIC)
