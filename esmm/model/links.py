"""How strongly documents link each pair of modalities."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from esmm.documents import Floats
from esmm.model.arrays import subsample, unit
from esmm.model.batch import LABELS, Batch, Items, presence
from esmm.model.modality import Scaling

COMPARED = 400


def fit_links(
    batch: Batch, scalings: Mapping[str, Scaling], rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    """From 0 to 1 for each pair: n / (n + 1), if n documents have both.

    Otherwise it is the product along the best path through other modalities. A path through a single one is also
    multiplied by the `overlap` of its items. `batch` includes the labels, which link others and are not listed.
    """
    names = list(batch.items)
    present = presence(batch).T.astype(np.float32)
    shared = present @ present.T
    strength = shared / (shared + 1)
    is_known = shared > 0
    for a, b in combinations(range(len(names)), 2):
        if shared[a, b]:
            continue
        for third in np.flatnonzero(shared[a] * shared[b]):
            items, scaling = batch.items[names[third]], scalings.get(names[third])
            sides = [items_in(items, present[end], scaling, rng) for end in (a, b)]
            overlapping = overlap(*sides, words=scaling is None or scaling.idf is not None)
            strength[a, b] = strength[b, a] = max(
                strength[a, b], overlapping * strength[a, third] * strength[third, b]
            )
            is_known[a, b] = is_known[b, a] = True
    for step in range(len(names)):  # Floyd and Warshall's algorithm
        strength = np.where(
            is_known, strength, np.maximum(strength, np.outer(strength[step], strength[step]))
        )
    real = [(at, name) for at, name in enumerate(names) if name != LABELS]
    return {one: {other: float(strength[a, b]) for b, other in real if a != b} for a, one in real}


def items_in(items: Items, present: Floats, scaling: Scaling | None, rng: np.random.Generator) -> Floats:
    """Some of the items that are in the `present` documents, as unit vectors."""
    rows = np.flatnonzero(present[items.documents])
    vectors = items.vectors[rows[subsample(len(rows), COMPARED, rng)]]
    return unit(scaling(vectors) if scaling else vectors)


def overlap(ours: Floats, theirs: Floats, *, words: bool) -> float:
    """How well the items of one side find a counterpart on the other. Texts must share a word."""
    cosines = ours @ theirs.T
    if words:  # a word fills two columns; one column in common is an accident of hashing
        ours, theirs = (ours != 0).astype(np.float32), (theirs != 0).astype(np.float32)
        cosines *= ours @ theirs.T >= min(2, ours.sum(axis=1).max(), theirs.sum(axis=1).max())
    elif not ours.any() and not theirs.any():  # copies of one item
        return 1.0
    best = max(cosines.max(axis=axis).clip(0, 1).mean() for axis in (0, 1))
    return float(best if words else max(best, 0.01))
