import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import esmm
from esmm.describing import dask as dask_pool
from esmm.describing import describe
from esmm.descriptors.toolkit import Toolkit
from tests import plugins
from tests.plugins import eventually, readers
from tests.sounds import tone
from tests.videos import shots, write_pdf, write_video

pytestmark = pytest.mark.slow
puppets = plugins.puppets


@pytest.fixture
def cluster(puppets):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def run(documents, address):
    return list(describe(documents, Toolkit(), scheduler=address))


def test_neither_a_dead_worker_nor_a_crash_loses_another_file(cluster, puppets):
    given = puppets("sleep 3", *["sleep 0.02"] * 60, "crash", "parts")
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, given, cluster.scheduler_address)
        victim = psutil.Process(eventually(lambda: readers(given[0]))[0]).parent()
        assert victim.pid in [nanny.pid for nanny in cluster.workers.values()]
        victim.kill()
        *fine, crashed, parts = running.result()
    assert [document.id for document in fine] == [document.id for document in given[:61]]
    assert len(set(readers(given[0]))) == 2
    assert (crashed.document, "crashed" in crashed.reason) == ("61", True)
    assert [item.start for item in parts.items] == [0, 10, 20]


def test_a_video_and_a_pdf_give_the_same_parts_as_here(cluster, tmp_path):
    video = write_video(tmp_path / "a.mp4", shots(1, 1), sound=tone(440, 2, 48000))
    given = esmm.Document("a", video=video, pdf=write_pdf(tmp_path / "a.pdf", [("Tides", None)]))
    [found] = run([given], cluster.scheduler_address)
    here = [part for item in given.items for part in Toolkit().describe(item)]
    assert list(map(repr, found.items)) == list(map(repr, here))
    assert [item.modality for item in here] == ["image", "image", "audio", "image", "text"]


def test_a_worker_with_another_version_refuses(cluster, puppets, monkeypatch):
    monkeypatch.setattr(plugins.Puppet, "version", "2")
    with pytest.raises(esmm.Error, match=r"on the Dask cluster .* a-puppet@2.* a-puppet@1"):
        run(puppets("fine"), cluster.scheduler_address)


def test_a_cluster_without_workers_is_an_error(cluster, puppets, monkeypatch):
    monkeypatch.setattr(dask_pool, "WORKER_SECONDS", 1)
    cluster.scale(0)
    eventually(lambda: not cluster.scheduler.workers)
    with pytest.raises(esmm.Error, match="no workers"):
        run(puppets("fine"), cluster.scheduler_address)


def test_a_wrong_address_is_one_line(puppets, monkeypatch):
    monkeypatch.setattr(dask_pool, "CONNECT_SECONDS", 0.5)
    with socket.socket() as unused, pytest.raises(esmm.Error, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        run(puppets("fine"), f"tcp://127.0.0.1:{unused.getsockname()[1]}")
