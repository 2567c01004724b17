import base64
import io
import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

import esmm
from esmm import Document, InputError, describing
from esmm.describing import describe, pool
from esmm.describing.tasks import Task
from esmm.descriptors.toolkit import Toolkit
from esmm.media.remote import stamp
from tests import plugins
from tests.plugins import eventually, readers

puppets = plugins.puppets


def run(documents, toolkit=None, jobs=1, **options):
    return list(describe(documents, toolkit or Toolkit(), jobs=jobs, **options))


def summary(entries):
    return [
        (entry.document, entry.reason) if isinstance(entry, InputError) else entry.id for entry in entries
    ]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def colour(thumbnail):
    picture = Image.open(io.BytesIO(base64.b64decode(thumbnail.removeprefix("data:image/jpeg;base64,"))))
    assert max(picture.size) <= 128
    return ["red", "green", "blue"][np.argmax(picture.getpixel((0, 0)))]


def test_documents_keep_their_order_and_the_callers_stay_unchanged(puppets):
    given = [*puppets("sleep 0.2", "parts", *["fine"] * 40), Document("words", text="dog")]
    given[5:5] = [InputError("row 7", "not JSON"), Document("own", vectors={"clip": [1, 2]})]
    found = run(given, jobs=2)
    assert summary(found) == summary(given)
    assert found[6] is given[6]
    assert [item.start for item in found[1].items] == [0, 10, 20]
    assert {(item.descriptor, item.stamp) for item in found[1].items} == {
        ("a-puppet@1", stamp(given[1].items[0].path))
    }
    assert [item.vector for item in given[1].items] == [None]


def test_words_and_vectors_need_no_worker(monkeypatch, tmp_path):
    monkeypatch.delattr(subprocess, "Popen")
    [document] = run([Document(1, text="dog", vectors={"clip": [1]})], journal=tmp_path / "journal")
    assert [item.descriptor for item in document.items] == ["words@1", None]
    assert not list(tmp_path.iterdir())


def test_an_endless_stream_is_read_only_a_little_ahead(puppets):
    [slow], counter = puppets("sleep 0.3"), itertools.count()
    endless = itertools.chain(
        [slow], (Document(next(counter), vectors={"a": [1]}) for _ in itertools.count())
    )
    with closing(describe(endless, Toolkit(), jobs=1)) as stream:
        assert next(stream).id == slow.id
    assert next(counter) < 1000
    assert is_gone(readers(slow)[0])


def test_one_documents_files_are_spread_over_workers_of_one_thread(puppets, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    items = [document.items[0] for document in puppets("threads", *["fine"] * 200)]
    [document] = run([Document("many", items=items)], jobs=2)
    assert document.items[0].vector == [1]
    assert len({item.vector[0] for item in document.items[1:]}) == 2


def test_a_threaded_descriptor_gets_one_worker_with_all_cores(puppets, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    first, *rest = run(puppets("threads", *["fine"] * 20), Toolkit(chosen={"puppet": "heavy"}), jobs=2)
    assert first.items[0].vector == [7]
    assert len({document.items[0].vector[0] for document in rest}) == 1


def test_a_threaded_descriptor_gets_batches_and_a_bad_one_costs_one_file(puppets):
    orders = ["parts", "fine", "fine", "nan", "fine", "crash"]
    items, toolkit = (
        [document.items[0] for document in puppets(*orders)],
        Toolkit(chosen={"puppet": "batching"}),
    )
    with closing(pool.Pool(1)) as workers:
        tasks = [Task("puppet", item.path) for item in items]
        assert [item.vector[0] for done in workers.run(tasks[:3], toolkit, True) for item in done.items] == [
            5
        ] * 5
        for some, failed in ((tasks[:5], [3]), (tasks, [3, 5])):
            outcomes = workers.run(some, toolkit, True)
            assert [at for at, outcome in enumerate(outcomes) if isinstance(outcome, InputError)] == failed


def test_a_document_with_too_many_parts_keeps_some_of_each_file(puppets, monkeypatch):
    monkeypatch.setattr(describing, "MOST_ITEMS", 5)
    [found] = run([Document("book", items=[each.items[0] for each in puppets("parts", "fine", "parts")])])
    assert [item.start for item in found.items] == [0, 20, None, 0, 20]


def test_a_place_is_kept_only_if_asked_for(tmp_path):
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (48, 30, 0), 3: "W", 4: (2, 0, 0)}
    Image.new("RGB", (30, 20)).save(tmp_path / "a.jpg", exif=exif)
    given = Document("a", image=tmp_path / "a.jpg")
    given.loose = True
    assert run([given])[0].facts == {"width": 30, "height": 20}
    assert run([given], location=True)[0].facts == {
        "width": 30,
        "height": 20,
        "latitude": 48.5,
        "longitude": -2,
    }


def test_the_journal_holds_no_secret_and_knows_a_url_that_is_signed_anew(tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    fetched = []

    class Files(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            fetched.append(self.command)

    with HTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for secret in ("hunter2", "swordfish"):
            url = f"http://ann:{secret}@127.0.0.1:{server.server_port}/a.png?v=1&X-Amz-Signature={secret}"
            [found] = run([Document("a", image=url)], journal=tmp_path / "journal")
            assert found.items[0].path == url
            assert secret.encode() not in (tmp_path / "journal").read_bytes()
        server.shutdown()
    assert fetched.count("GET") == 1


def test_a_decoder_that_fails_crashes_or_hangs_costs_that_file_alone(puppets, monkeypatch, capfd):
    monkeypatch.setattr(pool, "PATIENCE", 2)
    given = puppets(*["fine"] * 6, "crash", "chatter", "spin", "exit", "raise", "fine")
    given[6].items.append(esmm.Item("text", text="still here"))
    found = summary(run(given))
    assert found[9][1].startswith("its decoder was stopped after")
    assert found[6:] == [
        ("6", f"its decoder crashed ({signal.strsignal(signal.SIGABRT)})"),
        "6",
        "7",
        ("8", found[9][1]),
        ("9", "its decoder crashed (exit status 1)"),
        ("10", "a bad header"),
        "11",
    ]
    assert all(len(readers(document)) == 1 for document in given)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("toolkit", "message"),
    [
        (Toolkit(), "the model is gone"),
        (Toolkit(chosen={"puppet": "unready"}), "unready cannot start: cannot fetch the weights"),
        (Toolkit(pinned={"puppet": "a-puppet@0"}), "but this is a-puppet@1"),
    ],
)
def test_a_fault_of_the_toolkit_stops_the_run(puppets, toolkit, message):
    with pytest.raises(esmm.Error, match=message) as caught:
        run(puppets("stop", "fine"), toolkit)
    assert not isinstance(caught.value, InputError)


def test_thumbnails_views_and_titles(puppets, tmp_path):
    Image.new("RGB", (300, 200), "red").save(tmp_path / "red.png")
    (tmp_path / "bad.png").write_text("not a picture")
    listed, alone, pictured, unlucky, ghost = documents = puppets(*["title Barking dog 03"] * 4, "raise")
    for document in documents:
        document.loose = document is not listed
    pictured.items.append(esmm.Item("image", str(tmp_path / "red.png")))
    unlucky.items.append(esmm.Item("image", str(tmp_path / "bad.png")))
    ghost.items.append(esmm.Item("text", text="a name", implied=True))

    found = [entry for entry in run(documents) if isinstance(entry, Document)]
    assert [colour(document.thumbnail) for document in found] == ["blue", "blue", "red", "blue"]
    implied = [[item.text or item.modality for item in document.items if item.implied] for document in found]
    linked = ["image"] * 3 + ["barking dog"]
    assert implied == [[], linked, ["barking dog"], linked]
    assert {(item.path, item.stamp) for item in found[1].items} == {
        (alone.items[0].path, stamp(alone.items[0].path))
    }


def test_a_joint_model_needs_no_views(puppets):
    [document] = puppets("fine")
    document.loose = True
    [found] = run([document], Toolkit(chosen={"puppet": "joint", "image": "joint-image"}))
    assert len(found.items) == 1


def test_the_journal_spares_files_that_have_not_changed(puppets, tmp_path):
    given, journal = puppets("parts", "fine", "raise"), tmp_path / "new" / "journal"
    first = run(given, journal=journal)
    Path(given[1].items[0].path).write_text("edited")
    second = run(given, journal=journal)
    assert [len(readers(document)) for document in given] == [1, 2, 2]
    np.testing.assert_array_equal(*([item.vector for item in each[0].items] for each in (first, second)))
    assert second[0].thumbnail == first[0].thumbnail
    assert [(path.name, path.stat().st_mode & 0o777) for path in journal.parent.iterdir()] == [
        ("journal", 0o600)
    ]

    run(given[:1], Toolkit(chosen={"puppet": "sized"}), journal=journal)
    journal.write_bytes(b"damaged" * 1000)
    for _ in range(2):
        assert summary(run(given[:1], journal=journal)) == ["0"]
    assert len(readers(given[0])) == 3


def test_it_runs_in_a_thread(puppets):
    with ThreadPoolExecutor() as threads:
        assert summary(threads.submit(run, puppets("fine")).result()) == ["0"]


SCRIPT = """import sys, pathlib, esmm
from esmm.descriptors.toolkit import Toolkit
from esmm.describing import describe
print("no main guard", flush=True)
documents = [esmm.Document(path, puppet=path) for path in sys.argv[1:]]
try:
    list(describe(documents, Toolkit(), jobs=1, journal=pathlib.Path("journal")))
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_script_leaves_no_worker_and_goes_on_next_time(puppets, tmp_path, ending):
    done, stuck = puppets("fine", "sleep 600")
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "scratch").mkdir()
    script = subprocess.Popen(
        [sys.executable, "script.py", done.items[0].path, stuck.items[0].path],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path / "scratch")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit "ignore"
    )
    [worker] = eventually(lambda: readers(stuck))
    with closing(sqlite3.connect(tmp_path / "journal")) as journal:
        eventually(lambda: journal.execute("SELECT 1 FROM done").fetchall())
    os.killpg(script.pid, ending)
    assert script.communicate()[0] == "no main guard\n" + "interrupted\n" * (ending == signal.SIGINT)
    eventually(lambda: is_gone(worker))
    assert not list((tmp_path / "scratch").iterdir())
    assert summary(run([done], journal=tmp_path / "journal")) == ["0"]
    assert len(readers(done)) == 1


def test_describing_nothing_leaves_the_earlier_file(tmp_path):
    from esmm.cli.indexing import describe

    (tmp_path / "empty").mkdir()
    (out := tmp_path / "all.npz").write_text("earlier")
    result = CliRunner().invoke(describe, [str(tmp_path / "empty"), "--out", str(out)])
    assert "nothing to describe" in str(result.exception)
    assert out.read_text() == "earlier"
