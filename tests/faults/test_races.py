"""Several processes at one collection."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import esmm
from esmm.indexing import comparing
from esmm.store import catalog, lease, switching
from esmm.store.connection import connect
from tests.faults.actors import Searcher, Writer, command, repeating
from tests.faults.states import assert_tidy, manifest, metadata, metadata_of
from tests.samples import clustered

pytestmark = pytest.mark.slow


def test_two_writers_and_a_searcher_during_repeated_refits(collection, proxy):
    documents, chance = clustered(100), random.Random(0)
    collection.add(documents)

    def dawdle(request):
        time.sleep(chance.choice([0, 0, 0, 0.03]))
        return proxy.forward(request)

    proxy.handle = dawdle
    slow = connect([proxy.url])
    writers = [Writer(collection.name, slow, prefix) for prefix in "vw"]
    fitter = esmm.Collection(collection.name, slow)
    with repeating(*writers, Searcher(collection.name, slow, documents)):
        for turn in range(8):
            fitter.rollback() if turn % 3 == 2 else fitter.fit()
    assert metadata(collection) == metadata_of(documents) | writers[0].done | writers[1].done
    assert_tidy(collection)


def test_two_first_runs_at_once(collection, proxy, tmp_path):
    parts = [clustered(40, prefix=prefix) for prefix in "ab"]
    both = threading.Barrier(2)

    def together(request):  # Each has found no collection by the time that either makes it.
        if request.method == "PUT" and request.path.endswith(".models"):
            both.wait(120)
        return proxy.forward(request)

    proxy.handle = together
    runs = [
        command("--url", proxy.url, "index", collection.name, manifest(tmp_path / f"{n}.jsonl", part))
        for n, part in enumerate(parts)
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0]
    assert metadata(collection) == metadata_of(parts[0] + parts[1])
    assert_tidy(collection)


def test_a_write_that_lands_after_the_last_copy_is_made_again(collection, proxy, monkeypatch):
    """Elasticsearch resolves an alias when a request arrives, and may apply the write much later."""
    documents = clustered(31)
    collection.add(documents[:30])
    arrived, copied, applied = threading.Event(), threading.Event(), threading.Event()

    def delay(request):
        if not request.path.endswith("/_bulk") or arrived.is_set():
            return proxy.forward(request)
        arrived.set()
        copied.wait()
        request.target = request.path.replace(".write-", ".data-")
        answer = proxy.forward(request)
        applied.set()
        return answer

    def switch(old, new, real=switching.switch):
        copied.set()
        assert applied.wait(120)
        real(old, new)

    proxy.handle = delay
    monkeypatch.setattr(switching, "switch", switch)
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(esmm.Collection(collection.name, connect([proxy.url])).add, documents)
        assert arrived.wait(120)
        collection.fit()
    assert adding.result().added == 1
    assert metadata(collection) == metadata_of(documents)


def test_a_fit_that_wakes_up_overtaken_spoils_nothing(collection, proxy, monkeypatch):
    documents = clustered(30)
    collection.add(documents)
    sleeper, stopped = command("--url", proxy.url, "fit", collection.name), threading.Event()

    def stop_once_frozen(request):
        answer = proxy.forward(request)
        if request.path == "/_aliases" and not stopped.is_set():
            os.kill(sleeper.pid, signal.SIGSTOP)
            stopped.set()
        return answer

    def switch(old, new, real=switching.switch):
        os.kill(sleeper.pid, signal.SIGCONT)
        sleeper.join()
        real(old, new)

    proxy.handle = stop_once_frozen
    monkeypatch.setattr(lease, "_EXPIRY", 1)
    monkeypatch.setattr(switching, "switch", switch)
    sleeper.start()
    try:
        assert stopped.wait(120)
        collection.fit()
    finally:
        sleeper.kill()
    assert sleeper.exitcode == 1
    assert metadata(collection) == metadata_of(documents)
    assert_tidy(collection)


def test_whose_lease_is_respected(collection):
    collection.add(clustered(3))

    def is_respected(**holder):
        alive = {"token": "t", "machine": lease._machine(), "pid": os.getpid(), "renewed": time.time()}
        catalog.write(collection.namespace, "lease", alive | holder)
        return lease.is_held(collection.namespace)

    with subprocess.Popen([sys.executable, "-c", ""]) as child:
        while psutil.Process(child.pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
        assert not is_respected(pid=child.pid)
    assert is_respected()
    assert not is_respected(pid=child.pid)
    assert is_respected(pid=child.pid, machine=lease._machine() + " in another container")
    assert not is_respected(renewed=time.time() - 3600)
    assert not is_respected(renewed=time.time() + 3600)


def meanwhile(documents, action):
    """A source that is read so slowly that another run comes and goes."""
    yield from documents
    action()


@pytest.mark.parametrize("options", [{}, {"shards": 2}], ids=["update", "new generation"])
def test_two_sources_that_race_for_an_id(collection, client, monkeypatch, options):
    collection.add(clustered(20))
    ours, theirs = (esmm.Document("same", vectors={"a": [n] * 16}, meta={"n": n}) for n in (1, 2))
    rival = esmm.Collection(collection.name, client)
    fillers = clustered(499, prefix="filler")
    monkeypatch.setattr(comparing, "_COMPARED_AT_ONCE", 500)
    slow = meanwhile([ours, *fillers], lambda: rival.add([theirs], source_name="theirs", refit=False))
    if options:
        with pytest.raises(esmm.Error, match="another process"):
            collection.add(slow, source_name="ours", **options)
    else:
        (failure,) = collection.add(slow, source_name="ours", refit=False).failed
        assert "belongs to another source" in failure.reason
    assert collection.get("same").meta == {"n": 2}


def test_two_writers_that_bring_one_modality_in_two_lengths(collection, client):
    collection.add(clustered(20))
    rival = esmm.Collection(collection.name, client)
    theirs, ours = clustered(3, {"c": 4}, prefix="theirs"), clustered(3, {"c": 8}, prefix="ours")
    with pytest.raises(esmm.Error, match=r"8 numbers.*4 numbers"):
        collection.add(meanwhile(ours, lambda: rival.add(theirs, refit=False)))
    collection.fit()
    assert collection.status()["items"]["c"] == 3


def test_a_run_whose_collection_is_dropped_does_not_bring_part_of_it_back(collection):
    documents = clustered(500)
    collection.add(documents[:20])
    with pytest.raises(esmm.NotFoundError):
        collection.add(meanwhile(documents, collection.drop), shards=2)
    assert not collection.client.indices.resolve_index(name=f"esmm-{collection.name}*")["indices"]


def test_a_fit_whose_collection_is_dropped_leaves_nothing(collection, monkeypatch):
    collection.add(clustered(20))

    def begin(generation, real=switching.begin):
        collection.drop()
        real(generation)

    monkeypatch.setattr(switching, "begin", begin)
    with pytest.raises(esmm.Error, match="another process"):
        collection.fit()
    assert not collection.client.indices.resolve_index(name=f"esmm-{collection.name}*")["indices"]
