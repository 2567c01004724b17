"""What a collection holds, and the state of its model."""

from itertools import combinations
from typing import Any

from esmm.store import metadata, reading
from esmm.store.generations import Generation
from esmm.store.growth import refit_reason
from esmm.store.sis import graph_of


def status_of(generation: Generation) -> dict[str, Any]:
    namespace, settings = generation.namespace, generation.settings
    model = None if generation.is_outdated else generation.model
    index = namespace.of("search", generation.id)
    counts = reading.counts(namespace.cluster, index)
    return {
        "name": namespace.name,
        "cluster": namespace.cluster.url,
        "documents": counts.documents,
        "modalities": counts.modalities,
        "items": counts.items,
        "generation": generation.number,
        "built": generation.header.built,
        "fitted_on": generation.header.documents,
        "refit_due": refit_reason(generation.header, counts),
        "method": settings.method,
        "options": settings.options,
        "learn_from": settings.learn_from,
        "sis": settings.sis,
        "visual_words": graph.visual_words if model and (graph := graph_of(generation)) else [],
        "dimensions": model.dimensions if model else None,
        "descriptors": {name: kind.descriptor for name, kind in sorted(generation.kinds.items())},
        "links": _links(generation) if model else [],
        "fields": metadata.field_types(namespace.cluster, index),
        "format": generation.header.format,
    }


def _links(generation: Generation) -> list[dict[str, Any]]:
    model, kinds = generation.model, generation.kinds
    return [
        {
            "between": [a, b],
            "strength": round(model.link(a, b), 2),
            "joint": kinds[a].joint is not None and kinds[a].joint == kinds[b].joint,
        }
        for a, b in combinations(sorted(model.modalities), 2)
    ]
