"""Which of a hit's items matched: the picture in an album, or the moment in a recording."""

import numpy as np

from esmm.chunks import batched
from esmm.documents import Document, Floats, Item
from esmm.model.batch import Batch, Items
from esmm.search.hits import Hit
from esmm.search.probe import Probe, vectors
from esmm.store import reading


def put_matches_first(hits: list[Hit], probe: Probe) -> None:
    """Reorders each hit's items. Only hits with several items of the wanted modality cost a request."""
    returns, undecided = probe.ranking.returns, {}
    for hit in hits:
        modalities = [item.modality for item in hit.items]
        if returns is None and len(set(modalities)) == len(modalities):
            continue
        wanted = returns or max(modalities, key=lambda name: (name in probe.known, modalities.count(name)))
        hit.items.sort(key=lambda item: item.modality != wanted)
        if modalities.count(wanted) > 1 and wanted != "text" and wanted in probe.generation.model.modalities:
            undecided[hit.id] = hit
    namespace = probe.generation.namespace
    for ids in batched(undecided, 50):
        for id, document in reading.documents_of(
            namespace.cluster, namespace.of("search", probe.generation.id), ids
        ).items():
            _reorder(undecided[id], document, probe)


def _reorder(hit: Hit, document: Document, probe: Probe) -> None:
    modality = hit.items[0].modality
    stored = [item for item in document.items if item.modality == modality and not item.implied]
    if len(stored) == sum(
        item.modality == modality for item in hit.items
    ):  # unless it has just been rewritten
        order = np.argsort(_distances(stored, probe), kind="stable")
        hit.items[: len(stored)] = [hit.items[at] for at in order]


def _distances(items: list[Item], probe: Probe) -> Floats:
    """From each item to the query: by descriptor if the query has that modality, else through the space."""
    generation, modality = probe.generation, items[0].modality
    model, own = generation.model, vectors(items)
    alone = Batch(len(items), {modality: Items(own, np.arange(len(items)))})
    joint = generation.kinds[modality].joint
    if modality in probe.known:
        theirs = model.codes(probe.batch)[modality].flat[: len(probe.known[modality])].astype(np.float32)
        ours = model.codes(alone)[modality].flat.astype(np.float32)
    elif joint and (asked := [item for item in probe.items if probe.joint_of(item.modality) == joint]):
        theirs, ours = vectors(asked), own
    else:
        theirs, ours = model.embed(probe.batch), model.embed(alone)
    squared = (ours**2).sum(axis=1)[:, None] - 2 * ours @ theirs.T + (theirs**2).sum(axis=1)
    return squared.min(axis=1)  # type: ignore[no-any-return]
