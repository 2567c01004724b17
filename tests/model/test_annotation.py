"""The regression from vectors to words."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from esmm.model.annotation import KNOTS, Annotators
from esmm.model.annotation_fitting import RIDGE, choose_words, fit_annotator
from esmm.model.storage import from_arrays, to_arrays


def examples(count, seed, noise=0):
    """Word w is likelier the higher column w is. The other columns are noise."""
    rng = np.random.default_rng(seed)
    telling = rng.normal(size=(count, 6))
    tags = rng.random(telling.shape) < 1 / (1 + np.exp(2 - 3 * telling))
    vectors = np.hstack([telling, 3 * rng.normal(size=(count, noise))])
    return vectors.astype(np.float32), tags.astype(np.float32)


def test_left_out_scores_are_those_of_a_fit_without_the_example():
    vectors, tags = examples(60, 0)
    annotator, left_out = fit_annotator(vectors, tags)
    points = annotator.examples.astype(float)
    for row in (0, 17, 59):
        others = np.arange(60) != row
        oracle = KernelRidge(kernel="rbf", gamma=0.5, alpha=RIDGE).fit(points[others], tags[others])
        assert left_out[row] == pytest.approx(oracle.predict(points[[row]])[0], abs=1e-3)
    expected = np.interp(left_out, KNOTS, annotator.rates)
    assert annotator.confidences(vectors, unseen=True) == pytest.approx(expected, abs=0.02)


def test_confidences_are_calibrated_on_new_items():
    annotator, _ = fit_annotator(*examples(1000, 0))
    vectors, tags = examples(3000, 1)
    confidences = annotator.confidences(vectors)
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        band = (confidences >= low) & (confidences < low + 0.2)
        assert tags[band].mean() == pytest.approx(confidences[band].mean(), abs=0.06)


def test_columns_that_say_nothing_are_ignored_however_loud():
    annotator, _ = fit_annotator(*examples(800, 0, noise=300))
    vectors, tags = examples(500, 1, noise=300)
    assert ((annotator.confidences(vectors) > 0.5) == tags).mean() > 0.83


def test_words_unrelated_to_the_vectors_get_no_high_confidence():
    annotator, _ = fit_annotator(examples(600, 0)[0], examples(600, 1)[1])
    assert np.quantile(annotator.confidences(examples(300, 2)[0]), 0.99) < 0.45


@pytest.mark.parametrize("count", [1, 2, 3, 40])
@pytest.mark.parametrize("scale", [0, 1e-20, 1, 1e20])
@pytest.mark.parametrize("standardise", [False, True])
def test_few_equal_tiny_or_huge_vectors_give_sound_confidences(count, scale, standardise):
    vectors, tags = examples(count, 0, noise=300)
    tags[0, 0] = 1
    annotator, _ = fit_annotator(vectors * np.float32(scale), tags, standardise=standardise)
    asked = np.vstack([vectors * np.float32(scale), vectors * np.float32(1e30)])
    confidences = annotator.confidences(asked)
    assert ((confidences >= 0) & (confidences <= 1)).all()
    assert confidences[0, 0] > 0


def test_the_lexicon_has_usual_spellings_and_no_codes_and_is_stored_as_arrays():
    lexicon = choose_words(
        [{"poppi": "poppy", "xk44": "xk-44"}, {"poppi": "poppies", "a": "a"}, {"poppi": "poppies"}]
    )
    assert (lexicon.terms, lexicon.names) == (["poppi", "a"], ["poppies", "a"])
    vectors, tags = examples(20, 0)
    fitted = Annotators(lexicon, {"image": fit_annotator(vectors, tags[:, :2])[0]})
    loaded = from_arrays(Annotators, to_arrays(fitted))
    assert loaded.lexicon == lexicon
    assert (
        loaded.modalities["image"].confidences(vectors) == fitted.modalities["image"].confidences(vectors)
    ).all()
