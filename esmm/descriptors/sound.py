"""What descriptors of sound share."""

from collections.abc import Iterator
from pathlib import Path

from PIL.Image import Image

from esmm.descriptors.base import Descriptor, Part
from esmm.documents import Floats
from esmm.media import endings
from esmm.media.sounds import read_sound
from esmm.media.spectra import spectrogram


class SoundDescriptor(Descriptor):
    """Subclass this and write `describe`, which gets up to 20 seconds of mono samples at 22,050 Hz."""

    modality = "audio"
    endings = endings.AUDIO
    scaling = "standard"

    def read(self, path: Path) -> Iterator[Part]:
        return read_sound(path)

    def preview(self, content: Floats, size: int) -> Image:
        return spectrogram(content, size)
