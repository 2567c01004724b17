"""Snapshots of collections, in a folder that the node's `path.repo` allows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from esmm.errors import ClusterError, Error, NotFoundError, UsageError
from esmm.store.connection import Cluster, Refusal
from esmm.store.layout import resolve

_REPOSITORY = "/_snapshot/esmm"


@dataclass
class Snapshot:
    name: str
    taken: str
    collections: list[str]


@dataclass
class Repository:
    cluster: Cluster
    folder: Path

    def take(self, name: str) -> Snapshot:
        """Of every collection. What an earlier snapshot holds already is not copied again."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name):
            raise UsageError(f"{name!r} cannot name a snapshot; use lower-case letters, digits, - and _")
        body = {"indices": "esmm-*", "include_global_state": False}
        with self._registered():
            taken = self.cluster.call("PUT", f"{_REPOSITORY}/{name}", body, wait_for_completion=True)[
                "snapshot"
            ]
        if taken["state"] != "SUCCESS":
            raise ClusterError(
                f"the snapshot {name} is not whole; check the free disk space, and take another"
            )
        return _snapshot(taken)

    def all(self) -> list[Snapshot]:
        with self._registered():
            found = self.cluster.call("GET", f"{_REPOSITORY}/_all")["snapshots"]
        return [_snapshot(each) for each in found]

    def restore(self, name: str, collections: Sequence[str] = ()) -> list[str]:
        """Bring back these collections, or all of the snapshot's. None of them may exist."""
        held = self._named(name).collections
        for collection in (collections := list(collections) or held):
            if collection not in held:
                raise NotFoundError(
                    f"the snapshot {name} has no collection {collection}; it has {', '.join(held)}"
                )
            if resolve(self.cluster, f"esmm-{collection}.*"):
                raise Error(f"{collection} exists, so nothing was restored; drop it, or name only the others")
        if collections:
            body = {"indices": [f"esmm-{collection}.*" for collection in collections]}
            with self._registered():
                reply = self.cluster.call(
                    "POST", f"{_REPOSITORY}/{name}/_restore", body, wait_for_completion=True
                )
            if reply["snapshot"]["shards"]["failed"]:
                raise ClusterError(
                    f"some shards of the snapshot {name} could not be restored; see the node's log"
                )
        return collections

    def delete(self, name: str) -> None:
        self._named(name)
        with self._registered():
            self.cluster.call("DELETE", f"{_REPOSITORY}/{name}")

    def _named(self, name: str) -> Snapshot:
        for snapshot in self.all():
            if snapshot.name == name:
                return snapshot
        raise NotFoundError(f"there is no snapshot {name} in {self.folder}; `esmm node snapshots` lists them")

    @contextmanager
    def _registered(self) -> Iterator[None]:
        """Elasticsearch disables a repository whose files change under it, and users may copy these at will."""
        self.cluster.call("PUT", _REPOSITORY, {"type": "fs", "settings": {"location": str(self.folder)}})
        try:
            yield
        finally:
            with suppress(Refusal):  # Another command is using it.
                self.cluster.call("DELETE", _REPOSITORY, patience=0)


def _snapshot(found: dict[str, Any]) -> Snapshot:
    names = [
        index.removeprefix("esmm-").removesuffix(".models")
        for index in found["indices"]
        if index.endswith(".models")
    ]
    return Snapshot(found["snapshot"], found["start_time"][:19] + "Z", sorted(names))
