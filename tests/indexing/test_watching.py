"""`index --watch`."""

import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

import esmm
from esmm.errors import ClusterError
from esmm.indexing import pipeline, watching
from tests.indexing.helpers import paths, write_manifest
from tests.samples import picture


@contextmanager
def watched(collection, *sources, **options):
    """Gives a function that waits for a report of which something is true."""
    reports, stop = queue.Queue(), threading.Event()
    thread = threading.Thread(
        target=lambda: [*map(reports.put, collection.watch(*sources, stop=stop, **options))]
    )
    thread.start()

    def until(wanted):
        deadline = time.monotonic() + 90
        while True:
            report = reports.get(timeout=max(0, deadline - time.monotonic()))
            assert not report.failed
            if wanted(report):
                return report

    try:
        yield until
    finally:
        stop.set()
        thread.join()


def test_it_keeps_up_and_outlives_an_outage(collection, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0.3)
    monkeypatch.setattr(watching, "_RETRY_SECONDS", 0.1)
    manifest = write_manifest(tmp_path / "list.jsonl", [{"id": "a", "text": "lamp"}])
    with watched(collection, photos, manifest, prune=True, refit=False) as until:
        until(lambda report: report.added + report.unchanged == 9)
        (photos / "1.png").rename(photos / "one.png")
        until(lambda report: report.moved)

        failures, real = [ClusterError("it is restarting")] * 2, pipeline.index

        def flaky(*arguments):
            if failures:
                raise failures.pop()
            return real(*arguments)

        monkeypatch.setattr(pipeline, "index", flaky)
        (photos / "2.png").unlink()
        until(lambda report: report.removed)
        write_manifest(manifest, [{"id": "a", "text": "chair"}])
        until(lambda report: report.updated)
    assert paths(collection).keys() == {"a", "photos/one", *(f"photos/{n}" for n in (0, 3, 4, 5, 6, 7))}


def test_only_sources_that_can_be_read_again_are_watched(collection, tmp_path):
    with pytest.raises(esmm.UsageError, match="read again"):
        next(collection.watch("-"))
    with pytest.raises(esmm.Error, match="no such file"):
        next(collection.watch(tmp_path / "typo"))


@pytest.mark.slow
def test_the_command_waits_for_a_copy_and_serves_metrics(collection, photos, tmp_path):
    collection.add(photos)
    whole = picture(tmp_path / "large.png", 9, size=300).read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "esmm",
        "index",
        collection.name,
        photos,
        "--watch",
        "--metrics",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "8 unchanged\n"
            with (photos / "slow.png").open("wb", buffering=0) as file:
                for start in range(0, len(whole), len(whole) // 20):
                    file.write(whole[start : start + len(whole) // 20])
                    time.sleep(0.2)
            assert process.stdout.readline() == "1 added, 8 unchanged\n"
            with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                metrics = reply.read().decode()
        finally:
            process.send_signal(signal.SIGTERM)
        assert "failed" not in process.stderr.read()
    assert process.returncode == 0
    assert f'esmm_documents_total{{collection="{collection.name}",outcome="added"}} 1.0' in metrics
    assert "esmm_last_sync_timestamp_seconds{" in metrics
