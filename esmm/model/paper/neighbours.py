"""Sections III-A and IV: each document's k neighbours, found by the footrule between orderings of references."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from esmm.documents import Floats
from esmm.model.arrays import Indices, blocks, nearest, take_best

FULL_RANKING = 3000
"""Up to this many items of a modality, all references are ranked and all pairs compared."""
LIST = 32
"""Beyond it, an item lists only its nearest references,"""
POSTED = 4
"""is posted under the first few,"""
READ = 1500
"""and reads this many entries of its first reference's posting list, those that rank it highest."""


def item_neighbours(coordinates: Floats, references: Floats, documents: Indices, k: int) -> Indices:
    """(items, k) the documents of the items with the least footrule, but for its own. -1 where there are no more."""
    full = len(coordinates) <= FULL_RANKING
    length = len(references) if full else min(LIST, len(references))
    ranks = nearest(coordinates, references, length)[0]
    # With these weights, and 0 off the list, the footrule is the Manhattan distance.
    weights = np.tile(np.arange(length, 0, -1, dtype=np.float32), len(ranks))
    lists = sparse.csr_array(
        (weights, ranks.ravel(), np.arange(len(ranks) + 1) * length), (len(ranks), len(references))
    )
    everything = np.arange(len(ranks))
    found = np.full((len(ranks), k), -1)
    for askers, candidates in [(everything, everything)] if full else posting_lists(ranks):
        theirs, ours = lists[candidates].toarray(), lists[askers].toarray()
        listed = ours.any(axis=0)
        elsewhere = theirs[:, ~listed].sum(axis=1)
        ours, theirs = (np.ascontiguousarray(side[:, listed], float) for side in (ours, theirs))
        for rows in blocks(len(askers), len(candidates)):
            nearness = -cdist(ours[rows], theirs, "cityblock") - elsewhere
            nearness[documents[askers[rows], None] == documents[candidates]] = -np.inf
            best, values = take_best(nearness, k)
            found[askers[rows]] = np.where(np.isfinite(values), documents[candidates[best]], -1)
    return found


def posting_lists(ranks: Indices) -> Iterable[tuple[Indices, Indices]]:
    """For each reference, the items nearest to it, and the entries of its posting list that they read."""
    entries = ranks[:, :POSTED].T.ravel()
    order = np.argsort(entries, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(entries[order])) + 1):
        askers = positions[positions < len(ranks)]
        for start in range(0, len(askers), READ):
            yield askers[start : start + READ], positions[start : start + READ] % len(ranks)


def document_neighbours(found: Iterable[tuple[Indices, Indices]], size: int, k: int) -> sparse.csr_array:
    """The binary (size, size) matrix of each document's k neighbours, from each modality's (documents, neighbours).

    The modalities take turns, so each gives k/p. A duplicate counts once, and the next turn refills its place.
    """
    parts = []
    for modality, (documents, neighbours) in enumerate(found):
        items, ranks = np.nonzero(neighbours >= 0)
        owners = documents[items]
        order = np.lexsort((items, ranks, owners))  # several items share their modality's turns
        owners, others = owners[order], neighbours[items, ranks][order]
        parts.append(np.stack([owners, rank_in_run(owners), np.full(len(owners), modality), others]))
    owners, turns, modalities, others = np.hstack(parts)
    order = np.lexsort((modalities, turns, owners))
    owners, others = owners[order], others[order]
    first = np.sort(np.unique(owners * size + others, return_index=True)[1])
    kept = first[rank_in_run(owners[first]) < k]
    return sparse.csr_array((np.ones(len(kept)), (owners[kept], others[kept])), (size, size))


def rank_in_run(ascending: Indices) -> Indices:
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
