"""Fits a modality: its scaling, its references, and a `flat` vector as narrow as recall allows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import Indices, blocks, nearest, squares, subsample, take_best
from esmm.model.modality import RADIUS, RANKS, Axes, Modality, Scaling, project
from esmm.model.numerics import distinct, kmeans, principal_axes, rotation

MIN_WIDTH = 48
"""Fewer axes than this are rotated into this many bytes, or rounding would blur near neighbours."""
MAX_WIDTH = 1024
MAX_REFERENCES = 4096
DEPTH = 63
"""References are ranked on this many axes. More find no better candidates, and cost query time."""
CANDIDATE_RECALL = 0.975
"""The least share of an item's ten nearest that must have a reference in common with it."""
RECALL = 0.966
"""The share that must be left after `flat` has lost some too. It allows a margin above .95."""
SMALL = 2000
"""With fewer items, recall on the sample does not predict recall on later ones, so `flat` keeps all axes."""
PROBES = 256
"""The items whose exact nearest neighbours are found, to measure recall."""
ROWS = 5000
"""The items that means, deviations and principal axes are estimated from."""
POOL = 30_000
"""The items that references are drawn from and probes compared with. Fewer, past 1,024 inputs."""
CANDIDATES = 32
"""The nearest neighbours that are kept for each probe."""


def fit_modality(
    vectors: Floats, scaling_name: str, rng: np.random.Generator, *, population: int = 0, paper: bool = False
) -> Modality:
    """`vectors` may be a sample of the collection's `population` items, N.

    The `paper`'s references are 2√N random items, 48 at least. Otherwise they are up to 16√N k-means centres.
    """
    population = max(population, len(vectors))
    scaling = fit_scaling(vectors, scaling_name, rng)
    sample = scaling(vectors[subsample(len(vectors), ROWS, rng)])
    axes = principal_axes(sample, MAX_WIDTH, rng)
    leading = Axes.of(axes[:, : MAX_WIDTH if paper else DEPTH])
    most = POOL * MAX_WIDTH // max(vectors.shape[1], MAX_WIDTH)
    pool = vectors if len(vectors) <= most else vectors[subsample(len(vectors), most, rng)]
    coordinates = project(pool, scaling, leading)
    near = exact_neighbours(pool, scaling, rng)
    if paper:
        count = max(int(np.ceil(2 * np.sqrt(population))), 48)
        points = distinct(coordinates[rng.permutation(len(pool))])[:count]
    else:
        count = int(min(16 * np.sqrt(population), max(len(pool) / 4, 16), MAX_REFERENCES))
        # The probes stand for new queries, which have had no part in the references.
        others = np.delete(coordinates, near[:, 0], axis=0) if len(pool) >= SMALL else coordinates
        points = kmeans(others, count, rng, rounds=2, per_centre=5)
    points, share = distinct(np.rint(points)), len(pool) / population

    kept = CANDIDATE_RECALL
    if not paper:
        # The collection's ten nearest are about as near as the pool's nearest 10 * share.
        points, kept = prune_references(points, coordinates[near[:, : 1 + max(round(10 * share), 1)]])
    probes, candidates = pool[near[:, 0]], scaling(pool[near.ravel()]).reshape(*near.shape, -1)
    offsets = candidates - candidates[:, :1]
    width = choose_width(offsets, axes, RECALL / kept) if population >= SMALL else MAX_WIDTH
    modality = Modality(scaling, leading, points)
    modality = compress(modality, sample, axes[:, :width], own=modality.inputs <= width * 4 / 3, rng=rng)
    return calibrate_local_scale(modality, probes[::2], candidates[::2], share)


def fit_scaling(vectors: Floats, name: str, rng: np.random.Generator, *, root: bool = False) -> Scaling:
    """`name` is "none", "standard" or "idf": see `Descriptor.scaling`."""
    columns = vectors.shape[1]
    if name == "idf":
        counts = sum(np.count_nonzero(vectors[rows], axis=0) for rows in blocks(*vectors.shape))
        idf = (1 + np.log((1 + len(vectors)) / (1 + counts))).astype(np.float32)
        return Scaling(np.zeros(columns, np.float32), np.full(columns, RADIUS, np.float32), idf)
    sample = vectors[subsample(len(vectors), ROWS, rng)].astype(np.float64)
    if root:
        np.sqrt(sample, out=sample)
    centre, factor = sample.mean(axis=0), np.ones(columns)
    if name == "standard":
        deviation = sample.std(axis=0)
        varied = deviation > 1e-6 * np.abs(centre)
        factor = 1 / np.where(varied, deviation, deviation.max() if varied.any() else 1)
    elif not root and (sample[:64] % 1 == 0).all() and (exact := byte_scaling(vectors, sample)):
        return exact
    lengths = np.sqrt(squares((sample - centre) * factor))
    typical = np.quantile(lengths, 0.99)
    if lengths.max() > 4 * typical:  # an outlier must take neither the centre nor all the precision
        centre = sample[lengths <= typical].mean(axis=0)
        lengths = np.sqrt(squares((sample - centre) * factor))
    size = np.linalg.norm(centre * factor)
    # Copies of one vector have no variance, so their size stands in for it.
    longest = next(
        length
        for length in (min(lengths.max(), 4 * np.quantile(lengths, 0.99)), lengths.max(), size, 1.0)
        if length > 1e-7 * size
    )
    factor = np.minimum(factor * RADIUS / longest, np.finfo(np.float32).max)
    return Scaling(centre.astype(np.float32), factor.astype(np.float32), root=root)


def byte_scaling(vectors: Floats, sample: NDArray[np.float64]) -> Scaling | None:
    """For descriptors that are bytes already: a scaling by whole numbers, so that `flat` loses nothing."""
    low, high = vectors.min(axis=0), vectors.max(axis=0)
    if not 64 < (high - low).max() <= 255 or (sample % 1).any():
        return None
    centre = np.clip(np.rint(sample.mean(axis=0)), high - 127, low + 128)
    step = RADIUS // max(np.sqrt(squares(sample - centre).max()), 1)
    return Scaling(centre.astype(np.float32), np.full(len(centre), step, np.float32)) if step else None


def exact_neighbours(pool: Floats, scaling: Scaling, rng: np.random.Generator) -> Indices:
    """(probes, candidates) the rows nearest to some random items. The first is the item itself, or a copy."""
    probes = scaling(pool[subsample(len(pool), PROBES, rng)])
    nearness = np.empty((len(probes), len(pool)), np.float32)
    for rows in blocks(*pool.shape):
        scaled = scaling(pool[rows])
        nearness[:, rows] = probes @ scaled.T - squares(scaled) / 2
    count = min(CANDIDATES, len(pool))
    return np.concatenate([take_best(nearness[at : at + 8], count)[0] for at in range(0, len(probes), 8)])


def prune_references(points: Floats, neighbourhoods: Floats) -> tuple[Floats, float]:
    """Drops references until `CANDIDATE_RECALL` of near items share one. Returns the rest, and that recall.

    The more dimensions the data fill, the more often near items have different nearest references.
    `neighbourhoods` (probes, 1 + neighbours, axes) has the coordinates of items, each followed by its nearest.
    """
    while len(points) > 2 * RANKS:
        ranks = nearest(np.concatenate(neighbourhoods), points, RANKS)[0].reshape(
            len(neighbourhoods), -1, RANKS
        )
        shared = (ranks[:, 1:, :, None] == ranks[:, :1, None, :]).any(axis=(2, 3))
        if shared.mean() >= CANDIDATE_RECALL:
            return points, float(shared.mean())
        points = points[: len(points) * 3 // 4]
    return points, 1.0


def choose_width(offsets: Floats, axes: Floats, recall: float) -> int:
    """The fewest principal axes, in steps of 16, on which the probes' ten nearest are still theirs."""
    exact = squares(offsets)
    k = min(11, exact.shape[1])  # each probe is its own nearest
    bound = np.sort(exact, axis=1)[:, k - 1 : k]
    along = (offsets.reshape(-1, len(axes)) @ axes).reshape(*exact.shape, -1)
    partial = np.zeros_like(exact)
    for start in range(0, axes.shape[1], 16):
        partial += squares(along[..., start : start + 16])
        found = np.take_along_axis(exact, np.argsort(partial, axis=1)[:, :k], axis=1)
        if (found <= bound)[:, min(k - 1, 1) :].mean() >= recall:
            return start + 16
    return MAX_WIDTH


def compress(
    modality: Modality, sample: Floats, axes: Floats, *, own: bool, rng: np.random.Generator
) -> Modality:
    """Give the modality its `flat`: on `axes`, or on the descriptor's `own` where those would save little."""
    if own and modality.inputs <= MAX_WIDTH:
        step = float(modality.scaling.factor[0])
        if step % 1 == 0 and 32 < np.abs(sample).max() / step <= 128 and not (sample % step).any():
            return replace(modality, gain=1 / step)  # bytes stay bytes
        compression, values = None, sample
    else:
        unused = ~axes.any(axis=1)
        width = min(max(axes.shape[1], 128 if unused.any() or own else MIN_WIDTH), modality.inputs)
        turned = axes @ rotation(width, rng)[: axes.shape[1]]
        # Columns that the sample never used, such as new words, must still tell later items apart.
        turned[unused] = rng.standard_normal((int(unused.sum()), width), np.float32) / np.sqrt(width)
        compression, values = Axes.of(turned), sample[:2000] @ turned
    peak = best_peak(values[:2000])
    headroom = 1 + 4 / np.sqrt(len(sample))
    return replace(modality, compression=compression, gain=float(127 / (peak * headroom)))


def best_peak(values: Floats) -> float:
    """The value for byte 127 at which rounding and clipping together do least harm, outliers aside."""
    peaks = np.abs(values).max(axis=1)
    highest = min(peaks.max(), 2 * np.quantile(peaks, 0.99)) or peaks.max() or RADIUS
    large = np.abs(values[peaks <= highest])
    large = large[large > highest / 2]
    choices = np.linspace(0.5, 1, 11) * highest
    errors = [
        values.size * (peak / 127) ** 2 / 12 + (np.maximum(large - peak, 0) ** 2).sum() for peak in choices
    ]
    return float(choices[np.argmin(errors)])


def calibrate_local_scale(modality: Modality, probes: Floats, candidates: Floats, share: float) -> Modality:
    """Match `Codes.local_scale` to the probes' tenth nearest. The candidates came from `share` of the collection."""
    codes = modality.encode(probes)
    flat = modality.flat(candidates.reshape(-1, modality.inputs)).reshape(*candidates.shape[:2], -1)
    distances = np.sort(squares(flat - codes.flat[:, None].astype(np.float32)), axis=1)
    tenth, twentieth = (distances[:, min(rank, distances.shape[1] - 1)] for rank in (10, 20))
    usable = tenth > 0
    if not usable.any():
        return replace(modality, local_scale_ratio=modality.gain**2)
    # If d² grows as rank ** power, the whole collection's tenth is at share ** power of the sample's d².
    power = min(np.median(np.log2(twentieth[usable] / tenth[usable])), 1)
    return replace(
        modality, local_scale_ratio=float(np.median((tenth / codes.local_scale)[usable]) * share**power)
    )
