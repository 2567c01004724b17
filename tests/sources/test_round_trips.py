"""Exports and .npz files give back the documents that were written."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from esmm.documents import Document, Item
from esmm.errors import InputError
from esmm.sources.arrays import write_arrays
from esmm.sources.manifest import export_row
from tests.sources.helpers import clean, contents, read, tree

numbers = st.floats(allow_nan=False, allow_infinity=False, width=32)
words = st.text(max_size=5)
names = st.text(min_size=1, max_size=5)
items = st.builds(
    Item,
    modality=st.sampled_from(["image", "text", "clip"]),
    path=st.none() | names,
    text=st.none() | names,
    vector=st.none() | arrays(np.float32, 3, elements=numbers),
    start=st.none() | numbers,
    descriptor=st.none() | names,
    implied=st.booleans(),
    stamp=st.none() | names,
    regions=st.none() | arrays(np.float32, (2, 2), elements=numbers),
)
keys = st.sampled_from(
    ["id", "text", "image", "vectors", "_esmm", "clip_document", "a/b", "", "year", "Text"]
)
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | numbers | words
parts = st.tuples(
    st.lists(items, min_size=1, max_size=4),
    st.dictionaries(keys, scalars | st.lists(scalars, max_size=2), max_size=4),
    st.booleans(),
)


def made(all_parts):
    for item in (item for own, _, _ in all_parts for item in own if not item.path):
        item.stamp = None  # Only a file has one.
    documents = [Document(f"d{n}", items=own, meta=meta) for n, (own, meta, _) in enumerate(all_parts)]
    for document, (_, _, loose) in zip(documents, all_parts, strict=True):
        document.source, document.origin, document.loose = "pets", "/pets", loose
        document.thumbnail = "data:image/jpeg;base64,AA==" if loose else None
    return documents


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(parts, min_size=1, max_size=4).map(made))
def test_both_formats_lose_nothing(tmp_path_factory, documents):
    folder = tree(tmp_path_factory.mktemp("out"), {"e.jsonl": b"".join(map(export_row, documents))})
    assert write_arrays(iter(documents), folder / "d.npz") == len(documents)
    for name, source in {
        "e.jsonl": ("pets", "/pets"),
        "d.npz": (f"{folder.name}/d.npz", str(folder / "d.npz")),
    }.items():
        back = clean(folder / name).values()
        assert list(map(contents, back)) == list(map(contents, documents))
        assert {(document.source, document.origin) for document in back} == {source}


def pets():
    one = np.ones(2, np.float32)
    words = Item("text", text="a dog", vector=one, descriptor="words@1")
    return [
        Document("dog", items=[words, Item("image", vector=one * 9, implied=True)], meta={"year": 2020}),
        Document("cat", vectors={"image": [2, 2], "audio": [[3, 3], [4, 4]]}, meta={"year": 2021}),
    ]


def test_arrays_are_plain_to_numpy(tmp_path):
    write_arrays(pets(), tmp_path / "d.npz")
    loaded = dict(np.load(tmp_path / "d.npz"))
    assert {name for name in loaded if loaded[name].ndim} == {
        "id",
        "year",
        "text",
        "image",
        "audio",
        "audio_document",
    }
    np.testing.assert_array_equal(loaded["image"], [[np.nan, np.nan], [2, 2]])
    assert (loaded["audio_document"].tolist(), loaded["year"].tolist()) == ([1, 1], [2020, 2021])

    np.savez(tmp_path / "d.npz", **loaded | {"year": [1, 2]})
    assert clean(tmp_path / "d.npz")["cat"].meta == {"year": 2}
    np.savez(tmp_path / "d.npz", **loaded | {"id": ["cat", "dog"]})
    assert ["rows have changed" in error.reason for error in read(tmp_path / "d.npz")[2]] == [True, True]


def test_a_failed_write_keeps_the_former_file(tmp_path):
    tree(tmp_path, {"d.npz": "former"})
    with pytest.raises(InputError, match="odd: its image vector has 3 numbers"):
        write_arrays([*pets(), Document("odd", vectors={"image": [1, 2, 3]})], tmp_path / "d.npz")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("d.npz", "former")]
    with pytest.raises(InputError, match="cannot write it"):
        write_arrays(pets(), tmp_path / "d.npz/d.npz")


def test_an_export_can_be_read_and_edited(tmp_path):
    row = json.loads(export_row(pets()[0]))
    assert list(row.items())[:3] == [("id", "dog"), ("text", "a dog"), ("year", 2020)]
    path = tree(tmp_path, {"e.jsonl": json.dumps(row | {"text": "a wolf", "year": 1})}) / "e.jsonl"
    dog = clean(path)["dog"]
    assert (dog.text, dog.meta, dog.items[-1].vector) == ("a wolf", {"year": 1}, None)

    row["_esmm"]["format"] = 99
    path.write_text(json.dumps(row))
    assert "upgrade esmm" in read(path)[2][0].reason
