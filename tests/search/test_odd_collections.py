"""Collections that are tiny, repetitive, disconnected or narrowly filtered."""

import numpy as np
import pytest

import esmm
from tests.samples import clustered, ids, vector

MODES = ["auto", "space", "similar"]


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_collections(collection, count, method):
    documents = clustered(count)
    collection.add(documents, method=method)
    for document in documents:
        query = {"a": vector(document, "a")}
        for mode in [*MODES, "footrule"]:
            hits = collection.search(vectors=query, mode=mode)
            assert len(hits) == count
            assert hits[0].id == document.id or mode == "space"


@pytest.fixture(scope="module", params=[4_500, 20_000], ids=["exact", "hnsw"])
def crowd(request, new_collection):
    """Ordinary documents, and 500 copies of one more."""
    documents = clustered(request.param, {"a": 16}, classes=20)
    copies = [esmm.Document(f"copy{n}", vectors={"a": np.ones(16)}) for n in range(500)]
    crowd = new_collection()
    crowd.add(copies + documents)
    return crowd, documents


@pytest.mark.parametrize("mode", MODES)
def test_copies_hide_nothing(crowd, mode):
    collection, documents = crowd
    hits = collection.search(vectors={"a": np.ones(16)}, mode=mode, k=2000)
    assert len(set(ids(hits))) == 2000
    missed = 500 - sum(id.startswith("copy") for id in ids(hits)[:520])
    assert missed <= (10 if mode == "space" and len(documents) > 10_000 else 0)  # HNSW is approximate
    for document in documents[:20]:
        assert collection.search(document, mode=mode)[0].meta["label"] == document.meta["label"]


@pytest.mark.parametrize("mode", MODES)
def test_a_filter_that_keeps_three(crowd, mode):
    collection, documents = crowd
    hits = collection.search(documents[0], mode=mode, filter="n:(7 OR 1234 OR 4321)")
    assert sorted(ids(hits)) == ["d1234", "d4321", "d7"]


@pytest.mark.parametrize("mode", ["auto", "similar"])
def test_own_document_first_in_a_crowd(crowd, mode):
    collection, documents = crowd
    assert [collection.search(each, mode=mode)[0].id for each in documents[:50]] == ids(documents[:50])


@pytest.mark.parametrize("mode", MODES)
def test_an_applications_request_ranks_alike_in_a_crowd(crowd, client, mode):
    collection, documents = crowd
    for query in [*documents[:20], esmm.Document("copy", vectors={"a": np.ones(16)})]:
        plain = client.search(**collection.request(query, mode=mode))["hits"]["hits"]
        assert [hit["_id"] for hit in plain] == ids(collection.search(query, mode=mode))


def test_any_stored_item_of_a_mixed_query_brings_its_document_first(collection):
    documents = clustered(10_001)
    collection.add(documents)
    for n, stranger in enumerate(clustered(10, seed=5)):
        hits = collection.search(vectors={"a": vector(stranger, "a"), "b": vector(documents[n + 1], "b")})
        assert hits[0].id == f"d{n + 1}"


def test_unlinked_groups_are_kept_apart(collection):
    first, second = clustered(40, {"a": 16}, prefix="a"), clustered(40, {"b": 12}, prefix="b")
    collection.add(first + second)
    hits = collection.search(first[0], k=80)
    assert sorted(ids(hits)) == sorted(ids(first))
    assert {hit.meta["label"] for hit in hits[:8]} == {"c0"}
    across = collection.search(first[0], returns="b")
    assert across == []
    assert "nothing links a to b" in across.notes[0]
    assert collection.status()["links"] == [{"between": ["a", "b"], "strength": 0, "joint": False}]


def test_a_document_with_200_items(collection):
    rng = np.random.default_rng(0)
    album = rng.normal(size=(200, 16)) * 3
    collection.add([*clustered(50), esmm.Document("album", vectors={"a": album})])
    assert collection.status()["items"] == {"a": 250, "b": 50}
    for mode in ("auto", "similar", "footrule"):
        assert collection.search(vectors={"a": album[137]}, mode=mode)[0].id == "album"
        assert collection.search(vectors={"a": album}, mode=mode)[0].id == "album"
        assert collection.search(like="album", mode=mode)


def test_candidates_from_shared_references_keep_the_nearest(collection):
    collection.add(clustered(6000, {"a": 16}, classes=3))
    queries = clustered(50, {"a": 16}, classes=3, seed=1)
    narrow, wide = ({"mode": "similar", "window": window} for window in (10, 3000))
    assert "esmm.near" in str(collection.request(queries[0], **narrow))
    assert "esmm.near" not in str(collection.request(queries[0], **wide))
    pairs = zip(
        collection.search_many(queries, **narrow), collection.search_many(queries, **wide), strict=True
    )
    assert np.mean([len(set(ids(some)) & set(ids(every))) for (_, some), (_, every) in pairs]) >= 9.5
