"""Puts what an earlier esmm stored into the cluster, with a plain client."""

import gzip
import json
from pathlib import Path

FORMAT_1 = Path(__file__).parent / "format-1"


def fixture_text(name):
    return gzip.decompress((FORMAT_1 / f"{name}.gz").read_bytes()).decode()


def restore(collection, fixture):
    """Make an empty collection the "default", "paper", "sis" or "neural" one of format 1. Returns its records."""
    indices = json.loads(fixture_text(f"{fixture}.json").replace("esmm-NAME", f"esmm-{collection.name}"))
    for index, held in indices.items():
        collection.client.indices.create(index=index, **held["definition"])
        lines = [
            line for id, source in held["documents"].items() for line in ({"index": {"_id": id}}, source)
        ]
        assert not collection.client.bulk(index=index, operations=lines, refresh=True)["errors"]
    return next(held["documents"] for index, held in indices.items() if ".data-" in index)
