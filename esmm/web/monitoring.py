"""The access log and the metrics of requests. Neither holds a token, a query or a document's id."""

import logging
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from esmm import metrics

log = logging.getLogger(__name__)

_ROUTINE = ("/api/health", "/api/health/live", "/metrics")
"""Machines ask for these every few seconds, so they are logged only if they fail."""


class Monitor:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status, is_answered = time.perf_counter(), 500, False

        async def send_and_note(message: Message) -> None:
            nonlocal status, is_answered
            status = message.get("status", status)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                is_answered = True  # A background task may go on, but that is not the request's time.
                _record(scope, status, time.perf_counter() - start)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            if not is_answered:
                _record(scope, status, time.perf_counter() - start)


def _route_of(scope: Scope) -> str:
    """The route's pattern. The path itself is the client's own text."""
    return getattr(scope.get("route"), "path", None) or "other"


def _record(scope: Scope, status: int, seconds: float) -> None:
    method, route = (
        scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
        _route_of(scope),
    )
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.REQUEST_SECONDS.labels(method, route).observe(seconds)
    known = scope.get("state", {})
    fields = {
        "client": (scope.get("client") or ["-"])[0],
        "caller": known["caller"].name if "caller" in known else "-",
        "method": method,
        "route": route,
        "collection": known["view"].name if "view" in known else "-",
        "status": status,
        "milliseconds": round(1000 * seconds, 1),
    }
    quiet = status < 400 and (route in _ROUTINE or not route.startswith("/api/"))
    log.log(
        logging.DEBUG if quiet else logging.INFO, "%s %s %s %s %s %d %.1f ms", *fields.values(), extra=fields
    )
