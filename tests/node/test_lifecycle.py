"""Real nodes, started, killed and started again. Each start costs a Java process, so all these are slow."""

import os
import re
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from elasticsearch import AuthenticationException, AuthorizationException, Elasticsearch

from esmm import ClusterError, Collection
from esmm.cli import cli
from esmm.node import LocalNode, processes
from esmm.node.address import HOST
from esmm.node.server import Server
from tests import clusters
from tests.samples import clustered, ids

pytestmark = pytest.mark.slow

ENSURE = "import esmm.node, pathlib, sys; print(esmm.node.LocalNode(pathlib.Path(sys.argv[1])).ensure().url)"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Closed to other users, as root's home is, and awkwardly named."""
    folder = tmp_path_factory.mktemp("closed") / "Zoë's own home"
    folder.mkdir(mode=0o700)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESMM_HEAP", "256m")
        for variable in ("JAVA_HOME", "ES_JAVA_HOME"):
            patch.setenv(variable, str(folder / "no java here"))
        patch.setenv("ES_JAVA_OPTS", "-XX:+MeantForAnotherServer")
        yield folder
    LocalNode(folder).stop()


def client_of(address):
    return Elasticsearch(address.url, basic_auth=(address.username, address.password), request_timeout=60)


def start_command(home):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", ENSURE, home], stdout=pipe, stderr=pipe, text=True)


def test_commands_at_once_share_one_node_though_the_first_is_killed(home):
    node = LocalNode(home)
    with start_command(home) as first:
        while len(processes.running(node.layout)) < 2:
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.2)
        others = [start_command(home) for _ in range(2)]
        first.kill()
    outputs = [other.communicate() for other in others]  # would hang if the node kept their pipes
    assert outputs == [(node.address().url + "\n", "")] * 2
    assert len(processes.running(node.layout)) == 2


def test_only_the_owner_can_use_it(home):
    node = LocalNode(home)
    address = node.ensure()
    with pytest.raises(AuthenticationException):
        Elasticsearch(address.url).cluster.health()
    assert stat.S_IMODE(node.layout.password.stat().st_mode) == 0o600
    assert stat.S_IMODE(node.layout.data.stat().st_mode) == 0o700
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert address.password not in node.layout.log.read_text()
    for process in processes.running(node.layout):
        assert address.password not in " ".join(process.cmdline())
        assert process.uids().effective != 0
        if sys.platform == "linux":
            assert re.search(r"CapPrm:\s0+\n", Path(f"/proc/{process.pid}/status").read_text())

    (info,) = client_of(address).nodes.info(metric="http,transport")["nodes"].values()
    assert info["http"]["bound_address"] == [address.url.removeprefix("http://")]
    (transport,) = info["transport"]["bound_address"]
    host, port = transport.split(":")
    assert host == HOST
    context = ssl.create_default_context(cafile=node.layout.config / "transport.crt")
    context.check_hostname = False
    with (
        pytest.raises((ssl.SSLError, ConnectionResetError)),  # for want of a client certificate
        context.wrap_socket(socket.create_connection((host, int(port)), timeout=30)) as peer,
    ):
        peer.recv(1)


def test_disk_limits_are_not_a_share_of_the_disk(home):
    settings = client_of(LocalNode(home).ensure()).cluster.get_settings(include_defaults=True)["defaults"]
    marks = settings["cluster"]["routing"]["allocation"]["disk"]["watermark"]
    assert [marks[mark] for mark in ("low", "high", "flood_stage")] == ["32mb"] * 3


def test_a_snapshot_brings_a_collection_back(home, monkeypatch, tmp_path):
    things = Collection("things", client_of(LocalNode(home).ensure()))
    monkeypatch.setenv("ESMM_HOME", str(home))

    def node(*arguments):
        return CliRunner().invoke(cli, ["node", *arguments], catch_exceptions=False).output

    things.add(clustered(30))
    expected = ids(things.search(like="d1", filter="n:>5"))
    assert node("snapshot", "monday").endswith("holds things\n")
    assert "things exists" in node("restore", "monday")
    things.drop()
    assert "no snapshot tuesday" in node("restore", "tuesday")

    folder = LocalNode(home).layout.snapshots
    subprocess.run(["cp", "-a", folder, tmp_path / "backup"], check=True)
    assert node("snapshots", "--delete", "monday") == ""
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    subprocess.run(["cp", "-aT", tmp_path / "backup", folder], check=True)

    assert node("restore", "monday") == "Restored things\n"
    assert ids(things.search(like="d1", filter="n:>5")) == expected
    assert things.add(clustered(31)).added == 1
    things.drop()


def test_after_kill_9_it_returns_at_the_same_address_with_its_data(home):
    node = LocalNode(home)
    before = node.ensure()
    client_of(before).index(index="kept", id="1", document={"word": "dog"})
    marker = processes.server_argument(node.layout)
    (server,) = [process for process in processes.running(node.layout) if marker in process.cmdline()]
    os.kill(server.pid, signal.SIGKILL)
    server.wait(30)
    assert node.address() is None
    assert node.ensure() == before
    assert client_of(before).search(index="kept", q="word:dog")["hits"]["total"]["value"] == 1


def test_it_restarts_despite_a_broken_index_and_a_taken_port(home):
    node = LocalNode(home)
    before = node.ensure()
    nowhere = {"index.routing.allocation.require._name": "absent"}
    client_of(before).indices.create(index="broken", settings=nowhere, wait_for_active_shards=0)
    port = node.layout.bound_port()
    assert node.stop()
    assert not processes.running(node.layout)
    assert not node.stop()
    with socket.create_server((HOST, port)):
        after = node.ensure()
    assert after.url != before.url
    assert client_of(after).cluster.health()["status"] == "red"


def test_a_failed_start_is_one_line_with_the_cause_and_the_log(tmp_path):
    layout = LocalNode(tmp_path).layout
    layout.folder.mkdir()
    server = Server(layout, heap="1m")
    server.launch()
    with pytest.raises(ClusterError, match=r"(?i)heap") as caught:
        server.wait()
    assert str(caught.value).endswith(f"see {layout.log}")
    assert "\n" not in str(caught.value)


def test_the_oldest_release_runs_with_tls_and_a_limited_user(tmp_path):
    with clusters.started(tmp_path, version="8.15.0", tls=True, heap="256m") as cluster:
        assert cluster.urls[0].startswith("https://")
        (info,) = cluster.client().nodes.info()["nodes"].values()
        assert info["version"] == "8.15.0"
        cluster.client().index(index="open", document={}, refresh=True)
        reader = cluster.client(
            cluster.add_user("reader", {"indices": [{"names": ["*"], "privileges": ["read"]}]})
        )
        assert reader.count(index="open")["count"] == 1
        with pytest.raises(AuthorizationException):
            reader.index(index="open", document={})
