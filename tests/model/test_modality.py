import numpy as np
import pytest
from scipy.spatial.distance import cdist

from esmm.model.modality_fitting import fit_modality
from tests.data import DATA, needs_data
from tests.model.support import bags


def fitted(vectors, scaling="none", **more):
    return fit_modality(vectors, scaling, np.random.default_rng(0), **more)


def cloud(size, width, decay, seed=0):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.standard_normal((width, width)))[0]
    return ((rng.standard_normal((size, width)) * decay ** np.arange(width)) @ turn).astype(np.float32)


def recall(modality, stored, queries):
    """Of the ten nearest, by `flat` among the items that share a reference with the query."""
    theirs, ours = modality.encode(stored), modality.encode(queries)
    distances = cdist(ours.flat, theirs.flat, "sqeuclidean")
    for row, ranks in zip(distances, ours.ranks, strict=True):
        row[~np.isin(theirs.ranks, ranks).any(axis=1)] = np.inf
    found, exact = (np.argpartition(each, 10, axis=1)[:, :10] for each in (distances, cdist(queries, stored)))
    return (found[:, :, None] == exact[:, None]).sum() / exact.size


@pytest.mark.parametrize(("decay", "widest"), [(0.85, 48), (0.97, 128), (1.0, 200)])
def test_flat_is_as_narrow_as_recall_allows(decay, widest):
    rows = cloud(3150, 200, decay)
    modality = fitted(rows[150:])
    assert modality.width <= widest
    assert recall(modality, rows[150:], rows[:150]) >= 0.95


def test_rounding_keeps_the_near_neighbours_of_data_with_few_dimensions():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((30_200, 6), np.float32) @ rng.standard_normal((6, 96), np.float32)
    assert recall(fitted(rows[200:]), rows[200:], rows[:200]) >= 0.97


@needs_data
@pytest.mark.slow
def test_recall_on_sift():
    with np.load(DATA / "sift" / "vectors.npz") as sift:
        stored, queries = sift["base"].astype(np.float32), sift["query"][:200].astype(np.float32)
    modality = fitted(stored[::4], population=len(stored))
    assert modality.width == 128
    assert recall(modality, stored, queries) >= 0.96


def test_bytes_lose_nothing():
    rows = np.random.default_rng(0).integers(0, 256, (500, 64)).astype(np.float32)
    flat = fitted(rows).encode(rows).flat
    np.testing.assert_array_equal(cdist(flat, flat, "sqeuclidean"), cdist(rows, rows, "sqeuclidean"))


def test_wide_vectors_get_the_same_bytes_alone_and_in_a_batch():
    rows = cloud(300, 1100, 0.99)
    modality = fitted(rows)
    together = modality.encode(rows)
    for row in range(0, 300, 5):
        alone = modality.encode(rows[[row]])
        np.testing.assert_array_equal(alone.flat[0], together.flat[row])
        np.testing.assert_array_equal(alone.ranks[0], together.ranks[row])


def test_local_scale_is_about_the_distance_to_the_tenth_nearest_in_the_whole_collection():
    rows = cloud(8100, 20, 0.8)
    modality = fitted(rows[100:2100], population=8000)
    ours, theirs = modality.encode(rows[:100]), modality.encode(rows[100:])
    tenth = np.sort(cdist(ours.flat, theirs.flat, "sqeuclidean"), axis=1)[:, 9]
    assert 0.8 < np.median(ours.local_scale / tenth) < 1.25


def test_standard_scaling_evens_out_the_columns():
    rows = cloud(200, 6, 1.0)
    plain, stretched = (
        fitted(each, "standard").encode(each).flat
        for each in (rows, rows * np.float32(10) ** np.arange(6, dtype=np.float32))
    )
    assert np.abs(plain.astype(int) - stretched).max() <= 1


def test_words_that_the_fit_never_saw_still_tell_texts_apart():
    modality = fitted(bags(["red car", "blue car", "red bus"]), "idf")
    flat = modality.encode(bags(["zebra", "zebra crossing", "giraffe"])).flat
    distances = cdist(flat[:1], flat)[0]
    assert 0 < distances[1] < distances[2]


def test_a_model_of_one_item_still_tells_later_ones_apart():
    rows = cloud(50, 30, 1.0)
    flat = fitted(rows[:1]).encode(rows).flat
    assert np.corrcoef(cdist(flat[1:], flat[1:]).ravel(), cdist(rows[1:], rows[1:]).ravel())[0, 1] > 0.95
