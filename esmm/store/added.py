"""The files of documents that were added over HTTP. They are the only media files that esmm owns.

Each upload has a folder `added/COLLECTION/KEY`, which lasts while a stored document lists a file in it.
Folders are found through the stored paths, so it does not matter how the cluster's URL is spelled, nor whether
another cluster has a collection of the same name.
"""

import logging
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from esmm.chunks import batched
from esmm.errors import Error, NotFoundError
from esmm.folders import data_folder
from esmm.store import reading
from esmm.store.connection import Cluster
from esmm.store.layout import Namespace

SOURCE = "http"
"""The source that owns these documents."""

log = logging.getLogger(__name__)


def root() -> Path:
    return data_folder() / "added"


def new_folder(namespace: Namespace) -> Path:
    """A place for the files of one version of one document. It does not exist yet."""
    return (root() / namespace.name).resolve() / secrets.token_hex(16)


@contextmanager
def tidying(
    namespace: Namespace, ids: Sequence[str] | None = None, new: Sequence[Path] = ()
) -> Iterator[None]:
    """Wraps a change to these documents, or to all, and then removes the folders that they no longer use.

    `new` are folders that the change is meant to bring into use. If in doubt, files are kept.
    """
    before = (_in_use(namespace, ids) or set()) | set(new)
    try:
        yield
    finally:
        if before and (after := _in_use(namespace, ids)) is not None:
            for folder in before - after:
                shutil.rmtree(folder, ignore_errors=True)


def _in_use(namespace: Namespace, ids: Sequence[str] | None) -> set[Path] | None:
    """The folders that hold the documents' files, or None if the cluster cannot say."""
    home = (root() / namespace.name).resolve()

    def paths(cluster: Cluster, index: str) -> list[Path]:
        if ids is None:
            reading.refresh(cluster, index)
            body = {"query": {"term": {"esmm.source": SOURCE}}, "_source": ["items.path"]}
            records = (hit["_source"] for hit in reading.scan(cluster, index, body))
        else:
            found = (reading.sources_of(cluster, index, some, ["items.path"]) for some in batched(ids, 5000))
            records = (record for some in found for record in some.values())
        return [
            Path(item["path"]) for record in records for item in record.get("items", ()) if "path" in item
        ]

    try:
        files = map(Path.resolve, reading.of_live(namespace, paths)) if any(home.glob("*")) else ()
        return {home / file.relative_to(home).parts[0] for file in files if home in file.parents}
    except NotFoundError:
        return set()
    except Error as error:
        log.warning("Files that are no longer needed may be left in %s, because %s", home, error)
        return None
