"""Fits an annotator: chooses its words, weighs the descriptor's columns, solves and calibrates."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from scipy import linalg
from scipy.optimize import isotonic_regression

from esmm.documents import Document, Floats, Item
from esmm.model.annotation import KNOTS, Annotator, Lexicon, kernel
from esmm.model.arrays import nearness_matrix, squares

MOST_WORDS = 1000
MOST_EXAMPLES = 5000
"""The fit takes time as the cube of this."""
DEPTH = 384
NARROWNESS = 2.0
"""The kernel between two examples at the mean squared distance is exp(-NARROWNESS)."""
RIDGE = 0.25
_CALIBRATION_SCORES = 400_000


def choose_examples(
    texts: Mapping[Document, Collection[str]], modality: str, most: int, favoured: Collection[Document] = ()
) -> list[tuple[Document, Item]]:
    """Items that have words beside them. Every document gives one before any gives two; implied ones wait."""
    pairs, turns = [], []
    for document, text in texts.items():
        if text:
            for turn, item in enumerate(item for item in document.items if item.modality == modality):
                pairs.append((document, item))
                turns.append(-1 if document in favoured else turn + 3 * item.implied)
    chosen = np.argsort(turns + np.random.default_rng(0).random(len(turns)))[:most]
    return [pairs[at] for at in np.sort(chosen)]


def choose_words(texts: Iterable[Mapping[str, str]], wanted: Collection[str] = ()) -> Lexicon:
    """`texts` give each term's spelling. Numbers and codes cannot be told from a picture, and are left out."""
    counts: Counter[str] = Counter()
    spellings: Counter[tuple[str, str]] = Counter()
    for text in texts:
        counts.update(text.keys())
        spellings.update(text.items())
    names = {term: name for (term, name), _ in reversed(spellings.most_common())}
    usable = [term for term in counts if not any(map(str.isdigit, term))]
    terms = sorted(usable, key=lambda term: (term not in wanted, -counts[term], term))[:MOST_WORDS]
    return Lexicon(terms, [names[term] for term in terms])


def tags_of(texts: Sequence[Iterable[str]], lexicon: Lexicon) -> Floats:
    """(texts, words) with a 1 where the text has the word."""
    tags = np.zeros((len(texts), len(lexicon.terms)), np.float32)
    for row, terms in zip(tags, texts, strict=True):
        row[[lexicon.numbers[term] for term in terms if term in lexicon.numbers]] = 1
    return tags


def fit_annotator(vectors: Floats, tags: Floats, *, standardise: bool = False) -> tuple[Annotator, Floats]:
    """The annotator, and each example's raw scores as if it had been left out of the fit."""
    centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = vectors - centre
    projection = _projection(centred, tags, standardise)
    examples = (centred @ projection).astype(np.float16)

    points = examples.astype(np.float32)
    likeness = kernel(points, nearness_matrix(points))
    np.fill_diagonal(likeness, 1 + RIDGE)
    lower = linalg.cholesky(likeness.T, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve((lower, True), tags, check_finite=False)
    # Leaving an example out changes its scores by its weights over the inverse's diagonal.
    diagonal = squares(linalg.lapack.strtri(lower, lower=True, overwrite_c=True)[0].T)
    left_out = tags - weights / diagonal[:, None]

    shares = tags.mean(axis=0)
    rates = _rates(left_out[:, shares > 0], tags[:, shares > 0])
    influence = np.reciprocal(diagonal) - np.float32(RIDGE)
    return Annotator(
        centre, projection, examples, weights.astype(np.float16), influence, shares, rates
    ), left_out


def _projection(centred: Floats, tags: Floats, standardise: bool) -> Floats:
    """Weighs the columns, keeps their widest axes, and sets the kernel's width."""
    deviation = np.sqrt(np.mean(np.square(centred, dtype=np.float64), axis=0))
    if not deviation.any():
        return np.zeros((len(deviation), 1), np.float32)
    # A column that hardly varies here may vary in later items, and must not then swamp the rest.
    if standardise:
        units, usual = np.where(deviation > 0, deviation, deviation.max()), np.ones_like(deviation)
    else:
        units = np.sqrt(deviation**2 + 0.05 * np.mean(deviation**2))
        usual = units / units.mean()
    scaled = centred / units.astype(np.float32)
    evidence = len(centred) / (len(centred) + 200)  # few examples keep the descriptor's own weights
    factors = (_explained(scaled, tags) + 0.005 + 5 / len(centred)) ** evidence * usual ** (1 - evidence)
    scaled *= factors.astype(np.float32)

    axes = np.eye(len(units), dtype=np.float32) if len(units) <= DEPTH else _widest_axes(scaled)
    width = np.sqrt(squares(scaled @ axes).mean() / NARROWNESS)
    projection: Floats = (axes * (factors / units / width)[:, None]).astype(np.float32)
    return projection


def _explained(centred: Floats, tags: Floats) -> Floats:
    """The share of each column's variance that the words predict, in a linear fit that leaves each row out."""
    common = tags[:, :DEPTH] - tags[:, :DEPTH].mean(axis=0)
    solver = np.linalg.inv(common.T @ common + 3 * np.eye(common.shape[1], dtype=np.float32)) @ common.T
    leverage = np.vecdot(common, solver.T)
    errors = (centred - common @ (solver @ centred)) / (1 - leverage[:, None])
    explained: Floats = np.maximum(1 - (squares(errors.T) + 1e-12) / (squares(centred.T) + 1e-12), 0)
    return explained


def _widest_axes(centred: Floats) -> Floats:
    """(inputs, at most DEPTH) from one step of subspace iteration."""
    mixed = np.random.default_rng(0).standard_normal((len(centred), min(DEPTH, len(centred))), np.float32)
    start = linalg.qr(centred.T @ mixed, mode="economic", check_finite=False)[0]
    axes: Floats = linalg.qr(centred.T @ (centred @ start), mode="economic", check_finite=False)[0]
    return axes


def _rates(scores: Floats, tags: Floats) -> Floats:
    """How often a word was right, near each of the knots. Without evidence, a raw score is taken as it is."""
    step = 1 + scores.size // _CALIBRATION_SCORES
    positions = np.interp(scores[::step].ravel(), KNOTS, np.arange(len(KNOTS)))
    knots = np.rint(positions).astype(np.intp)
    right, tried = (np.bincount(knots, weights, len(KNOTS)) for weights in (tags[::step].ravel(), None))
    rates = (right + 3 * KNOTS.clip(0, 0.95)) / (tried + 3)
    rising = isotonic_regression(rates, weights=tried + 3).x
    slope = (KNOTS - KNOTS[0]).clip(max=1e-3) + KNOTS.clip(min=0)  # keeps apart what the evidence would tie
    calibrated: Floats = (0.96 * rising + 0.02 * slope).astype(np.float32)
    return calibrated
