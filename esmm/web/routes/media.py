"""Endpoints that give out a document's files. A request names a document and a number, never a path."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from esmm.descriptors.toolkit import Toolkit
from esmm.errors import InputError, NotFoundError
from esmm.media import remote
from esmm.web import downloads
from esmm.web.folders import WHY_WITHHELD
from esmm.web.previews import Preview, Rendered, Size
from esmm.web.services import DocumentId, Opened, Shared

router = APIRouter(prefix="/api/collections/{name}", tags=["media"])


async def _file(
    id: DocumentId,
    view: Opened,
    services: Shared,
    file: Annotated[int, Query(ge=0, description="The `file` of one of the document's items.")] = 0,
) -> tuple[str, str]:
    """Its modality and its path."""
    files = (await services.read(view.document, id)).files
    if file >= len(files):
        raise NotFoundError(f"the document {id!r} has no file {file}")
    path = files[file].path or ""
    if reason := await run_sync(services.folders.withheld, path):
        raise NotFoundError(WHY_WITHHELD[reason])
    return files[file].listed_as, path


def _scratch() -> Iterator[ExitStack]:
    """Keeps temporary files until the response has been sent."""
    with ExitStack() as stack:
        yield stack


File = Annotated[tuple[str, str], Depends(_file)]


@router.get("/media", response_class=FileResponse)
def media(
    found: File,
    services: Shared,
    scratch: Annotated[ExitStack, Depends(_scratch)],
    companions: Annotated[
        bool, Query(description="A zip, if a mesh has materials, buffers or textures.")
    ] = False,
) -> FileResponse:
    """The file itself, as a download. Ranges work."""
    modality, path = found
    with _named_without_folder(path):
        others = downloads.companions_of(path, services.folders) if companions and modality == "mesh" else []
        return downloads.as_zip(path, others, scratch) if others else downloads.as_file(path, scratch)


@router.get("/preview", response_class=Response)
async def preview(
    found: File,
    request: Request,
    services: Shared,
    size: Size = "small",
    start: Annotated[float, Query(ge=0, le=1e6, description="Seconds into a recording or video.")] = 0,
    page: Annotated[int, Query(ge=1, le=10**6, description="Of a PDF.")] = 1,
) -> Response:
    """A JPEG, or 20 seconds of a sound as WAV. If `large`, a mesh is 24 frames of a turn, and a video 20 seconds."""
    modality, path = found
    task = Preview(modality, path, size=size, start=start, page=page)
    if task.media_type is None:
        raise NotFoundError(f"there are no previews of {modality} files")
    with _named_without_folder(path):
        stamp = await run_sync(remote.stamp, path)
        tag = f'"{hashlib.sha256(ascii((task, stamp)).encode()).hexdigest()[:32]}"'
        headers = {"etag": tag, "cache-control": "private, no-cache"}
        if request.headers.get("if-none-match") == tag:
            return Response(status_code=304, headers=headers)
        if (content := services.previews.get(tag)) is None:
            rendered = await services.workers.for_preview(task).run(task, Toolkit(), request.is_disconnected)
            assert isinstance(rendered, Rendered)
            content = services.previews[tag] = rendered.content
    return Response(content, media_type=task.media_type, headers=headers)


@contextmanager
def _named_without_folder(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(PurePath(path).name, error.reason) from None
