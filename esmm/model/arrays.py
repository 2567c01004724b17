"""Small array routines that the parts of a model share."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats

Indices = NDArray[np.intp]

CACHED_NUMBERS = 1 << 18
"""A block of this many floats stays in the processor's cache between passes over it."""


def blocks(rows: int, width: int) -> list[slice]:
    """Cut the rows of a (rows, width) computation into blocks that fit the cache."""
    step = max(64, CACHED_NUMBERS // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


def squares(rows: NDArray[Any]) -> Floats:
    """(n,) squared lengths."""
    lengths: Floats = np.vecdot(rows, rows)
    return lengths


def unit(rows: NDArray[Any]) -> Floats:
    """The rows at length 1. Rows of zeros stay so."""
    if rows.ndim == 2 and len(rows) == 1:  # one query: each NumPy call costs more than its arithmetic
        return cast(Floats, rows * (float(np.vdot(rows, rows)) + 1e-30) ** -0.5)
    return cast(Floats, rows / np.sqrt(np.vecdot(rows, rows) + 1e-30)[..., None])


def take_best(scores: Floats, k: int) -> tuple[Indices, Floats]:
    """The columns and values of each row's k highest scores, best first. Overwrites them in `scores`.

    A tie goes to the lower column. For a small k, repeated `argmax` is several times faster than a partition.
    """
    columns = np.empty((len(scores), k), np.intp)
    values = np.empty((len(scores), k), scores.dtype)
    if len(scores) == 1:  # one query: scalar indices cost a fraction of array ones
        row, row_columns, row_values = scores[0], columns[0], values[0]
        for rank in range(k):
            row_columns[rank] = best = row.argmax()
            row_values[rank] = row[best]
            row[best] = -np.inf
        return columns, values
    rows = np.arange(len(scores))
    for rank in range(k):
        columns[:, rank] = best_columns = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best_columns]
        scores[rows, best_columns] = -np.inf
    return columns, values


def homogeneous(points: Floats) -> Floats:
    """The points with a last column of ones, to be multiplied by a `nearness_matrix`."""
    extended = np.empty((len(points), points.shape[1] + 1), points.dtype)
    extended[:, :-1], extended[:, -1] = points, 1
    return extended


def nearness_matrix(targets: Floats) -> Floats:
    """G, for which `homogeneous(x) @ G` is x·t - |t|²/2 for each target t. The nearest scores highest."""
    return np.ascontiguousarray(np.vstack([targets.T, -0.5 * squares(targets)]))


def nearest(points: Floats, targets: Floats, k: int) -> tuple[Indices, Floats]:
    """Each point's k nearest targets, and their squared distances."""
    matrix = nearness_matrix(targets)
    found = [take_best(homogeneous(points[rows]) @ matrix, k) for rows in blocks(len(points), len(targets))]
    columns, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    return columns, np.maximum(squares(points)[:, None] - 2 * scores, 0)


def neighbours_together(points: Floats) -> list[int]:
    """An order of the rows in which near points mostly follow each other: the leaves of a principal-axis tree."""
    size = 1 << (len(points) - 1).bit_length()
    order = np.resize(np.arange(len(points)), size)  # Repeats make the halves equal.
    while size > 2:
        groups = order.reshape(-1, size)
        centred = points[groups]
        centred -= centred.mean(axis=1, keepdims=True)
        farthest = centred[np.arange(len(groups)), squares(centred).argmax(axis=1), :, None]
        along = centred @ (centred.mT @ (centred @ farthest))
        order, size = np.take_along_axis(groups, along[..., 0].argsort(axis=1), axis=1).ravel(), size // 2
    return list(dict.fromkeys(order.tolist()))


def shares(documents: Indices) -> Floats:
    """Each item's share of its document: 1 over the number of items there."""
    parts: Floats = (1 / np.bincount(documents)[documents]).astype(np.float32)
    return parts


def add_by_document(totals: Floats, documents: Indices, values: Floats) -> None:
    """Add each item's row of `values` to its document's row of `totals`. `documents` ascends."""
    if len(totals) == len(documents) == 1:
        totals += values
        return
    starts = np.flatnonzero(np.diff(documents, prepend=-1))
    totals[documents[starts]] += values if len(starts) == len(values) else np.add.reduceat(values, starts)


def subsample(count: int, limit: int, rng: np.random.Generator) -> Indices:
    """At most `limit` of the numbers below `count`, chosen at random, in ascending order."""
    return np.arange(count) if count <= limit else np.sort(rng.choice(count, limit, replace=False))
