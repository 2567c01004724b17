"""Endpoints that search."""

from fastapi import APIRouter, Request

from esmm.documents import vector_items
from esmm.errors import UsageError
from esmm.search.query import Query, Ranking
from esmm.store.values import spelling
from esmm.web.bodies import as_body, as_parameters, received
from esmm.web.filters import checked
from esmm.web.schemas import ElasticsearchRequest, Fields, Hit, Hits, Search, Upload
from esmm.web.services import Opened, Services, Shared
from esmm.web.summaries import summary
from esmm.web.uploads import Described
from esmm.web.view import View

router = APIRouter(prefix="/api/collections/{name}", tags=["search"])

_FILES = ("file", "unlike_file")
_AS_THEY_ARE = {
    "k",
    "offset",
    "window",
    "mode",
    "weights",
    "explain",
    "min_confidence",
    "sort",
    "collapse",
    "facets",
}


@router.get("/search", operation_id="search_by_url", openapi_extra=as_parameters(Search))
@router.post("/search", openapi_extra=as_body(Search, *_FILES))
async def search(request: Request, view: Opened, services: Shared) -> Hits:
    """The documents that best match some files, words, vectors and stored documents together."""
    return await services.read(_hits, view, services, *await _asked(request, view, services))


@router.get(
    "/request",
    operation_id="request_by_url",
    response_model_exclude_unset=True,
    openapi_extra=as_parameters(Search),
)
@router.post("/request", response_model_exclude_unset=True, openapi_extra=as_body(Search, *_FILES))
async def request(request: Request, view: Opened, services: Shared) -> ElasticsearchRequest:
    """The Elasticsearch request that `search` would send, filters included, for a client of your own."""
    return ElasticsearchRequest(**await services.read(view.request, *await _asked(request, view, services)))


@router.post("/uploads", status_code=201, openapi_extra=as_body(Fields, "file"))
async def upload(request: Request, view: Opened, services: Shared) -> Upload:
    """Describes one file, so that many searches can name it. The server keeps the most recently used."""
    async with received(request, Fields, "file") as (_, files):
        if len(files["file"]) != 1:
            raise UsageError("send one file, as in `curl -F file=@photo.jpg`")
        generation = await services.read(view.generation)
        described = await services.uploads.describe(files["file"][0], generation, thumbnail=True)
        return _shown(await services.uploads.keep(view, files["file"][0], described), described)


@router.get("/uploads/{id}")
async def uploaded(id: str, view: Opened, services: Shared) -> Upload:
    return _shown(id, services.uploads.recall(view, id))


async def _asked(request: Request, view: View, services: Services) -> tuple[Query, Ranking]:
    uploads = services.uploads
    async with received(request, Search, *_FILES) as (asked, files):
        ranking = Ranking(
            **asked.model_dump(include=_AS_THEY_ARE),
            returns=asked.returns or None,
            filters=list(map(checked, asked.filter)),
            query=None if asked.query is None else checked(asked.query, "query"),
            without=" ".join(asked.without),
            options={name: _spelled(value) for name, value in asked.options.items()},
        )
        query = Query(list(vector_items(asked.vectors)), like=asked.like, unlike=asked.unlike)
        generation = await services.read(view.generation)
        for text in filter(str.strip, asked.text):
            query.items += await uploads.words(text, generation)
        for items, ids, given in (
            (query.items, asked.upload, files["file"]),
            (query.unlike_items, asked.unlike_upload, files["unlike_file"]),
        ):
            items += [item for id in ids for item in uploads.recall(view, id).items]
            for file in given:
                items += (await uploads.describe(file, generation, thumbnail=False)).items
    if not (query.items or query.like or ranking.filters or ranking.query or ranking.sort or ranking.facets):
        raise UsageError("the query is empty; give file, upload, text, vectors, like or filter")
    return query, ranking


def _spelled(option: str | float) -> str:
    return option if isinstance(option, str) else f"{option:.15g}"


def _hits(view: View, services: Services, query: Query, ranking: Ranking) -> Hits:
    found = view.search(query, ranking)
    stored = view.shown.stored([hit.id for hit in found])
    hits = [
        Hit(
            **dict(summary(stored[hit.id], services.folders, hit.items)),
            score=hit.score,
            confidence=hit.confidence,
            why=hit.why,
        )
        for hit in found
        if hit.id in stored  # unless it has just been deleted
    ]
    facets = {
        name: {spelling(value): count for value, count in counts.items()}
        for name, counts in found.facets.items()
    }
    return Hits(hits=hits, notes=found.notes, corrections=found.corrections, facets=facets, total=found.total)


def _shown(id: str, described: Described) -> Upload:
    return Upload(
        id=id, name=described.name, modality=described.items[0].listed_as, thumbnail=described.thumbnail
    )
