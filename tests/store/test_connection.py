"""Finding the cluster, credentials, and what is said when that fails."""

import base64
import gzip
import hashlib
import json
import logging
import os
import socket
import ssl
import threading
import traceback
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from elastic_transport import Urllib3HttpNode
from elasticsearch import AsyncElasticsearch, Elasticsearch

import esmm
from esmm.store.connection import Cluster, Refusal, connect
from tests.faults.proxy import Proxy, busy, proxied

SECRET = "s3cr3t-w0rd"


@pytest.fixture(autouse=True)
def no_cluster_named(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ELASTIC")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    """Answers every request with an empty object, and keeps it."""
    with proxied(None) as server:
        server.handle = lambda request: (200, b"{}")
        yield server


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize(
    ("login", "variables", "header"),
    [
        ("", {}, None),
        ("", {"ELASTIC_API_KEY": "a2V5\n", "ELASTIC_PASSWORD": "unused"}, "ApiKey a2V5"),
        ("", {"ELASTIC_USERNAME": "ann", "ELASTIC_PASSWORD": "pä:ss"}, basic("ann:pä:ss")),
        ("", {"ELASTIC_PASSWORD": "word"}, basic("elastic:word")),
        ("bob:a%40b@", {"ELASTIC_API_KEY": "unused"}, basic("bob:a@b")),
    ],
)
def test_the_credentials_that_are_sent(server, monkeypatch, login, variables, header):
    for name, value in (
        variables | {"ELASTICSEARCH_URL": server.url.replace("//", f"//{login}") + "/es"}
    ).items():
        monkeypatch.setenv(name, value)
    cluster = Cluster(connect())
    cluster.call("GET", "/anything")
    (request,) = server.requests
    assert (request.target, request.headers.get("authorization")) == ("/es/anything", header)
    assert cluster.url == f"{server.url}/es"


def test_a_cloud_id_names_the_host_and_a_url_comes_before_it(monkeypatch):
    monkeypatch.setenv("ELASTIC_CLOUD_ID", "team:" + base64.b64encode(b"cloud.example$abc$kibana").decode())
    assert Cluster(connect()).url == "https://abc.cloud.example:443"
    monkeypatch.setenv("ELASTICSEARCH_URL", "https://a.example, http://b.example:9200")
    assert Cluster(connect(["https://[::1]:9200"])).url == "https://[::1]:9200"


@pytest.mark.parametrize(
    "variables",
    [
        {"ELASTICSEARCH_URL": f"ann:{SECRET}@host:9200"},
        {"ELASTICSEARCH_URL": f"http://ann:{SECRET}/more@host:9200"},
        {"ELASTICSEARCH_URL": f"http://ann:12#{SECRET}@host:9200"},
        {"ELASTICSEARCH_URL": f"ftp://ann:{SECRET}@host:21"},
        {"ELASTICSEARCH_URL": "https://host.example", "ELASTIC_API_KEY": f"{SECRET}\nmore"},
        {"ELASTICSEARCH_URL": f"https://ann:{SECRET}@host.example", "ELASTIC_CA_CERTS": "absent.pem"},
        {"ELASTIC_CLOUD_ID": SECRET},
    ],
)
def test_a_wrong_setting_is_refused_without_quoting_it(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(esmm.UsageError) as caught:
        connect()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_cluster_that_is_not_there_is_reported_at_once_and_without_the_password(caplog, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("it waited"))
    caplog.set_level(logging.DEBUG)
    with socket.socket() as closed, pytest.raises(esmm.ClusterError, match="cannot reach") as caught:
        closed.bind(("127.0.0.1", 0))
        Cluster(connect([f"http://ann:{SECRET}@127.0.0.1:{closed.getsockname()[1]}"])).call("GET", "/")
    shown = caplog.text + "".join(traceback.format_exception(caught.value))
    assert SECRET not in shown
    assert basic(f"ann:{SECRET}") not in shown


def test_a_busy_cluster_is_asked_again_after_ever_longer_pauses(server, monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    server.handle = lambda request: busy() if len(server.requests) < 4 else (200, b'{"done": true}')
    assert Cluster(Elasticsearch(server.url)).call("GET", "/") == {"done": True}
    assert pauses == [0.05, 0.1, 0.2]


def test_a_node_that_hangs_is_passed_over_even_by_the_first_request(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"http://127.0.0.1:{silent.getsockname()[1]}", server.url]
        client = Elasticsearch(urls, request_timeout=0.3, randomize_nodes_in_pool=False)
        assert Cluster(client).call("GET", "/") == {}


def test_a_recovering_shard_is_waited_for_although_it_answers_404(server):
    recovering = json.dumps({"error": {"type": "illegal_index_shard_state_exception"}}).encode()
    server.handle = lambda request: (404, recovering) if len(server.requests) < 2 else (200, b"{}")
    assert Cluster(connect([server.url])).call("GET", "/things/_field_caps") == {}


@pytest.mark.parametrize(("status", "message"), [(400, "400: too bad"), (401, "refused the credentials")])
def test_a_refusal_is_final_even_for_a_client_that_ignores_it(server, status, message):
    error = {"root_cause": [{"type": "some_exception", "reason": "too\nbad"}]}
    server.handle = lambda request: (status, json.dumps({"error": error}).encode())
    with pytest.raises(Refusal, match=message):
        Cluster(Elasticsearch(server.url).options(ignore_status=status)).call("GET", "/")
    assert len(server.requests) == 1


def test_a_wrong_path_is_blamed_on_the_url(server):
    server.handle = lambda request: (400, b'{"error": "no handler found for uri [/es/x] and method [GET]"}')
    with pytest.raises(esmm.ClusterError, match="/es is not Elasticsearch's API"):
        Cluster(connect([f"{server.url}/es"])).call("GET", "/x")


def test_another_kind_of_server_is_blamed_on_the_url():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as stranger:
        threading.Thread(target=stranger.handle_request, daemon=True).start()
        with pytest.raises(esmm.ClusterError, match=r"check the URL\. It answered 501"):
            Cluster(connect([f"http://127.0.0.1:{stranger.server_port}"])).call("GET", "/")


@pytest.fixture
def secured(tmp_path):
    """A server behind TLS that can be made to demand a client certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issued = authority.issue_cert("127.0.0.1")
    issued.configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_OPTIONAL
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Proxy(None) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle = lambda request: (200, b"{}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        server.url, server.context = server.url.replace("http", "https"), context
        server.authority, server.ca_certs = authority, str(tmp_path / "ca.pem")
        certificate = ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())
        server.fingerprint = hashlib.sha256(certificate).hexdigest()
        yield server
        server.shutdown()


@pytest.mark.parametrize("kind", [Elasticsearch, AsyncElasticsearch])
def test_the_clients_tls_settings_hold(secured, tmp_path, kind):
    def call(url=secured.url, **options):
        return Cluster(kind(url, **options)).call("GET", "/")

    assert call(ca_certs=secured.ca_certs) == call(ssl_assert_fingerprint=secured.fingerprint) == {}
    for wrong in (
        {},
        {"ssl_assert_fingerprint": "0" * 64},
        {"url": secured.url.replace("127.0.0.1", "localhost"), "ca_certs": secured.ca_certs},
    ):
        with pytest.raises(esmm.ClusterError, match="TLS failed"):
            call(**wrong)
    assert len(secured.requests) == 2

    secured.context.verify_mode = ssl.CERT_REQUIRED
    secured.authority.issue_cert("ann").private_key_and_cert_chain_pem.write_to_path(tmp_path / "ann.pem")
    assert call(ca_certs=secured.ca_certs, client_cert=str(tmp_path / "ann.pem")) == {}
    with pytest.raises(esmm.ClusterError):
        call(ca_certs=secured.ca_certs)


def test_the_clients_options_compression_and_node_class_hold(server):
    class Signing(Urllib3HttpNode):
        def perform_request(self, method, target, *arguments):
            return super().perform_request(method, f"{target}?signed", *arguments)

    Cluster(Elasticsearch(server.url, http_compress=True).options(api_key="a2V5")).call("POST", "/", {"a": 1})
    Cluster(Elasticsearch(server.url, node_class=Signing)).call("GET", "/x")
    compressed, signed = server.requests
    assert gzip.decompress(compressed.body) == b'{"a":1}'
    assert compressed.headers["authorization"] == "ApiKey a2V5"
    assert signed.target == "/x?signed"


@pytest.mark.parametrize(
    ("rest", "is_whole"),
    [
        (b'transfer-encoding: chunked\r\n\r\n4\r\n{"a"\r\n3\r\n:1}\r\n0\r\n\r\n', True),
        (b'\r\n{"a":1}', True),
        (b"content-encoding: gzip\r\nConnection: close\r\n\r\n" + gzip.compress(b'{"a":1}'), True),
        (b'content-length: 9\r\n\r\n{"a":1}', False),
        (b"content-encoding: gzip\r\n\r\n" + gzip.compress(b'{"a":1}')[:-9], False),
        (b"\x00 nonsense", False),
    ],
)
def test_the_forms_of_a_reply(rest, is_whole):
    def answer():
        with listener.accept()[0] as connection:
            listener.close()  # or a second try would wait
            connection.recv(1 << 16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-elastic-product: Elasticsearch\r\n" + rest)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        cluster = Cluster(connect([f"http://127.0.0.1:{listener.getsockname()[1]}"]))
        with nullcontext() if is_whole else pytest.raises(esmm.ClusterError, match="cannot reach"):
            assert cluster.call("GET", "/") == {"a": 1}
