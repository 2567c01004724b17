"""A scheduled run loses nothing while an operator closes, hides or restores a collection's indices."""

import re

import pytest

import esmm
from esmm.store.layout import collection_names
from tests.samples import clustered


@pytest.fixture
def index(collection):
    collection.add(clustered(10))
    return collection.namespace.of("data", collection.namespace.survey().live)


def documents_in(collection):
    return esmm.Collection(collection.name, collection.client).status()["documents"]


def test_a_closed_index_keeps_its_model(collection, client, index):
    client.indices.close(index=index)
    with pytest.raises(esmm.Error, match="is closed"):
        collection.add(clustered(2))
    assert collection.name in collection_names(collection.namespace.cluster)
    client.indices.open(index=index)
    assert documents_in(collection) == 10


@pytest.mark.parametrize("fault", ["closed", "not available"])
def test_one_broken_collection_does_not_hide_the_others(new_collection, client, run, fault):
    whole, broken = new_collection(), new_collection()
    for each in (whole, broken):
        each.add(clustered(10))
    index = broken.namespace.of("data", broken.namespace.survey().live)
    if fault == "closed":
        client.indices.close(index=index)
    else:
        aliases = client.indices.get_alias(index=index)[index]["aliases"]
        client.indices.delete(index=index)
        nowhere = {"index.routing.allocation.require._name": "absent"}
        client.indices.create(index=index, settings=nowhere, aliases=aliases, wait_for_active_shards=0)
    try:
        result = run("list", status=3)
    finally:
        broken.drop()
    assert whole.name in result.stdout
    assert re.search(f"{broken.name}: .*{fault}", result.stderr)


def test_a_deleted_alias_comes_back_with_the_next_fit(collection, client, index):
    client.indices.delete_alias(index=index, name=collection.namespace.alias)
    assert collection.search(like="d1", filter="n:>5")
    collection.fit()
    assert client.count(index=collection.namespace.alias)["count"] == documents_in(collection) == 10


def test_a_hidden_index_is_still_the_collection(collection, client, index):
    client.indices.put_settings(index=index, settings={"index.hidden": True})
    assert collection.add(clustered(2)).unchanged == 2


def test_an_index_without_its_aliases_is_not_replaced(collection, client, index):
    aliases = client.indices.get_alias(index=index)[index]["aliases"]
    client.indices.delete_alias(index=index, name="*")
    with pytest.raises(esmm.Error, match="lost its aliases"):
        collection.add(clustered(2))
    for name, options in aliases.items():
        client.indices.put_alias(index=index, name=name, **options)
    assert documents_in(collection) == 10


def test_an_index_restored_beside_the_live_one_is_no_leftover(collection, client, index):
    restored = collection.namespace.of("data", "0-0")
    client.indices.create(index=restored)
    collection.fit()
    assert client.indices.exists(index=restored)
    assert not client.indices.exists(index=index)


def test_a_models_index_without_its_alias_is_named(collection, client):
    client.indices.create(index=collection.namespace.models)
    try:
        with pytest.raises(esmm.Error, match="lacks the alias"):
            collection.add(clustered(2))
    finally:
        client.indices.delete(index=collection.namespace.models)


def test_the_documents_outlive_their_model(collection, client, index, tmp_path):
    client.indices.delete(index=collection.namespace.models)
    with pytest.raises(esmm.Error, match="or export"):
        documents_in(collection)
    collection.export(tmp_path / "all.jsonl")
    collection.drop()
    assert collection.add(tmp_path / "all.jsonl").added == 10
