import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
import trimesh

import esmm
from esmm.web import guard
from esmm.web.policy import MOST_FILE_BYTES
from tests.web.answers import answer, attached, error, ids

TOKEN = "a token of enough length"


def begin_upload(api, length):
    """A connection on which only the head of a request has been sent."""
    url = api.base_url
    connection = socket.create_connection((url.host, url.port), timeout=60)
    head = f"POST {url.path}search HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n".encode())
    return connection


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "site.example"},
        {"host": "localhost.site.example:7700"},
        {"origin": "https://site.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_sites_are_refused(api, headers):
    response = api.get("search?text=bell", headers=headers)
    error(response, 403)
    assert "access-control-allow-origin" not in response.headers


def test_the_page_may_call_it_and_be_linked_to(api):
    assert ids(api.get("search?text=bell", headers={"origin": api.root.rstrip("/")}))
    page = api.get(api.root, headers={"sec-fetch-site": "cross-site"})
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"]


def test_a_token_guards_all_but_health(serve, things):
    api = serve(things, token=TOKEN, writes=True)
    bearer = {"authorization": f"Bearer {TOKEN}"}
    paths = answer(api.get(f"{api.root}api/openapi.json", headers=bearer))["paths"]
    for path, methods in paths.items():
        url = api.root + path[1:].format(name=things.name, id="x")
        for method in methods:
            for headers in ({}, {"authorization": "Bearer wrong"}):
                status = api.request(method, url, headers=headers).status_code
                assert status == (200 if path.startswith("/api/health") else 401), path
    assert ids(api.get("search?text=bell", headers=bearer | {"host": "search.example"}))
    cookie = api.post(f"{api.root}api/session", headers=bearer).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert ids(api.get("search?text=bell"))
    error(api.get("search?text=bell", headers={"origin": "http://site.example"}), 403)


def test_the_command_refuses_unsafe_or_wrong_starts(run, things, api, monkeypatch):
    monkeypatch.delenv("ESMM_TOKEN", raising=False)
    assert "ESMM_TOKEN" in run("serve", "--host", "0.0.0.0", "--port", 0, status=2).output
    assert "--filter is empty" in run("serve", "--port", 0, "--filter", "", status=2).output
    assert (
        "no field 'knid'" in run("serve", things.name, "--port", 0, "--filter", "knid:box", status=2).output
    )
    assert "no collection absent" in run("serve", "absent", "--port", 0, status=1).output
    assert "already in use" in run("serve", "--port", api.base_url.port, status=1).output
    monkeypatch.setenv("ESMM_TOKEN", "short")
    assert "16 or more" in run("serve", "--port", 0, status=2).output


def test_the_command_serves_until_it_is_interrupted(things):
    command = [sys.executable, "-m", "esmm", "serve", things.name, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving at")).split()[2]
            assert answer(httpx2.get(f"{url}api/health/live", trust_env=False, timeout=60)) == {
                "status": "ok"
            }
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait(60)) == ("", 0)


def test_writes_are_off(api, things):
    assert "--allow-writes" in error(api.delete("document?id=bell-01"), 403)
    assert "--allow-writes" in error(api.put("document?id=new", json={"text": "bell"}), 403)
    assert things.status()["documents"] == 48


def test_a_request_cannot_name_a_path(api, demo_files):
    path = str(demo_files / "ding.wav")
    assert "must be an upload" in error(api.post("search", data={"file": path}), 400)
    for field in ("like", "unlike", "upload"):
        error(api.post("search", json={"text": "bell", field: path}), 404)
    assert api.get(f"{api.root}static/..%2Fapp.py").status_code == 404


def test_only_listed_files_inside_the_media_folders_are_served(serve, collection, tmp_path):
    for folder in ("media", "media-too"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "note.txt").write_text(f"<b>words</b> in {folder}")
    (tmp_path / "media/link.txt").symlink_to(tmp_path / "media-too/note.txt")
    paths = {"inside": "media/note.txt", "beside": "media-too/note.txt", "link": "media/link.txt"}
    collection.add(
        esmm.Document(id, items=[esmm.Item("text", str(tmp_path / path))]) for id, path in paths.items()
    )

    api = serve(collection, media=[tmp_path / "media"])
    inside = api.get("media?id=inside")
    assert inside.text == "<b>words</b> in media"
    assert inside.headers["content-type"] == "application/octet-stream"
    assert inside.headers["content-disposition"].startswith("attachment")
    for id in ("beside", "link"):
        assert answer(api.get(f"document?id={id}"))["items"][0]["file"] is None
        for endpoint in ("media", "preview"):
            assert "--media" in error(api.get(f"{endpoint}?id={id}"), 404)
    error(serve(collection).get("media?id=inside"), 404)


@pytest.mark.parametrize("endpoint", ["search", "request"])
def test_a_filter_cannot_look_at_other_documents(api, things, endpoint):
    other = {"index": f"esmm-{things.name}", "id": "box-01"}
    lookup = {"terms": {"kind": other | {"path": "kind"}}}
    for filter in (
        lookup,
        {"bool": {"must_not": [{"bool": {"should": lookup}}]}},
        {"constant_score": {"filter": lookup}},
        {"more_like_this": {"like": [{"_id": "box-01"}]}},
        {"wrapper": {"query": "e30="}},
        {"nested": {"path": "items", "query": {"match_all": {}}, "inner_hits": {}}},
        {"dis_max": {"queries": [{"script": {"script": "true"}}]}},
    ):
        for field in ("filter", "query"):
            assert "cannot" in error(api.post(endpoint, json={"text": "bell", field: filter}), 400)
    assert "cannot" in error(api.get("sample", params={"filter": '{"wrapper": {"query": "e30="}}'}), 400)


def test_large_requests_are_refused(api):
    with begin_upload(api, MOST_FILE_BYTES + 1) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    undeclared = (b" " * 2**16 for _ in range(33))
    assert "2 MB" in error(
        api.post("search", content=undeclared, headers={"content-type": "application/json"}), 413
    )
    error(api.post("search", files=[("file", ("a.txt", b"bell"))] * 17), 400)


def test_a_silent_upload_is_dropped(api, monkeypatch):
    monkeypatch.setattr(guard, "QUIET_SECONDS", 0.05)
    with begin_upload(api, 1000) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_32_clients_are_served_while_uploads_and_a_heavy_mesh_hang(api, demo_files):
    heavy = {"file": ("heavy.stl", trimesh.creation.icosphere(6).export(file_type="stl"))}
    before = set(psutil.Process().children())
    expected_heavy = ids(api.post("search", files=heavy))
    [worker] = set(psutil.Process().children()) - before
    questions = [
        lambda: api.get("search?text=bell").content,
        lambda: api.get("search?like=box-01").content,
        lambda: api.get("preview?id=ring-09").content,
        *(
            lambda name=name: api.post("search", files=attached(demo_files / name)).content
            for name in ("ding.wav", "things/ball-01.png", "things/box-01.obj")
        ),
    ]
    expected = [ask() for ask in questions]
    assert not any(each.startswith(b'{"error') for each in expected)

    stalled = [begin_upload(api, 1000) for _ in range(50)]
    with ThreadPoolExecutor(33) as clients:
        worker.suspend()
        try:
            waiting = clients.submit(api.post, "search", files=heavy)
            assert list(clients.map(lambda ask: ask(), questions * 16)) == expected * 16
            assert not waiting.done()
        finally:
            worker.resume()
            for connection in stalled:
                connection.close()
    assert ids(waiting.result()) == expected_heavy

    worker.kill()
    worker.wait()
    assert ids(api.post("search", files=heavy)) == expected_heavy
