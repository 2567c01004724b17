"""How good one ranking is. The definitions are trec_eval's, with relevance of 0 or 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RECALL_LEVELS = np.arange(11) / 10


@dataclass(frozen=True, slots=True)
class Scores:
    average_precision: float
    """A relevant document that the ranking lacks counts as precision 0."""
    precision: float
    """The relevant share of the first k ranks, filled or not."""
    nearest_neighbour: float
    """1 if the first is relevant."""
    first_tier: float
    """Precision at the number of relevant documents: R-precision."""
    ndcg: float
    """Over the whole ranking, with the discount 1 / log2(rank + 1)."""
    curve: NDArray[np.float64]
    """The best precision at or beyond each of `RECALL_LEVELS`."""


def score(relevant: ArrayLike, total_relevant: int, k: int = 10) -> Scores:
    """Score a ranking, given which of its ranks are relevant and how many documents are in all."""
    ranks = np.flatnonzero(relevant) + 1
    if total_relevant < len(ranks) or k < 1:
        raise ValueError(f"{len(ranks)} relevant hits of {total_relevant} in all, at k = {k}, cannot be")
    if not len(ranks):
        return Scores(0.0, 0.0, 0.0, 0.0, 0.0, np.zeros(len(RECALL_LEVELS)))
    precisions = np.arange(1, len(ranks) + 1) / ranks
    best_from = np.append(np.maximum.accumulate(precisions[::-1])[::-1], 0.0)
    needed = -(-np.arange(11) * total_relevant // 10)  # hits that reach each level, in whole numbers
    return Scores(
        average_precision=float(precisions.sum() / total_relevant),
        precision=float((ranks <= k).sum() / k),
        nearest_neighbour=float(ranks[0] == 1),
        first_tier=float((ranks <= total_relevant).sum() / total_relevant),
        ndcg=float((1 / np.log2(ranks + 1)).sum() / (1 / np.log2(np.arange(total_relevant) + 2)).sum()),
        curve=best_from[np.clip(needed - 1, 0, len(ranks))],
    )
