"""Fits the three maps, names visual words from the text, and joins them in the graph."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from esmm.descriptors.regions import COLOUR, SHAPE, TEXTURE
from esmm.documents import Floats, Item
from esmm.model.annotation_fitting import choose_words, fit_annotator, tags_of
from esmm.model.sis.graph import neighbours
from esmm.model.sis.maps import Map
from esmm.model.sis.naming import Naming
from esmm.model.sis.scheme import Graph, Keywords, Sight

_MAPS = {"colour": (COLOUR, 16), "texture": (TEXTURE, 10), "shape": (SHAPE, 8)}
"""Each map's columns, and its side where there are regions enough."""
_KEYWORDS_SHARE = 0.5
"""The deviation of a keyword's column, over that of a descriptor's."""
_LEAST_AREA_UNDER_CURVE, _LEAST_Z = 0.65, 1.65


def fit(
    pictures: Sequence[Item], texts: Sequence[Mapping[str, str]], naming: Naming, *, standardise: bool = False
) -> tuple[Graph, Sight] | None:
    """`texts` give the terms beside each picture, and their spellings. None if they have no word to learn."""
    lexicon = choose_words(texts, wanted=naming.spellings)
    if not lexicon.terms:
        return None
    tags, keywords = tags_of(texts, lexicon), fit_keywords(pictures)
    annotator, left_out = fit_annotator(keywords.features(pictures), tags, standardise=standardise)
    named = [term for id in naming.examples for term in naming.shown_by(id)]
    visual = (is_visible(left_out, tags) | np.isin(lexicon.terms, named)) & ~np.isin(
        lexicon.terms, [naming.term(term) for term in naming.abstract]
    )
    graph = Graph(lexicon, naming, visual, *neighbours(tags, np.flatnonzero(visual)))
    return graph, Sight(keywords, annotator, visual)


def fit_keywords(pictures: Sequence[Item]) -> Keywords:
    cut = [item.regions for item in pictures if item.regions is not None]
    if not cut:
        return Keywords({}, np.zeros(0, np.float32), 0.0)
    regions = np.concatenate(cut)
    widest = max(3, int(np.sqrt(len(regions) / 4)))
    maps = {name: Map.fit(regions, columns, min(side, widest)) for name, (columns, side) in _MAPS.items()}
    keywords = np.hstack([each.keywords(cut) for each in maps.values()])
    variance = np.array([item.vector for item in pictures]).var(axis=0).mean() or 1.0
    weight = _KEYWORDS_SHARE * np.sqrt(variance / max(keywords.var(axis=0).mean(), 1e-6))
    return Keywords(maps, keywords.mean(axis=0), float(weight))


def is_visible(left_out: Floats, tags: Floats) -> NDArray[np.bool_]:
    """Whether a word's pictures, each judged without its own text, outscore the others clearly and beyond chance.

    This is the Mann-Whitney test. The area under the curve is the share of such pairs in the right order.
    """
    visible = np.zeros(tags.shape[1], bool)
    for word, (scores, has) in enumerate(zip(left_out.T.round(4), tags.T > 0, strict=True)):
        ours, others = scores[has], np.sort(scores[~has])
        if len(ours) > 1 and len(others):
            area = others.searchsorted(ours).mean() / len(others)
            chance = np.sqrt((len(scores) + 1) / (12 * len(ours) * len(others)))
            visible[word] = area >= max(_LEAST_AREA_UNDER_CURVE, 0.5 + _LEAST_Z * chance)
    return visible
