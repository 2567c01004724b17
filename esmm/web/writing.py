"""Adding and deleting documents over HTTP. An added document's files are kept in a folder of its own."""

import hashlib
import secrets
import shutil
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from starlette.datastructures import UploadFile

from esmm.documents import Document
from esmm.errors import UsageError
from esmm.web.folders import added_folder
from esmm.web.policy import Rejection
from esmm.web.schemas import NewDocument, Written
from esmm.web.uploads import Uploads, name_of, save
from esmm.web.view import View

SOURCE = "http"


class Writer:
    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._turn = anyio.Lock()

    async def put(self, view: View, id: str, given: NewDocument, files: list[UploadFile]) -> Written:
        """All or nothing: if one file cannot be read, the stored document stays as it was."""
        document = Document(id, vectors=given.vectors, meta=given.meta)
        generation, version = await run_sync(view.generation), secrets.token_hex(8)
        # The folder is named after the document only once that is stored, so that no other write removes it.
        home = _home(view, id)
        draft = home.parent / f"draft-{version}"
        try:
            thumbnails: dict[str, str | None] = {}
            for number, file in enumerate(files):
                task = await run_sync(save, file, draft / str(number))
                task = replace(task, thumbnail=True)
                described = await self._uploads.describe_saved(task, name_of(file), generation)
                path = home / version / Path(task.path or "").relative_to(draft)
                document.items += [replace(item, path=str(path)) for item in described.items]
                thumbnails.setdefault(task.modality, described.thumbnail)
            document.thumbnail = next(filter(None, map(thumbnails.get, ["image", "mesh", *thumbnails])), None)
            for text in filter(str.strip, given.text):
                document.items += await self._uploads.words(text, generation)
            async with self._turn:
                return await run_sync(_store, view, document, draft, home / version)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    async def delete(self, view: View, id: str) -> Written:
        async with self._turn:
            await run_sync(view.document, id)  # One that the fixed filter hides is not found.
            await run_sync(view.collection.delete, id)
            shutil.rmtree(_home(view, id), ignore_errors=True)
        return Written(id=id, result="deleted")


def _store(view: View, document: Document, draft: Path, version: Path) -> Written:
    if draft.exists():
        version.parent.mkdir(exist_ok=True)
        draft.rename(version)
    # If this raises, the document may or may not have been written, so the files of both versions stay.
    report = view.collection.add(document, source_name=SOURCE)
    if report.failed:
        shutil.rmtree(version, ignore_errors=True)
        if "belongs to another source" in report.failed[0].reason:
            raise Rejection(409, f"the document {document.id!r} came from another source; delete it first")
        raise UsageError(f"document {document.id!r}: {report.failed[0].reason}")
    for former in set(version.parent.glob("*")) - {version}:
        shutil.rmtree(former)
    return Written(
        id=document.id, result="added" if report.added else "updated" if report.updated else "unchanged"
    )


def _home(view: View, id: str) -> Path:
    key = hashlib.sha256(f"{view.collection.namespace.cluster.url} {id}".encode()).hexdigest()[:32]
    return added_folder() / view.name / key
