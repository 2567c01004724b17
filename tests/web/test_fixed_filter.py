"""Under `serve --filter`, hidden documents cannot be told from absent ones."""

import pytest

import esmm
from tests.web.answers import answer, attached, error, ids

HIDDEN = ("ball", "bell", "secret")


@pytest.fixture(scope="module")
def api(serve, things, demo_files):
    things.add(esmm.Document("bell-99", text="brass bell", meta={"kind": "bell", "secret": 1}), refit=False)
    return serve(things, media=[demo_files], filter="kind:box OR kind:ring", writes=True)


@pytest.mark.parametrize("mode", ["auto", "space", "similar", "footrule"])
@pytest.mark.parametrize("filter", [[], "kind:bell OR kind:box", '{"match_all": {}}'])
def test_searches_keep_to_it(api, client, demo_files, mode, filter):
    fields = {"mode": mode, "filter": filter, "k": 100, "text": "brass wooden"}
    files = attached(demo_files / "things/bell-01.wav", demo_files / "things/box-01.png")
    found = ids(api.post("search", data=fields, files=files))
    assert found
    assert all(id.startswith(("box", "ring")) for id in found)
    request = answer(api.post("request", data=fields, files=files))
    assert [hit["_id"] for hit in client.search(**request)["hits"]["hits"]] == found


def test_counts_facets_and_samples_keep_to_it(api):
    overview = answer(api.get(api.home))
    assert (overview["documents"], overview["modalities"]["mesh"]) == (24, 16)
    assert not any(word in str(overview) for word in HIDDEN)
    sample = answer(api.get("sample?k=100"))
    assert (sample["total"], {each["meta"]["kind"] for each in sample["documents"]}) == (24, {"box", "ring"})
    assert answer(api.get("sample?filter=kind:bell")) == {"documents": [], "total": 0}
    assert "secret" not in error(api.get("search?text=box&filter=colour:red"), 400)


@pytest.mark.parametrize(
    ("method", "url"),
    [
        *(("GET", f"{endpoint}?id=") for endpoint in ("document", "media", "preview")),
        *(("GET", f"{end}?text=box&{role}=") for end in ("search", "request") for role in ("like", "unlike")),
        ("DELETE", "document?id="),
        ("PUT", "document?id="),
    ],
)
def test_a_hidden_document_looks_absent(api, things, method, url):
    hidden, absent = (api.request(method, url + id) for id in ("bell-01", "bell-77"))
    assert hidden.status_code == absent.status_code == (403 if method == "PUT" else 404)
    assert hidden.text == absent.text.replace("bell-77", "bell-01")
    assert things.get("bell-01")


@pytest.mark.parametrize("endpoint", ["search", "request"])
@pytest.mark.parametrize("text", ["{}", "wooden {}"])
def test_a_hidden_word_looks_unknown(api, endpoint, text):
    for ask in (
        lambda words: api.post(endpoint, json={"text": words, "explain": True}),
        lambda words: api.post(endpoint, files={"file": ("a.txt", words.encode())}),
        lambda words: api.post(
            endpoint, data={"text": "ring"}, files={"unlike_file": ("a.txt", words.encode())}
        ),
    ):
        hidden, unknown = (answer(ask(text.format(word))) for word in ("brass", "zebra"))
        assert str(hidden).replace("brass", "zebra") == str(unknown)


def test_a_collection_with_nothing_to_show_is_not_offered(serve, things, new_collection):
    others, unrelated = new_collection(), new_collection()
    others.add(esmm.Document("a", text="bell", meta={"kind": "bell"}))
    unrelated.add(esmm.Document("a", text="bell"))
    api = serve(things, names=[], filter="kind:box")
    offered = answer(api.get(f"{api.root}api/collections"))["collections"]
    assert things.name in offered
    for hidden in (others, unrelated):
        assert hidden.name not in offered
        error(api.get(f"{api.root}api/collections/{hidden.name}/sample"), 404)


def test_a_shown_document_can_be_liked_played_and_deleted(api, things):
    things.add(esmm.Document("box-99", text="wooden box", meta={"kind": "box"}), refit=False)
    assert ids(api.get("search?like=box-99"))[0].startswith("box")
    assert api.get("media?id=box-01").status_code == 200
    assert answer(api.delete("document?id=box-99"))["result"] == "deleted"
