"""The neural preset, with a real model."""

import shutil

import pytest

import esmm
from tests.data import manifest, needs_data
from tests.samples import picture

pytestmark = [
    needs_data,
    pytest.mark.slow,
]


def test_words_and_photos_find_meshes_that_nothing_names(collection, new_collection, tmp_path):
    rows, labels = manifest("trio"), {}
    for label in ("helicopter", "chair", "guitar"):
        for row in [row for row in rows if row["label"] == label and "mesh" in row][:3]:
            labels[f"s/{len(labels)}"] = label
            shutil.copy(row["mesh"], tmp_path / f"{len(labels) - 1}.ply")
    assert collection.add(tmp_path, source_name="s", preset="neural").added == 9
    collection.export(tmp_path / "all.jsonl")
    copy = new_collection()
    copy.add(tmp_path / "all.jsonl")
    assert copy.search(text="chair")[0].id == collection.search(text="chair")[0].id
    for label in ("helicopter", "chair", "guitar"):
        photo = next(row["image"] for row in rows if row["label"] == label and "image" in row)
        for hits in (collection.search(text=label, k=3), collection.search(photo, returns="mesh", k=3)):
            assert [labels[hit.id] for hit in hits] == [label] * 3
            assert hits.notes == []


def test_a_word_finds_a_text_by_its_meaning(collection, tmp_path):
    notes = [esmm.Document(text, text=text) for text in ("a wooden chair", "a red bus", "heavy rain")]
    collection.add(
        [*notes, esmm.Document("art", image=picture(tmp_path / "a.png", 0), text="art")], preset="neural"
    )
    hits = collection.search(text="seat", filter="NOT modalities:image")
    assert hits[0].id == "a wooden chair"
