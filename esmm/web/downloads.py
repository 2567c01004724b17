"""A stored file as a download: by itself, out of its archive, or in a zip with the files that it needs."""

import hashlib
import mimetypes
import os
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path, PurePath

from fastapi.responses import FileResponse

from esmm.folders import scratch_folder
from esmm.media import remote
from esmm.web.folders import MediaFolders


def as_file(path: str, scratch: ExitStack) -> FileResponse:
    name = PurePath(path).name
    kind = mimetypes.guess_type(name)[0] or ""
    inert = kind.startswith(("audio/", "image/", "video/")) and "xml" not in kind
    # A member is unpacked anew for each range, so its copy's own time would tell a player that it had changed.
    tag = f'"{hashlib.sha256(remote.stamp(path).encode()).hexdigest()[:32]}"'
    file = scratch.enter_context(remote.local_file(path))
    return FileResponse(
        file, headers={"etag": tag}, media_type=kind if inert else "application/octet-stream", filename=name
    )


def companions_of(mesh: str, folders: MediaFolders) -> list[str]:
    return [path for path in remote.companions(mesh) if not folders.withheld(path)]


def as_zip(mesh: str, companions: list[str], scratch: ExitStack) -> FileResponse:
    """The files keep their places relative to each other."""
    top = os.path.commonpath([mesh, *companions])
    target = Path(
        scratch.enter_context(tempfile.TemporaryDirectory(prefix="esmm-", dir=scratch_folder())), "all.zip"
    )
    with zipfile.ZipFile(target, "w") as archive:
        for path in [mesh, *companions]:
            with (
                remote.opened(path) as source,
                archive.open(os.path.relpath(path, top), "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(source, copy)
    return FileResponse(target, media_type="application/zip", filename=f"{PurePath(mesh).stem}.zip")
