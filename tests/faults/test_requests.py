"""The requests that esmm sends, against the installed client, which Elastic generates from its API specification.

test_versions.py runs this with client 9 too.
"""

import inspect
import json
import re
from functools import reduce
from urllib.parse import parse_qs, urlsplit

import pytest

import esmm
from esmm.store.connection import connect
from tests.faults.states import before_and_after, manifest
from tests.samples import clustered

pytestmark = pytest.mark.slow

ENDPOINTS = {
    r"GET /_resolve/index/[^/]+": "indices.resolve_index",
    r"PUT /esmm[^/]+": "indices.create",
    r"DELETE /esmm[^/]+": "indices.delete",
    r"GET /[^/]+/_settings/[^/]+": "indices.get_settings",
    r"PUT /[^/]+/_settings": "indices.put_settings",
    r"PUT /[^/]+/_mapping": "indices.put_mapping",
    r"POST /[^/]+/_refresh": "indices.refresh",
    r"POST /_aliases": "indices.update_aliases",
    r"GET /[^/]+/_field_caps": "field_caps",
    r"GET /[^/]+/_doc/[^/]+": "get",
    r"PUT /[^/]+/_doc/[^/]+": "index",
    r"POST /[^/]+/_update/[^/]+": "update",
    r"POST /[^/]+/_mget": "mget",
    r"POST /[^/]+/_bulk": "bulk",
    r"POST (/[^/]+)?/_search": "search",
    r"POST /_msearch": "msearch",
    r"POST /[^/]+/_pit": "open_point_in_time",
    r"DELETE /_pit": "close_point_in_time",
}
FREE_BODIES = ("index", "bulk", "msearch", "indices.put_settings")


def test_every_endpoint_parameter_and_body_field_is_specified(collection, proxy, tmp_path):
    things, source = esmm.Collection(collection.name, connect([proxy.url])), tmp_path / "rows.jsonl"
    before, after = before_and_after()
    things.add(manifest(source, before), shards=2, replicas=0)
    things.add(manifest(source, after + clustered(300, {"a": 16, "c": 4}, prefix="c")), prune=True)
    for mode in ("auto", "space", "similar", "footrule", "dictionary"):
        things.search(like="d9", mode=mode, filter="n:>5", offset=2, explain=True)
    things.status()
    things.drop()

    used = set()
    for request in proxy.requests:
        line = f"{request.method} {request.path}"
        (name,) = (name for pattern, name in ENDPOINTS.items() if re.fullmatch(pattern, line))
        sent = list(parse_qs(urlsplit(request.target).query))
        if request.body and name not in FREE_BODIES:
            sent += json.loads(request.body)
        known = inspect.signature(reduce(getattr, name.split("."), things.client)).parameters
        assert {each.strip("_") for each in sent} <= {each.strip("_") for each in known}, line
        assert request.headers["accept"].endswith("compatible-with=8")
        used.add(name)
    assert used == set(ENDPOINTS.values())
