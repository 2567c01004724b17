"""Endpoints that search."""

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request

from esmm.documents import vector_items
from esmm.errors import UsageError
from esmm.search.query import Query, Ranking
from esmm.web.bodies import as_body, as_parameters, received
from esmm.web.cards import card
from esmm.web.filters import vetted
from esmm.web.schemas import Asked, ElasticsearchRequest, Hit, Hits, Search, Upload
from esmm.web.services import Opened, Services, Shared
from esmm.web.uploads import Described
from esmm.web.view import View

router = APIRouter(prefix="/collections/{name}", tags=["search"])

_FILES = ("file", "unlike_file")


@router.get("/search", operation_id="search_by_url", openapi_extra=as_parameters(Search))
@router.post("/search", openapi_extra=as_body(Search, *_FILES))
async def search(request: Request, view: Opened, services: Shared) -> Hits:
    """The documents that best match some files, words, vectors and stored documents together."""
    return await run_sync(_hits, view, services, *await _asked(request, view, services))


@router.get("/request", operation_id="request_by_url", openapi_extra=as_parameters(Search))
@router.post("/request", openapi_extra=as_body(Search, *_FILES))
async def request(request: Request, view: Opened, services: Shared) -> ElasticsearchRequest:
    """The Elasticsearch request that `search` would send, filters included, for a client of your own."""
    return ElasticsearchRequest(**await run_sync(view.request, *await _asked(request, view, services)))


@router.post("/uploads", status_code=201, openapi_extra=as_body(Asked, "file"))
async def upload(request: Request, view: Opened, services: Shared) -> Upload:
    """Describes one file, so that many searches can name it. The server keeps the most recently used."""
    async with received(request, Asked, "file") as (_, files):
        if len(files["file"]) != 1:
            raise UsageError("send one file, as in `curl -F file=@photo.jpg`")
        generation = await run_sync(view.generation)
        described = await services.uploads.describe(files["file"][0], generation, thumbnail=True)
    return _shown(services.uploads.keep(view.name, described), described)


@router.get("/uploads/{id}")
async def uploaded(id: str, view: Opened, services: Shared) -> Upload:
    return _shown(id, services.uploads.recall(view.name, id))


async def _asked(request: Request, view: View, services: Services) -> tuple[Query, Ranking]:
    uploads = services.uploads
    async with received(request, Search, *_FILES) as (asked, files):
        ranking = Ranking(
            **asked.model_dump(include={"k", "offset", "window", "mode", "weights", "explain"}),
            returns=asked.returns or None,
            filters=list(map(vetted, asked.filter)),
            options={name: _spelled(value) for name, value in asked.options.items()},
        )
        query = Query(list(vector_items(asked.vectors)), like=asked.like, unlike=asked.unlike)
        generation = await run_sync(view.generation)
        for text in filter(str.strip, asked.text):
            query.items += await uploads.words(text, generation)
        for items, ids, given in (
            (query.items, asked.upload, files["file"]),
            (query.unlike_items, asked.unlike_upload, files["unlike_file"]),
        ):
            items += [item for id in ids for item in uploads.recall(view.name, id).items]
            for file in given:
                items += (await uploads.describe(file, generation, thumbnail=False)).items
    if not (query.items or query.like):
        raise UsageError("the query is empty; give file, upload, text, vectors or like")
    return query, ranking


def _spelled(option: str | float) -> str:
    return option if isinstance(option, str) else f"{option:.15g}"


def _hits(view: View, services: Services, query: Query, ranking: Ranking) -> Hits:
    found = view.search(query, ranking)
    stored = view.stored([hit.id for hit in found])
    hits = [
        Hit(**dict(card(stored[hit.id], services.folders, hit.items)), score=hit.score, why=hit.why)
        for hit in found
        if hit.id in stored  # unless it has just been deleted
    ]
    return Hits(hits=hits, notes=found.notes)


def _shown(id: str, described: Described) -> Upload:
    return Upload(id=id, name=described.name, modality=described.modality, thumbnail=described.thumbnail)
