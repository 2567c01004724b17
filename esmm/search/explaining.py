"""Each `knn` clause's share of a score.

Elasticsearch reports the shares of named ordinary queries itself, but not those of nested `knn` clauses.
So each clause is sent again by itself.
"""

from esmm.search.hits import Hit
from esmm.search.probe import Plan
from esmm.search.request import Request, scoring
from esmm.store import reading


def add_shares(hits: list[Hit], request: Request) -> None:
    by_id = {hit.id: hit for hit in hits}
    if by_id and request.plan.knn:
        only_hits = {"post_filter": {"ids": {"values": list(by_id)}}, "size": len(by_id), "_source": False}
        bodies = [scoring(request.probe, Plan([each])) | only_hits for each in request.plan.knn]
        replies = reading.search_many(request.probe.generation.namespace.cluster, request.index, bodies)
        for each, reply in zip(request.plan.knn, replies, strict=True):
            for found in reply["hits"]["hits"]:
                why = by_id[found["_id"]].why
                why[each.name] = why.get(each.name, 0.0) + found["_score"]
    for hit in hits:
        hit.why = dict(sorted(hit.why.items(), key=lambda part: -part[1]))
