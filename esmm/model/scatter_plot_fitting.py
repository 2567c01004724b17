"""Fits the scatter plot: t-SNE on a few hundred anchors, and clusters of them by Ward's method."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from esmm.documents import Floats
from esmm.model.arrays import nearest
from esmm.model.model import ScatterPlot
from esmm.model.numerics import kmeans

ANCHORS = 256
MAX_CLUSTERS = 24


def fit_scatter_plot(embedding: Floats, rng: np.random.Generator) -> ScatterPlot:
    anchors = kmeans(embedding, ANCHORS, rng)
    if len(anchors) < 3:
        points = np.eye(len(anchors), 2, dtype=np.float32)
        return ScatterPlot(anchors, np.arange(len(anchors)), points)
    count = int(np.clip(np.sqrt(len(embedding) / 2), 2, MAX_CLUSTERS))
    tree = hierarchy.ward(anchors)
    # Cut the tree at the greatest jump in the heights of its merges, if there is a clear one near that count.
    heights = tree[::-1, 2][: count + 1] + 1e-9
    fewest = max(count // 3, 1)
    if len(jumps := (heights[:-1] / heights[1:])[fewest - 1 :]) and jumps.max() > 1.25:
        count = fewest + 1 + int(jumps.argmax())
    clusters = hierarchy.fcluster(tree, count, "maxclust") - 1
    sizes = np.bincount(clusters[nearest(embedding, anchors, 1)[0][:, 0]], minlength=clusters.max() + 1)
    by_size = np.argsort(np.argsort(-sizes, kind="stable"))
    return ScatterPlot(anchors, by_size[clusters], tsne(anchors, rng))


def tsne(anchors: Floats, rng: np.random.Generator) -> Floats:
    """(anchors, 2) within -1 and 1. At this size scikit-learn's t-SNE would take a third of the whole fit."""
    count = len(anchors)
    order = cdist(anchors, anchors).argsort(axis=1, kind="stable").argsort(axis=1)
    # t-SNE's p falls with a neighbour's rank, which needs no search for a perplexity.
    affinity = np.exp(-order / np.clip(count / 20, 1, 8)) * (order > 0)
    affinity = ((affinity + affinity.T) / (2 * affinity.sum())).astype(np.float32)
    points = 0.01 * rng.standard_normal((count, 2), np.float32)
    velocity = np.zeros_like(points)
    for step in range(250):
        x, y = points.T
        closeness = 1 / (1 + (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        pull = (affinity * (4 if step < 80 else 1) - closeness / (closeness.sum() - count)) * closeness
        velocity = 0.8 * velocity + count / 4 * (pull @ points - pull.sum(axis=1)[:, None] * points)
        points += velocity
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    scaled: Floats = points / (np.abs(points).max() or 1)
    return scaled
