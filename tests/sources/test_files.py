import json
import os
import struct
from unicodedata import normalize

import pytest

from esmm.errors import InputError, UsageError
from esmm.sources import Reading, open_sources
from tests.sources.helpers import clean, paths, read, tree

PETS = ["small/dog.obj", "small/dog.JPG", "small/dog.wav", "small/dog.txt", "small/cat.png", "IMG_0042.jpeg"]


@pytest.fixture
def pets(tmp_path):
    return tree(tmp_path / "pets", PETS)


def test_files_with_one_stem_are_a_document(pets):
    source, documents, _ = read(pets)
    assert list(documents) == ["pets/IMG_0042", "pets/small/cat", "pets/small/dog"]
    dog = documents["pets/small/dog"]
    assert dog.modalities == ["audio", "image", "mesh", "text"]
    assert (dog.meta["folder"], dog.meta["format"]) == ("small", ["jpg", "obj", "txt", "wav"])
    assert (dog.source, dog.loose) == ("pets", True)
    assert (source.origin, source.whole, source.merges) == (str(pets), True, False)


def test_files_say_their_name_size_and_date(tmp_path):
    tree(tmp_path, {"Sword.PNG": "123", "Sword.wav": "45", "axe.png": "6"})
    for name, seconds in {"Sword.PNG": 0, "Sword.wav": 86_400.5, "axe.png": 60}.items():
        os.utime(tmp_path / name, (0, seconds))
    axe, sword = (clean(tmp_path, name="s")[id].meta for id in ("s/axe", "s/Sword"))
    assert axe == {
        "folder": "s",
        "name": "axe.png",
        "format": "png",
        "size": 1,
        "modified": "1970-01-01T00:01:00Z",
    }
    assert (sword["name"], sword["size"]) == (["Sword.PNG", "Sword.wav"], 5)
    assert sword["modified"] == "1970-01-02T00:00:00Z"


def test_names_become_implied_words(pets):
    implied = {id: [i.text for i in one.items if i.implied] for id, one in clean(pets).items()}
    assert implied == {"pets/IMG_0042": [], "pets/small/cat": ["small cat"], "pets/small/dog": ["small dog"]}


def test_grouping_and_naming(pets):
    assert list(clean(pets, group="folder", name="zoo")) == ["zoo", "zoo/small"]
    assert set(clean(pets, group="file")) == {f"pets/{name}" for name in PETS}
    with pytest.raises(UsageError, match="stem, folder or file"):
        open_sources([pets], Reading(group="stems"))


def test_ids_do_not_depend_on_how_the_folder_is_written(pets, monkeypatch):
    monkeypatch.chdir(pets)
    assert list(clean(".")) == list(clean("../pets/")) == list(clean(pets.as_uri())) == list(clean(pets))


def test_loose_files_are_grouped_as_in_their_folder(pets):
    source, documents, _ = read(pets / "small/dog.wav", pets / "small/dog.JPG", pets / "small/dog.wav")
    assert list(documents) == ["small/dog"]
    assert len(paths(documents["small/dog"])) == 2
    assert documents.keys() < clean(pets / "small").keys()
    assert (source.whole, source.merges, source.origin) == (False, True, str(pets / "small"))


def test_litter_is_ignored_and_unknown_kinds_are_counted(tmp_path):
    litter = [".a.jpg", ".git/b.jpg", "__MACOSX/c.jpg", "Thumbs.db", "@eaDir/d.jpg", "#snapshot/a/e.jpg"]
    litter += [
        "@Recycle/e.jpg",
        "@Recently-Snapshot/e.jpg",
        "$RECYCLE.BIN/e.jpg",
        "~$list.xlsx",
        "a.lrdata/e.jpg",
    ]
    tree(tmp_path, [*litter, "e.jpg", "f.BLEND", "g.blend", "list.csv", "page.html", "Makefile"])
    os.mkfifo(tmp_path / "pipe.wav")
    source, documents, _ = read(tmp_path, name="s")
    assert list(documents) == ["s/e"]
    assert source.skipped == {".blend": 2, ".csv": 1, ".html": 1, "(no ending)": 1}
    assert source.left_out[str(tmp_path / "list.csv")] == "to read it, give it as a source"


def test_only_a_camcorders_mts_file_is_a_video(tmp_path):
    source, documents, _ = read(tree(tmp_path, {"a.MTS": b"\0\0\0\0G@", "b.mts": "export {}"}), name="s")
    assert (list(documents), source.skipped) == (["s/a"], {".mts": 1})


@pytest.mark.parametrize(
    "glob", ["small", "small/", "small/*", "**/small/**", "pets/small", "./small", "[cd]??.*"]
)
def test_exclude(pets, glob):
    assert list(clean(pets, exclude=(glob,))) == ["pets/IMG_0042"]


def test_links_are_followed_once(pets, tmp_path):
    tree(tmp_path, ["elsewhere/bird.jpg"])
    for name, target in {
        "a": "small",
        "small/up": "..",
        "top": tmp_path,
        "more": "../elsewhere",
        "me": "me",
    }.items():
        (pets / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(pets)
    assert list(clean(pets)) == ["pets/IMG_0042", "pets/more/bird", "pets/small/cat", "pets/small/dog"]


def test_a_folder_that_cannot_be_listed_prevents_pruning(pets):
    (pets / "nas").symlink_to("/no/such/mount")
    source, documents, (error,) = read(pets)
    assert (len(documents), error.source, source.whole) == (3, str(pets / "nas"), False)


def test_a_name_that_is_not_utf8_fails_alone(pets):
    tree(pets, [os.fsdecode(b"caf\xe9.jpg")])
    source, documents, (error,) = read(pets)
    assert str(error).endswith(r"caf\xe9.jpg: its name is not valid UTF-8; rename it")
    assert (len(documents), source.whole) == (3, True)


def test_decomposed_accents_give_the_typed_id(tmp_path):
    assert list(clean(tree(tmp_path, ["cafe\u0301.jpg"]), name="s")) == ["s/caf\xe9"]


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_spelled(tmp_path, on_disk, typed):
    tree(tmp_path, [normalize(on_disk, name) for name in ("Entwürfe/Möwe.jpg", "München/Brücke.jpg")])
    (bridge,) = clean(tmp_path, name="s", exclude=(normalize(typed, "entwürfe"),)).values()
    assert (bridge.id, bridge.meta["folder"], bridge.meta["name"]) == (
        "s/München/Brücke",
        "München",
        "Brücke.jpg",
    )
    assert list(clean(tmp_path / normalize(typed, "München"))) == ["München/Brücke"]
    tree(tmp_path, {"m.csv": normalize(typed, "image\nMünchen/Brücke.jpg")})
    assert [paths(row) for row in clean(tmp_path / "m.csv").values()] == [paths(bridge)]


def test_an_overlong_id_fails_alone(tmp_path):
    _, documents, (error,) = read(tree(tmp_path, ["/".join(["d" * 200] * 3) + ".jpg", "a.jpg"]))
    assert len(documents) == 1
    assert "at most 512" in error.reason


def test_a_missing_source_is_told_at_once(pets):
    with pytest.raises(InputError, match="nothing: no such file or folder"):
        open_sources([pets, "nothing"])


def glb(scene):
    text = json.dumps(scene).encode()
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


@pytest.mark.parametrize(
    "files",
    [
        {"m.obj": "mtllib my m.mtl\r\n", "my m.mtl": "map_Kd -s 1 1 1 -clamp on textures\\oak wood.png\r\n"},
        {"m.obj": "mtllib a.mtl b.mtl", "b.mtl": "\tmap_Bump -bm .5 C:\\Users\\me\\OAK WOOD.PNG"},
        {"m.obj": "mtllib m.mtl", "m.mtl": "map_Kd //textures/oak wood.png"},
        {"m.gltf": '{"images": [{"uri": "textures\\/oak%20wood.png"}]}'},
        {"m.glb": glb({"images": [{"bufferView": 0}, {"uri": "textures/oak%20wood.png"}]})},
        {"m.DAE": "<image><init_from>file:///C:/work/oak%20wood.png</init_from></image>"},
        {"m.ply": "ply\ncomment TextureFile textures/oak wood.png\nend_header\n"},
        {"source/m.fbx": b"\x10RelativeFilenameS\x0c\0\0\0oak wood.png\0\0"},
        {"m.fbx": 'RelativeFilename: "textures\\oak wood.png"'},
        {"m.wrl": 'texture ImageTexture { url [ "textures/oak wood.png" ] }'},
    ],
)
def test_textures_belong_to_their_model(tmp_path, files):
    tree(tmp_path, files | {"textures/oak wood.png": "", "m.png": "", "photos/oak wood.png": ""})
    (mesh,) = (tmp_path / name for name in files if not name.endswith(".mtl"))

    source, documents, _ = read(tmp_path)
    pictures = {
        (os.path.relpath(item.path, tmp_path), item.implied, str(mesh) in paths(document) and item.implied)
        for document in documents.values()
        for item in document.items
        if item.modality == "image"
    }
    listed = {("m.png", False, False), ("photos/oak wood.png", False, False)}
    assert pictures == {*listed, ("textures/oak wood.png", True, True)}
    assert source.left_out == {}


def test_a_loose_texture_is_not_an_item(tmp_path):
    tree(tmp_path, {"dog.obj": "mtllib dog.mtl", "dog.mtl": "map_Kd dog.jpg", "dog.jpg": ""})
    (dog,) = clean(tmp_path / "dog.obj", tmp_path / "dog.jpg").values()
    assert dog.modalities == ["mesh"]


@pytest.mark.parametrize(
    "content", [b"", b"glTF", glb([1]), glb({"images": [3]}), b'"uri": "\\q"', b"mtllib \0"]
)
def test_damaged_meshes_are_left_to_their_reader(tmp_path, content):
    tree(tmp_path, dict.fromkeys(["a.glb", "b.gltf", "c.obj", "d.jpg"], content))
    assert len(clean(tmp_path)) == 4
