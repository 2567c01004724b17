"""Finished tasks on local disk, so that a run that was killed goes on from where it stopped."""

import hashlib
import pickle
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from esmm.describing.tasks import Outcome, Result, Task
from esmm.descriptors.toolkit import Toolkit
from esmm.documents import without_secrets
from esmm.errors import InputError
from esmm.media.remote import stamp


class Journal:
    """Results by task and descriptor, good while the file's stamp is the same.

    It only saves time. So a journal that is damaged starts afresh, and one on a full disk stops recording.
    """

    def __init__(self, path: Path, toolkit: Toolkit) -> None:
        self._path = path
        self._toolkit = toolkit
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def recall(self, task: Task) -> Result | None:
        try:
            with self._lock:
                row = (
                    self._open()
                    .execute("SELECT result FROM done WHERE task = ?", [self._key(task)])
                    .fetchone()
                )
            result: Result | None = row and pickle.loads(row[0])
            if result and (task.path is None or result.items[0].stamp == stamp(task.path)):
                return result
        except (sqlite3.Error, OSError, InputError, pickle.UnpicklingError, EOFError, AttributeError):
            pass
        return None

    def record(self, finished: Iterable[tuple[Task, Outcome]]) -> None:
        """Failures are left out: their cause may have passed by the next run."""
        rows = [(self._key(task), pickle.dumps(done)) for task, done in finished if isinstance(done, Result)]
        with suppress(sqlite3.Error, OSError), self._lock, self._open() as database:
            database.executemany("INSERT OR REPLACE INTO done VALUES (?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()

    def _key(self, task: Task) -> bytes:
        identities = [self._toolkit.identity(modality) for modality in task.modalities]
        task = replace(task, path=task.path and without_secrets(task.path))  # a URL may be signed anew
        return hashlib.blake2b(repr((task, identities)).encode(), digest_size=16).digest()

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            try:
                self._database = _connect(self._path)
            except sqlite3.OperationalError:  # busy or full, not damaged
                raise
            except sqlite3.DatabaseError:
                self._path.unlink()
                self._database = _connect(self._path)
        return self._database


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        # With a write-ahead log, this syncs seldom and still survives a power cut.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS done (task BLOB PRIMARY KEY, result BLOB)"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database
