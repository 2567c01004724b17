"""The checks that every request passes before any route sees it, and the headers on every response."""

import ipaddress
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from esmm.web.access import Credentials
from esmm.web.failures import as_response
from esmm.web.policy import MOST_BULK_BYTES, MOST_FILE_BYTES, MOST_JSON_BYTES, Rejection

QUIET_SECONDS = 60.0
"""How long a client may pause in the middle of a body."""
_OPEN = ("/api/health", "/api/health/live")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; media-src 'self'; "
        "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app = app
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("cache-control", "no-cache" if _is_page(request) else "no-store")
            await send(message)

        try:
            self._check(request)
            receive = _limited(request, receive)
        except Rejection as rejection:
            await as_response(rejection)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check(self, request: HTTPConnection) -> None:
        # A site can point its own name at this machine. With a token, that gains it nothing.
        if self._credentials.anyone and not is_loopback(_host_of(request.headers.get("host", ""))):
            raise Rejection(403, "this server answers only as localhost; for other names, set ESMM_TOKEN")
        if _is_page(request):  # It holds no data, and any site may link to it.
            return
        if _is_from_another_site(request):
            raise Rejection(403, "other web sites cannot call this server")
        if caller := self._credentials.identify(request):
            request.state.caller = caller
        elif request.scope["path"] not in _OPEN:
            raise Rejection(401, "send the server's token, as `Authorization: Bearer TOKEN`")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_page(request: HTTPConnection) -> bool:
    path: str = request.scope["path"]
    return path in ("/", "/favicon.ico") or path.startswith("/static/")


def _host_of(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_from_another_site(request: HTTPConnection) -> bool:
    """A browser says so itself, but not over plain HTTP to another machine. There, the origin tells."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _limited(request: HTTPConnection, receive: Receive) -> Receive:
    """Refuses a body that is too large: at once if its length is declared, else as soon as it shows."""
    has_files = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    is_bulk = request.scope["path"].endswith("/bulk")
    limit = MOST_FILE_BYTES if has_files else MOST_BULK_BYTES if is_bulk else MOST_JSON_BYTES
    too_large = Rejection(413, f"the request is larger than the limit of {limit // 2**20} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size, more = 0, True

    async def limited() -> Message:
        nonlocal size, more
        with anyio.move_on_after(QUIET_SECONDS if more else None):
            message = await receive()
            size, more = size + len(message.get("body", b"")), message.get("more_body", False)
            if size > limit:
                raise too_large
            return message
        raise Rejection(408, f"nothing was sent for {QUIET_SECONDS:g} seconds")

    return limited
