"""Listens on an address and runs the application."""

import socket

import uvicorn
from fastapi import FastAPI

from esmm.errors import Error, UsageError
from esmm.web.guard import is_loopback
from esmm.web.policy import Policy

_GRACE_SECONDS = 3
_IDLE_SECONDS = 75
"""Longer than clients and proxies keep a connection, so that none sends a request just as it is closed."""


def listen(host: str, port: int, policy: Policy) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not policy.needs_token and not is_loopback(str(address[0])):
            raise UsageError(
                f"other machines could reach {address[0]}, so set ESMM_TOKEN to a secret; "
                "`openssl rand -hex 16` makes one"
            )
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0].lower()
        raise Error(
            f"cannot listen on {host} port {port}: {reason}; choose another --host or --port"
        ) from None
    # Connections inherit this. Without it, each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def server_for(app: FastAPI) -> uvicorn.Server:
    """Its `run([listener])` returns on SIGINT or SIGTERM, or once `should_exit` is set."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)
