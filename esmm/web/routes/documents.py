"""Endpoints about documents. An id is a parameter, since it may hold slashes and dots."""

import shutil
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.datastructures import UploadFile

from esmm.documents import Document
from esmm.errors import InputError, UsageError
from esmm.store import added
from esmm.store.generations import Generation
from esmm.web.bodies import as_body, received
from esmm.web.failures import as_rejection
from esmm.web.policy import Rejection
from esmm.web.schemas import Action, Bulk, BulkResults, Changes, NewDocument, Refused, Summary, Written
from esmm.web.services import DocumentId, Opened, Services, Shared
from esmm.web.summaries import summary
from esmm.web.uploads import Uploads
from esmm.web.view import View
from esmm.web.writing import Write

router = APIRouter(prefix="/api/collections/{name}", tags=["documents"])


async def _writable(view: Opened, services: Shared) -> View:
    if not view.caller.writes:
        remedy = "this token only reads" if view.caller in services.policy.tokens else None
        raise Rejection(403, remedy or "this server only reads; start it with --allow-writes")
    return view


Writable = Annotated[View, Depends(_writable)]


@router.get("/document")
async def document(
    id: DocumentId,
    view: Opened,
    services: Shared,
    whole: Annotated[bool, Query(description="With all its files and words, however many.")] = False,
) -> Summary:
    return await services.read(lambda: summary(view.document(id), services.folders, whole=whole))


@router.put("/document", openapi_extra=as_body(NewDocument, "file"))
async def put(id: DocumentId, request: Request, view: Writable, services: Shared) -> Written:
    """Adds a document, or replaces one that was added this way. If one file cannot be read, nothing changes."""
    async with received(request, NewDocument, "file") as (given, files):
        generation = await services.read(view.generation)
        write = await _prepared(view, services, generation, "put", id, given)
        if files["file"]:
            write.folder = added.new_folder(view.collection.namespace)
            try:
                await _attach(services.uploads, generation, write.document, files["file"], write.folder)
            except BaseException:
                shutil.rmtree(write.folder, ignore_errors=True)
                raise
    return await _written(view, services, write)


@router.patch("/document", openapi_extra=as_body(Changes))
async def patch(id: DocumentId, request: Request, view: Writable, services: Shared) -> Written:
    """Changes some metadata of a document from any source. A null removes its field."""
    async with received(request, Changes) as (given, _):
        services.writer.check(view, "update", id, given.meta)
        return await _written(view, services, Write("update", Document(id, meta=given.meta)))


@router.delete("/document")
async def delete(id: DocumentId, view: Writable, services: Shared) -> Written:
    """Its media files stay, unless they came with `PUT`."""
    return await _written(view, services, Write("delete", Document(id)))


@router.post("/bulk", openapi_extra=as_body(Bulk))
async def bulk(request: Request, view: Writable, services: Shared) -> BulkResults:
    """Puts, updates and deletes many documents. Each operation succeeds or fails by itself."""
    generation, writes = await services.read(view.generation), []
    async with received(request, Bulk) as (given, _):
        for operation in given.operations:
            try:
                writes.append(
                    await _prepared(view, services, generation, operation.action, operation.id, operation)
                )
            except (Rejection, UsageError, InputError) as error:
                writes.append(Write(operation.action, Document(operation.id)))
                writes[-1].outcome = as_rejection(error)
    await services.writer.apply(view, [write for write in writes if not write.outcome])
    results = list(map(_result, writes))
    return BulkResults(results=results, failed=sum(isinstance(each, Refused) for each in results))


async def _prepared(
    view: View, services: Services, generation: Generation, action: Action, id: str, given: NewDocument
) -> Write:
    services.writer.check(view, action, id, given.meta)
    if (action != "put" and (given.text or given.vectors)) or (action == "delete" and given.meta):
        raise UsageError("an update takes only meta, and a delete only the id")
    document = Document(id, vectors=given.vectors, meta=given.meta)
    for text in filter(str.strip, given.text):
        document.items += await services.uploads.words(text, generation)
    return Write(action, document)


async def _attach(
    uploads: Uploads, generation: Generation, document: Document, files: list[UploadFile], folder: Path
) -> None:
    items, thumbnails = [], {}
    for number, file in enumerate(files):
        described = await uploads.save_and_describe(file, folder / str(number), generation, thumbnail=True)
        items += described.items
        thumbnails[described.items[0].path] = described.thumbnail
    document.items[:0] = items
    document.thumbnail = thumbnails[document.cover.path] if document.cover else None


async def _written(view: View, services: Services, write: Write) -> Written:
    await services.writer.apply(view, [write])
    if isinstance(result := _result(write), Refused):
        raise Rejection(result.status, result.error)
    return result


def _result(write: Write) -> Written | Refused:
    assert write.outcome
    if isinstance(write.outcome, Rejection):
        return Refused(id=write.id, status=write.outcome.status, error=str(write.outcome))
    return Written(id=write.id, result=write.outcome)
