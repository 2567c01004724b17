"""Multimodal search on a stock Elasticsearch cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from esmm.errors import ClusterError, Error, InputError, NotFoundError, UsageError

if TYPE_CHECKING:
    from esmm.aio import AsyncCollection
    from esmm.collection import Collection
    from esmm.descriptors.base import Descriptor
    from esmm.documents import Document, Item
    from esmm.indexing.report import Report
    from esmm.model.space import Space
    from esmm.search.hits import Hit, Hits

__all__ = [
    "AsyncCollection",
    "ClusterError",
    "Collection",
    "Descriptor",
    "Document",
    "Error",
    "Hit",
    "Hits",
    "InputError",
    "Item",
    "NotFoundError",
    "Report",
    "Space",
    "UsageError",
]

# Imported on first use, so that `esmm --help` and a worker process load only what they need.
_HOMES = {
    "AsyncCollection": "esmm.aio",
    "Collection": "esmm.collection",
    "Descriptor": "esmm.descriptors.base",
    "Document": "esmm.documents",
    "Hit": "esmm.search.hits",
    "Hits": "esmm.search.hits",
    "Item": "esmm.documents",
    "Report": "esmm.indexing.report",
    "Space": "esmm.model.space",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'esmm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
