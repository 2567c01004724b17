"""Whether two picture files of one stem are one picture, saved twice."""

from functools import lru_cache

import numpy as np

from esmm.documents import Floats
from esmm.errors import InputError
from esmm.media import remote
from esmm.media.pictures import read_picture

_SIDE = 12
_NOISE = 2
"""Of 255: what compression may do to a flat picture."""


def are_one_picture(first: str, second: str) -> bool:
    """A file that cannot be read counts as the same picture, and describing it will report why."""
    try:
        one, other = (_miniature(location, remote.stamp(location)) for location in (first, second))
    except InputError:
        return True
    # Unrelated pictures differ by about 1.4 standard deviations, as a root mean square.
    return bool(np.sqrt(np.square(one - other).mean()) <= _NOISE + (one.std() + other.std()) / 4)


@lru_cache(16_384)
def _miniature(location: str, stamp: str) -> Floats:
    with remote.local_file(location) as path:
        return np.asarray(read_picture(path, 4 * _SIDE).resize((_SIDE, _SIDE)), np.float32)
