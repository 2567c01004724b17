"""The classic descriptor of 3-D models: what the shape looks like down its own three axes.

The shape is posed, and its six depth maps are drawn exactly, so that only the outer surface counts and not
its triangles. The maps are stretched part of the way towards a cube, which lets a long table resemble a short
one. Four sets of features are taken from them, and none changes when an axis is reversed:

- edges: histograms of the depth's gradient (after Dalal and Triggs 2005) on a 4 x 4 grid;
- texture: how much of each view is flat, sloped, ridged or hollow;
- rings: angular Fourier magnitudes, summed over the views, which hold when two axes change places;
- proportions.

Histograms are square-hellinger, so that Euclidean distance is Hellinger's.
"""

from itertools import combinations, permutations
from math import prod

import numpy as np

from esmm.descriptors.mesh import MeshDescriptor
from esmm.media.depth import COLUMNS, ROWS, depth_maps, midpoints
from esmm.media.meshes.mesh import Array, Mesh
from esmm.media.pose import Pose, find_pose
from esmm.media.surface import Surface

DRAWN = 64
"""Pixels a side of the depth maps, which are then smoothed down to `SIDE`."""
SIDE = 32
STRETCH = 0.6
"""0 keeps the proportions, and 1 makes every shape a cube."""
BOX = 0.3
"""How far the window follows the bounding box, and not the mean and deviation of what is seen."""
NEAR_TIE = 0.2
"""Axes whose spreads differ by less than this share stand in for each other, the more so the nearer they are."""
CELLS, DIRECTIONS = 4, 12
LEVELS = 6
RINGS, HARMONICS = 6, 9
FLOOR = 1e-4
"""Added under each square root, which would otherwise magnify noise in empty bins."""


class Shape(MeshDescriptor):
    """Edges and texture of six depth maps, whatever the model's position, size, rotation or triangles."""

    def describe(self, content: Mesh) -> Array:
        surface = Surface(content)
        pose = find_pose(surface)
        views, proportions = framed_views(surface, pose)
        padded = np.zeros((3, 2, SIDE + 2, SIDE + 2), np.float32)
        padded[..., 1:-1, 1:-1] = views
        up, down = padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]
        left, right = padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]
        slope = np.sqrt((down - up) ** 2 + (right - left) ** 2)
        cells = edges(slope, np.arctan2(down - up, right - left))
        transposed = cells[(DIRECTIONS // 4 - np.arange(DIRECTIONS)) % DIRECTIONS].swapaxes(-1, -2)
        upright, turned = view_weights(pose.spread)
        return np.concatenate(
            [
                0.1 * (upright @ mirror_invariants(cells) + turned @ mirror_invariants(transposed)),
                0.3 * (upright + turned) @ texture(views, slope, bend=up + down + left + right - 4 * views),
                1.1 * rings(views),
                0.7 * (upright + turned) @ proportions,
            ],
            axis=None,
        )


def view_weights(spread: Array) -> Array:
    """(2, 3, 3) the share that each view has in each view's features: as it is, and transposed.

    Axes of nearly equal spread change places at a small change of shape, so both orders count in part.
    """
    weights = np.zeros((2, 3, 3), np.float32)
    gaps = 1 - spread / np.maximum(spread[:, None], 1e-12)
    swaps = (1 - gaps / NEAR_TIE).clip(0, 1).tolist()
    for order in permutations(range(3)):
        if weight := prod(swaps[b][a] for a, b in combinations(order, 2) if a > b):
            for view, axis in enumerate(order):
                weights[int(order[ROWS[view]] > order[COLUMNS[view]]), view, axis] += weight
    return np.asarray(weights / weights[:, 0].sum())


def framed_views(surface: Surface, pose: Pose) -> tuple[Array, Array]:
    """Depth maps from 0 (far, or nothing) to 1 in a window fitted to what they show, and its proportions."""
    points = pose.place(surface.points)
    limit = (4 * pose.spread / np.linalg.norm(pose.spread) + 0.3).astype(np.float32)  # leaves out stray bits
    low, high = np.maximum(points.min(axis=1), -limit), np.minimum(points.max(axis=1), limit)
    half = (high - low) / 2 + 0.01
    points -= ((low + high) / 2)[:, None]
    points /= half[:, None]
    maps = depth_maps(surface, points, DRAWN)
    size = maps.shape[-1]
    covered = maps > -np.inf
    maps = maps.clip(-1, 1) * covered

    centre, spread = visible_moments(maps, covered[:, 0], half)
    centre, spread = (1 - BOX) * centre, (spread * half) ** (1 - BOX) * (half / 2) ** BOX
    proportions = spread / np.linalg.norm(spread)
    window = (2.3 * spread * (0.6 / proportions) ** (1 - STRETCH) + 0.02) / half

    shift = centre[:, None] * np.array([1, -1], np.float32)
    depth = ((maps - shift[..., None, None]) / (2 * window[:, None, None, None]) + 0.5).clip(0, 1) * covered
    drawn = (midpoints(size) - centre[:, None]) / window[:, None]
    step, width = 2 / size / window[:, None, None], 2 / SIDE
    overlap = (step + width) / 2 - abs(midpoints(SIDE)[:, None] - drawn[:, None])
    resample = np.minimum(overlap.clip(0), np.minimum(step, width)) / width
    return resample[ROWS, None] @ depth @ resample[COLUMNS, None].swapaxes(-1, -2), np.sqrt(proportions)


def visible_moments(maps: Array, covered: Array, half: Array) -> tuple[Array, Array]:
    """The mean and deviation of the points that the maps show, along each axis. Hidden parts do not count."""
    powers = midpoints(maps.shape[-1]) ** np.arange(3, dtype=np.float32)[:, None]
    sums = np.zeros((3, 3), np.float32) + np.array([1e-6, 0, 1e-7], np.float32)
    for axis, (row, column) in enumerate(zip(ROWS, COLUMNS, strict=True)):
        area, (front, back) = half[row] * half[column], maps[axis]
        seen = covered[axis] * area
        sums[row] += powers @ seen.sum(axis=1)
        sums[column] += powers @ seen.sum(axis=0)
        sums[axis] += seen.sum(), area * (front - back).sum() / 2, area * (maps[axis] ** 2).sum() / 2
    mean, mean_square = sums.T[1:] / sums.T[0]
    return mean, np.sqrt((mean_square - mean**2).clip(1e-8))


def soft_bins(values: Array, bins: int) -> Array:
    """Each value, counted in bins, split between the two nearest. Bins become the last axis but one."""
    distances = abs(values.clip(0, bins - 1)[..., None, :] - np.arange(bins, dtype=np.float32)[:, None])
    return np.asarray(np.maximum(1 - distances, 0))


def hellinger(histograms: Array, axes: tuple[int, ...]) -> Array:
    """Normalised over those axes, and square-rooted."""
    norm = np.sqrt((histograms**2).sum(axis=axes, keepdims=True) + 1e-2)
    return np.asarray(np.sqrt(histograms / norm + FLOOR))


def edges(slope: Array, angle: Array) -> Array:
    """(directions, axes, sides, rows, columns)."""
    position = angle.ravel() * (DIRECTIONS / 2 / np.pi) + DIRECTIONS
    lower, strength = position.astype(np.intp), slope.ravel() ** 0.85
    upper_share = strength * (position - lower)
    votes, pixels = np.zeros((DIRECTIONS, slope.size), np.float32), np.arange(slope.size)
    votes[lower % DIRECTIONS, pixels] = strength - upper_share
    votes[(lower + 1) % DIRECTIONS, pixels] = upper_share
    return hellinger((votes.reshape(-1, SIDE**2) @ GRID).reshape(DIRECTIONS, 3, 2, CELLS, CELLS), (0, 3, 4))


def mirror_invariants(cells: Array) -> Array:
    """Split the histograms into the parts that mirrors keep and those that they negate, and keep their sizes.

    One quarter of the grid is enough, since the others repeat it.
    """
    bins, half = np.arange(DIRECTIONS), CELLS // 2
    rows_reversed, columns_reversed = -bins % DIRECTIONS, (DIRECTIONS // 2 - bins) % DIRECTIONS
    top, bottom = cells[..., :half, :], cells[rows_reversed, :, :, : half - 1 : -1]
    by_rows = np.stack([top + bottom, top - bottom])
    left, right = by_rows[..., :half], by_rows[:, columns_reversed, ..., : half - 1 : -1]
    (even, odd_rows), (odd_columns, odd) = (np.stack([left + right, left - right]) ** 2).sum(axis=4)
    return np.asarray(np.sqrt(np.stack([even, odd_rows + odd, odd_columns])).reshape(3, DIRECTIONS, 3, -1))


def texture(views: Array, slope: Array, bend: Array) -> Array:
    inside = np.minimum(4 * views, 1).reshape(3, 1, -1)
    slopes = soft_bins(0.85 * (np.log2(slope.reshape(3, -1) + 0.004) + 7), LEVELS) * inside
    bends = soft_bins(0.75 * np.arcsinh(60 * bend.reshape(3, -1)) + (LEVELS - 1) / 2, LEVELS)
    return hellinger(slopes @ bends.swapaxes(1, 2), (1, 2)).reshape(3, -1)


def rings(views: Array) -> Array:
    energy = ((views.reshape(6, -1) @ RING_WAVES) ** 2).reshape(12, -1).sum(axis=0)
    return np.asarray(np.sqrt(np.sqrt(energy) / (np.sqrt(energy).sum() + 1e-3) + FLOOR))


def ring_waves() -> Array:
    """A column for the cosine, and then for the sine, of each harmonic on each ring."""
    z = (midpoints(SIDE)[:, None] + 1j * midpoints(SIDE)).ravel()
    bands = soft_bins(abs(z) * RINGS / 1.1 - 0.5, RINGS) / np.sqrt(np.arange(1, RINGS + 1))[:, None]
    waves = (bands[:, None] * np.exp(1j * np.arange(HARMONICS)[:, None] * np.angle(z))).reshape(-1, SIDE**2)
    return np.ascontiguousarray(np.concatenate([waves.real, waves.imag]).T, np.float32)


BANDS = soft_bins((midpoints(SIDE) + 1) * CELLS / 2 - 0.5, CELLS).T
GRID = np.kron(BANDS, BANDS)
RING_WAVES = ring_waves()
