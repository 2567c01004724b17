import numpy as np
import pytest

from esmm.model.batch import Batch, Items, presence, varied_sample
from esmm.model.default.graph import edges, fit_reliability
from esmm.model.default.views import fit_view
from esmm.model.fitting import fit
from esmm.model.space import Space, as_batch
from tests.data import needs_data
from tests.model.support import bags, blobs, precision, query, rows_of

WORDS = {"text": "idf"}


@pytest.mark.parametrize("kind", ["wide", "narrow", "shuffled"])
def test_a_modality_that_says_nothing_is_not_relied_on(kind):
    arrays, labels = blobs(480, {"image": 20, "audio": 20, "noise": 20}, classes=12, noise=1.2)
    rng = np.random.default_rng(1)
    arrays["noise"] = {
        "wide": rng.standard_normal((480, 100)),
        "narrow": rng.standard_normal((480, 3)),
        "shuffled": rng.permutation(arrays["noise"]),
    }[kind]
    space = Space().fit(arrays)
    views = {
        name: fit_view(items, "none", rng, depth=128, landmarks=1024, functions=300)
        for name, items in as_batch(arrays).items.items()
    }
    reliability = fit_reliability(
        views, {name: edges(view, view.points, rng) for name, view in views.items()}, rng
    )
    assert reliability["noise"] < 0.2 < 0.7 < min(reliability["image"], reliability["audio"])
    clean = Space().fit_transform({name: arrays[name] for name in ("image", "audio")})
    with_noise, without = (precision(rows, rows, labels, labels, k=30) for rows in (space.embedding_, clean))
    assert with_noise > without - 0.02


def test_an_unwanted_item_pushes_its_class_down():
    arrays, labels = blobs(120, {"image": 20})
    model, rows = fit(as_batch(arrays)), arrays["image"]
    stored = model.embed(as_batch(arrays), stored=True)
    plain, steered = (model.embed(query(image=(rows[:2], [1, weight])))[0] for weight in (0, -0.5))
    assert (stored @ steered)[labels == 1].mean() < (stored @ plain)[labels == 1].mean() - 0.1
    assert labels[(stored @ steered).argmax()] == 0


def test_no_weights_are_equal_shares_and_only_ratios_count():
    arrays, labels = blobs(60, {"image": 20})
    arrays["text"] = bags(f"kind{label}" for label in labels)
    model, pictures, text = fit(as_batch(arrays), scalings=WORDS), arrays["image"][:2], arrays["text"][0]
    plain = model.embed(query(image=pictures, text=text))
    np.testing.assert_allclose(
        model.embed(query(image=(pictures, [2, 2]), text=(text, [4]))), plain, atol=1e-4
    )


def test_one_word_finds_untagged_pictures_across_classes():
    arrays, labels = blobs(600, {"image": 30}, noise=0.4)
    red = np.random.default_rng(1).random(600) < 0.1
    arrays["image"][red, :4] += 1.2
    arrays["text"] = bags(
        f"kind{label} photo {'red' * int(flag)}" for label, flag in zip(labels, red, strict=True)
    )
    arrays["text"][:200] = np.nan
    model = fit(as_batch(arrays), scalings=WORDS)
    untagged = model.embed(as_batch(arrays), stored=True)[:200]
    assert precision(model.embed(query(text=bags(["red"]))), untagged, np.array([True]), red[:200], k=10) == 1
    assert not model.embed(query(text=bags(["zebra"]))).any()


@pytest.mark.parametrize("seed", range(4))
def test_in_a_small_folder_names_lead_from_a_sound_to_a_mesh(seed):
    sounds = ["dogs bark", "cats meow", "car horn", "rain"]
    meshes = ["dog", "cat", "red car", "chair", "oak table", "lamp"]
    rng = np.random.default_rng(seed)
    batch = Batch(
        10,
        {
            "audio": Items(rng.standard_normal((4, 60), np.float32), np.arange(4)),
            "mesh": Items(rng.standard_normal((6, 200), np.float32), np.arange(4, 10)),
            "text": Items(bags(sounds + meshes), np.arange(10)),
        },
    )
    model = fit(batch, scalings=WORDS)
    stored = model.embed(batch, stored=True)
    heard = model.embed(as_batch({"audio": batch.items["audio"].vectors[:3]}))
    assert (heard @ stored[4:].T).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_notes_that_share_a_sounds_rarer_word_do_not_lead_it_astray(seed):
    sounds = ["dogs bark", "dogs", "dogs growl", *["helicopter", "rain"] * 3, "rooster"]
    meshes = ["dog", "dog", "flange", *["helicopter", "chair"] * 3]
    notes = ["take the dog to the vet, he barks", "fix the helicopter, order a flange, paint the chairs"]
    notes += ["milk eggs bread", "invoice paid in march"]
    rng = np.random.default_rng(seed)
    audio, mesh = (rng.standard_normal((len(names), 60), np.float32) for names in (sounds, meshes))
    texts = Items(bags(sounds + meshes + notes + ["notes"] * 4), np.r_[:23, 19:23])
    order = np.argsort(texts.documents, kind="stable")
    items = {"audio": Items(audio, np.arange(10)), "mesh": Items(mesh, np.arange(10, 19))}
    batch = Batch(23, items | {"text": Items(texts.vectors[order], texts.documents[order])})
    model = fit(batch, scalings=WORDS)
    cosines = model.embed(as_batch({"audio": audio[:3]})) @ model.embed(batch, stored=True)[10:19].T
    assert (cosines[:, :2].min(axis=1) > np.maximum(cosines[:, 2:].max(axis=1), 0.1)).all()


def test_labels_on_some_documents_join_what_nothing_else_links():
    arrays, labels = blobs(300, {"image": 20, "audio": 20})
    arrays["image"][150:] = arrays["audio"][:150] = np.nan
    space = Space().fit(arrays, [label if row % 5 == 0 else None for row, label in enumerate(labels)])
    sounds = space.transform({"audio": arrays["audio"][150:]})
    assert precision(sounds, space.embedding_[:150], labels[150:], labels[:150]) > 0.95
    assert space.model_.link("image", "audio") > 0.5
    assert sorted(space.model_.modalities) == ["audio", "image"]


def test_labels_count_only_for_stored_documents():
    arrays, labels = blobs(60, {"image": 20})
    batch = as_batch(arrays, labels)
    model = fit(batch)
    np.testing.assert_array_equal(model.embed(batch), model.embed(as_batch(arrays)))
    assert not np.allclose(model.embed(batch, stored=True), model.embed(batch), atol=1e-3)


def test_a_sample_keeps_the_few_documents_that_link_modalities():
    arrays, _ = blobs(5000, {"image": 2, "audio": 2})
    arrays["image"][2530:] = arrays["audio"][:2500] = np.nan
    sample = varied_sample(as_batch(arrays), 500, np.random.default_rng(0))
    assert 500 <= sample.size <= 502
    assert presence(sample).all(axis=1).sum() >= 28


@pytest.mark.slow
def test_hundreds_of_classes_in_a_large_collection():
    arrays, labels = blobs(21_000, {"image": 64, "audio": 48}, classes=300, noise=0.7, absent=0.3)
    space = Space().fit(rows_of(arrays, slice(20_500)))
    asking = 20_500 + np.flatnonzero(~np.isnan(arrays["audio"][20_500:, 0]))
    silent = np.isnan(arrays["audio"][:20_500, 0])
    sounds = space.transform({"audio": arrays["audio"][asking]})
    assert precision(sounds, space.embedding_[silent], labels[asking], labels[:20_500][silent]) > 0.9


@needs_data
@pytest.mark.slow
def test_quality_on_the_seven_public_sets():
    from benchmarks.space import SETS, esmm_space, measure, split

    figures = np.mean([measure(esmm_space("default"), *split(name))[:3] for name in SETS], axis=0)
    assert (figures > [0.50, 0.425, 0.41]).all()
