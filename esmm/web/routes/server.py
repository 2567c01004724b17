"""Endpoints about the server and its collections as a whole."""

from collections.abc import Iterator
from contextlib import suppress

from fastapi import APIRouter, BackgroundTasks, Request, Response

from esmm import metrics
from esmm.errors import ClusterError, Error
from esmm.search.browsing import Contents
from esmm.search.query import MOST_FACET_VALUES
from esmm.store.values import spelling
from esmm.web.bodies import as_body, as_parameters, received
from esmm.web.filters import checked
from esmm.web.policy import MOST_FILE_BYTES, Rejection
from esmm.web.schemas import Browsing, Collections, Facet, Health, Overview, Sample, Value
from esmm.web.services import Calling, Opened, Shared
from esmm.web.summaries import summary

router = APIRouter(tags=["server"])


@router.get("/api/health", openapi_extra={"security": []})
async def ready(services: Shared) -> Health:
    """200 if every collection that is served can be searched, else 503. It needs no token."""
    try:
        await services.probe(services.library.check_health)
    except Error as error:
        raise ClusterError(f"not ready: {error}") from None  # Anyone may ask, so only the log has names.
    return Health()


@router.get("/api/health/live", openapi_extra={"security": []})
async def live() -> Health:
    """200 while the server itself runs, whatever the state of Elasticsearch. It needs no token."""
    return Health()


@router.get("/metrics", response_class=Response)
async def prometheus(caller: Calling, services: Shared) -> Response:
    """Prometheus metrics. They cover all callers, so a token with a filter or collections of its own is refused."""
    if caller.filter or caller.collections:
        raise Rejection(403, "the metrics need a token that has no filter and no collections of its own")

    def note_refits() -> None:
        for collection in services.library.collections():
            with suppress(Error):
                metrics.REFIT_DUE.labels(collection.name).set(bool(collection.indexer.refit_due()))

    with suppress(Error):  # The rest matters most during an outage.
        await services.probe(note_refits)
    return Response(metrics.exposition(), media_type=metrics.CONTENT_TYPE)


@router.post("/api/session", status_code=204)
async def session(request: Request, response: Response, caller: Calling, services: Shared) -> None:
    """Trades the token for a cookie, which lasts until the browser or the server stops."""
    secure = request.headers.get("origin", "").startswith("https:")
    name, value = services.credentials.cookie, services.credentials.sessions[caller.name]
    response.set_cookie(name, value, httponly=True, samesite="strict", secure=secure)


@router.get("/api/collections")
async def collections(caller: Calling, services: Shared) -> Collections:
    library = services.library
    return Collections(
        collections=await services.read(library.names, caller), restricted=library.is_restricted(caller)
    )


@router.get("/api/collections/{name}")
async def overview(view: Opened, services: Shared, afterwards: BackgroundTasks) -> Overview:
    """How many documents there are, and what their metadata holds."""
    afterwards.add_task(services.workers.warm, await services.read(view.generation))
    contents = await services.read(view.shown.contents, MOST_FACET_VALUES)
    return Overview(
        name=view.name,
        documents=contents.documents,
        modalities=contents.modalities,
        facets=sorted(_facets(contents), key=lambda facet: (facet.field.count("."), facet.field)),
        most_values=MOST_FACET_VALUES,
        upload_bytes=MOST_FILE_BYTES,
    )


def _facets(contents: Contents) -> Iterator[Facet]:
    for field, counts in contents.values.items():
        values = [Value(value=spelling(value), count=count) for value, count in counts.items()]
        yield Facet(field=field, type="values", values=values)
    for field, (least, greatest) in contents.ranges.items():
        yield Facet(field=field, type="date" if isinstance(least, str) else "number", min=least, max=greatest)


@router.get("/api/collections/{name}/sample", openapi_extra=as_parameters(Browsing))
@router.post("/api/collections/{name}/sample", operation_id="sample_by_body", openapi_extra=as_body(Browsing))
async def sample(request: Request, view: Opened, services: Shared) -> Sample:
    """Up to 500 varied documents."""

    def drawn(asked: Browsing) -> Sample:
        ids, total = view.shown.narrowed(*map(checked, asked.filter)).sample(asked.seed, asked.returns)
        ids = ids[asked.offset : asked.offset + asked.k]
        found = view.shown.stored(ids)
        return Sample(
            documents=[summary(found[id], services.folders) for id in ids if id in found], total=total
        )

    async with received(request, Browsing) as (asked, _):
        return await services.read(drawn, asked)
