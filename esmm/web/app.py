"""Joins the guard, the routes and the page into one ASGI application."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from elasticsearch import Elasticsearch
from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from esmm.web import failures
from esmm.web.guard import Guard
from esmm.web.monitoring import Monitor
from esmm.web.policy import Policy
from esmm.web.routes import documents, media, searching, server
from esmm.web.schemas import Failure
from esmm.web.services import Services

_STATIC = Path(__file__).parent / "static"


def create_app(client: Elasticsearch, policy: Policy) -> FastAPI:
    services = Services(client, policy)
    services.library.check_start()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            services.close()

    app = FastAPI(
        title="esmm",
        summary="Search pictures, videos, 3-D models, sounds and words with any mix of them",
        version=version("esmm"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # These two pages would load scripts from the network.
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": Failure, "description": "What went wrong, in one line"}},
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the description; the guard checks it
    )
    app.state.services = services
    app.add_middleware(Guard, credentials=services.credentials)
    app.add_middleware(Monitor)
    for kind in failures.KINDS:
        app.add_exception_handler(kind, _failure)
    for routes in (server, searching, documents, media):
        app.include_router(routes.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers will not run.
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_api_route("/", _page, methods=["GET", "HEAD"], include_in_schema=False)
    return app


async def _page() -> Response:
    return Response((_STATIC / "index.html").read_bytes(), media_type="text/html")


async def _failure(request: Request, error: Exception) -> Response:
    view = getattr(request.state, "view", None)
    return failures.as_response(error, restricted=bool(view and view.fixed))
