"""What an operator sees: health, the log and the metrics, also during an outage."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

import esmm
from tests.web.answers import answer, error, ids

TOKEN = "a token of enough length"


@pytest.fixture(scope="module")
def notes(new_collection):
    notes = new_collection()
    notes.add(esmm.Document("private-id", text="brass bell"))
    return notes


def test_the_log_and_the_metrics_count_requests_without_their_content(serve, notes, caplog):
    api = serve(notes, token=TOKEN)
    api.headers["authorization"] = f"Bearer {TOKEN}"

    def searches():
        families = text_string_to_metric_families(api.get(f"{api.root}metrics").text)
        labels = {"method": "GET", "route": "/api/collections/{name}/search", "status": "200"}
        return sum(
            sample.value for family in families for sample in family.samples if sample.labels == labels
        )

    before = searches()
    with caplog.at_level(logging.INFO, "esmm.web"):
        api.get("search?text=brass&like=private-id")
        api.get("search?text=brass", headers={"authorization": "Bearer a wrong token"})
        api.get(f"{api.root}api/collections/brass/uploads/brass")
        api.get(f"{api.root}api/brass")
        assert searches() == before + 1
    lines = [record for record in caplog.records if record.name == "esmm.web.monitoring"]
    assert [(line.status, line.caller, line.collection) for line in lines] == [
        (200, "ESMM_TOKEN", notes.name),
        (401, "-", "-"),
        (404, "ESMM_TOKEN", "-"),
        (404, "ESMM_TOKEN", "-"),
    ]
    everything = str([vars(line) for line in lines]) + api.get(f"{api.root}metrics").text
    assert not any(secret in everything for secret in ("brass", "private-id", TOKEN, "wrong token"))


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["cut", "hung"])
def test_an_outage_is_answered_while_it_lasts_and_then_forgotten(serve, notes, proxy, fault):
    api, over = serve(notes, cluster=proxy.client), threading.Event()
    assert ids(api.get("search?text=bell"))
    proxy.handle = lambda request: (fault == "hung" and over.wait(120)) or None
    try:
        urls = [
            "search?text=bell",
            "document?id=private-id",
            f"{api.root}api/collections",
            f"{api.root}api/health",
        ]
        with ThreadPoolExecutor(80) as clients:  # more than the server has threads
            for reply in clients.map(api.get, urls * 20):
                assert str(proxy.server_port) not in error(reply, 503)
        assert answer(api.get(f"{api.root}api/health/live")) == {"status": "ok"}
        assert "esmm_http_requests" in api.get(f"{api.root}metrics").text
    finally:
        proxy.handle = proxy.forward
        over.set()
    assert ids(api.get("search?text=bell"))


def test_a_closed_collection_is_not_ready_and_a_dropped_one_does_not_name_the_cluster(
    serve, collection, client
):
    collection.add(esmm.Document("a", text="bell"))
    opened, unopened = serve(collection, writes=True), serve(collection)
    assert ids(opened.get("search?text=bell"))
    index = collection.namespace.of("data", collection.namespace.survey().live)
    client.indices.close(index=index)
    try:
        assert collection.name not in error(opened.get(f"{opened.root}api/health"), 503)
        for api in (opened, unopened):
            for url in ("search?text=bell", "sample", "document?id=a"):
                error(api.get(url), 503)
    finally:
        client.indices.open(index=index, wait_for_active_shards=1)
    assert ids(unopened.get("search?text=bell"))

    collection.drop()
    port = str(urlsplit(collection.namespace.cluster.url).port)
    for reply in (
        opened.get(opened.home),
        opened.get("search?text=bell"),
        opened.put("document?id=b", json={"text": "bell"}),
    ):
        assert port not in error(reply, 404)
