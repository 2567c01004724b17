"""Searching with files and words."""

import shutil

import numpy as np
import pytest
import soundfile

import esmm
from tests.samples import ids, picture


@pytest.fixture(scope="module")
def things(new_collection, demo_files):
    things = new_collection()
    extra = [
        esmm.Document("part", text="Spare clapper XK-4471/B for the large bell", meta={"kind": "part"}),
        esmm.Document("album", image=[picture(demo_files / f"album/{n}.png", n) for n in range(6)]),
    ]
    assert not things.add(demo_files / "things/manifest.csv", extra).failed
    return things


def kinds(hits):
    return {hit.meta.get("kind") for hit in hits}


def test_a_sound_finds_meshes_that_have_no_sound(things, demo_files):
    hits = things.search(demo_files / "ding.wav", returns="mesh", k=8)
    assert kinds(hits) == {"bell"}
    assert {"bell-09", "bell-10"} <= set(ids(hits))
    assert {hit.items[0].modality for hit in hits} == {"mesh"}


@pytest.mark.parametrize("mode", ["auto", "similar"])
@pytest.mark.parametrize("name", ["box-01.png", "ring-05.wav", "bell-09.obj", "ball-11.png"])
def test_a_stored_file_finds_its_own_document_first(things, demo_files, name, mode):
    assert things.search(demo_files / "things" / name, mode=mode)[0].id == name[:-4]


def test_words_also_find_documents_without_text(things):
    hits = things.search(text="boxes", k=12)
    assert kinds(hits) == {"box"}


@pytest.mark.parametrize("text", ["XK-4471/B", "xk4471b", "bouncing ball xk-4471/b"])
def test_a_rare_term_finds_its_document_first(things, text):
    assert things.search(text=text)[0].id == "part"
    assert things.search(text=text, like="box-01")[0].id == "part"


def test_unseen_words_give_no_hits_and_a_note(things):
    hits = things.search(text="zeppelin quokka")
    assert hits == []
    assert hits.notes == ['no document has "zeppelin" or "quokka"']


def test_words_that_count_for_nothing_are_named(things):
    hits = things.search(text="zeppelin bells")
    assert hits and hits.notes == ['no document has "zeppelin"']
    assert things.search(text="bells").notes == []
    assert ids(things.search(text="for the")) == ["part"]
    assert "as common as" in things.search(text="the who").notes[0]


def test_hits_that_are_no_nearer_than_chance_come_with_a_note(things, demo_files):
    hits = things.search(demo_files / "ding.wav", filter="kind:box", mode="space")
    assert hits and "nothing matches well" in hits.notes[0]
    assert things.search(demo_files / "ding.wav", filter="kind:bell", mode="space").notes == []


def test_the_matching_item_of_a_hit_comes_first(things, demo_files):
    wanted = demo_files / "album/4.png"
    hit = things.search(wanted)[0]
    assert (hit.id, hit.items[0].path, len(hit.items)) == ("album", str(wanted), 6)


def test_a_query_file_that_cannot_be_used_is_named(things, tmp_path):
    (tmp_path / "broken.png").write_text("not a picture")
    (tmp_path / "notes.xyzzy").write_text("?")
    for name, reason in (
        ("broken.png", ""),
        ("absent.png", "no such file"),
        ("notes.xyzzy", "no descriptor"),
    ):
        with pytest.raises(esmm.InputError, match=f"{name}.*{reason}"):
            things.search(tmp_path / name)


def test_names_link_the_files_of_a_plain_folder(collection, demo_files, tmp_path):
    for kind, animal, noise in (("ball", "dog", "bark"), ("bell", "cat", "purr"), ("box", "cow", "moo")):
        (tmp_path / f"{animal}s").mkdir()
        shutil.copy(demo_files / f"things/{kind}-01.wav", tmp_path / f"{animal}s/{noise}.wav")
        shutil.copy(demo_files / f"things/{kind}-01.obj", tmp_path / f"{animal}.obj")
    collection.add(tmp_path, source_name="farm")
    assert collection.status()["items"] == {"audio": 3, "mesh": 3}
    for animal, noise in (("dog", "bark"), ("cat", "purr"), ("cow", "moo")):
        assert (
            collection.search(tmp_path / f"{animal}s/{noise}.wav", returns="mesh")[0].id == f"farm/{animal}"
        )
    assert "are not returned" in collection.search(tmp_path / "dog.obj", returns="text").notes[0]
    assert "not as values" in collection.search(tmp_path / "dogs/bark.wav", mode="dictionary").notes[0]


def test_a_hit_in_a_long_recording_says_when(collection, demo_files, tmp_path):
    parts = [soundfile.read(demo_files / f"things/{kind}-01.wav") for kind in ("ball", "box", "bell", "ring")]
    soundfile.write(
        tmp_path / "long.flac", np.concatenate([np.tile(part, 5) for part, _ in parts]), parts[0][1]
    )
    others = [esmm.Document(path.stem, audio=path) for path in demo_files.glob("things/b[ao]*.wav")]
    collection.add([esmm.Document("long", audio=tmp_path / "long.flac"), *others])
    hit = collection.search(demo_files / "ding.wav")[0]
    [file] = hit.items
    assert hit.id == "long" and 20 <= file.start < 30
    assert collection.search(text="long")[0].items[0].start is None


def test_similar_returns_no_mesh_for_its_render(collection, demo_files, tmp_path):
    collection.add(esmm.Document(path.stem, image=path) for path in demo_files.glob("things/b*.png"))
    collection.add(
        [esmm.Document(path.name, mesh=path, text="toy") for path in demo_files.glob("things/b*-0[1-4].obj")]
    )
    shutil.copy(demo_files / "things/ring-01.obj", tmp_path)
    assert not collection.add(tmp_path).fitted
    hits = collection.search(demo_files / "things/ring-01.png", mode="similar", k=100)
    assert hits and {item.modality for hit in hits for item in hit.items} == {"image"}
