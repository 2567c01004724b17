"""Surrogate text: an item's nearest references, in order, as tokens from which Lucene computes the footrule.

The token `r_i` says that reference r is the i-th nearest, which gives it the weight k+1-i. A reference that two
lists share scores the lesser of its two weights. Their Spearman footrule is then k(k+1) - 2 * score, where every
reference that is off a list ties at rank k+1.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from esmm.model.arrays import Indices


def footrule(a_ranks: ArrayLike, b_ranks: ArrayLike) -> Indices:
    """The top-k footrule between lists of references (..., k), nearest first. Leading axes broadcast."""
    a, b = np.asarray(a_ranks), np.asarray(b_ranks)
    k = a.shape[-1]
    weights = np.arange(k, 0, -1)
    shared = ((a[..., :, None] == b[..., None, :]) * np.minimum.outer(weights, weights)).sum(axis=(-2, -1))
    distances: Indices = k * (k + 1) - 2 * shared
    return distances


def texts(ranks: Indices, prefix: str) -> list[str]:
    """The surrogate text of each row of `ranks` (items, k)."""
    return _written(ranks, [f"{prefix}%d_{rank}" for rank in range(1, ranks.shape[1] + 1)])


def unranked_texts(ranks: Indices, prefix: str) -> list[str]:
    """The same references without their ranks: items that share one are candidates for each other."""
    return _written(ranks, [f"{prefix}%d"] * ranks.shape[1])


def scoring_tokens(ranks: Sequence[int], prefix: str) -> Iterator[tuple[list[str], int]]:
    """Sets of tokens, each with what a text scores against `ranks` by having one. No text has two of a set."""
    for rank, reference in enumerate(ranks, 1):
        weight = len(ranks) + 1 - rank
        yield [f"{prefix}{reference}_{earlier}" for earlier in range(1, rank + 1)], weight
        if rank > 1:
            yield [f"{prefix}{nearer}_{rank}" for nearer in ranks[: rank - 1]], weight


def _written(ranks: Indices, tokens: list[str]) -> list[str]:
    template = " ".join(tokens)
    return [template % tuple(row) for row in ranks.tolist()]
