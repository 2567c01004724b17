import numpy as np
import pytest

from esmm.descriptors.presets import default_preset
from esmm.documents import Document, Item
from esmm.errors import InputError


def described(modality, descriptor):
    return Document("x", items=[Item(modality, "/x", vector=np.ones(2, "f"), descriptor=descriptor)])


PHOTO, WORDS = Document("p", image="p.jpg"), Document("w", text="words", audio="a.wav")


@pytest.mark.parametrize(
    ("entries", "chosen", "variable", "preset"),
    [
        ([WORDS, InputError("a", "bad"), PHOTO, WORDS], {}, "", "neural"),
        ([Document("m", mesh="m.obj")], {"image": "cedd"}, "", "neural"),
        ([Document("v", video="v.mp4")], {}, "", "neural"),
        ([], {}, "", "classic"),
        ([WORDS, Document("v", vectors={"image": [1, 2]})], {}, "", "classic"),
        ([PHOTO], {"image": "cedd"}, "", "classic"),
        ([PHOTO], {"image": "neural-image:/my/model"}, "", "classic"),
        ([described("audio", "timbre@1"), described("image", "look@1"), PHOTO], {}, "", "classic"),
        ([described("audio", "timbre@1"), described("text", "neural-text@1")], {}, "classic", "neural"),
        ([PHOTO], {}, "classic", "classic"),
        ([WORDS], {}, "neural", "neural"),
    ],
)
def test_the_model_is_the_default_for_what_can_be_seen(monkeypatch, entries, chosen, variable, preset):
    monkeypatch.setenv("ESMM_PRESET", variable)
    found, again = default_preset(iter(entries), chosen)
    assert (found, list(again)) == (preset, entries)
