"""Fits the three maps, names visual words from the text, and joins them in the α-semantics graph."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

from esmm.descriptors.regions import COLOUR, SHAPE, TEXTURE
from esmm.documents import Document, Floats, Item
from esmm.model.annotation_fitting import MOST_EXAMPLES, choose_examples, choose_words, fit_annotator, tags_of
from esmm.model.arrays import Indices
from esmm.model.sis.maps import Map
from esmm.model.sis.naming import Naming
from esmm.model.sis.scheme import Graph, Keywords, Sight

_MAPS = {"colour": (COLOUR, 16), "texture": (TEXTURE, 10), "shape": (SHAPE, 8)}
"""Each map's columns, and its side where there are regions enough."""
_KEYWORDS_SHARE = 0.5
"""The deviation of a keyword's column, over that of a descriptor's."""
_LEAST_AREA_UNDER_CURVE, _LEAST_Z = 0.65, 1.65
NEIGHBOURS = 24
"""A query asks for a word through each of its neighbours, so it keeps only the most correlated."""

log = logging.getLogger(__name__)


def fit(
    sample: Sequence[Document], everything: Iterable[Document], naming: Naming, *, standardise: bool
) -> tuple[Graph, Sight] | None:
    """From the sample, and from all the documents that the user has named. None if there is no word to learn."""
    favoured = named_documents(everything, naming)
    documents = [*(document for document in sample if document.id not in naming.examples), *favoured]
    text_of = {document: naming.text(document) for document in documents}
    examples = choose_examples(text_of, "image", MOST_EXAMPLES, set(favoured))
    pictures, texts = [item for _, item in examples], [text_of[document] for document, _ in examples]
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


def named_documents(documents: Iterable[Document], naming: Naming) -> list[Document]:
    found = {each.id: each for each in documents if each.id in naming.examples} if naming.examples else {}
    for id in naming.examples:
        # Not an error: deleting a document must not stop every later fit.
        if id not in found or not any(item.modality == "image" for item in found[id].items):
            log.warning("sis.name lists %r, but no document of that id has a picture", id)
    return [found[id] for id in sorted(found)]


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


def correlations(tags: Floats) -> Floats:
    """(words, words) Pearson's correlation of two words' presence, a little less where they are rare."""
    centred = tags - tags.mean(axis=0)
    products = centred.T @ centred
    lengths = np.sqrt(products.diagonal() + 1)
    correlated: Floats = products / lengths / lengths[:, None]
    return correlated


def alpha_graph(correlated: Floats) -> Floats:
    """The edges' weights, and 0 elsewhere. An edge needs a positive correlation that reaches the third quartile."""
    pairs = correlated[np.triu_indices(len(correlated), 1)]
    alpha = np.quantile(pairs, 0.75) if len(pairs) else 1
    edges = np.where(correlated >= alpha, correlated.clip(min=0), 0)
    np.fill_diagonal(edges, 0)
    return edges


def overall(edges: Floats) -> Floats:
    """The best product of correlations along a path: a shortest path, with -log(correlation) as length."""
    lengths = -np.log(edges.clip(max=0.999), where=edges > 0, out=np.zeros_like(edges))
    best: Floats = np.exp(-dijkstra(lengths, directed=False)).astype(np.float32)
    np.fill_diagonal(best, 0)
    return best


def neighbours(tags: Floats, visual: Indices) -> tuple[Indices, Floats]:
    """Both (words, at most NEIGHBOURS): each word's neighbours, and their overall correlations with it."""
    table = np.zeros((tags.shape[1],) * 2, np.float32)
    if len(visual):
        table[np.ix_(visual, visual)] = overall(alpha_graph(correlations(tags[:, visual])))
    nearest = np.argsort(-table, axis=1, kind="stable")[:, :NEIGHBOURS]
    return nearest, np.take_along_axis(table, nearest, axis=1)
