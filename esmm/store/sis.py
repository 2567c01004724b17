"""The fields of a stored document that `--mode sis` searches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from esmm.documents import Document
from esmm.model.sis.scheme import Graph, Sight
from esmm.store.annotations import raise_to_best
from esmm.store.encoding import terms_of
from esmm.store.generations import Generation

GRAPH, SIGHT = "sis-graph", "sis-sight"


def graph_of(generation: Generation) -> Graph | None:
    """None where no picture had words when the model was fitted."""
    has_graph = GRAPH in generation.header.chunks and not generation.is_outdated
    return generation.part(GRAPH, Graph) if has_graph else None


def sight_of(generation: Generation) -> Sight:
    return generation.part(SIGHT, Sight)


def sis_fields(generation: Generation, documents: Sequence[Document]) -> list[dict[str, Any]]:
    graph = graph_of(generation)
    if graph is None:
        return [{} for _ in documents]
    numbers, naming = graph.lexicon.numbers, graph.naming
    shown = np.zeros((len(documents), len(numbers)), np.float32)
    pictures = [[item for item in document.items if item.modality == "image"] for document in documents]
    raise_to_best(shown, pictures, partial(sight_of(generation).memberships, unseen=True))
    fields = []
    for document, memberships in zip(documents, shown, strict=True):
        named = naming.shown_by(document.id)
        memberships[[numbers[term] for term in named if graph.is_visual(term)]] = 1
        fields.append(vars(graph.links(memberships, [*map(naming.term, terms_of(document)), *named])))
    return fields
