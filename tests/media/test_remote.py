import os
import threading
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import esmm
from esmm.describing import describe
from esmm.descriptors.toolkit import Toolkit
from esmm.media import remote, urls


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:].partition("?")[0]
        if name == "silent":
            self.server.closing.wait()
            return
        self.send_response(int(name) if name.isdigit() else 200)
        if name != "endless":
            self.send_header("Content-Length", "99" if name == "cut" else "9")
        self.send_header("ETag", self.server.version)
        self.end_headers()
        with suppress(OSError):
            while self.command == "GET" and self.wfile.write(b"small dog") and name == "endless":
                pass

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.closing, server.version = threading.Event(), '"1"'
        server.url = f"http://user:hunter2@127.0.0.1:{server.server_port}/{{}}?signature=hunter2".format
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_a_stamp_follows_the_file(tmp_path, server):
    path = tmp_path / "a.txt"
    path.write_text("dog")
    before = remote.stamp(str(path)), remote.stamp(server.url("a.txt"))
    assert before == (remote.stamp(str(path)), remote.stamp(server.url("a.txt")))
    os.utime(path, ns=(1, 1))
    server.version = '"2"'
    assert not {remote.stamp(str(path)), remote.stamp(server.url("a.txt"))} & set(before)


def test_a_url_is_a_temporary_file_with_its_ending(server):
    with remote.local_file(server.url("a.TXT")) as path:
        assert (path.suffix, path.read_text()) == (".TXT", "small dog")
    assert not path.parent.exists()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("404", "no such file"),
        ("403", "status 403"),
        ("cut", "cannot be fetched"),
        ("endless", "larger than the limit"),
        ("silent", "took too long"),
    ],
)
def test_a_failure_says_why_and_keeps_secrets(server, monkeypatch, name, reason):
    monkeypatch.setattr(urls, "MAX_BYTES", 10_000)
    monkeypatch.setattr(urls, "QUIET_SECONDS", 0.2 if name == "silent" else 30)
    with pytest.raises(esmm.InputError, match=f"/{name}: .*{reason}") as caught:
        Toolkit().describe(esmm.Item("text", server.url(name)))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_workers_fetch_urls(server):
    items = [esmm.Item("text", server.url("a.txt")), esmm.Item("audio", server.url("a.wav"))]
    error, document = describe([esmm.Document("a", items=items)], Toolkit(), jobs=1)
    assert (error.source, error.document) == (f"http://127.0.0.1:{server.server_port}/a.wav", "a")
    assert [(item.path, item.text, item.stamp) for item in document.items] == [
        (items[0].path, "small dog", '9:"1"')
    ]


@pytest.mark.slow
def test_workers_fetch_from_s3(monkeypatch):
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    mock = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    mock.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*mock.get_host_and_port()))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    try:
        bucket = S3FileSystem(endpoint_url=os.environ["AWS_ENDPOINT_URL"], skip_instance_cache=True)
        bucket.mkdir("pets")
        bucket.pipe("pets/a dog.txt", b"small dog")
        items = [esmm.Item("text", f"s3://pets/{name}.txt") for name in ("a dog", "gone")]
        error, document = describe([esmm.Document("a", items=items)], Toolkit(), jobs=1)
        assert (str(error), document.text) == ("s3://pets/gone.txt: no such file", "small dog")
        bucket.pipe("pets/a dog.txt", b"large dog")
        assert remote.stamp(items[0].path) != document.items[0].stamp
        monkeypatch.setattr(urls, "MAX_BYTES", 5)
        with pytest.raises(esmm.InputError, match="larger than the limit"):
            Toolkit().describe(items[0])
    finally:
        mock.stop()
        S3FileSystem.clear_instance_cache()


def test_a_broken_link_is_called_one(tmp_path):
    (tmp_path / "a.png").symlink_to("gone.png")
    with pytest.raises(esmm.InputError, match="a link to a file that has gone"):
        remote.stamp(str(tmp_path / "a.png"))
