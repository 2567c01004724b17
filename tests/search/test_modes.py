"""The server's rankings, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import esmm
from esmm.model.surrogate import footrule
from esmm.search import modes
from esmm.store.encoding import to_batch
from tests.samples import clustered, ids, vector

DOCUMENTS = clustered(400)
MODES = ["auto", "space", "similar", "footrule"]


@pytest.fixture(scope="module")
def things(new_collection):
    things = new_collection()
    things.add(DOCUMENTS)
    return things


def ranks(things, documents, modality):
    model = things.searcher.with_live(lambda live: live.model)
    return model.codes(to_batch(documents))[modality].ranks


@settings(max_examples=30)
@given(st.lists(st.floats(-8, 8, width=32), min_size=16, max_size=16))
def test_footrule_scores_equal_numpys(things, numbers):
    query = esmm.Document("query", vectors={"a": numbers})
    asked = ranks(things, [query], "a")[0]
    k = len(asked)
    expected = dict(zip(ids(DOCUMENTS), footrule(asked, ranks(things, DOCUMENTS, "a")).tolist(), strict=True))
    hits = things.search(query, mode="footrule", k=400)
    assert {hit.id: k * (k + 1) - 2 * hit.score for hit in hits} == {
        id: distance for id, distance in expected.items() if distance < k * (k + 1)
    }


def test_similar_finds_the_exact_neighbours(things):
    stored = np.array([vector(document, "a") for document in DOCUMENTS])
    found = 0
    for query in clustered(20, seed=1):
        exact = np.linalg.norm(stored - vector(query, "a"), axis=1).argsort()[:10]
        hits = things.search(vectors={"a": vector(query, "a")}, mode="similar")
        found += len({f"d{n}" for n in exact} & set(ids(hits)))
    assert found >= 190


@pytest.mark.parametrize("mode", ["auto", "similar"])
def test_a_stored_item_finds_its_own_document_first(things, mode):
    for document in DOCUMENTS[:25]:
        for modality in "ab":
            assert (
                things.search(vectors={modality: vector(document, modality)}, mode=mode)[0].id == document.id
            )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("filter", [None, "n:>100", {"term": {"label": "c1"}}])
def test_the_plain_client_ranks_a_request_alike(things, client, mode, filter):
    query = clustered(2, seed=2)[1]
    hits = things.search(query, mode=mode, filter=filter, k=20)
    plain = client.search(**things.request(query, mode=mode, filter=filter, k=20))["hits"]["hits"]
    assert len(hits) == 20
    assert [(hit["_id"], hit["_score"]) for hit in plain] == [(hit.id, hit.score) for hit in hits]
    assert plain[0]["_source"]["label"] == hits[0].meta["label"]


@pytest.mark.parametrize("mode", [*MODES, "dictionary"])
@pytest.mark.parametrize("narrow", [False, True])
def test_feedback_negations_and_pages_rank_alike_too(things, client, monkeypatch, mode, narrow):
    if narrow:
        monkeypatch.setattr(modes, "_SCAN_BELOW", 0)
        monkeypatch.setattr(modes, "_MANY_REFERENCES", 0)
    search = {"like": ["d0", "d1"], "unlike": "d2", "filter": "NOT label:c0", "mode": mode}
    search |= {"returns": "b", "offset": 5, "window": 15, "explain": True}
    hits = things.search(**search)
    plain = client.search(**things.request(**search))["hits"]["hits"]
    assert [(hit["_id"], hit["_score"]) for hit in plain] == [(hit.id, hit.score) for hit in hits]
    assert len(hits) == 10
    assert all(hit.meta["label"] != "c0" and hit.id not in ("d1", "d2") for hit in hits)


def test_a_filter_on_items_is_refused(things):
    inner = {"nested": {"path": "items", "query": {"term": {"items.modality": "a"}}}}
    for filter in ({"bool": {"must_not": inner}}, "NOT items.modality:a"):
        with pytest.raises(esmm.UsageError, match="modalities"):
            things.search(DOCUMENTS[0], filter=filter)


def test_aggregations_count_the_window(things, client):
    request = things.request(DOCUMENTS[0], mode="space", window=50)
    request["body"]["aggs"] = {"labels": {"terms": {"field": "label"}}}
    assert client.search(**request)["aggregations"]["labels"]["buckets"] == [{"key": "c0", "doc_count": 50}]


@pytest.mark.parametrize("mode", MODES)
def test_pages_join_up(things, mode):
    pages = [things.search(DOCUMENTS[3], mode=mode, k=15, offset=offset) for offset in (0, 15, 30)]
    assert [hit.id for page in pages for hit in page] == ids(things.search(DOCUMENTS[3], mode=mode, k=45))


def test_a_page_past_the_window_is_refused(things):
    with pytest.raises(esmm.UsageError, match="--window"):
        things.search(DOCUMENTS[0], offset=95)
    assert len(things.search(DOCUMENTS[0], offset=95, window=200)) == 10


@pytest.mark.parametrize("mode", MODES)
def test_like_leaves_its_own_documents_out(things, mode):
    hits = things.search(like=["d0", "d5"], mode=mode)
    assert {hit.meta["label"] for hit in hits} == {"c0"}
    assert not {"d0", "d5"} & set(ids(hits))


@pytest.mark.parametrize("id", ["nobody", "", "\udcff"])
def test_an_id_that_is_not_there(things, id):
    with pytest.raises(esmm.NotFoundError, match="no document"):
        things.search(like=id)
    assert things.delete(id) == []


def test_one_wrong_query_fails_alone(things):
    good, bad, last = things.search_many([DOCUMENTS[0], esmm.Document("b", vectors={"a": [1]}), DOCUMENTS[1]])
    assert (good[1][0].id, bad.document, last[1][0].id) == ("d0", "b", "d1")


@pytest.mark.parametrize("mode", ["auto", "space"])
def test_weights_choose_between_conflicting_items(things, mode):
    mixed = {"a": vector(DOCUMENTS[0], "a"), "b": vector(DOCUMENTS[1], "b")}
    for modality, label in (("a", "c0"), ("b", "c1")):
        hits = things.search(vectors=mixed, weights={modality: 10}, mode=mode)
        assert [hit.meta["label"] for hit in hits].count(label) >= 9


def test_unlike_pushes_a_class_away(things):
    mixed = {"a": vector(DOCUMENTS[0], "a"), "b": vector(DOCUMENTS[1], "b")}
    for unwanted, label in (("d5", "c1"), ("d6", "c0")):
        hits = things.search(vectors=mixed, unlike=unwanted, mode="space")
        assert {hit.meta["label"] for hit in hits} == {label}


@pytest.mark.parametrize("mode", MODES)
def test_the_explained_shares_add_up_to_the_score(things, mode):
    for hit in things.search(clustered(1, seed=3)[0], mode=mode, explain=True):
        assert sum(hit.why.values()) == pytest.approx(hit.score, rel=1e-4)
        assert ("space" in hit.why) == (mode in ("auto", "space"))


def test_search_many_equals_one_search_at_a_time(things):
    queries = clustered(5, seed=4, prefix="q")
    assert [(id, ids(hits)) for id, hits in things.search_many(queries)] == [
        (query.id, ids(things.search(query))) for query in queries
    ]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"filter": "colour:red"}, "no field 'colour'.*label, n"),
        ({"filter": {"term": {"colour": "red"}}}, "no field 'colour'"),
        ({"filter": "NOT privat:1"}, "no field 'privat'"),
        ({"filter": {"range": {"yaer": {"gt": 3}}}}, "no field 'yaer'"),
        ({"filter": "n>9"}, "write n:>9"),
        ({"filter": "label:a/b"}, "quote a value"),
        ({"filter": "label:big dog"}, "quote a value"),
        ({"filter": ""}, "filter is empty"),
        ({"filter": "label:\udcff"}, "not valid"),
        ({"text": 5}, "must be a string"),
        ({"vectors": np.ones(16)}, "name each vector"),
        ({"k": "2"}, "whole numbers"),
        ({"filter": {"term": {"label": {"valeu": 1}}}}, "filter is wrong"),
        ({"query": {"mathc": {}}}, "query is wrong"),
        ({"min_confidence": 2}, "from 0 to 1"),
        ({"sort": "colour"}, "no field 'colour'"),
        ({"filter": "label:(c0"}, "parentheses"),
        ({"filter": '{"term": '}, "not valid JSON"),
        ({"returns": "mesh"}, "no mesh items"),
        ({"mode": "best"}, "no mode 'best'"),
        ({"k": 0}, "k must be"),
        ({"weights": {"a": -1}}, "--unlike"),
        ({"weights": {"a": 1e40}}, "from 0 to"),
        ({"weights": {"a": "2"}}, "from 0 to"),
        ({"weights": {"a": 0}}, "weight 0"),
        ({"weights": {"z": 2}}, "no z item"),
        ({"options": {"order": 2}}, "no option 'order'"),
        ({"vectors": {"a": [1, 2]}}, "2 numbers.*16 numbers"),
        ({"vectors": {"z": [1, 2]}}, "no z vectors"),
        ({"limit": 3}, "no option 'limit'"),
    ],
)
def test_a_wrong_search_says_what_is_wrong(things, search, message):
    with pytest.raises(esmm.UsageError, match=message):
        things.search(**{"vectors": {"a": vector(DOCUMENTS[0], "a")}} | search)
