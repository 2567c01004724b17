"""The maps, the α-semantics graph and the naming options."""

from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esmm.descriptors.regions import AREA, COLOUR, SHAPE
from esmm.documents import Document
from esmm.errors import UsageError
from esmm.model.sis.fitting import alpha_graph, is_visible, overall
from esmm.model.sis.maps import Map
from esmm.model.sis.naming import Naming


def symmetric(size, seed):
    upper = np.triu(np.random.default_rng(seed).random((size, size), np.float32), 1)
    return upper + upper.T


def test_the_graph_keeps_the_strongest_quarter_of_the_pairs():
    correlated = symmetric(40, 0)
    edges = alpha_graph(correlated)
    assert np.count_nonzero(edges) == 40 * 39 / 4
    assert edges[edges > 0].min() > correlated[edges == 0].max()


@pytest.mark.parametrize("seed", range(5))
def test_overall_correlation_is_the_best_product_along_any_path(seed):
    edges = symmetric(6, seed) * (symmetric(6, seed + 10) > 0.5)
    best = np.zeros((6, 6))
    for path in (path for length in range(2, 7) for path in permutations(range(6), length)):
        product = np.prod([edges[step] for step in pairwise(path)])
        best[path[0], path[-1]] = max(best[path[0], path[-1]], product)
    assert overall(edges) == pytest.approx(best, abs=2e-3)


def test_a_map_is_ordered_and_its_memberships_are_fuzzy():
    regions = np.zeros((3000, SHAPE.stop), np.float32)
    regions[:, :2], regions[:, AREA] = np.random.default_rng(0).random((3000, 2)), 1
    fitted = Map.fit(regions, COLOUR, 8)
    grid = fitted.units.reshape(8, 8, -1)
    assert max(np.linalg.norm(np.diff(grid, axis=axis), axis=2).max() for axis in (0, 1)) < 0.25
    keywords = fitted.keywords([regions[:1], regions[1:4]])
    assert np.linalg.norm(keywords, axis=1) == pytest.approx([1, 1])
    assert np.count_nonzero(keywords[0]) > 1
    assert keywords[0].argmax() == np.linalg.norm(fitted.units - regions[0, COLOUR], axis=1).argmin()


def test_a_word_is_visible_only_with_evidence():
    tags = np.zeros((100, 4), np.float32)
    tags[:20, :2], tags[0, 2], tags[:, 3] = 1, 1, 1
    scores = tags + 0.3 * np.random.default_rng(0).normal(size=tags.shape)
    scores[:, 1] -= tags[:, 1]
    assert is_visible(scores, tags).tolist() == [True, False, False, False]


def test_names_are_read_as_terms():
    options = {"sis.name.Poppies": "a, b", "sis.rename.cars": "Autos", "sis.abstract": "holidays,work"}
    naming = Naming.parse(options | {"sis.name.gone": "", "k": "6"})
    assert naming.text(Document("a", text="car sky")) == {
        "auto": "autos",
        "sky": "sky",
        "poppi": "poppies",
    }
    assert (naming.abstract, naming.synonyms("auto")) == (["holiday", "work"], ["auto", "car"])


@given(st.sampled_from(["sis.", "sis.name.", "sis.rename.", "sis.abstract"]), st.text(max_size=8), st.text())
def test_any_option_is_read_or_refused(start, rest, value):
    try:
        naming = Naming.parse({start + rest: value})
    except UsageError as error:
        assert "sis." in str(error)
    else:
        assert all(term and " " not in term and "." not in term for term in naming.spellings)
