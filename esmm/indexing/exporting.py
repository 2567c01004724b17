"""Writing a whole collection to a file."""

import tempfile
from functools import partial
from pathlib import Path

from esmm.errors import InputError, UsageError
from esmm.sources.manifest import export_row
from esmm.store import reading
from esmm.store.connection import Cluster
from esmm.store.layout import Namespace


def export(namespace: Namespace, path: Path) -> int:
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise UsageError(f"{path} must end in .jsonl, so that `esmm index` can read it back")
    try:
        # An export that fails leaves an earlier one as it was.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".esmm-") as folder:
            draft = Path(folder, path.name)
            count = reading.of_live(namespace, partial(_write, draft))
            draft.replace(path)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    return count


def _write(path: Path, cluster: Cluster, index: str) -> int:
    with path.open("wb") as file:
        return sum(
            1 for document, _ in reading.scan_documents(cluster, index) if file.write(export_row(document))
        )
