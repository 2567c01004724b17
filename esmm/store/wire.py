"""HTTP requests to the nodes of a client's pool, over connections that belong to this process.

The client's own connections are never used. After a fork, several processes would share them and read each
other's replies, and an async client's belong to an event loop. Its configuration opens ours, TLS and all.
Writing the request here also takes under a third of the processor time that the client's layers do.
"""

import gzip
import os
import socket
import ssl
import time
import weakref
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import iscoroutinefunction
from typing import Any, NamedTuple

import httptools
import urllib3
from elastic_transport import (
    BaseNode,
    ConnectionError,
    ConnectionTimeout,
    HttpHeaders,
    TlsError,
    Urllib3HttpNode,
)
from urllib3.util.ssl_match_hostname import CertificateError

_LONGEST_IDLE = 60
_FAILURES = (
    OSError,
    EOFError,
    zlib.error,
    CertificateError,
    httptools.HttpParserError,
    httptools.HttpParserUpgrade,
    urllib3.exceptions.HTTPError,
)


class Request(NamedTuple):
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes = b""


class Reply(NamedTuple):
    status: int
    is_from_elasticsearch: bool
    body: bytes


class Timeouts(NamedTuple):
    """In seconds."""

    sending: float
    silence: float
    extension: Callable[[], float] = lambda: 0
    """Called after each silence, for how much longer to wait."""


def send(node: BaseNode, request: Request, timeouts: Timeouts) -> Reply:
    """Raises the client's own TransportError if there is no reply."""
    key = id(node), os.getpid()
    if key not in _CONNECTIONS:
        is_standard = type(node) is Urllib3HttpNode or iscoroutinefunction(node.perform_request)
        _CONNECTIONS[key] = _Sockets(node) if is_standard else _CustomNode(node)
        weakref.finalize(node, _CONNECTIONS.pop, key, None)
    return _CONNECTIONS[key].send(request, timeouts)


class _CustomNode:
    """A node class of the application's choosing may sign requests or use a proxy, so a twin of it sends them."""

    def __init__(self, node: BaseNode) -> None:
        self._node = type(node)(node.config)

    def send(self, request: Request, timeouts: Timeouts) -> Reply:
        method, target, headers, body = request
        meta, content = self._node.perform_request(
            method, target, body, HttpHeaders(headers), timeouts.sending
        )
        return Reply(meta.status, "x-elastic-product" in meta.headers, content)


class _Sockets:
    """Keeps connections to one node open. Any number of threads may send at once."""

    def __init__(self, node: BaseNode) -> None:
        self._idle: list[tuple[socket.socket, float]] = []
        self._node = twin = Urllib3HttpNode(node.config)
        self._headers = {"host": twin.base_url.split("/")[2]} | {
            name.lower(): value for name, value in twin.headers.items()
        }

    def __del__(self) -> None:
        for connection, _ in self._idle:
            connection.close()

    def send(self, request: Request, timeouts: Timeouts) -> Reply:
        message = self._message(request)
        try:
            while connection := self._reused():
                try:
                    return self._exchange(connection, message, timeouts)
                except TimeoutError:
                    raise
                except OSError:  # The other end may close an idle connection at any time.
                    continue
            return self._exchange(self._open(timeouts.sending), message, timeouts)
        except _FAILURES as error:
            raise _as_transport_error(error) from error

    def _reused(self) -> socket.socket | None:
        """An idle connection, unless the other end has closed it or a firewall may have forgotten it."""
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < _LONGEST_IDLE and not urllib3.util.wait_for_read(connection, 0):
                    return connection
                connection.close()
        return None

    def _open(self, timeout: float) -> socket.socket:
        if self._node.pool is None:  # With a fingerprint, newer clients make the pool at the first request.
            self._node.perform_request("HEAD", "/", request_timeout=timeout)
        # These are the two steps by which the client's pool connects, and checks certificates and fingerprints.
        pool: Any = self._node.pool
        connection = pool._new_conn()
        connection.timeout = timeout
        try:
            pool._validate_conn(connection)
            if connection.sock is None:
                connection.connect()
        except BaseException:
            connection.close()
            raise
        opened: socket.socket = connection.sock
        return opened

    def _message(self, request: Request) -> bytes:
        method, target, headers, body = request
        headers = self._headers | dict(headers)
        if body and self._node.config.http_compress:
            body, headers["content-encoding"] = gzip.compress(body, 1), "gzip"
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        if not lines.count("\n") == lines.count("\r") == len(headers):
            raise ConnectionError("a header of the client has a line break")
        head = f"{method} {self._node.path_prefix}{target} HTTP/1.1\r\n{lines}content-length: {len(body)}\r\n\r\n"
        return head.encode("latin-1") + body

    def _exchange(self, connection: socket.socket, message: bytes, timeouts: Timeouts) -> Reply:
        reader = _Reader()
        try:
            connection.settimeout(timeouts.sending)
            try:
                connection.sendall(message)
            except (BrokenPipeError, ConnectionResetError):
                reader.is_reusable = False  # A proxy may have refused the body, and said why.
            reply = reader.read(connection, timeouts)
        except BaseException:
            connection.close()  # Or the next request would get this one's reply.
            raise
        if reader.is_reusable and len(self._idle) < 4 * self._node.config.connections_per_node:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()
        return reply


class _Reader:
    """One reply. httptools calls the `on_` methods."""

    def __init__(self) -> None:
        self.is_reusable = True
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []
        self._is_complete = False
        self.on_body = self._chunks.append

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_message_complete(self) -> None:
        self._is_complete = True

    def read(self, connection: socket.socket, timeouts: Timeouts) -> Reply:
        parser, headers = httptools.HttpResponseParser(self), self._headers
        connection.settimeout(timeouts.silence)
        while not self._is_complete:
            try:
                data = connection.recv(1 << 16)
            except TimeoutError:
                if (more := timeouts.extension()) <= 0:
                    raise
                connection.settimeout(more)
                continue
            if not data:
                if not self._chunks or headers.keys() & {b"content-length", b"transfer-encoding"}:
                    raise ConnectionResetError("the connection was closed before the reply was whole")
                self.is_reusable = False
                break
            parser.feed_data(data)
        if headers.get(b"connection") == b"close":
            self.is_reusable = False
        body = b"".join(self._chunks)
        if headers.get(b"content-encoding") == b"gzip":
            body = gzip.decompress(body)
        return Reply(parser.get_status_code(), b"x-elastic-product" in headers, body)


def _as_transport_error(error: Exception) -> Exception:
    if isinstance(error, ssl.SSLError | urllib3.exceptions.SSLError | CertificateError):
        return TlsError(str(error))
    refused = isinstance(error, urllib3.exceptions.NewConnectionError)  # urllib3 files this under timeouts.
    if isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError) and not refused:
        return ConnectionTimeout(str(error))
    return ConnectionError(str(error))


_CONNECTIONS: dict[tuple[int, int], _Sockets | _CustomNode] = {}
"""By the id of the client's node, and that of the process."""
