"""Refits, rollbacks, and what happens to searches and writes meanwhile."""

import shutil

import numpy as np
import pytest
from elasticsearch import NotFoundError

import esmm
from esmm.store import catalog, reading, switching
from tests.samples import clustered, ids, picture, vector


def indices(collection):
    found = collection.client.indices.resolve_index(name=f"esmm-{collection.name}*")["indices"]
    return sorted(index["name"].split(".")[1].split("-")[0] for index in found)


def test_a_long_lived_collection_follows_a_refit_and_a_stale_request_fails(collection, client):
    documents = clustered(60)
    collection.add(documents)
    before, request = ids(collection.search(documents[0])), collection.request(documents[0])
    esmm.Collection(collection.name, client).fit()
    assert ids(collection.search(documents[0])) == before
    with pytest.raises(NotFoundError):
        client.search(**request)
    assert indices(collection) == ["data", "models"]


def test_rollback_keeps_later_documents(collection):
    documents = clustered(100)
    collection.add(documents[:30])
    first = collection.request(documents[0])["body"]
    with pytest.raises(esmm.Error, match="no former model"):
        collection.rollback()
    assert collection.add(documents).fitted
    assert collection.request(documents[0])["body"] != first
    collection.rollback()
    assert collection.request(documents[0])["body"] == first
    assert collection.search(documents[99])[0].id == "d99"
    assert not collection.add(documents).fitted
    assert collection.status()["generation"] == 1
    collection.fit()
    assert collection.status()["generation"] == 3


def test_a_refit_is_due_after_rolling_back_to_before_a_modality(collection):
    collection.add(clustered(20))
    assert collection.add(clustered(5, {"c": 5}, prefix="n")).fitted
    collection.rollback()
    assert collection.status()["refit_due"] == "it has gained c items"


@pytest.mark.parametrize("step", ["begin", "freeze"])
def test_writes_during_a_fit_reach_the_new_generation(collection, client, monkeypatch, step):
    collection.add(clustered(50))
    other, real = esmm.Collection(collection.name, client), getattr(switching, step)

    def write_first(*arguments):
        edited = clustered(2)[1]
        edited.meta["fresh"] = "yes"
        other.add([edited, *clustered(3, {"a": 16, "c": 4}, prefix="late")], refit=False)
        other.delete("d7")
        real(*arguments)

    monkeypatch.setattr(switching, step, write_first)
    collection.fit()
    assert (collection.status()["documents"], collection.status()["generation"]) == (52, 2)
    assert ids(collection.search(like="late0", filter="fresh:yes")) == ["d1"]
    assert "gained c" in collection.status()["refit_due"]


def test_a_fit_that_dies_while_writes_are_frozen_is_undone(collection, monkeypatch):
    collection.add(clustered(20))

    def die(*arguments):
        monkeypatch.setattr(switching, "tidy", lambda namespace: None)
        raise KeyboardInterrupt

    monkeypatch.setattr(switching, "switch", die)
    with pytest.raises(KeyboardInterrupt):
        collection.fit()
    monkeypatch.undo()
    assert collection.namespace.survey().frozen
    assert collection.add(clustered(21)).added == 1
    assert indices(collection) == ["data", "models"]
    assert collection.status()["documents"] == 21


def test_an_overtaken_fit_cannot_switch(collection, monkeypatch):
    collection.add(clustered(20))
    real = switching.switch

    def thawed_first(old, new):
        switching._thaw(old.namespace, old.namespace.survey())
        real(old, new)

    monkeypatch.setattr(switching, "switch", thawed_first)
    with pytest.raises(esmm.Error, match="another process"):
        collection.fit()
    assert (collection.status()["generation"], indices(collection)) == (1, ["data", "models"])


def test_a_change_of_descriptor_reads_the_media_again(collection, tmp_path):
    files = [picture(tmp_path / f"photos/{n}.png", n) for n in range(6)]
    collection.add(tmp_path / "photos")
    classic = collection.status()["descriptors"]["image"]
    files[0].rename(tmp_path / "away.png")
    with pytest.raises(esmm.Error, match=r"0\.png.*nothing was changed"):
        collection.add(tmp_path / "photos", descriptors={"image": "histogram"})
    assert collection.status()["descriptors"]["image"] == classic

    collection.add(tmp_path / "photos", descriptors={"image": "histogram"}, prune=True)
    assert collection.status()["descriptors"]["image"].startswith("histogram@")
    assert collection.add(tmp_path / "photos").unchanged == 5
    assert collection.search(files[3])[0].id == "photos/3"
    collection.rollback()
    assert collection.status()["descriptors"]["image"] == classic
    assert collection.search(files[3])[0].id == "photos/3"


def test_an_export_reads_back_whole_without_the_media(new_collection, demo_files, tmp_path):
    shutil.copytree(
        demo_files / "things", tmp_path / "things", ignore=shutil.ignore_patterns("ring*", "ball*")
    )
    original, copy = new_collection(), new_collection()
    original.add(
        tmp_path / "things", [esmm.Document("own", vectors={"v": [1, 2.5]}, meta={"text": 1, "id": [2]})]
    )
    assert original.export(tmp_path / "all.jsonl") == 25
    shutil.rmtree(tmp_path / "things")
    assert copy.add(tmp_path / "all.jsonl").added == 25
    assert copy.add(tmp_path / "all.jsonl").unchanged == 25
    copy.export(tmp_path / "again.jsonl")
    assert sorted((tmp_path / "again.jsonl").read_text().splitlines()) == sorted(
        (tmp_path / "all.jsonl").read_text().splitlines()
    )
    assert ids(copy.search(demo_files / "ding.wav")) == ids(original.search(demo_files / "ding.wav"))


def test_learning_from_a_field_joins_what_nothing_else_links(collection):
    first, second = clustered(60, {"a": 16}, prefix="a"), clustered(60, {"b": 12}, prefix="b")
    with pytest.raises(esmm.UsageError, match="'lable'"):
        collection.add(first + second, learn_from="lable")
    collection.add(first + second, learn_from="label")
    hits = collection.search(vectors={"a": vector(clustered(3, {"a": 16}, seed=9)[2], "a")}, returns="b")
    assert {hit.meta["label"] for hit in hits} == {"c2"}


def test_drop_touches_only_the_collections_own_indices(collection, client):
    collection.add(clustered(3))
    neighbour = esmm.Collection(f"{collection.name}-2", client)
    neighbour.add(clustered(3))
    stranger = f"esmm-{collection.name}.data-of-ours"
    client.indices.create(index=stranger)
    try:
        collection.drop()
        assert client.indices.exists(index=stranger)
        assert neighbour.status()["documents"] == 3
    finally:
        client.indices.delete(index=stranger)
        neighbour.drop()
    assert indices(collection) == []
    with pytest.raises(esmm.NotFoundError):
        collection.search(vectors={"a": np.ones(16)})


def test_a_newer_format_is_refused(collection, client):
    collection.add(clustered(3))
    catalog.merge(collection.namespace, collection.namespace.survey().live, {"format": 99})
    with pytest.raises(esmm.Error, match=r"format 99.*upgrade"):
        esmm.Collection(collection.name, client).status()


def test_a_deleted_alias_is_restored_by_a_fit_or_a_run(collection, client):
    collection.add(clustered(5))
    alias = f"esmm-{collection.name}"
    for mend in (collection.fit, lambda: collection.add([])):
        client.indices.delete_alias(index=f"{alias}.data-*", name=alias)
        mend()
        assert client.count(index=alias)["count"] == 5


@pytest.mark.slow
def test_a_scan_gives_each_document_once_whatever_its_size_or_shard(collection):
    documents = clustered(1100, {"a": 16})
    documents[7].meta["long"] = "é" * 1_100_000
    collection.add(documents, shards=3)
    scanned = reading.of_live(
        collection.namespace, lambda *index: [each for each, _ in reading.scan_documents(*index)]
    )
    assert len(scanned) == 1100
    assert {each.id: each.meta for each in scanned} == {each.id: each.meta for each in documents}
