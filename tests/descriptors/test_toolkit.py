import os

import pytest

import esmm
from esmm.describing.tasks import Task
from esmm.descriptors.histogram import Histogram
from esmm.descriptors.toolkit import Toolkit
from tests import plugins
from tests.videos import still

puppets = plugins.puppets


def test_a_pin_beats_a_choice_which_beats_the_preset():
    assert Toolkit().identity("audio") == "timbre@1"
    assert Toolkit(chosen={"audio": "wichern"}).identity("audio") == "wichern@1"
    assert Toolkit(chosen={"audio": "wichern"}, pinned={"audio": "timbre@1"}).identity("audio") == "timbre@1"


@pytest.mark.parametrize(
    ("toolkit", "message"),
    [
        (Toolkit("best"), "no preset 'best'; choose from classic, neural"),
        (Toolkit(chosen={"audio": "mfcc"}), "no descriptor 'mfcc'; for audio, choose from timbre, wichern"),
        (Toolkit(chosen={"audio": "words"}), "words describes text, not audio; .* timbre, wichern"),
        (Toolkit(chosen={"sound": "timbre"}), "no modality 'sound'; choose from audio, image"),
    ],
)
def test_wrong_names_list_the_choices(toolkit, message):
    with pytest.raises(esmm.UsageError, match=message):
        toolkit.check()


def test_a_pin_that_cannot_be_met_names_the_remedy():
    with pytest.raises(esmm.Error, match=r"by timbre@0, but this is timbre@1; .* --descriptor audio=timbre"):
        Toolkit(pinned={"audio": "timbre@0"}).describe(esmm.Item("audio", __file__))
    with pytest.raises(
        esmm.Error, match=r"gone:a@b@2, which is not installed here; .* --descriptor audio=NAME"
    ):
        Toolkit(pinned={"audio": "gone:a@b@2"}).identity("audio")


def test_a_text_file_and_its_words_give_one_vector(tmp_path):
    (tmp_path / "a.txt").write_text("small dogs\n")
    [read] = Toolkit().describe(esmm.Item("text", str(tmp_path / "a.txt")))
    [typed] = Toolkit().describe(esmm.Item("text", text="small dogs"))
    assert (read.text, read.descriptor) == ("small dogs", "words@1")
    assert (read.vector == typed.vector).all()


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        ("", "the file is empty"),
        ("raise", "a bad header"),
        ("nothing", "it holds nothing to describe"),
        ("nan", "a-puppet gave a vector with NaN or infinity"),
        ("square", "a-puppet gave an array of shape (2, 2), not a vector"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(puppets, order, reason):
    [item] = puppets(order)[0].items
    with pytest.raises(esmm.InputError) as caught:
        Toolkit().describe(item)
    assert (caught.value.source, caught.value.reason) == (item.path, reason)


def test_a_picture_that_a_model_describes_has_its_look_too(tmp_path, monkeypatch):
    still(1).save(tmp_path / "a.png")
    given = esmm.Item("image", str(tmp_path / "a.png"))
    [classic] = Toolkit().describe(given)
    monkeypatch.setattr(Histogram, "prepare", lambda self: None)
    [item] = (
        Task("image", given.path).perform(Toolkit(chosen={"image": "histogram"}), lambda size: None).items
    )
    assert classic.look is None
    assert item.look == pytest.approx(classic.vector, abs=1e-3)


def test_only_regular_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for name, reason in {
        "pipe.wav": "not a regular file",
        "": "a folder",
        "gone.wav": "no such file",
    }.items():
        with pytest.raises(esmm.InputError, match=reason):
            Toolkit().describe(esmm.Item("audio", str(tmp_path / name)))
