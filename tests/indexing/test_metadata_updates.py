"""`update`, and who wins against a source."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import esmm
from esmm.indexing.report import Missing
from esmm.store import lease
from tests.indexing.helpers import counts, write_manifest
from tests.samples import clustered, ids, picture


def test_fields_are_set_and_removed_for_many_ids_at_once(collection):
    documents = clustered(20)
    collection.add(documents)
    changes = {"d0": {"n": None, "stock": 3}, "d1": {"n": 1}, "nobody": {"n": 1}, "d2": {"n": 2**70}}
    report = collection.update_many(changes)
    assert counts(report) == (0, 1, 1, 0, 2)
    assert {each.document: isinstance(each, Missing) for each in report.failed} == {
        "nobody": True,
        "d2": False,
    }
    assert [(hit.id, hit.meta) for hit in collection.search(documents[5], filter="stock:3")] == [
        ("d0", {"label": "c0", "stock": 3})
    ]
    assert not collection.search(documents[0], filter="n:0")
    assert collection.add(documents[0]).updated == 1
    assert collection.get("d0").meta == documents[0].meta


def test_an_update_stays_until_the_source_changes_that_field(collection, new_collection, tmp_path):
    rows = [{"id": str(n), "text": f"lamp {n}", "price": 10, "stock": 5, "old": True} for n in range(3)]
    manifest = write_manifest(tmp_path / "list.jsonl", rows)
    collection.add(manifest)
    collection.update_many({"0": {"price": 9, "stock": 4, "old": None, "stars": 5}})
    assert counts(collection.add(manifest)) == (0, 0, 3, 0, 0)

    collection.export(tmp_path / "all.jsonl")
    copy = new_collection()
    copy.add(tmp_path / "all.jsonl")
    rows[0] |= {"price": 12, "text": "brass lamp"}
    write_manifest(manifest, rows)
    for each in (collection, copy):
        assert counts(each.add(manifest)) == (0, 1, 2, 0, 0)
        assert each.get("0").meta == {"price": 12, "stock": 4, "stars": 5}


@pytest.mark.slow
def test_facts_follow_their_file_and_updates_outlive_describing(collection, photos):
    collection.add(photos)
    collection.update_many({"photos/1": {"stars": 5}})
    picture(photos / "1.png", 1, size=80)
    collection.add(photos)
    collection.fit(descriptors={"image": "histogram"})
    meta = collection.get("photos/1").meta
    assert (meta["stars"], meta["width"]) == (5, 80)
    assert ids(collection.search(photos / "2.png", filter="width:>64")) == ["photos/1"]


def test_concurrent_updates_of_one_document_are_all_kept(collection, client):
    collection.add(clustered(5))

    def update(n):
        return esmm.Collection(collection.name, client).update_many({"d0": {f"f{n}": n}}).updated

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(update, range(6))) == [1] * 6
    assert collection.get("d0").meta == {"label": "c0", "n": 0} | {f"f{n}": n for n in range(6)}


def test_a_write_does_not_wait_for_a_running_fit(collection):
    documents = clustered(40)
    collection.add(documents[:10])
    with lease.lease(collection.namespace):
        report = collection.add(documents)
        assert (report.added, report.fitted) == (30, False)
    assert collection.indexer.refit_if_due()
