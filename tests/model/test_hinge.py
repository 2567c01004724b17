"""Bytes whose inner product is measured from a threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esmm.model.arrays import unit
from esmm.model.hinge import Hinge

VECTORS = unit(np.random.default_rng(0).normal(size=(500, 200)).astype(np.float32))
HINGE = Hinge.fit(VECTORS, np.random.default_rng(0))
SEEDS = np.arange(500, dtype=np.uint32)


@given(st.integers(0, 499), st.floats(-1, 1), st.floats(0.5, 20))
def test_the_product_of_the_bytes_is_that_of_the_vectors_less_the_threshold(row, threshold, length):
    query = HINGE.query(VECTORS[row] * np.float32(length), threshold * length)
    products = HINGE.documents(VECTORS, SEEDS).astype(int) @ query.vector.astype(int) / query.unit
    assert query.threshold == pytest.approx(threshold * length, abs=0.01 * length)
    assert products == pytest.approx(length * VECTORS @ VECTORS[row] - query.threshold, abs=0.01 * length)


def test_copies_differ_but_score_alike():
    copies = HINGE.documents(VECTORS[[0] * 500], SEEDS).astype(int)
    assert len(np.unique(copies, axis=0)) == 500
    assert len(set(copies @ HINGE.query(VECTORS[1], 0.3).vector.astype(int))) == 1


def test_the_threshold_is_passed_by_the_share_that_was_asked_for():
    assert np.mean(VECTORS @ VECTORS[7] > HINGE.threshold(VECTORS[7], 0.2)) == pytest.approx(0.2, abs=0.04)
