"""The Prometheus metrics of `esmm serve` and `esmm index --watch`.

They have a registry of their own, so that they never clash with an application's. Labels are routes,
statuses and collection names, never anything that a request chooses freely.
"""

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
    start_http_server,
)

CONTENT_TYPE = CONTENT_TYPE_LATEST
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
disable_created_metrics()  # type: ignore[no-untyped-call]

REQUESTS = Counter(
    "esmm_http_requests", "HTTP requests answered.", ["method", "route", "status"], registry=REGISTRY
)
REQUEST_SECONDS = Histogram(
    "esmm_http_request_duration_seconds",
    "The time taken to answer an HTTP request.",
    ["method", "route"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
    registry=REGISTRY,
)
QUEUED = Gauge(
    "esmm_queued", "Requests or files that wait or are being worked on.", ["queue"], registry=REGISTRY
)
DOCUMENTS = Counter(
    "esmm_documents",
    "Documents that were added, updated or removed, or that failed.",
    ["collection", "outcome"],
    registry=REGISTRY,
)
SYNCS = Counter(
    "esmm_syncs", "Runs over the sources, each ok or failed.", ["collection", "outcome"], registry=REGISTRY
)
LAST_SYNC = Gauge(
    "esmm_last_sync_timestamp_seconds", "When the last good run ended.", ["collection"], registry=REGISTRY
)
REFIT_DUE = Gauge(
    "esmm_refit_due", "1 if a refit is due, and otherwise 0.", ["collection"], registry=REGISTRY
)


def exposition() -> bytes:
    """The body of a reply to `GET /metrics`, whose type is `CONTENT_TYPE`."""
    return generate_latest(REGISTRY)


def serve(port: int, host: str = "127.0.0.1") -> None:
    """Answer `GET /metrics` from a background thread, for a process that has no web server."""
    start_http_server(port, host, registry=REGISTRY)
