import base64
import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from esmm.packing import pack, unpack

values = st.sampled_from([0.0, -0.0]) | st.integers(0, 256) | st.floats(width=16) | st.floats(width=32)


@settings(derandomize=True, deadline=None)
@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=9), elements=values))
def test_every_bit_comes_back(matrix):
    for array in (matrix, matrix.T, *matrix):
        back = unpack(pack(array))
        assert (back.dtype, back.shape, back.tobytes()) == (np.float32, array.shape, array.tobytes())


def test_every_bit_of_a_long_vector_comes_back():
    rng = np.random.default_rng(0)
    for length in range(33, 200):
        vector = rng.normal(size=length).astype(np.float32)
        vector[:3] = 0.0, -0.0, np.nan
        assert unpack(pack(vector)).tobytes() == vector.tobytes()


@pytest.mark.parametrize(
    ("vector", "size"),
    [
        ([200] * 100, 100),
        ([0.5] * 100, 200),
        ([0.1] * 101, 16 + 303 + 51),
        ([0.1] * 10, 40),
        ([0.1 * 4.0**n for n in range(40)], 160),
        ([0] * 99 + [0.1], 6),
        ([0] * 70_000 + [1], 5),
    ],
)
def test_the_narrowest_form_is_chosen(vector, size):
    packed = pack(np.array(vector, np.float32))
    assert len(base64.b64decode(packed)) == 10 + size
    np.testing.assert_array_equal(unpack(packed), np.array(vector, np.float32))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.integers(0, 15),
    st.integers(0, 255),
    st.integers(0, 200),
    st.sampled_from([[0, 0, 0, 0.1], [0.1] * 40]),
)
def test_damage_raises_only_value_errors(at, byte, length, vector):
    raw = bytearray(base64.b64decode(pack(np.array(vector, np.float32))))
    raw[at] = byte
    with contextlib.suppress(ValueError):
        assert unpack(base64.b64encode(raw[:length]).decode(), limit=1000).size <= 1000
