"""kill -9 of a cluster's only node."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from elastic_transport import TransportError

import esmm
from esmm import chunks
from esmm.store import bulk, reading
from esmm.store.connection import connect
from tests.clusters import started
from tests.faults.actors import Searcher, Writer, interrupt_scan, repeating
from tests.faults.states import assert_tidy, metadata, metadata_of, outcome
from tests.samples import clustered

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("single")) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, point_at):
    point_at(cluster.environment())
    return connect()


def test_a_fit_a_writer_and_a_searcher_ride_out_a_restart(cluster, client, monkeypatch, scale_patience):
    documents, things = clustered(600), esmm.Collection("riding", client)
    things.add(documents)
    writer, searcher = Writer(things.name, client, "w"), Searcher(things.name, client, documents)
    writer()
    searcher()
    scale_patience(30)
    pending = interrupt_scan(monkeypatch, lambda: (cluster.kill(), cluster.restart()))
    with repeating(writer, searcher):
        things.fit()
    assert not pending
    assert metadata(things) == metadata_of(documents) | writer.done
    assert_tidy(things)


def test_a_node_that_stays_down_fails_the_run_and_loses_nothing(cluster, client, monkeypatch, scale_patience):
    documents = clustered(300)
    things, clean = esmm.Collection("failing", client), esmm.Collection("clean", client)
    things.add(documents[:100])
    real = bulk.send

    def send_then_die(*arguments):
        refused = real(*arguments)
        cluster.kill()
        return refused

    with monkeypatch.context() as patch:
        patch.setattr(bulk, "send", send_then_die)
        patch.setattr(chunks, "_ITEMS", 80)
        scale_patience(0.02)
        with pytest.raises(esmm.ClusterError, match="cannot reach"):
            things.add(documents)

    # Until a node has recovered its state it lists no indices, which must not be taken for the truth.
    cluster.launch_unrecovered()
    assert _listed_once_it_answers(client) == []
    with ThreadPoolExecutor() as pool:
        for attempt in (
            pool.submit(esmm.Collection(things.name, client).status),
            pool.submit(things.add, documents[:5]),
            pool.submit(things.drop),
            pool.submit(reading.refresh, things.namespace.cluster, things.namespace.models),
        ):
            with pytest.raises(esmm.ClusterError, match="not recovered"):
                attempt.result()

    cluster.kill()
    cluster.restart()
    scale_patience(1)
    report = things.add(documents)
    assert 140 <= report.unchanged < 300  # The first 40 new ones were acknowledged.
    assert (report.added + report.unchanged, report.fitted) == (300, True)
    clean.add(documents)
    assert outcome(things) == outcome(clean)


def _listed_once_it_answers(client):
    deadline = time.monotonic() + 300
    while True:
        try:
            return client.indices.resolve_index(name="esmm-*")["indices"]
        except TransportError:
            assert time.monotonic() < deadline
            time.sleep(0.2)
