"""`esmm annotate`, and the words that are guessed for documents without text."""

import json

import pytest

import esmm
from tests.samples import clustered, ids, vector
from tests.scenes import scene, scenes


@pytest.fixture(scope="module")
def photos(new_collection, tmp_path_factory):
    photos = new_collection(jobs=1)
    photos.add(scenes(tmp_path_factory.mktemp("scenes")))
    return photos


def test_words_are_suggested_as_the_collection_spells_them(run, photos, tmp_path):
    good, broken = scene(tmp_path / "new.png", "grass", thing=True, seed=999), tmp_path / "broken.png"
    broken.write_text("no picture")
    result = run("annotate", photos.name, broken, good, "-k", 3, "--json", status=3)
    report = json.loads(result.stdout)
    assert report["file"] == str(good) and "broken.png" in result.stderr
    assert {each["word"] for each in report["words"] if each["confidence"] > 0.7} == {"grass", "poppies"}
    assert "poppies 0." in run("annotate", photos.name, good).stdout


def test_meshes_sounds_and_vectors_are_annotated(new_collection, demo_files):
    things, own = new_collection(), new_collection()
    things.add(demo_files / "things/manifest.csv")
    assert things.annotate(demo_files / "ding.wav")[0].word == "bell"
    assert things.annotate(demo_files / "things/box-09.obj")[0].word == "box"
    documents = clustered(51, {"a": 16}, classes=2)
    own.add(
        esmm.Document(n, text=["even", "odd"][n % 2], items=each.items)
        for n, each in enumerate(documents[:50])
    )
    assert own.annotate(vectors={"a": vector(documents[50], "a")}, k=1)[0].word == "even"


def test_auto_finds_a_document_without_text_after_those_that_say_the_word(photos):
    hits = photos.search(text="crab", explain=True, k=9)
    assert set(ids(hits[:8])) == {f"sand-{n}" for n in range(0, 16, 2)}
    assert hits[8].id == "bare-sand-0" and hits[8].why["suits crab"] > 0.5


def test_what_is_missing_is_named(photos, collection, demo_files):
    with pytest.raises(esmm.InputError, match=r"wav: .* no words for audio items, only for image"):
        photos.annotate(demo_files / "ding.wav")
    collection.add(documents := clustered(5))
    with pytest.raises(esmm.UsageError, match="no words to suggest"):
        collection.annotate(documents[0])
