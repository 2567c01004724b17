"""Synergistic indexing, as the rest of esmm sees it. Each function does nothing in a collection made without it.

The arithmetic is in model/sis/, and the queries are in search/sis.py.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from esmm.documents import Document
from esmm.errors import UsageError
from esmm.model.annotation import raise_to_best
from esmm.model.sis.naming import PREFIX, Naming
from esmm.model.sis.scheme import Graph, Sight
from esmm.model.storage import Arrays, to_arrays
from esmm.store.generations import Generation
from esmm.store.settings import Kind, Settings

_GRAPH, _SIGHT = "sis-graph", "sis-sight"


def other_options(settings: Settings) -> dict[str, str]:
    """Those that belong to the method."""
    return {option: value for option, value in settings.options.items() if not option.startswith(PREFIX)}


def check_options(settings: Settings, given: Mapping[str, str]) -> None:
    if Naming.parse(given) != Naming() and not settings.sis:
        raise UsageError("the sis options need `--with sis`")


def fit_parts(
    settings: Settings, kinds: Mapping[str, Kind], sample: Sequence[Document], everything: Iterable[Document]
) -> dict[str, Arrays]:
    """The parts of a generation. `everything` is read only if the user has named some pictures."""
    if not settings.sis or "image" not in kinds:
        return {}
    from esmm.model.sis.fitting import fit  # It imports scipy.

    naming = Naming.parse(settings.options)
    fitted = fit(sample, everything, naming, standardise=kinds["image"].scaling == "standard")
    return {_GRAPH: to_arrays(fitted[0]), _SIGHT: to_arrays(fitted[1])} if fitted else {}


def graph_of(generation: Generation) -> Graph | None:
    """None also where no picture had words when the model was fitted."""
    has_graph = _GRAPH in generation.header.chunks and not generation.is_outdated
    return generation.part(_GRAPH, Graph) if has_graph else None


def sight_of(generation: Generation) -> Sight:
    return generation.part(_SIGHT, Sight)


def sis_fields(generation: Generation, documents: Sequence[Document]) -> list[dict[str, Any]]:
    """What each document's record gains under `esmm`. mappings/sis.json defines these fields."""
    graph = graph_of(generation)
    if graph is None:
        return [{} for _ in documents]
    numbers, naming = graph.lexicon.numbers, graph.naming
    shown = np.zeros((len(documents), len(numbers)), np.float32)
    pictures = [[item for item in document.items if item.modality == "image"] for document in documents]
    raise_to_best(shown, pictures, partial(sight_of(generation).memberships, unseen=True))
    fields = []
    for document, memberships in zip(documents, shown, strict=True):
        memberships[[numbers[term] for term in naming.shown_by(document.id) if graph.is_visual(term)]] = 1
        links = graph.links(memberships, naming.text(document))
        fields.append({"direct": links.direct, "relational": links.relational, "confirmed": links.confirmed})
    return fields
