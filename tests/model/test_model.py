"""What both methods promise."""

import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from esmm.errors import UsageError
from esmm.model.batch import Batch, Items
from esmm.model.fitting import fit
from esmm.model.model import Model, check_options
from esmm.model.space import as_batch
from esmm.model.storage import from_arrays, to_arrays
from esmm.store.encoding import stored_embeddings
from tests.model.support import METHODS, blobs, precision, query, rows_of

ARRAYS, LABELS = blobs(360, {"image": 40, "audio": 12, "mesh": 25}, absent=0.3)
STORED, NEW = rows_of(ARRAYS, slice(300)), rows_of(ARRAYS, slice(300, None))
ENOUGH = {"default": 0.98, "paper": 0.85}
"""Precision on clean classes. The paper's later eigenvectors split them, and count as much as its first."""


@pytest.fixture(scope="module", params=METHODS)
def model(request):
    return fit(as_batch(STORED), method=request.param)


def test_each_modality_finds_documents_that_lack_it(model):
    stored = model.embed(as_batch(STORED), stored=True)
    for name, rows in NEW.items():
        asking, lacking = ~np.isnan(rows[:, 0]), np.isnan(STORED[name][:, 0])
        queries = model.embed(as_batch({name: rows[asking]}))
        assert (
            precision(queries, stored[lacking], LABELS[300:][asking], LABELS[:300][lacking], k=5)
            > ENOUGH[model.method]
        )


def test_documents_added_after_the_fit_are_found(model):
    added, queries = (
        model.embed(as_batch(NEW), stored=True),
        model.embed(as_batch(rows_of(STORED, slice(60)))),
    )
    assert precision(queries, added, LABELS[:60], LABELS[300:], k=8) > ENOUGH[model.method]


def test_a_document_gets_the_same_result_alone_and_in_a_batch(model):
    seeds = np.arange(len(NEW["image"]), dtype=np.uint32)
    coordinates, embeddings = stored_embeddings(model, as_batch(NEW), seeds)
    together = model.codes(as_batch(NEW))
    for row in range(0, 60, 3):
        alone = as_batch(rows_of(NEW, [row]))
        own_coordinates, own_embedding = stored_embeddings(model, alone, seeds[[row]])
        np.testing.assert_allclose(own_coordinates[0], coordinates[row], atol=1e-4)
        np.testing.assert_allclose(own_embedding[0], embeddings[row], atol=1)
        for name, codes in model.codes(alone).items():
            at = (~np.isnan(NEW[name][:row, 0])).sum()
            np.testing.assert_array_equal(codes.flat[0], together[name].flat[at])
            np.testing.assert_array_equal(codes.ranks[0], together[name].ranks[at])


def test_a_model_survives_storage_without_pickles(model):
    file = io.BytesIO()
    np.savez(file, **to_arrays(model))
    file.seek(0)
    loaded = from_arrays(Model, dict(np.load(file, allow_pickle=False)))
    batch, seeds = as_batch(NEW), np.arange(len(NEW["image"]), dtype=np.uint32)
    np.testing.assert_array_equal(loaded.embed(batch), model.embed(batch))
    np.testing.assert_array_equal(*(stored_embeddings(each, batch, seeds)[1] for each in (loaded, model)))
    np.testing.assert_array_equal(loaded.codes(batch)["mesh"].flat, model.codes(batch)["mesh"].flat)
    assert (loaded.method, loaded.extent) == (model.method, model.extent)
    assert loaded.link("image", "audio") == model.link("image", "audio") > 0.9


def test_a_second_fit_gives_the_same_model(model):
    again = to_arrays(fit(as_batch(dict(reversed(STORED.items()))), method=model.method))
    for name, array in to_arrays(model).items():
        np.testing.assert_array_equal(again[name], array)


def test_a_query_needs_only_numpy(model, tmp_path):
    np.savez(tmp_path / "model.npz", **to_arrays(model))
    script = """if True:
        import sys, numpy as np
        from esmm.model.batch import Batch, Items
        from esmm.model.model import Model
        from esmm.model.storage import from_arrays
        model = from_arrays(Model, dict(np.load(sys.argv[1])))
        model.embed(Batch(1, {"audio": Items(np.ones((1, 12), np.float32), np.zeros(1, np.intp))}))
        sys.exit("scipy" in sys.modules or "sklearn" in sys.modules)"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.npz"], check=True)


def test_unknown_modalities_are_ignored(model):
    sound = np.ones(12)
    np.testing.assert_array_equal(
        model.embed(query(audio=sound, smell=[1, 2])), model.embed(query(audio=sound))
    )
    assert list(model.codes(query(audio=sound, smell=[1, 2]))) == ["audio"]
    assert not model.embed(query(smell=[1, 2])).any()
    assert model.embed(Batch(0, {})).shape == (0, model.dimensions)


def test_a_vector_of_the_wrong_length_is_refused(model):
    with pytest.raises(UsageError, match=r"audio vector has 3 numbers.*12"):
        model.embed(query(audio=[1, 2, 3]))


def test_the_heavier_modality_decides(model):
    whole = np.flatnonzero(~np.isnan(NEW["image"][:, 0] + NEW["audio"][:, 0]))
    first = whole[0]
    second = next(row for row in whole if LABELS[300 + row] != LABELS[300 + first])
    stored = model.embed(as_batch(STORED), stored=True)
    for weights, winner in [((4, 1), first), ((1, 4), second)]:
        asked = query(image=(NEW["image"][first], weights[:1]), audio=(NEW["audio"][second], weights[1:]))
        assert precision(model.embed(asked), stored, LABELS[[300 + winner]], LABELS[:300]) == 1


def test_coordinates_use_the_range_of_a_byte(model):
    sizes = np.abs(model.embed(as_batch(STORED), stored=True))
    assert 0.4 * model.extent < sizes.max() <= model.extent


def test_the_scatter_plot_keeps_classes_together(model):
    clusters, points = model.scatter_plot(model.embed(as_batch(STORED), stored=True))
    assert np.abs(points).max() <= 1.001
    assert precision(points, points, LABELS[:300], LABELS[:300]) > 0.95
    assert sum(np.bincount(LABELS[:300][clusters == each]).max() for each in set(clusters)) > 285


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_in_a_tiny_collection_each_document_finds_itself(method, size):
    arrays, _ = blobs(size, {"image": 30, "audio": 8})
    model = fit(as_batch(arrays), method=method)
    stored = model.embed(as_batch(arrays), stored=True)
    for asked in [arrays, {"audio": arrays["audio"]}]:
        assert precision(model.embed(as_batch(asked)), stored, np.arange(size), np.arange(size), k=1) == 1
    assert method == "paper" or stored.any(axis=1).all()


@pytest.mark.parametrize("method", METHODS)
def test_500_copies_leave_the_rest_in_order(method):
    arrays, labels = blobs(120, {"image": 30})
    rows = np.vstack([arrays["image"], np.tile(np.full(30, 0.7, np.float32), (500, 1))])
    stored = fit(as_batch(rows), method=method).embed(as_batch(rows), stored=True)
    assert np.ptp(stored[120:], axis=0).max() < 1e-4
    assert precision(stored[:120], stored, labels, np.append(labels, [-1] * 500)) > 0.95


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("few", [24, 200])
def test_groups_with_no_link_neither_collapse_nor_mix(method, few):
    arrays, labels = blobs(400 + few, {"image": 30, "audio": 10}, classes=3, noise=0.3)
    arrays["image"][400:] = arrays["audio"][:400] = np.nan
    labels[400:] += 3
    model = fit(as_batch(arrays), method=method)
    stored = model.embed(as_batch(arrays), stored=True)
    assert model.link("image", "audio") == 0
    for group in (slice(400), slice(400, None)):
        assert precision(stored[group], stored, labels[group], labels, k=6) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_a_document_of_200_pictures_lies_with_its_class(method):
    arrays, labels = blobs(1320, {"image": 30})
    rows = np.vstack([arrays["image"][:120], arrays["image"][120::6]])
    batch = Batch(121, {"image": Items(rows, np.append(np.arange(120), [120] * 200))})
    stored = fit(batch, method=method).embed(batch, stored=True)
    assert precision(stored, stored, labels[:121], labels[:121]) > 0.95
    assert precision(stored[120:], stored, labels[:1], labels[:121]) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_modality_with_one_item_finds_its_documents_class(method):
    arrays, labels = blobs(120, {"image": 30, "audio": 10})
    arrays["audio"][np.arange(120) != 4] = np.nan
    model = fit(as_batch(arrays), method=method)
    stored = model.embed(as_batch(arrays), stored=True)
    assert precision(model.embed(query(audio=arrays["audio"][4])), stored, labels[[4]], labels) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e20, 0), (1, 1e4), (1, -1e4)])
def test_vectors_may_have_any_scale_and_constant_columns(method, scale, shift):
    arrays, labels = blobs(90, {"image": 20})
    rows = np.hstack([arrays["image"], np.zeros((90, 3)), np.ones((90, 3))]) * scale + shift
    stored = fit(as_batch(rows), method=method).embed(as_batch(rows), stored=True)
    assert precision(stored, stored, labels, labels) > ENOUGH[method]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1, 2])
def test_groups_along_one_line_stay_apart(method, width):
    labels = np.arange(240) % 8
    rows = labels[:, None] - 3 + 0.08 * np.random.default_rng(0).standard_normal((240, width))
    stored = fit(as_batch(rows), method=method).embed(as_batch(rows), stored=True)
    assert precision(stored, stored, labels, labels, k=8) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_one_wild_vector_harms_no_other(method):
    arrays, labels = blobs(300, {"image": 20})
    arrays["image"][0] *= 1e7
    model = fit(as_batch(arrays), method=method)
    batch = as_batch(arrays)
    stored = stored_embeddings(model, batch, np.arange(300, dtype=np.uint32))
    for rows in (*stored, model.codes(batch)["image"].flat):
        assert precision(rows[1:], rows[1:], labels[1:], labels[1:]) > 0.95


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 14), st.sampled_from(METHODS), st.booleans())
def test_any_small_collection_gives_finite_results(seed, size, method, labelled):
    rng = np.random.default_rng(seed)
    items, scalings = {}, {}
    for name in "abc"[: rng.integers(1, 4)]:
        count, width = rng.integers(1, 20), rng.choice([1, 2, 9, 1100])
        levels = rng.choice([0, 1, 2, 255])
        rows = rng.integers(0, levels + 1, (count, width)) * rng.choice([1, -1, 1e-6, 1e6])
        items[name] = Items(rows.astype(np.float32), np.sort(rng.integers(size, size=count)))
        scalings[name] = rng.choice(["none", "standard", "idf"])
    batch = Batch(size, items, [[str(label)] for label in rng.integers(3, size=size)] if labelled else None)
    model = fit(batch, method=method, scalings=scalings)
    for stored in (True, False):
        embedding = model.embed(batch, stored=stored)
        assert embedding.dtype == np.float32
        assert np.isfinite(embedding).all()
        assert np.isfinite(model.scatter_plot(embedding)[1]).all()
    if model.hinge:
        assert np.isfinite(model.documents_in_detail(batch)).all()
    for name, codes in model.codes(batch).items():
        modality = model.modalities[name]
        assert codes.flat.shape[1] == modality.width <= 1024
        assert all(len(set(row)) == min(8, modality.references) for row in codes.ranks.tolist())
        assert np.isfinite(codes.local_scale).all()
        assert all(0 <= model.link(name, other) <= 1 for other in items)
    assert model.extent > 0


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("papr", {}, "choose default or paper"),
        ("default", {"k": "6"}, "no option 'k'"),
        ("paper", {"n": "6"}, "choose from k, l, K"),
        ("paper", {"l": "0"}, "from 1 to 1024"),
        ("paper", {"K": "many"}, "whole number"),
    ],
)
def test_wrong_options_are_named(method, options, message):
    with pytest.raises(UsageError, match=message):
        check_options(method, options)


def test_there_must_be_something_to_fit():
    with pytest.raises(UsageError, match="no document has an item"):
        fit(Batch(3, {}))
