import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import esmm
from esmm.indexing.indexer import Indexer
from esmm.store import added
from esmm.store.connection import connect
from esmm.web import writing
from tests.web.answers import answer, attached, error, ids


@pytest.fixture(scope="module")
def api(serve, things):
    return serve(things, writes=True)


def kept(collection):
    return sorted(path.name for path in (added.root() / collection.name).rglob("*") if path.is_file())


def test_adding_replacing_and_deleting(api, things, demo_files):
    where, name = {"id": "new/bell?"}, "Tür & Tor (v1.2), 50%.wav"
    sound = [("file", (name, (demo_files / "ding.wav").read_bytes()))]
    in_url, form = where | {"text": "doorbell"}, {"meta": '{"kind": "bell"}'}
    assert answer(api.put("document", params=in_url, data=form, files=sound))["result"] == "added"
    [hit] = answer(api.post("search?k=1", files=sound))["hits"]
    assert (hit["id"], hit["meta"], hit["text"]) == (where["id"], {"kind": "bell"}, "doorbell")
    assert hit["items"][0]["name"] == name
    assert api.get("media", params=where).content == sound[0][1][1]

    picture = attached(demo_files / "things/bell-01.png")
    assert "bad.obj" in error(
        api.put("document", params=where, files=[*picture, ("file", ("bad.obj", b"?"))]), 422
    )
    assert kept(things) == [name]
    assert things.get(where["id"]).modalities == ["audio", "text"]
    assert answer(api.put("document", params=where, files=picture))["result"] == "updated"
    assert "another source" in error(api.put("document?id=bell-01", files=sound), 409)
    assert error(api.put("document?id=empty", json={}), 400).startswith("document 'empty': it has no file")
    assert kept(things) == ["bell-01.png"]

    assert answer(api.delete("document", params=where))["result"] == "deleted"
    error(api.delete("document", params=where), 404)
    assert kept(things) == []


def test_added_files_go_with_their_documents_however_those_go(serve, collection, run, proxy):
    collection.add(esmm.Document("first", text="bell"))
    api = serve(collection, writes=True)
    for id in "abc":
        answer(api.put("document", params={"id": id}, files={"file": (f"{id}.txt", b"a brass bell")}))
    run("delete", collection.name, "a")
    assert kept(collection) == ["b.txt", "c.txt"]
    assert proxy.url != os.environ["ELASTICSEARCH_URL"]
    answer(serve(collection, cluster=connect([proxy.url]), writes=True).delete("document?id=b"))
    assert kept(collection) == ["c.txt"]

    elsewhere = added.new_folder(collection.namespace)  # of a collection by this name on another cluster
    elsewhere.mkdir()
    (elsewhere / "other.txt").write_text("bell")
    collection.drop()
    assert kept(collection) == ["other.txt"]


def test_a_patch_changes_metadata_of_any_source(api, things):
    assert answer(api.patch("document?id=ball-01", json={"meta": {"stock": 3}}))["result"] == "updated"
    assert answer(api.patch("document?id=ball-01", json={"meta": {"stock": 3}}))["result"] == "unchanged"
    assert ids(api.get("search?text=ball&filter=stock:3")) == ["ball-01"]
    answer(api.patch("document?id=ball-01", json={"meta": {"stock": None}}))
    assert things.get("ball-01").meta == {"kind": "ball"}
    error(api.patch("document?id=nobody", json={"meta": {"stock": 3}}), 404)
    error(api.patch("document?id=ball-01", json={"text": "bell"}), 400)


def test_bulk_operations_keep_their_order_and_fail_one_by_one(api, things):
    operations = [
        ({"action": "update", "id": "x", "meta": {"n": 0}}, 404),
        ({"action": "put", "id": "x", "text": "gong", "meta": {"n": 1}}, "added"),
        ({"action": "put", "id": "y", "text": "gong"}, "added"),
        ({"action": "update", "id": "x", "meta": {"n": 2}}, "updated"),
        ({"action": "delete", "id": "y"}, "deleted"),
        ({"action": "put", "id": "box-01", "text": "gong"}, 409),
        ({"action": "put", "id": "z", "vectors": {"image": [1, 2]}}, 400),
        ({"action": "update", "id": "x", "text": "drum"}, 400),
    ]
    reply = answer(api.post("bulk", json={"operations": [operation for operation, _ in operations]}))
    assert [each.get("result") or each["status"] for each in reply["results"]] == [
        each for _, each in operations
    ]
    assert reply["failed"] == 4
    assert ids(api.get("search?text=gong&filter=n:2")) == ["x"]
    assert things.delete("x", "y", "z") == ["x"]
    assert "operations.0.action" in error(
        api.post("bulk", json={"operations": [{"action": "add", "id": "x"}]}), 400
    )


def test_writes_that_arrive_together_each_get_their_own_answer(api, things):
    def patch(n):
        return api.patch(
            "document", params={"id": "ring-01" if n % 3 else f"nobody-{n}"}, json={"meta": {f"n{n % 5}": n}}
        )

    with ThreadPoolExecutor(15) as clients:
        assert [reply.status_code for reply in clients.map(patch, range(15))] == [404, 200, 200] * 5
    assert things.get("ring-01").meta.keys() == {"kind", "n0", "n1", "n2", "n3", "n4"}


def test_a_write_neither_waits_for_a_refit_nor_fails_with_it(serve, collection, monkeypatch, caplog):
    collection.add(esmm.Document("first", text="bell"))
    api, begun, released = serve(collection, writes=True), threading.Event(), threading.Event()

    def stuck(indexer):
        begun.set()
        released.wait(120)
        monkeypatch.setattr(Indexer, "refit_if_due", refit)
        raise esmm.Error("the fit failed")

    refit, first = Indexer.refit_if_due, collection.namespace.survey().live
    monkeypatch.setattr(writing, "_REFIT_PAUSE", 0)
    monkeypatch.setattr(Indexer, "refit_if_due", stuck)
    many = [{"action": "put", "id": str(n), "text": f"bell number{n % 7}"} for n in range(60)]
    assert not answer(api.post("bulk", json={"operations": many}))["failed"]
    assert begun.wait(120)
    assert answer(api.put("document?id=late", json={"text": "gong"}))["result"] == "added"
    assert f'esmm_refit_due{{collection="{collection.name}"}} 1' in api.get(f"{api.root}metrics").text
    released.set()
    for _ in range(1200):
        if (survey := collection.namespace.survey()).live != first and len(survey.aliases) == 1:
            break
        time.sleep(0.1)
    assert survey.live != first
    assert "the fit failed" in caplog.text


def test_a_write_whose_answer_is_lost_says_so_and_keeps_its_file(serve, collection, proxy):
    collection.add(esmm.Document("first", text="bell"))
    api = serve(collection, cluster=proxy.client, writes=True)

    def losing_the_answer(request):
        reply = proxy.forward(request)
        return (
            (500, json.dumps({"error": {"type": "lost"}}).encode())
            if request.path.endswith("/_bulk")
            else reply
        )

    proxy.handle = losing_the_answer
    file = {"file": ("a.txt", b"a gong")}
    assert "may or may not have been stored" in error(api.put("document?id=a", files=file), 503)
    assert kept(collection) == ["a.txt"]
    proxy.handle = proxy.forward
    answer(api.put("document?id=a", files=file))
    assert kept(collection) == ["a.txt"]
    assert api.get("media?id=a").content == b"a gong"
