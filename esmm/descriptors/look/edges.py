"""The parts of `look` that come from the directions of edges."""

import numpy as np

from esmm.descriptors.look.grids import SIDE, blur, centres, gaussian, towards_centre, with_spectrum
from esmm.documents import Floats

CELLS = 24
"""Along a side."""
ANGLES, DIRECTIONS = 32, 8
"""Half a turn is counted in fine angles, which are then shared among a few directions."""
GRID = 7
"""The outline keeps this many cells along a side."""
OFFSET = 3
"""Contours compare cells that are this far apart."""

_ROW = SIDE + 2
_INSIDE = slice(_ROW + 1, -_ROW - 1)
_CELL_OF_PIXEL = np.arange(SIDE) * CELLS // SIDE
_CELLS = np.pad(_CELL_OF_PIXEL[:, None] * CELLS + _CELL_OF_PIXEL, 1, constant_values=CELLS**2)
_FIRST_BIN = _CELLS.ravel()[_INSIDE] * ANGLES
"""The margin counts in a spare cell."""
_TURNS = np.arange(ANGLES)[:, None] / ANGLES - np.arange(DIRECTIONS) / DIRECTIONS
_SHARES = gaussian(_TURNS - _TURNS.round(), 6 / 180).T * (CELLS / SIDE) ** 2
_MIRRORED = -np.arange(DIRECTIONS)
_GAINS = np.array([1, 0.816, 0.707], np.float32) ** 2
"""Hue counts twice as much as it would in RGB: shadows and texture change light, and outlines change hue."""
_CENTRES, _GRID_CENTRES = centres(CELLS), 0.9 * centres(GRID)[:, None]
_NEARBY, _SMOOTH, _SURROUND = blur(CELLS, 0.03), blur(CELLS, 0.025), blur(GRID, 0.25)
_GRID_WEIGHTS = towards_centre(GRID, 0.5) * GRID**2
_SQUARE_WEIGHTS = towards_centre(CELLS - OFFSET, 0.28).ravel()
_USUAL_SPREAD = 0.27
_MOMENTS = _CENTRES ** np.arange(3, dtype=np.float32)[:, None]
_MOMENTS = np.stack([_MOMENTS.repeat(CELLS, axis=1), np.tile(_MOMENTS, CELLS)], axis=1)
"""(3, 2, cells): each cell's position down and across, to the powers 0, 1 and 2."""


def cells(channels: Floats, aspect: float) -> Floats:
    """(DIRECTIONS, CELLS, CELLS): the energy of edges, relative to their surroundings.

    A pixel's direction is that of Di Zenzo's structure tensor, in the picture as it was before stretching.
    """
    flat = channels.reshape(3, -1)
    across = flat[:, _ROW + 2 : -_ROW] - flat[:, _ROW : -_ROW - 2]
    down = flat[:, 2 * _ROW + 1 : -1] - flat[:, 1 : -2 * _ROW - 1]
    sine = (2 * _GAINS) @ (across * down)
    across *= across
    down *= down
    cosine = (_GAINS / aspect) @ across - (_GAINS * aspect) @ down
    angle = (np.arctan2(sine, cosine) * (ANGLES / 2 / np.pi) + (ANGLES + 0.5)).astype(np.intp) & (ANGLES - 1)
    strength = np.sqrt(cosine * cosine + sine * sine)
    sums = np.bincount(_FIRST_BIN + angle, strength)[: CELLS**2 * ANGLES]
    edges = (_SHARES @ sums.astype(np.float32).reshape(-1, ANGLES).T).reshape(DIRECTIONS, CELLS, CELLS)
    energy = edges.sum(axis=0)
    return np.asarray(edges / (_NEARBY @ energy @ _NEARBY.T + (0.3 / energy.size * energy.sum() + 0.015)))


def outline(edges: Floats) -> Floats:
    """(DIRECTIONS, GRID, GRID): which directions stand out where."""
    rows, columns = _framing(edges)
    grid = (rows @ edges @ columns.T) ** 0.4
    # Clutter raises all directions, over a wide area. Removing part of both roughly whitens the grid.
    grid -= 0.5 / DIRECTIONS * grid.sum(axis=0)
    grid -= grid.sum() / grid.size
    grid = (grid - 0.5 * _SURROUND @ grid @ _SURROUND.T) * _GRID_WEIGHTS
    return np.asarray(grid + 0.33 * grid[_MIRRORED, :, ::-1])  # facing the other way is half as different


def contours(edges: Floats) -> Floats:
    """How edges continue, bend and repeat, anywhere: their covariance among the corners of a small square."""
    smooth = np.sqrt(_SMOOTH @ edges @ _SMOOTH.T)
    left, right = smooth[:, :, :-OFFSET].copy(), smooth[_MIRRORED, :, OFFSET:]
    # Mirroring swaps left and right, so it changes neither the sum's covariance nor the difference's.
    both = np.array([left + right, left - right])
    halves = np.concatenate([both[:, :, :-OFFSET], both[:, :, OFFSET:]], axis=1).reshape(
        2, 2 * DIRECTIONS, -1
    )
    halves -= 0.8 * (halves @ _SQUARE_WEIGHTS)[..., None]
    return with_spectrum((halves * _SQUARE_WEIGHTS) @ halves.mT, _evened)


def _framing(edges: Floats) -> Floats:
    """(2, GRID, CELLS): pools rows and columns on a grid moved and zoomed half way to fit the edges."""
    total, first, second = _MOMENTS @ (edges.sum(axis=0).ravel() + 1e-6)
    centre = first / total
    zoom = ((second / total - centre**2 + 1e-4) / _USUAL_SPREAD**2) ** 0.25
    return gaussian(((_CENTRES - centre[:, None] / 2) / zoom[:, None])[:, None] - _GRID_CENTRES, 0.053)


def _evened(variances: Floats) -> Floats:
    """So that no one repeated pattern rules, and what all pictures share counts little."""
    roots = variances**0.35
    return np.asarray(roots - 0.7 / roots.size * roots.sum())
