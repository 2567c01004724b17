"""`auto` finds the very thing as well as its kind, alike on any cluster."""

import numpy as np
import pytest

import esmm
from esmm.descriptors.toolkit import Toolkit
from esmm.store.connection import Cluster
from tests.samples import clustered, ids, vector

COLOURS = ["red", "green", "blue", "black", "white", "pink", "brown"]


def products(count):
    """Every fourth has no title."""
    documents = clustered(count, {"photo": 24})
    for n, document in enumerate(documents):
        if n % 4:
            document.items.append(
                esmm.Item("text", text=f"{COLOURS[n % 7]} thing{'abcde'[n % 5]} model {n % 53}")
            )
    return documents


DOCUMENTS = products(900)


def altered(document):
    return {
        "photo": vector(document, "photo") + np.random.default_rng(int(document.id[1:])).normal(0, 0.3, 24)
    }


@pytest.fixture(scope="module")
def shop(new_collection):
    shop = new_collection()
    shop.add(DOCUMENTS)
    return shop


def test_an_altered_item_finds_its_document_and_then_its_kind(shop):
    for document in DOCUMENTS[:20]:
        hits = shop.search(vectors=altered(document))
        assert hits[0].id == document.id
        assert {hit.meta["label"] for hit in hits} == {document.meta["label"]}


def test_a_right_word_never_loses_the_document_even_if_it_has_no_title(shop):
    for n, document in enumerate(DOCUMENTS[:28]):
        assert shop.search(vectors=altered(document), text=COLOURS[n % 7])[0].id == document.id


def test_an_id_that_is_a_plain_word_does_not_decide_beside_an_item(shop):
    assert shop.search(vectors=altered(DOCUMENTS[5]), text="d9")[0].id == "d5"
    assert shop.search(text="d9")[0].id == "d9"


def test_a_word_beside_an_item_prefers_the_documents_that_have_it(shop):
    hits = shop.search(vectors=altered(clustered(1, {"photo": 24}, seed=9)[0]), text="pink")
    assert {hit.meta["label"] for hit in hits} == {"c0"}
    assert sum(hit.meta["n"] % 7 == COLOURS.index("pink") for hit in hits) >= 5


def test_three_shards_rank_as_one(shop, new_collection):
    sharded = new_collection()
    sharded.add(DOCUMENTS, shards=3)
    for each in (shop, sharded):
        each.add(esmm.Document(f"late{n}", text="quokka " + "fur " * n) for n in range(5))
    searches = [
        {"text": "red thinga"},
        {"text": "modle 7"},
        {"text": "quokka"},
        {"vectors": altered(DOCUMENTS[5])},
    ]
    for search in [*searches, {"vectors": altered(DOCUMENTS[6]), "text": "blue", "filter": "n:>3"}]:
        one, three = (each.search(**search, k=30) for each in (shop, sharded))
        assert ids(one) == ids(three)
        assert [hit.score for hit in one] == pytest.approx([hit.score for hit in three], rel=1e-4)


def test_one_modality_finds_the_very_document_that_has_only_the_other(collection):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(1500, 20))
    left, right = (hidden @ rng.normal(size=(20, 30)) + rng.normal(0, 0.5, (1500, 30)) for _ in range(2))
    collection.add(
        esmm.Document(n, vectors={"left": left[n] if n % 5 else None, "right": right[n]}) for n in range(1500)
    )
    queries = [esmm.Document(n, vectors={"left": left[n]}) for n in range(0, 250, 5)]
    results = collection.search_many(queries, filter="NOT modalities:left")
    assert np.mean([hits[0].id == id for id, hits in results]) > 0.9


def as_on_9_2(query):
    """A `knn` query on a flat field is an exact `should` clause there, which every filtered document matches."""
    if isinstance(query, list):
        return list(map(as_on_9_2, query))
    if not isinstance(query, dict):
        return query
    if isinstance(knn := query.get("knn"), dict):
        everything = {"constant_score": {"filter": {"match_all": {}}, "boost": 0}}
        exact = {"knn": knn | {"k": 10_000, "num_candidates": 10_000}}
        passing = [] if knn["field"].startswith("items.") else knn.get("filter", [])
        return {"bool": {"must": everything, "should": exact, "filter": passing}}
    return {name: as_on_9_2(value) for name, value in query.items()}


def test_documents_without_the_vector_stay_out_on_elasticsearch_9_2(collection, monkeypatch):
    first, second = clustered(30, {"a": 16}, prefix="a"), clustered(30, {"b": 12}, prefix="b")
    collection.add(first + second)
    expected = {
        mode: ids(collection.search(first[0], mode=mode, k=60)) for mode in ("auto", "space", "similar")
    }
    call, sent = Cluster.call, []

    def imitated(self, method, path, body=None, **options):
        sent.append(isinstance(body, dict) and as_on_9_2(body) != body)
        return call(self, method, path, as_on_9_2(body), **options)

    monkeypatch.setattr(Cluster, "call", imitated)
    assert {mode: ids(collection.search(first[0], mode=mode, k=60)) for mode in expected} == expected
    assert sum(sent) == 3 and all(len(each) == 30 for each in expected.values())


def test_a_file_is_its_own_copy_where_the_descriptor_rounds_otherwise(collection, demo_files, monkeypatch):
    collection.add(demo_files / "things")
    real = Toolkit.vectors
    monkeypatch.setattr(Toolkit, "vectors", lambda *given: [each * 1.000001 for each in real(*given)])
    hit = collection.search(demo_files / "things/box-01.obj", explain=True)[0]
    assert (hit.id, hit.why["same item"]) == ("things/box-01", 1000)
