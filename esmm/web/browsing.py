"""What there is to see before any search: counts, facets, and a varied sample."""

import math
from collections import Counter
from typing import Any

from esmm.store import metadata
from esmm.web.filters import vetted
from esmm.web.policy import MOST_FILE_BYTES
from esmm.web.schemas import Browsing, Facet, Overview, Value
from esmm.web.view import Stored, View

_MOST_FACETS = 40
_MOST_VALUES = 50
_POOL = 500
"""A sample is drawn from this many random documents."""


def overview(view: View) -> Overview:
    namespace = view.collection.namespace
    modalities = {"terms": {"field": "modalities", "size": 100}}
    types = metadata.field_types(namespace.cluster, namespace.alias)
    fields = sorted(types, key=lambda field: (field.count("."), field))[:_MOST_FACETS]
    aggregations = {str(at): _aggregation(field, types[field]) for at, field in enumerate(fields)}
    reply = view.read({"size": 0, "track_total_hits": True, "aggs": aggregations | {"all": modalities}})
    found = reply["aggregations"]
    facets = [_facet(field, types[field], found[str(at)]) for at, field in enumerate(fields)]
    return Overview(
        name=view.name,
        documents=reply["hits"]["total"]["value"],
        modalities={bucket["key"]: bucket["doc_count"] for bucket in found["all"]["buckets"]},
        facets=[facet for facet in facets if facet.values or facet.min is not None],
        upload_bytes=MOST_FILE_BYTES,
    )


def sample(view: View, asked: Browsing) -> tuple[list[Stored], int]:
    """Documents from all clusters of the space and all mixes of modalities, and how many match the filters."""
    filters = list(map(vetted, asked.filter))
    view.check_names(filters)
    if asked.returns:
        filters.append({"term": {"modalities": asked.returns}})
    shuffled = {"random_score": {"seed": asked.seed, "field": "_seq_no"}, "boost_mode": "replace"}
    body = {
        "query": {"function_score": shuffled},
        "size": _POOL,
        "track_total_hits": True,
        "stored_fields": "_none_",
        "docvalue_fields": ["esmm.id", "cluster", "modalities"],
    }
    hits = view.read(body, *filters)["hits"]
    drawn: Counter[object] = Counter()
    turns = {}
    for fields in (hit["fields"] for hit in hits["hits"]):
        groups = (*fields["cluster"], tuple(fields["modalities"]))
        drawn.update(groups)
        turns[fields["esmm.id"][0]] = math.prod(drawn[group] for group in groups)
    ids = sorted(turns, key=turns.__getitem__)[asked.offset : asked.offset + asked.k]
    found = view.stored(ids)
    return [found[id] for id in ids if id in found], hits["total"]["value"]


def _aggregation(field: str, type: str) -> dict[str, Any]:
    if type in ("keyword", "boolean"):
        return {"terms": {"field": field, "size": _MOST_VALUES}}
    return {"stats": {"field": field}}


def _facet(field: str, type: str, found: dict[str, Any]) -> Facet:
    if "buckets" in found:
        values = [
            Value(value=bucket.get("key_as_string", bucket["key"]), count=bucket["doc_count"])
            for bucket in found["buckets"]
        ]
        return Facet(field=field, type="values", values=values)
    if type == "date":
        return Facet(field=field, type="date", min=found.get("min_as_string"), max=found.get("max_as_string"))
    return Facet(field=field, type="number", min=found["min"], max=found["max"])
