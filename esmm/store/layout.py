"""The indices and aliases of a collection, and which of them exist.

    esmm-NAME              alias   the live generation, for applications and Kibana
    esmm-NAME.models       index   models and options
    esmm-NAME.notes        alias   for writing to that index
    esmm-NAME.data-G       index   the documents of generation G
    esmm-NAME.search-G     alias   while G is live: a request made for another generation fails
    esmm-NAME.write-G      alias   while G takes writes
    esmm-NAME.build-G      alias   while a fit builds G
    esmm-NAME.frozen-G     alias   on the live index, in place of its write alias, while G takes over
    esmm-NAME.spent-G      alias   once G can never be live again. Only `drop` deletes an index without it

A generation's id G is its number and a random part, so it is never used twice.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from esmm.errors import ClusterError, UsageError
from esmm.store.connection import Cluster, attempts

_NAME = r"[a-z0-9][a-z0-9_-]{0,99}"
_DATA = re.compile(rf"esmm-({_NAME})\.data-(\d+-[0-9a-f]+)")

Role: TypeAlias = Literal["data", "search", "write", "build", "frozen", "spent"]


@dataclass(frozen=True)
class Survey:
    """A collection's indices at one moment."""

    aliases: dict[str, list[str]]
    """The aliases of each generation's index."""
    live: str | None
    frozen: str | None
    """The alias that stands in place of the live generation's write alias, if one does."""


@dataclass(frozen=True)
class Namespace:
    """One collection on one cluster."""

    cluster: Cluster
    name: str

    @property
    def alias(self) -> str:
        return f"esmm-{self.name}"

    @property
    def models(self) -> str:
        return f"{self.alias}.models"

    @property
    def catalog(self) -> str:
        return f"{self.alias}.notes"

    def of(self, role: Role, generation: str) -> str:
        return f"{self.alias}.{role}-{generation}"

    def survey(self) -> Survey:
        aliases = {
            generation: names
            for name, generation, names in _data_indices(resolve(self.cluster, f"{self.alias}.data-*"))
            if name == self.name
        }
        live = next((each for each, names in aliases.items() if self.of("search", each) in names), None)
        on_live = aliases[live] if live else []
        frozen = next((name for name in on_live if name.startswith(self.of("frozen", ""))), None)
        return Survey(aliases, live, frozen)


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise UsageError(f"{name!r} cannot name a collection; use lower-case letters, digits, - and _")


def collection_names(cluster: Cluster) -> list[str]:
    """Of those that this user may read, closed ones too."""
    return sorted(
        name
        for name, generation, aliases in _data_indices(resolve(cluster, "esmm-*"))
        if Namespace(cluster, name).of("search", generation) in aliases
    )


def resolve(cluster: Cluster, pattern: str) -> list[dict[str, Any]]:
    """The `name` and `aliases` of each index that matches. Unlike `_alias`, this needs only the `read` privilege."""
    for _ in attempts():
        # A closed or hidden index must not pass for an absent one, whose model is a leftover.
        found: dict[str, list[dict[str, Any]]] = cluster.call(
            "GET", f"/_resolve/index/{pattern}", expand_wildcards="all"
        )
        # A node that is starting lists nothing here. A search waits until it knows better.
        nothing = {"size": 0, "query": {"match_none": {}}}
        if (
            any(found.values())
            or not cluster.call("POST", f"/{pattern}/_search", nothing)["_shards"]["total"]
        ):
            return found["indices"]
    raise ClusterError(f"the nodes disagree on whether {pattern} exists; check the cluster's health")


def _data_indices(indices: list[dict[str, Any]]) -> list[tuple[str, str, list[str]]]:
    """Collection, generation and aliases."""
    return [
        (match[1], match[2], index.get("aliases", []))
        for index in indices
        if (match := _DATA.fullmatch(index["name"]))
    ]
