"""Index definitions: the JSON files in mappings/, with a model's sizes filled in."""

import json
from pathlib import Path
from typing import Any

from esmm.store.declared import with_mapping
from esmm.store.generations import Generation

EXACT_BELOW = 10_000
"""Up to this many documents, comparing every embedding is as quick as HNSW and misses nothing."""

# In a wheel the folder is inside the package; in a clone it is beside it.
_PACKAGE = Path(__file__).parent.parent
_FOLDER = _PACKAGE / "mappings" if (_PACKAGE / "mappings").is_dir() else _PACKAGE.parent / "mappings"


def definition(name: str) -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads((_FOLDER / f"{name}.json").read_bytes())
    return loaded


def has_graph(generation: Generation) -> bool:
    return generation.header.documents > EXACT_BELOW


def documents_index(generation: Generation) -> dict[str, Any]:
    model, settings = generation.model, generation.settings
    index = definition("documents")
    fields = index["mappings"]["properties"]
    items = fields["items"]["properties"]

    fields["embedding"]["dims"] = model.hinge.width if model.hinge else model.dimensions
    if not model.hinge:
        fields["embedding"]["similarity"] = "l2_norm"
    flat, joint = (items[name]["properties"]["MODALITY"] for name in ("flat", "joint"))
    if not has_graph(generation):
        fields["embedding"]["index_options"] = joint["index_options"] = {"type": "flat"}
    items["flat"]["properties"] = {
        name: flat | {"dims": each.width} for name, each in model.modalities.items()
    }
    items["joint"]["properties"] = {
        each.field: joint | {"dims": each.hinge.width} for each in model.joints.values()
    }
    if model.looks:
        items["look"] = flat | {"dims": model.looks.width}
    if settings.sis:
        fields["esmm"]["properties"] |= definition("sis")

    # Left out unless asked for: the cluster's own defaults apply, and Serverless refuses both.
    if settings.shards is not None:
        index["settings"]["index.number_of_shards"] = settings.shards
    if settings.replicas is not None:
        index["settings"]["index.number_of_replicas"] = settings.replicas
    return with_mapping(index, settings.mapping)
