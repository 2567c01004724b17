"""Creating, switching and removing a collection's indices.

Every step that could lose a document is one atomic change of aliases that names, with `must_exist`, what it
relies on. A process that was overtaken therefore fails, and changes nothing.
"""

import logging
from typing import Any

from esmm.errors import ClusterError, Error
from esmm.store import bulk, generations, lease, mappings, reading
from esmm.store.connection import Refusal, attempts
from esmm.store.generations import Generation
from esmm.store.layout import Namespace, Survey, resolve

log = logging.getLogger(__name__)


def prepare(namespace: Namespace) -> None:
    """Create the models index, if this is a new collection."""
    _create(namespace, namespace.models, mappings.definition("models") | {"aliases": {namespace.catalog: {}}})
    if any(namespace.catalog not in index.get("aliases", ()) for index in _models(namespace)):
        raise Error(
            f"the index {namespace.models} lacks the alias {namespace.catalog}; "
            "restore it with its aliases, or delete it"
        )


def begin(generation: Generation) -> None:
    """Create the generation's index, which nobody sees yet, and store its model."""
    namespace, index = generation.namespace, mappings.documents_index(generation)
    index["aliases"] = {namespace.of("build", generation.id): {}}
    index["settings"]["index.refresh_interval"] = -1
    _create(namespace, namespace.of("data", generation.id), index)
    nothing = reading.search(namespace.cluster, namespace.of("data", generation.id), {"size": 0})
    generation.header.shards = nothing["_shards"]["total"]
    generation.header.skips_safely = _is_after_8_18(namespace, namespace.of("data", generation.id))
    if (replicas := generation.settings.replicas) is not None:  # The model is as precious as the documents.
        namespace.cluster.call(
            "PUT", f"/{namespace.models}/_settings", {"index.number_of_replicas": replicas}
        )
    generation.save()


def freeze(old: Generation, new: Generation) -> None:
    """Stop writes to `old`. Writers wait, and then go on in whichever generation is live."""
    namespace, index = old.namespace, old.namespace.of("data", old.id)
    frozen = namespace.of("frozen", new.id)
    _change(namespace, [_remove(index, namespace.of("write", old.id)), _add(index, frozen)], outcome=frozen)


def switch(old: Generation | None, new: Generation) -> None:
    namespace, index = new.namespace, new.namespace.of("data", new.id)
    namespace.cluster.call("PUT", f"/{index}/_settings", {"index.refresh_interval": None})
    actions = [
        _remove(index, namespace.of("build", new.id)),
        # An alias can have only one write index, so two first generations cannot both go live.
        _add_public(namespace, index),
        _add(index, namespace.of("search", new.id)),
        _add(index, namespace.of("write", new.id)),
    ]
    if old:
        retired = [namespace.of("frozen", new.id), namespace.of("search", old.id)]
        if namespace.alias in namespace.survey().aliases.get(old.id, ()):  # Someone may have deleted it.
            retired.append(namespace.alias)
        actions += [_remove(namespace.of("data", old.id), alias) for alias in retired]
        actions.append(_add(namespace.of("data", old.id), namespace.of("spent", old.id)))
    _change(namespace, actions, outcome=namespace.of("search", new.id))


def wait_until_writable(namespace: Namespace) -> str:
    """The id of the live generation, once it takes writes. Undoes the freeze of a fit that has died."""
    for attempt in attempts(float("inf")):
        survey = namespace.survey()
        if survey.live is None:
            break
        if survey.frozen is None:
            return survey.live
        if not lease.is_held(namespace):
            _thaw(namespace, survey)
        elif attempt == 8:
            log.info("Waiting for a fit of %s to switch", namespace.name)
    raise generations.missing(namespace)


def is_tidy(namespace: Namespace) -> bool:
    return [namespace.alias in aliases for aliases in namespace.survey().aliases.values()] == [True]


def tidy(namespace: Namespace) -> None:
    """Remove what fits have left, but for the model before the live one. The caller holds the lease."""
    if lease.is_lost(namespace):
        return
    # Listed first, so that a model stored from here on is never taken for a leftover.
    chunks = _chunks(namespace)
    survey = namespace.survey()
    _thaw(namespace, survey)
    if survey.live and namespace.alias not in survey.aliases[survey.live]:
        index, search = namespace.of("data", survey.live), namespace.of("search", survey.live)
        _unless_done(namespace, [_remove(index, search), _add(index, search), _add_public(namespace, index)])
    for id, aliases in survey.aliases.items():
        if namespace.of("build", id) in aliases:
            index = namespace.of("data", id)
            _unless_done(
                namespace, [_remove(index, namespace.of("build", id)), _add(index, namespace.of("spent", id))]
            )

    wanted, dead = set(), []
    for id, aliases in namespace.survey().aliases.items():
        if namespace.of("search", id) in aliases:
            wanted |= {id, generations.load(namespace, id).header.previous}
        elif namespace.of("spent", id) in aliases:
            dead.append(id)
        else:  # Being built, or restored without its aliases.
            wanted.add(id)
    deletions = [bulk.operation("delete", id) for id, generation in chunks if generation not in wanted]
    bulk.send(namespace.cluster, namespace.catalog, deletions)
    for id in dead:  # Last, because a second index is what tells the next run that there is tidying to do.
        _delete(namespace, namespace.of("data", id))


def drop(namespace: Namespace) -> None:
    """Delete the collection's own indices, each by its full name."""
    indices = [namespace.of("data", id) for id in namespace.survey().aliases]
    indices += [
        index["name"] for index in _models(namespace) if namespace.catalog in index.get("aliases", ())
    ]
    if not indices:
        raise generations.missing(namespace)
    for index in indices:
        _delete(namespace, index)
    generations.forget(namespace)


def overtaken(namespace: Namespace) -> Error:
    return Error(f"another process changed {namespace.name} during this run; run it again")


def _models(namespace: Namespace) -> list[dict[str, Any]]:
    """The models index, if there is one."""
    return [
        index
        for index in resolve(namespace.cluster, f"{namespace.models}*")
        if index["name"] == namespace.models
    ]


def _chunks(namespace: Namespace) -> list[tuple[str, str]]:
    """The id of each stored piece of a model, and its generation."""
    listing = {"size": 10_000, "_source": False, "docvalue_fields": ["generation"]}
    try:
        reading.refresh(namespace.cluster, namespace.models)
        hits = reading.search(namespace.cluster, namespace.models, listing)["hits"]["hits"]
    except Refusal as refusal:
        if refusal.status == 404:  # The collection has been dropped meanwhile.
            return []
        raise
    return [(hit["_id"], hit["fields"]["generation"][0]) for hit in hits if "fields" in hit]


def _thaw(namespace: Namespace, survey: Survey) -> None:
    if survey.live and survey.frozen:
        index = namespace.of("data", survey.live)
        _unless_done(
            namespace, [_remove(index, survey.frozen), _add(index, namespace.of("write", survey.live))]
        )


def _unless_done(namespace: Namespace, actions: list[dict[str, Any]]) -> None:
    """Change aliases, unless someone else has got there first."""
    try:
        _update_aliases(namespace, actions)
    except Refusal as refusal:
        if refusal.status != 404:
            raise


def _change(namespace: Namespace, actions: list[dict[str, Any]], outcome: str) -> None:
    """Change aliases, where the first try may have worked although its answer was lost."""
    try:
        _update_aliases(namespace, actions)
    except Refusal as refusal:
        if any(outcome in aliases for aliases in namespace.survey().aliases.values()):
            return
        if refusal.status == 404 or "more than one write index" in refusal.reason:
            raise overtaken(namespace) from None
        raise


def _update_aliases(namespace: Namespace, actions: list[dict[str, Any]]) -> None:
    if not namespace.cluster.call("POST", "/_aliases", {"actions": actions})["acknowledged"]:
        raise ClusterError(
            "a node did not confirm a change of aliases; check the cluster's health, and run again"
        )


def _add(index: str, alias: str) -> dict[str, Any]:
    return {"add": {"index": index, "alias": alias}}


def _add_public(namespace: Namespace, index: str) -> dict[str, Any]:
    return {"add": {"index": index, "alias": namespace.alias, "is_write_index": True}}


def _remove(index: str, alias: str) -> dict[str, Any]:
    return {"remove": {"index": index, "alias": alias, "must_exist": True}}


def _create(namespace: Namespace, index: str, definition: dict[str, Any]) -> None:
    try:
        namespace.cluster.call("PUT", f"/{index}", definition)
    except Refusal as refusal:
        if refusal.kind != "resource_already_exists_exception":
            raise


def _is_after_8_18(namespace: Namespace, index: str) -> bool:
    """By the index's version, as asking for the server's takes a cluster privilege. Serverless shows none."""
    name = "index.version.created"
    reply = namespace.cluster.call("GET", f"/{index}/_settings/{name}", flat_settings=True)
    return all(int(each["settings"][name]) > 8_525_000 for each in reply.values() if name in each["settings"])


def _delete(namespace: Namespace, index: str) -> None:
    namespace.cluster.call("DELETE", f"/{index}", ignore_unavailable=True)
