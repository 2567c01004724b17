import logging
import os
import time
from types import SimpleNamespace

import pytest

from esmm.store import connection, deadlines, generations
from tests.faults.proxy import proxied


@pytest.fixture(autouse=True)
def quiet_client(caplog):
    """The client logs a traceback for each failed try, which would bury a test's own failure."""
    caplog.set_level(logging.CRITICAL, "elastic_transport")


@pytest.fixture
def proxy(client, cluster_environment):
    with proxied(cluster_environment["ELASTICSEARCH_URL"].split(",")[0]) as proxy:
        yield proxy


@pytest.fixture
def scale_patience(monkeypatch):
    """Multiplies the time for which esmm tries again, so that no test depends on the machine's speed."""

    usual = deadlines.IMPATIENCE

    def scale(factor):
        clock = SimpleNamespace(monotonic=lambda: time.monotonic() / factor, sleep=time.sleep)
        monkeypatch.setattr(connection, "time", clock)
        monkeypatch.setattr(deadlines, "IMPATIENCE", usual * max(factor, 1))

    return scale


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    """Makes the environment name a test's own cluster. The server's download stays where it is."""

    def point_at(environment):
        for name in [name for name in os.environ if name.startswith("ELASTIC")]:
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

    monkeypatch.setattr(generations, "cache_folder", lambda: tmp_path / "cache")
    return point_at
