"""A folder as people keep one, indexed and searched on a real cluster."""

import io
import os
from unicodedata import normalize

import pytest

from tests.sources.helpers import tree, zipped
from tests.sources.test_assets import XMP, picture

PYRAMID = """mtllib pyramid.mtl
v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 0 1
usemtl red
f 1/1 3/2 2/3\nf 1/1 2/2 4/3\nf 1/1 4/2 3/3\nf 2/1 3/2 4/3
"""


def png(seed):
    buffer = io.BytesIO()
    picture(seed).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def library(new_collection, tmp_path_factory):
    model = {"pyramid.obj": PYRAMID, "pyramid.mtl": "newmtl red\nmap_Kd bricks.png", "bricks.png": png(0)}
    files = {f"IMG_{seed}.png": png(seed) for seed in range(1, 5)} | {"IMG_1.xmp": XMP, "a.blend": ""}
    files |= {"models.zip": zipped(model), "Sword.png": png(5), normalize("NFD", "Möwe.png"): png(6)}
    folder = tree(tmp_path_factory.mktemp("home") / "lib", files)
    collection = new_collection(jobs=1)
    report = collection.add(folder)
    assert (report.added, report.failed, report.skipped) == (7, [], {".blend": 1})
    return collection, folder


def test_a_texture_finds_its_model_in_an_archive(library):
    collection, folder = library
    hit = collection.search(folder / "models.zip/bricks.png")[0]
    assert (hit.id, [item.modality for item in hit.items]) == ("lib/models.zip/pyramid", ["mesh"])


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_works_however_its_accents_are_spelled(library, form):
    collection, folder = library
    name = normalize(form, "Möwe")
    assert collection.search(folder / f"{name}.png")[0].id == "lib/Möwe"
    assert collection.get(f"lib/{name}").id == "lib/Möwe"
    assert [hit.id for hit in collection.search(like="lib/Sword", filter=f"name:{name}*")] == ["lib/Möwe"]
    assert [hit.id for hit in collection.search(like=f"lib/{name}", filter="name:*sword*")] == ["lib/Sword"]


def test_an_edited_sidecar_and_a_new_date_update_their_documents(library):
    collection, folder = library
    assert collection.search(text="Leuchtturm")[0].id == "lib/IMG_1"
    tree(folder, {"IMG_1.xmp": XMP.replace("Leuchtturm", "Windmühle")})
    os.utime(folder / "IMG_2.png", (0, 60))
    report = collection.add(folder)
    assert (report.updated, report.unchanged) == (2, 5)
    assert collection.get("lib/IMG_1").text == "Windmühle Süd, sea"
    assert collection.get("lib/IMG_2").meta["modified"] == "1970-01-01T00:01:00Z"
