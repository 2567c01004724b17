"""Whatever a file holds, reading it gives storable documents and one-line errors."""

import io
import random
import zipfile
from datetime import datetime
from functools import partial

import numpy as np
import openpyxl
import orjson
import pytest

from esmm.documents import Document
from esmm.errors import InputError
from esmm.sources import open_sources
from esmm.sources.arrays import write_arrays
from esmm.sources.manifest import export_row
from tests.sources.helpers import tree
from tests.sources.test_assets import TAKEOUT, XMP

ROUNDS = 400
DOCUMENT = Document("d", text="a dog", vectors={"v": [[0, 0, 0, 1.5], [1, 2, 3, 4]]}, meta={"year": 1})
SAMPLES = {
    "m.csv": b'id,image,vectors,n,day\n1,"a.jpg;b.jpg","{""v"": [1]}","1,234.5",1/13/2024 1:05 PM\n'
    b",['c.jpg'],,5%,3 Feb 24\n",
    "m.jsonl": b'{"id": 1, "image": ["a.jpg"], "text": ["a", 1]}\n'
    b'{"audio": "http://h/a.wav", "vectors": {"v": [[1, 2]]}}\n' + export_row(DOCUMENT),
    "m.json": b'[{"id": 1, "image": "a.jpg", "n": NaN},\n {"text": ["a", 2.5]}]',
    "p.html": b"<base href=/a/><h1>T</h1><figure><img src=a.jpg srcset='b.jpg 2x'><figcaption>c</figure><table><tr><td>"
    b"<img src=file:///b.jpg width=30><td><img src=c.png><tr><td>d<td>e</table><p>f<a href=g><img src=h.jpg>i</a>",
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;[]{}<>/\\:.-%\n\r\0\xff 019e"),
    b"null",
    b"[]",
    b"{}",
    b"%00",
    b"%ff",
    "²٣".encode(),
]


def mutated(data, chance):
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        piece = chance.choice([b"", chance.choice(PIECES), data[other : other + 12]])
        data = data[:at] + piece + data[at + chance.choice([0, 1, len(piece), 6]) :]
    return data


def outcomes(path):
    try:
        found = list(open_sources([path])[0])
    except InputError as error:
        found = [error]
    for one in found:
        if isinstance(one, InputError):
            assert "\n" not in one.reason
        else:
            assert one.id
            assert orjson.loads(export_row(one))["id"] == one.id
            assert all(item.vector is None or np.isfinite(item.vector).all() for item in one.items)
    return {type(one) for one in found}


@pytest.mark.parametrize("name", SAMPLES)
def test_text_formats(tmp_path, name):
    chance, seen = random.Random(0), set()
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(mutated(SAMPLES[name], chance))
        seen |= outcomes(tmp_path / name)
    assert seen == {Document, InputError}


def write_workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["id", "text", "day"])
    book.active.append([1, "a dog", datetime(2024, 2, 1)])
    book.save(path)


@pytest.mark.filterwarnings("ignore")  # NumPy remarks on some damaged headers
@pytest.mark.parametrize(
    ("file", "write"), [("a.npz", partial(write_arrays, [DOCUMENT])), ("a.xlsx", write_workbook)]
)
def test_zipped_formats(tmp_path, file, write):
    path, chance, seen = tmp_path / file, random.Random(0), set()
    write(path)
    whole = path.read_bytes()
    original = zipfile.ZipFile(io.BytesIO(whole))
    for _ in range(ROUNDS // 2):
        victim = chance.choice([None, *original.namelist()])
        with zipfile.ZipFile(path, "w") as archive:
            for name in original.namelist():
                archive.writestr(
                    name, mutated(original.read(name), chance) if name == victim else original.read(name)
                )
        if victim is None:
            path.write_bytes(mutated(whole, chance))
        seen |= outcomes(path)
    assert seen == {Document, InputError}


def test_sidecars_and_materials(tmp_path):
    chance = random.Random(0)
    files = {
        "a.xmp": XMP.encode(),
        "a.json": orjson.dumps(TAKEOUT),
        "a.obj": b"mtllib a.mtl",
        "a.mtl": b"map_Kd b.png",
    }
    seen = set()
    for _ in range(ROUNDS):
        seen |= outcomes(
            tree(tmp_path, {"b.png": b""} | {name: mutated(data, chance) for name, data in files.items()})
        )
    assert seen == {Document, InputError}
