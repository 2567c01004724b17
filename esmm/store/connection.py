"""Finding the cluster, and sending it requests with back-off and plain errors."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from http.client import responses
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote, unquote, urlsplit

import orjson
from elastic_transport import ConnectionTimeout, TlsError, TransportError
from elasticsearch import AsyncElasticsearch, Elasticsearch

from esmm.credentials import authorization
from esmm.errors import ClusterError, UsageError
from esmm.store import deadlines, wire
from esmm.store.deadlines import Deadline
from esmm.store.wire import Reply, Request, Timeouts

Client: TypeAlias = Elasticsearch | AsyncElasticsearch

PATIENCE = 60.0
"""Seconds for which a request is tried again, enough for a node to restart."""
_TIMEOUT = 120
_HURRY = 2.0
_TRIVIAL = "/esmm-.none*/_search?size=0"
_BUSY = (429, 502, 503, 504)
_SHARD_AWAY = re.compile(
    r"(node_(closed|disconnected|not_connected)|connect_transport|no_shard_available_action|shard_not_found"
    r"|illegal_index_shard_state|search_context_missing|search_phase_execution)_exception"
)
_DENIAL = re.compile(
    r"(?:on indices \[([^]]*)\], )?this action is granted by the index privileges \[([^]]*)\]"
)

# Servers 8 and 9 both speak version 8 of the API, so naming it makes either client work with either server.
_JSON = "application/vnd.elasticsearch+json; compatible-with=8"
_JSON_LINES = "application/vnd.elasticsearch+x-ndjson; compatible-with=8"

log = logging.getLogger(__name__)


class Refusal(ClusterError):
    """Elasticsearch answered with an error."""

    def __init__(self, status: int, error: Any) -> None:
        super().__init__(status, error)
        self.kind, self.reason = _root_cause(error)
        # Elasticsearch says 400 of a closed index, which would put the blame on the request.
        self.status = 423 if self.kind == "index_closed_exception" else status

    @property
    def lost_a_shard(self) -> bool:
        """A shard is recovering, has been closed, or has left with its node. The status may be 404, 500 or 503."""
        return self.status != 400 and bool(_SHARD_AWAY.fullmatch(self.kind))

    @property
    def is_passing(self) -> bool:
        return self.status in _BUSY or self.lost_a_shard

    def __str__(self) -> str:
        if self.status == 401:
            return (
                "Elasticsearch refused the credentials; "
                "check ELASTIC_API_KEY, or ELASTIC_USERNAME and ELASTIC_PASSWORD"
            )
        if self.status == 403 and (denial := _DENIAL.search(self.reason)):
            granting = denial[2].split(",")
            # Of those that would do, the one that esmm's roles use.
            needed = next((each for each in ("read", "write", "manage") if each in granting), granting[0])
            return f"this user lacks the privilege `{needed}` on {denial[1] or 'esmm-*'}"
        if self.kind == "index_closed_exception":
            return "an index of this collection is closed; open it with POST /esmm-NAME.*/_open"
        if self.lost_a_shard:
            return (
                f"some shards are not available ({self.kind}); check the cluster's health and free disk space"
            )
        return f"Elasticsearch answered {self.status}: {self.reason}"


class Cluster:
    """Sends JSON to the nodes of a client, with its credentials, TLS settings and timeout."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._nodes = client.transport.node_pool
        timeout = client._request_timeout
        self._timeout = timeout if isinstance(timeout, int | float) else _TIMEOUT
        self._headers = {name.lower(): value for name, value in client._headers.items()} | {"accept": _JSON}
        self._is_there = False
        self._down_until = 0.0

    @property
    def url(self) -> str:
        """Where the cluster is, without credentials."""
        return ",".join(sorted(node.base_url for node in self._nodes.all()))

    def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | bytes | None = None,
        *,
        patience: float = PATIENCE,
        waits_for_shards: bool = True,
        **params: Any,
    ) -> Any:
        """Send one request, again while the cluster is busy or out of reach. A body of bytes is JSON lines."""
        target = quote(path, safe="/%*,:?&=")
        if params:
            target += "?" + "&".join([f"{name}={_parameter(value)}" for name, value in params.items()])
        if body is None:
            request = Request(method, target, self._headers)
        elif isinstance(body, bytes):
            request = Request(method, target, self._headers | {"content-type": _JSON_LINES}, body)
        else:
            request = Request(method, target, self._headers | {"content-type": _JSON}, dumps(body))
        deadline = deadlines.current.get()
        # Searches that have queued behind a failed one must not each wait as long again.
        is_hurried = time.monotonic() < self._down_until
        if deadline and is_hurried:
            deadline.hurry()
        failure: ClusterError
        for attempt in attempts(patience):
            try:
                return self._content(self._send(request, deadline))
            except TransportError as error:
                failure = self._unreachable(error)
                if not self._is_there:  # A wrong URL should not take a minute to report.
                    break
            except Refusal as refusal:
                failure = refusal
                if refusal.lost_a_shard and not waits_for_shards:
                    break
                # A node that has just come back knows no users until it has recovered their index.
                if not (refusal.is_passing or (attempt and refusal.status == 401)):
                    break
        if deadline and deadline.left() <= 0 and not is_hurried:
            self._down_until = time.monotonic() + _HURRY
        elif not deadline and patience >= PATIENCE and not isinstance(failure, Refusal):
            self._is_there = False  # Nor should each step of cleaning up wait as long again.
        raise failure from None

    def _send(self, request: Request, deadline: Deadline | None) -> Reply:
        """To the pool's next node, and on to the others if it does not answer."""
        tries = 0
        while True:
            node, tries = self._nodes.get(), tries + 1
            timeouts = Timeouts(self._timeout, self._timeout)
            if deadline:
                ping = partial(wire.send, node, Request("GET", _TRIVIAL, self._headers))
                timeouts = deadline.timeouts(
                    self._timeout, has_other_nodes=tries < len(self._nodes), ping=ping
                )
            try:
                reply = wire.send(node, request, timeouts)
            except TransportError as error:
                log.debug("%s did not answer: %s", node.base_url, error)
                self._nodes.mark_dead(node)
                # A connection that was cut or refused has cost no time, so it earns one more try.
                if tries >= len(self._nodes) + (not isinstance(error, ConnectionTimeout)):
                    raise
                if deadline and deadline.left() <= 0 and isinstance(error, ConnectionTimeout):
                    raise
                continue
            self._is_there = True
            if reply.status in _BUSY:
                self._nodes.mark_dead(node)
            else:
                self._nodes.mark_live(node)
                if deadline and reply.status < 500:
                    deadline.lift()
                    self._down_until = 0.0
            return reply

    def _content(self, reply: Reply) -> Any:
        try:
            content = orjson.loads(reply.body)
        except orjson.JSONDecodeError:
            content = None
        if reply.status < 300:
            if content is None or not reply.is_from_elasticsearch:
                raise ClusterError(f"the server at {self.url} is not Elasticsearch; check the URL")
            return content
        details = (
            content.get("error", content) if isinstance(content, dict) else responses.get(reply.status, "")
        )
        refusal = Refusal(reply.status, details)
        if _is_misdirected(refusal, reply):
            raise ClusterError(
                f"the server at {self.url} is not Elasticsearch's API, or a proxy is in the way; check the URL. "
                f"It answered {refusal.status} {refusal.reason}".strip()
            )
        raise refusal

    def _unreachable(self, error: TransportError) -> ClusterError:
        if isinstance(error, TlsError):
            advice = (
                "TLS failed; check http:// against https://, and name the cluster's CA in ELASTIC_CA_CERTS"
            )
        elif isinstance(error, ConnectionTimeout):
            advice = "it did not answer in time; check its health"
        else:
            advice = "check the URL, and that the cluster is running"
        return ClusterError(f"cannot reach Elasticsearch at {self.url}: {advice}")


def attempts(patience: float = PATIENCE) -> Iterator[int]:
    """Count from 0: at once, then after ever longer pauses, until `patience` seconds after the first failure."""
    yield 0
    if deadline := deadlines.current.get():
        patience = min(patience, deadline.left())
    end = time.monotonic() + patience
    attempt, pause = 0, 0.05
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        attempt, pause = attempt + 1, min(2 * pause, 2.0)
        yield attempt


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def connect(urls: Sequence[str] = ()) -> Elasticsearch:
    """A client for `urls`, else the cluster that the environment names, else the local node."""
    setting = os.environ.get
    urls = urls or [url.strip() for url in setting("ELASTICSEARCH_URL", "").split(",") if url.strip()]
    options: dict[str, Any] = {}
    if urls:
        options["hosts"], logins = map(list, zip(*map(_split_login, urls), strict=True))
        login = next(filter(None, logins), None)
    elif setting("ELASTIC_CLOUD_ID"):
        options["cloud_id"], login = setting("ELASTIC_CLOUD_ID"), None
    else:
        from esmm.node import LocalNode

        node = LocalNode().ensure()
        options["hosts"], login = [node.url], f"{node.username}:{node.password}"
    options["headers"] = authorization(login)

    authority = setting("ELASTIC_CA_CERTS")
    if authority and all(host.startswith("https") for host in options.get("hosts", ())):
        if not Path(authority).exists():  # The client would call this a failure of TLS.
            raise UsageError(f"ELASTIC_CA_CERTS names {authority}, which does not exist")
        options["ca_certs"] = authority
    try:
        return Elasticsearch(**options, request_timeout=_TIMEOUT)
    except (ValueError, IndexError, OSError, TransportError):
        # The client's own message may quote a secret.
        raise UsageError(
            "cannot use this cluster; check the URL or ELASTIC_CLOUD_ID, and ELASTIC_CA_CERTS"
        ) from None


def _split_login(url: str) -> tuple[str, str | None]:
    """The URL with a port and no credentials, and the credentials."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or "@" in url.partition(parts.netloc)[2]
        ):
            raise ValueError
    except (KeyError, ValueError):
        raise UsageError("the cluster's URL must look like https://host:9200") from None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None
    return f"{parts.scheme}://{host}:{port}{parts.path}", login


def _parameter(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return quote(",".join(value) if isinstance(value, list | tuple) else str(value), safe="*,")


def _is_misdirected(refusal: Refusal, reply: Reply) -> bool:
    """The answer is another server's, or that to a wrong path. A proxy may well say 401, or that it is busy."""
    if refusal.kind or refusal.is_passing or refusal.status == 401:
        return False
    return not reply.is_from_elasticsearch or refusal.reason.startswith("no handler found")


def _root_cause(error: Any) -> tuple[str, str]:
    if not isinstance(error, dict):
        return "", " ".join(str(error).split())[:200]
    cause = (error.get("root_cause") or [error])[0]
    return cause.get("type", ""), " ".join(str(cause.get("reason") or cause.get("type") or cause).split())
