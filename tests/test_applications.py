"""A collection inside a service: forked workers, asyncio, queries from memory, and outages."""

import asyncio
import io
import os
import threading
import time
import unicodedata

import pytest
from elasticsearch import AsyncElasticsearch, Elasticsearch
from PIL import Image

import esmm
from esmm.descriptors.registry import modality_of
from esmm.search.in_memory import ending_of
from esmm.store.connection import connect
from esmm.store.deadlines import within
from tests.data import DATA, needs_data
from tests.faults.proxy import busy, proxied
from tests.samples import ids


def document(id, n, tenant=0):
    return esmm.Document(id, vectors={"v": [1, n, n * n]}, meta={"tenant": tenant})


def client_of(kind, url=None, **options):
    return kind(url or os.environ["ELASTICSEARCH_URL"].split(","), headers=connect()._headers, **options)


@pytest.fixture(scope="module")
def tenants(new_collection):
    tenants = new_collection()
    tenants.add(document(f"d{n}", n, n % 4) for n in range(20))
    return tenants


@pytest.fixture
def proxy(client):
    with proxied(os.environ["ELASTICSEARCH_URL"].split(",")[0]) as proxy:
        yield proxy


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_get_their_own_replies(tenants):
    own = client_of(Elasticsearch)
    own.count(index=f"esmm-{tenants.name}")
    shared = esmm.Collection(tenants.name, own)
    shared.search(like="d0")
    shared.add(document("parent", 1, 9), refit=False)

    def work(tenant):
        collection = shared if tenant % 2 else esmm.Collection(tenants.name, own)
        for n in range(25):
            hits = collection.search(vectors={"v": [1, n, 1]}, filter=f"tenant:{tenant}")
            assert {hit.meta["tenant"] for hit in hits} == {tenant}
        assert collection.add(document(f"child{tenant}", 1, 9), refit=False).added == 1

    children = []
    for tenant in range(4):
        if not (child := os.fork()):
            try:
                work(tenant)
                os._exit(0)
            finally:
                os._exit(1)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    assert len(shared.search(like="d0", filter="tenant:9")) == 5


def test_asyncio_searches_and_writes_without_blocking_the_loop(tenants, proxy):
    answer = threading.Event()
    proxy.handle = lambda request: answer.wait(30) and proxy.forward(request)

    async def service():
        async with client_of(AsyncElasticsearch, proxy.url) as client:
            things = esmm.AsyncCollection(tenants.name, client)
            searches = asyncio.gather(*(things.search(like="d0", filter=f"tenant:{n}") for n in range(4)))
            await asyncio.sleep(0.05)
            assert not searches.done()
            answer.set()
            assert [hits[0].meta["tenant"] for hits in await searches] == [0, 1, 2, 3]
            assert (await things.add(document("later", 3, 7), refit=False)).added == 1
            found = [ids(hits) async for _, hits in things.search_many([document("q", 3)], filter="tenant:7")]
            assert found == [["later"]]
            await things.update("later", meta={"tenant": 6, "sold": "yes"})
            assert ids(await things.search(like="d0", filter="tenant:6 AND sold:true")) == ["later"]
            report = await things.update_many({"later": {"sold": None}, "absent": {"sold": 1}})
            assert (report.updated, [each.document for each in report.failed]) == (1, ["absent"])
            assert (await things.get("later")).meta == {"tenant": 6}
            with pytest.raises(esmm.NotFoundError):
                await things.update("absent", meta={"sold": 1})

    asyncio.run(service())


def test_asyncio_watches_until_it_is_cancelled(collection, tmp_path):
    source = tmp_path / "rows.jsonl"
    source.write_text('{"id": "a", "vectors": {"v": [1, 2]}}')

    async def service():
        async with asyncio.timeout(None) as limit:
            async for report in esmm.AsyncCollection(collection.name).watch(source, stop=stop):
                assert report.added == 1
                limit.reschedule(0)

    stop = threading.Event()
    with pytest.raises(TimeoutError):
        asyncio.run(service())
    assert stop.is_set()


def test_asyncio_has_every_method():
    public = {name for name, value in vars(esmm.Collection).items() if callable(value) and name[0] != "_"}
    assert public <= vars(esmm.AsyncCollection).keys()


def test_an_id_is_found_in_either_normal_form(tenants):
    tenants.add(document(unicodedata.normalize("NFD", "café"), 1, 8), refit=False)
    assert tenants.get("café").meta == {"tenant": 8}
    assert tenants.delete("café") == ["café"]


def test_a_search_fails_soon_in_an_outage_but_waits_for_a_slow_node(tenants, proxy, monkeypatch):
    monkeypatch.setattr("esmm.store.deadlines.IMPATIENCE", 0.7)
    things, over = esmm.Collection(tenants.name, connect([proxy.url])), threading.Event()
    expected = ids(things.search(vectors={"v": [1, 1, 1]}))
    for fault in (lambda _: None, lambda _: busy(), lambda _: over.wait(60) and None):
        proxy.handle, start = fault, time.monotonic()
        with pytest.raises(esmm.ClusterError) as caught:
            things.search(vectors={"v": [1, 1, 1]})
        assert time.monotonic() - start < 5
        assert "127.0.0.1" not in caught.value.public

    proxy.handle = proxy.forward
    things.status()
    proxy.handle = lambda request: over.wait(1.2 if request.body else 0) or proxy.forward(request)
    assert ids(things.search(vectors={"v": [1, 1, 1]})) == expected
    with pytest.raises(esmm.ClusterError, match="in time"), within(0.3):
        things.search(vectors={"v": [1, 1, 1]})
    proxy.handle = proxy.forward
    assert things.get("d3").id == "d3"  # and not the late reply to that search
    over.set()


@pytest.fixture(scope="module")
def media(new_collection, demo_files):
    media = new_collection(jobs=1)
    files = {}
    for path in sorted((demo_files / "things").rglob("*-0[12].*")):
        files.setdefault(path.suffix, []).append(path)
    media.add(*(path for paths in files.values() for path in paths[:2]), group="file")
    return media, [paths[1] for paths in files.values()]


def test_a_query_from_memory_finds_what_its_file_does(media):
    collection, paths = media
    assert len(paths) >= 3
    for path in paths:
        expected = [(hit.id, hit.score) for hit in collection.search(path)]
        with path.open("rb") as file:
            forms = [path.read_bytes(), [bytearray(path.read_bytes())], io.BytesIO(path.read_bytes()), file]
            forms += [Image.open(path)] if path.suffix == ".png" else []
            for form in forms:
                assert [(hit.id, hit.score) for hit in collection.search(form)] == expected


@pytest.mark.parametrize("content", [b"", b"\x00\x01" * 50, b"\x89PNG\r\n\x1a\n" + bytes(40)])
def test_bad_bytes_are_blamed_on_the_query(media, content):
    with pytest.raises(esmm.InputError, match=r"^the query: "):
        media[0].search(content)


@pytest.mark.parametrize("format", ["stl", "stl_ascii", "obj", "ply", "off", "glb", "3mf"])
def test_the_content_tells_a_mesh(format):
    import trimesh

    content = trimesh.creation.box().export(file_type=format)
    assert ending_of(content.encode() if isinstance(content, str) else content) == f".{format[:3]}"


@needs_data
def test_the_content_tells_the_modality_of_real_files():
    paths = [path for path in (DATA / "formats").rglob("*.*") if modality_of(path.suffix)]
    assert len(paths) > 100
    assert [
        path for path in paths if modality_of(ending_of(path.read_bytes())) != modality_of(path.suffix)
    ] == []
