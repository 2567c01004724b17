"""What holds for every classic descriptor of pictures."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from esmm.descriptors.cedd import Cedd
from esmm.descriptors.histogram import Histogram
from esmm.descriptors.look import Look
from esmm.descriptors.moments import Moments
from tests.drawings import scene


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "length"), [(Look, 980), (Cedd, 144), (Histogram, 262), (Moments, 212)])
def test_any_picture_gives_a_finite_vector_of_one_length(kind, length):
    dot = Image.new("RGB", (50, 50))
    dot.putpixel((0, 49), (255, 255, 255))
    blanks = [Image.new("RGB", (9, 7), colour) for colour in ("black", "white", "magenta")]
    for picture in [
        dot,
        *blanks,
        *(scene().resize(size) for size in [(1, 1), (700, 1), (2, 300), (640, 480)]),
    ]:
        vector = kind().describe(picture)
        assert (vector.shape, vector.dtype) == ((length,), np.float32)
        assert np.isfinite(vector).all()


def test_a_file_is_one_part_with_its_title_and_a_preview(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "harbour at dusk"
    scene().save(tmp_path / "a.jpg", exif=exif)
    (part,) = Look().read(tmp_path / "a.jpg")
    assert part.title == "harbour at dusk"
    assert Look().preview(part.content, 128).size == (128, 96)


def test_a_query_photo_loads_no_other_large_library(tmp_path):
    scene().save(tmp_path / "a.jpg")
    program = (
        "import sys; from pathlib import Path; from esmm.descriptors.look import Look;"
        "Look().describe(next(iter(Look().read(Path(sys.argv[1])))).content); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.jpg"], text=True).split()
    assert {"scipy", "sklearn", "trimesh", "torch", "pillow_heif"}.isdisjoint(loaded)
