"""The parts of `look` that come from colour and fine texture. They sample every other row and column."""

import numpy as np

from esmm.descriptors.look.grids import SIDE, centres, gaussian, towards_centre, with_spectrum
from esmm.documents import Floats

LIGHTS, HUES = 4, 7
"""Bins along light, and along each of the two axes of hue."""
LEVELS = 20
"""Colours are counted in this many fine levels an axis, which are then shared among the bins."""

_SAMPLES = SIDE // 2
_ROW = _SAMPLES + 1
_COUNT = _SAMPLES * _ROW - 1
_HEIGHT = np.tile(centres(_SAMPLES)[:, None], _SAMPLES)
# Rows lie end to end, with a pixel of margin between them that weighs nothing.
_LAYERS = np.stack([towards_centre(_SAMPLES, 0.4), _HEIGHT, np.hypot(_HEIGHT, _HEIGHT.T)])
_LAYERS = np.pad(_LAYERS, ((0, 0), (0, 0), (0, 1))).reshape(3, -1)[:, :_COUNT]
_WEIGHTS, _POSITION = _LAYERS[0], _LAYERS[1:]
_GAINS = np.array([2, 4, 5, 1.2, 2, *[3, 4.2, 4.2] * 2, 3, 3, 3, 3], np.float32)
"""They give the features of `covariance` about the same spread in photos."""
_GAINS_OF_PAIRS = np.outer(_GAINS, _GAINS)
_STRIDES = np.array([LEVELS**2, LEVELS, 1])
_LIGHT_SHARES, _HUE_SHARES = (
    gaussian(np.linspace(0, bins - 1, LEVELS)[:, None] - np.arange(bins), 0.4).T for bins in (LIGHTS, HUES)
)


def interleaved(channels: Floats) -> Floats:
    """(2, 2, 3, pixels): the four pictures that even and odd rows and columns make."""
    return channels.reshape(3, _ROW, 2, _ROW, 2).transpose(2, 4, 0, 1, 3).reshape(2, 2, 3, -1)


def covariance(pictures: Floats) -> Floats:
    """How colour, position and roughness vary together: the logarithm of Tuzel's region covariance.

    It tells smooth blue above rough green from rough blue above smooth green.
    """
    here, above, below = _at(pictures, 0, 0), _at(pictures, -1, 0), _at(pictures, 1, 0)
    left, right, light = _at(pictures, 0, -1), _at(pictures, 0, 1), pictures[:, :, :1]
    bends = [left[:1] + right[:1] - 2 * here[:1], above[:1] + below[:1] - 2 * here[:1]]
    slants = [_at(light, 1, 1) - _at(light, -1, -1), _at(light, 1, -1) - _at(light, -1, 1)]
    features = np.concatenate([here, _POSITION, right - left, below - above, *bends, *slants])
    roughness = features[5:]
    np.sqrt(np.abs(roughness, out=roughness), out=roughness)
    means = features @ _WEIGHTS
    products = (features * _WEIGHTS) @ features.T - means[:, None] * means
    return with_spectrum(products * _GAINS_OF_PAIRS, _centred_logarithm)


def colours(pictures: Floats) -> Floats:
    """The square root of a soft histogram. Hue is relative to light, and its bins are finest near grey."""
    sample = _at(pictures, 0, 0)
    light, hues = sample[:1], sample[1:] * (1.4 / (sample[0] + 0.15))
    hues = 0.5 + 0.5 * np.copysign(np.minimum(np.abs(hues), 1) ** 0.7, hues)
    levels = (np.concatenate([light, hues]) * (LEVELS - 1) + 0.5).astype(np.intp)
    counts = np.bincount(_STRIDES @ levels, _WEIGHTS, LEVELS**3).astype(np.float32)
    by_light = (_LIGHT_SHARES @ counts.reshape(LEVELS, -1)).reshape(LIGHTS, LEVELS, LEVELS)
    return np.asarray(np.sqrt(_HUE_SHARES @ by_light @ _HUE_SHARES.T))


def _at(pictures: Floats, down: int, across: int) -> Floats:
    """Each sample's neighbour."""
    start = (1 + down) // 2 * _ROW + (1 + across) // 2
    return pictures[(1 + down) % 2, (1 + across) % 2, :, start : start + _COUNT]


def _centred_logarithm(variances: Floats) -> Floats:
    logarithms = np.log(variances + 0.01)
    return np.asarray(logarithms - logarithms.sum() / logarithms.size)
