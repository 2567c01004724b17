"""Collections and exports of format 1 open whole. Their files no longer exist, and their models are not there."""

import base64
import json

import pytest

import esmm
from esmm.descriptors.toolkit import Toolkit
from esmm.packing import unpack
from esmm.store.generations import FORMAT
from tests.faults.states import assert_tidy
from tests.formats.restoring import fixture_text, restore
from tests.samples import ids, picture, vector

SETTINGS = {
    "default": {"method": "default", "learn_from": "label", "sis": False},
    "paper": {"method": "paper", "options": {"k": "4", "l": "3"}, "dimensions": 3},
    "sis": {"sis": True, "descriptors": {"image": "cedd@1", "text": "words@1"}},
    "neural": {"descriptors": {"image": "neural-image@1", "text": "neural-text@1"}},
}


def assert_whole(collection, records):
    """Each document has the metadata, source, thumbnail and items that format 1 held."""
    for id, record in records.items():
        document, own = collection.get(id), record["esmm"]
        assert document.meta == json.loads(base64.b64decode(own["card"]))[1]
        assert (document.source, document.origin) == (own["source"], own["origin"])
        assert document.thumbnail == record.get("thumbnail")
        for item, stored in zip(document.items, record["items"], strict=True):
            assert item.vector.tobytes() == unpack(stored["vector"]).tobytes()
            assert item.implied == stored.get("implied", False)
            assert (item.regions is None) == ("regions" not in stored)
            for name in ("modality", "path", "text", "start", "descriptor", "stamp"):
                assert getattr(item, name) == stored.get(name)


@pytest.mark.parametrize("fixture", SETTINGS)
def test_a_fit_migrates_without_files_or_weights(collection, fixture, monkeypatch):
    records = restore(collection, fixture)
    with pytest.raises(esmm.Error, match=f"run `esmm fit {collection.name}`"):
        collection.search(like=min(records))
    with monkeypatch.context() as patch:
        patch.setattr(Toolkit, "prepared", lambda *_: pytest.fail("a descriptor was started"))
        collection.fit()
    status = collection.status()
    assert status | SETTINGS[fixture] == status
    assert (status["format"], status["documents"], status["refit_due"]) == (FORMAT, len(records), None)
    assert_whole(collection, records)
    assert_tidy(collection)
    assert collection.search(like=min(records))
    if fixture == "sis":
        assert set(ids(collection.search(text="blue", mode="sis", k=4))) == {f"blue-{n}" for n in range(4)}


def test_before_it_migrates_a_collection_can_be_read_and_dropped(collection, run, tmp_path):
    records = restore(collection, "default")
    assert_whole(collection, records)
    assert collection.export(tmp_path / "all.jsonl") == len(records)
    assert collection.name in run("list").stdout
    assert f"esmm fit {collection.name}" in run("search", collection.name, "--text", "lamp", status=1).stderr
    collection.drop()
    assert not collection.client.indices.resolve_index(name=f"esmm-{collection.name}.*")["indices"]


def test_an_export_reads_back(collection, tmp_path):
    (tmp_path / "all.jsonl").write_text(fixture_text("export.jsonl"), "utf-8")
    report = collection.add(tmp_path / "all.jsonl")
    indices = json.loads(fixture_text("default.json"))
    records = next(held["documents"] for index, held in indices.items() if ".data-" in index)
    assert (report.added, report.failed) == (len(records), [])
    assert_whole(collection, records)
    assert collection.search(text="XK-4471")[0].id == "sku-1"


def test_indexing_migrates_first(collection, tmp_path):
    records = restore(collection, "default")
    report = collection.add(esmm.Document("new", image=picture(tmp_path / "new.png", 0), text="a brass lamp"))
    assert (report.added, report.fitted, report.failed) == (1, True, [])
    assert_whole(collection, records)
    assert set(ids(collection.search(text="lamp", k=3))) == {"sku-1", "sku-2", "new"}
    assert ids(collection.search(text="lamp", filter="price:>100")) == ["sku-2"]


def test_a_rollback_to_format_1_fits_again_with_its_settings(collection):
    records = restore(collection, "paper")
    collection.fit(method="default")
    collection.rollback()
    status = collection.status()
    assert status | SETTINGS["paper"] == status
    assert status["format"] == FORMAT
    assert_whole(collection, records)
    assert collection.search(vectors={"a": vector(collection.get("v1"), "a")})[0].meta["label"] == "c1"


def test_status_says_that_a_fit_is_due(collection, run):
    records = restore(collection, "sis")
    status = collection.status()
    assert (status["format"], status["documents"]) == (1, len(records))
    assert "earlier" in status["refit_due"]
    assert "earlier" in run("status", collection.name).stdout
