"""Real servers on loopback, the demo's collection to serve, and a cluster that can go away."""

import os
import threading
from contextlib import ExitStack

import httpx2
import pytest
from playwright.sync_api import sync_playwright

from esmm.store.connection import connect
from esmm.web.app import create_app
from esmm.web.policy import Policy
from esmm.web.server import listen, server_for, url_of
from tests.faults.proxy import proxied
from tests.web.programs import program


class Api(httpx2.Client):
    """A server, and a client whose base is its first collection's address."""

    def __init__(self, cluster, policy, name):
        self.cluster, self.policy, self.port = cluster, policy, 0
        self.start()
        self.home = f"{self.root}api/collections/{name}"
        super().__init__(base_url=self.home, timeout=120, trust_env=False)

    def start(self):
        """After `stop`, it listens on the same port, and remembers nothing."""
        listener = listen("127.0.0.1", self.port, self.policy)
        self.root, self.port, self.app = (
            url_of(listener),
            listener.getsockname()[1],
            create_app(self.cluster, self.policy),
        )
        self._server = server_for(self.app)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def restart(self):
        self.stop()
        self.start()


@pytest.fixture(scope="module")
def serve(client):
    def serve(*collections, cluster=client, **options):
        policy = Policy(**{"names": [each.name for each in collections]} | options)
        api = stack.enter_context(Api(cluster, policy, collections[0].name if collections else "none"))
        stack.callback(api.stop)
        return api

    with ExitStack() as stack:
        yield serve


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def proxy(client):
    """Stands before the cluster. Its `client` goes through it."""
    with proxied(os.environ["ELASTICSEARCH_URL"]) as proxy:
        proxy.client = connect([proxy.url])
        yield proxy


@pytest.fixture(scope="session")
def demo_export(tmp_path_factory):
    """Where the first module leaves the described demo, so that the others need not describe it again."""
    return tmp_path_factory.mktemp("export") / "demo.jsonl"


@pytest.fixture(scope="module")
def things(new_collection, demo_files, demo_export):
    collection = new_collection(jobs=1)
    if demo_export.exists():
        assert not collection.add(demo_export).failed
    else:
        assert not collection.add(demo_files / "things" / "manifest.csv").failed
        collection.export(demo_export)
    return collection


@pytest.fixture(scope="module")
def api(serve, things, demo_files):
    return serve(things, media=[demo_files])
