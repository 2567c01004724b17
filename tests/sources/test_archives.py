import random
import tempfile
import zipfile

import pytest

from esmm.errors import InputError
from esmm.media import archives, remote
from tests.sources.helpers import clean, paths, read, tree, zipped
from tests.sources.test_fuzz import mutated

MODEL = {
    "chair/chair.obj": "mtllib chair.mtl\nv 0 0 0",
    "chair/chair.mtl": "map_Kd C:\\art\\oak wood.png\nmap_Ks ../../secret.png",
    "chair/textures/Oak Wood.png": "oak",
    "chair.png": "preview",
    "notes.rtf": "",
    "__MACOSX/chair/._chair.obj": "",
}


def content(location):
    with remote.local_file(location) as path:
        return path.read_text()


@pytest.mark.parametrize("name", ["pack.zip", "pack.SH3F", "pack.unheard"])
def test_an_archive_is_read_like_a_folder(tmp_path, name):
    tree(tmp_path, {f"packed/{name}": zipped(MODEL)} | {f"plain/{name}/{k}": v for k, v in MODEL.items()})
    (packed, found, _), (plain, expected, _) = (read(tmp_path / one, name="s") for one in ("packed", "plain"))
    assert list(found) == list(expected) == [f"s/{name}/chair/chair"]
    (chair,), (twin,) = found.values(), expected.values()
    assert paths(chair) == [path.replace("/plain/", "/packed/") for path in paths(twin)]
    assert chair.meta | {"modified": 0} == twin.meta | {"modified": 0}
    assert chair.items[-1].text == "pack chair"
    assert packed.skipped == plain.skipped == {".rtf": 1}


def test_documents_and_programs_are_not_archives(tmp_path):
    source, documents, _ = read(tree(tmp_path, dict.fromkeys(["a.docx", "b.jar"], zipped({"icon.png": ""}))))
    assert (documents, source.skipped) == ({}, {".docx": 1, ".jar": 1})


def test_a_model_is_unpacked_with_what_it_names_and_then_removed(tmp_path):
    tree(tmp_path, {"pack.zip": zipped(MODEL), "secret.png": ""})
    with remote.local_file(f"{tmp_path}/pack.zip/chair/chair.obj") as path:
        assert {file.name for file in path.parents[2].rglob("*.*")} == {
            "chair.obj",
            "chair.mtl",
            "Oak Wood.png",
        }
    assert not path.parents[2].exists()
    assert remote.container(f"{tmp_path}/pack.zip/chair/chair.obj") == str(tmp_path / "pack.zip")


def test_no_name_leads_out_of_the_scratch_folder(tmp_path, monkeypatch):
    names = ["../../../a.txt", f"{tmp_path}/b.txt", "..\\..\\..\\c.txt", "C:/d.txt"]
    tree(tmp_path, {"in/pack.zip": zipped(dict.fromkeys(names, "words")), "scratch/.keep": ""})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    members = [path for document in clean(tmp_path / "in").values() for path in paths(document)]
    assert [content(member) for member in members] == ["words"] * 4
    assert list(tmp_path.rglob("*.txt")) == []


def test_a_stamp_follows_the_member_alone(tmp_path):
    def stamps(files):
        tree(tmp_path, {"pack.zip": zipped(files)})
        return [remote.stamp(f"{tmp_path}/pack.zip/{name}") for name in ("a.txt", "b.txt")]

    before, after = stamps({"a.txt": "1", "b.txt": "2"}), stamps({"new": "", "a.txt": "1", "b.txt": "3"})
    assert (before[0] == after[0], before[1] == after[1]) == (True, False)
    with pytest.raises(InputError, match=r"pack\.zip/c\.txt: no such file in the archive"):
        remote.stamp(f"{tmp_path}/pack.zip/c.txt")


def test_archives_nest_three_deep(tmp_path):
    data = zipped({"4.txt": "4"})
    for depth in "321":
        data = zipped({f"{depth}.txt": depth, "in.zip": data})
    source, documents, (error,) = read(tree(tmp_path, {"a.zip": data}) / "a.zip")
    assert list(documents) == ["a.zip/1", "a.zip/in.zip/2", "a.zip/in.zip/in.zip/3"]
    assert [content(paths(document)[0]) for document in documents.values()] == ["1", "2", "3"]
    assert "nested only 3 deep" in error.reason
    assert not source.whole


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": bytes(2 << 20)},
        {f"{number}.zip": zipped({"a.txt": bytes(600_000)}) for number in range(2)},
    ],
)
def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, files):
    monkeypatch.setattr(archives, "ALWAYS_BYTES", 1 << 20)
    _, documents, (error,) = read(tree(tmp_path, {"bomb.zip": zipped(files), "fine.txt": "a"}), name="s")
    assert (list(documents), error.source) == (["s/fine"], str(tmp_path / "bomb.zip"))
    assert "more than its limit of 1 MiB" in error.reason


def test_a_damaged_or_locked_archive_fails_by_name(tmp_path):
    data = zipped({"a.txt": "words"})
    locked = bytearray(data)
    locked[data.index(b"PK\1\2") + 8] |= 1
    tree(
        tmp_path,
        {"cut.zip": data[:-9], "locked.zip": bytes(locked), "bad.zip": data[:35] + b"??" + data[37:]},
    )
    with zipfile.ZipFile(tmp_path / "lzma.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("a.txt", "words")
    source, _, (error,) = read(tmp_path)
    assert (str(error), source.whole) == (f"{tmp_path}/cut.zip: the archive is damaged or cut short", False)
    for name, reason in {
        "locked": "has a password",
        "bad": "is damaged",
        "lzma": "uses a compression",
    }.items():
        with pytest.raises(InputError, match=rf"{name}\.zip/a\.txt: the archive {reason}"):
            content(f"{tmp_path}/{name}.zip/a.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_names_that_do_not_say_their_encoding(tmp_path, encoding):
    name = "Brücke.txt".encode(encoding)
    data = zipped({"x" * len(name): "a"}).replace(b"x" * len(name), name)
    assert list(clean(tree(tmp_path, {"a.zip": data}) / "a.zip")) == ["a.zip/Brücke"]


def test_manifests_name_archives_and_lie_in_them(tmp_path):
    inner = MODEL | {"list.csv": "id,mesh\n1,chair/chair.obj"}
    tree(tmp_path, {"pack.zip": zipped(inner), "m.csv": "id,mesh\n1,pack.zip/chair/chair.obj\n2,pack.zip"})
    rows = [*clean(tmp_path / "m.csv").values(), *clean(tmp_path / "pack.zip/list.csv").values()]
    assert [paths(row) for row in rows] == [[f"{tmp_path}/pack.zip/chair/chair.obj"]] * 3


def test_an_archive_at_a_url(tmp_path, server):
    tree(tmp_path, {"pack.zip": zipped(MODEL)})
    (chair,) = clean(f"{server}/pack.zip?token=hush").values()
    assert chair.id == "pack.zip/chair/chair"
    assert paths(chair)[-1] == f"{server}/pack.zip/chair/textures/Oak%20Wood.png?token=hush"
    assert content(paths(chair)[-1]) == "oak"


def test_fuzz(tmp_path):
    chance, seen = random.Random(0), set()
    whole = zipped(MODEL | {"in.zip": zipped({"a.txt": "a"})})
    for round in range(150):
        folder = tree(tmp_path / str(round), {"a.zip": mutated(whole, chance)})
        _, documents, errors = read(folder)
        seen.update(map(type, errors))
        for path in (path for document in documents.values() for path in paths(document)):
            try:
                with remote.local_file(path) as file:
                    seen.add(file.suffix)
            except InputError:
                pass
    assert seen >= {InputError, ".obj", ".txt"}
