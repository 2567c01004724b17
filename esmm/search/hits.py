"""What a search returns, and reading it from Elasticsearch's reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from esmm.documents import Item
from esmm.plain import as_json
from esmm.search import fields
from esmm.search.matching import put_matches_first
from esmm.search.plan import correction_name
from esmm.search.query import UNSURE
from esmm.search.request import Request
from esmm.store import reading
from esmm.store.records import summary_of

_MOST_NAMED = 5


@dataclass(slots=True)
class Hit:
    id: str
    score: float
    """Comparable only with the other scores of the same search."""
    items: list[Item]
    """Each of its files once. The one that matches best comes first, with the `start` or `page` that matches."""
    meta: dict[str, Any]
    why: dict[str, float] = field(default_factory=dict)
    """What each part of the query added to the score, if `explain` was asked for."""
    confidence: float = 1.0
    """From 0 to 1, and comparable between searches. Under 0.5, the hit is more likely wrong than right."""

    def to_json(self) -> dict[str, Any]:
        items = [
            {"modality": item.modality, "path": item.path, "start": item.start, "page": item.page}
            for item in self.items
        ]
        found = {
            "id": self.id,
            "score": self.score,
            "confidence": self.confidence,
            "items": items,
            "meta": self.meta,
        }
        return found | {"why": self.why} if self.why else found


class Hits(list[Hit]):
    """The hits, best first."""

    notes: list[str]
    """What the user should know, such as that nothing links two modalities."""
    corrections: dict[str, str]
    """For each typed word that no document has, the word that was searched for in its place."""
    facets: dict[str, dict[Any, int]]
    """For each field that was asked for, how many of the matching documents have each value."""
    total: int | None
    """How many documents match. It is counted for facets, a sort, or a filter alone."""

    def __init__(self, hits: Iterable[Hit] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.notes, self.corrections, self.facets, self.total = list(notes), {}, {}, None

    def to_json(self) -> dict[str, Any]:
        extras = {"corrections": self.corrections or None, "total": self.total, "facets": self.facets or None}
        given = {name: value for name, value in extras.items() if value is not None}
        return {"notes": self.notes, "hits": [hit.to_json() for hit in self], **as_json(given)}


def read_hits(request: Request, reply: Any) -> Hits:
    query, plan, found = request.query, request.plan, reply["hits"]["hits"]
    hits = Hits(notes=query.notes)
    for each in found:
        *_, score, id = each["sort"]
        confidence = round(plan.confidence(score), 3) if query.items else 1.0
        hits.append(Hit(id, score, *summary_of(each, parts=True), confidence=confidence))
    put_matches_first(hits, query, plan)
    if request.is_explained:
        _explain(hits, found, request)
    aggregations = reply.get("aggregations", {})
    if request.counts_hits:
        _add_counts(hits, reply, request)
    if "doubted" in aggregations:
        counts = [bucket["doc_count"] for bucket in aggregations["doubted"]["buckets"]]
        absent = [word for word, count in zip(plan.doubted, counts, strict=True) if not count]
        _note_absent(hits, found, absent, request)
    if query.items and not (hits.notes or query.ranking.offset):
        hits.notes += _doubts(hits, request)
    return hits


def _explain(hits: Hits, found: list[Any], request: Request) -> None:
    plan, by_id = request.plan, {hit.id: hit for hit in hits}
    for hit, each in zip(hits, found, strict=True):
        hit.why = {
            name: share for name, share in each.get("matched_queries", {}).items() if name in plan.clauses
        }
    if hits and plan.nearest:
        bodies = [request.for_share(nearest, list(by_id)) for nearest in plan.nearest]
        replies = reading.search_many(request.query.generation.namespace.cluster, request.index, bodies)
        for nearest, reply in zip(plan.nearest, replies, strict=True):
            for each in reply["hits"]["hits"]:
                why = by_id[each["_id"]].why
                why[nearest.name] = why.get(nearest.name, 0.0) + each["_score"]
    for hit in hits:
        hit.why = {name: share for name, share in sorted(hit.why.items(), key=lambda part: -part[1]) if share}


def _add_counts(hits: Hits, reply: Any, request: Request) -> None:
    """Among the documents that have all the words, if any does. Otherwise among all the candidates."""
    counted, hits.total = reply.get("aggregations", {}), reply["hits"]["total"]["value"]
    if (matches := counted.get("matches")) and (matches["doc_count"] or "post_filter" in request.body):
        counted, hits.total = matches, matches["doc_count"]
    for at, name in enumerate(request.query.ranking.facets):
        hits.facets[name] = fields.facet_counts(counted[f"facet {at}"])


def _note_absent(hits: Hits, found: list[Any], absent: list[str], request: Request) -> None:
    query, plan = request.query, request.plan
    matched = {name for each in found for name in each.get("matched_queries", ())}
    hits.corrections = {
        word: plan.corrections[word]
        for word in absent
        if word in plan.corrections and correction_name(word, plan.corrections[word]) in matched
    }
    none = "no other document" if query.excluded else "no document"
    none += " that passes the filter" if query.is_narrowed or query.ranking.without else ""
    hits.notes += [
        f'{none} has "{word}", so "{other}" was searched for too' for word, other in hits.corrections.items()
    ]
    unknown = [f'"{word}"' for word in absent if word not in hits.corrections]
    if unknown and query.is_bag_of_words("text"):
        more = f" or {len(unknown) - _MOST_NAMED} more" if len(unknown) > _MOST_NAMED else ""
        hits.notes.append(f"{none} has {' or '.join(unknown[:_MOST_NAMED])}{more}")


def _doubts(hits: Hits, request: Request) -> list[str]:
    query, ranking = request.query, request.query.ranking
    if hits:
        return (
            []
            if hits[0].confidence >= UNSURE or ranking.sort
            else ["nothing matches well; these are the nearest"]
        )
    if query.typed and not query.words:
        return ['words as common as "the" count only together, and no document has all of these']
    if not ranking.filters and ranking.returns in query.generation.header.implied:
        return [f"no {ranking.returns} item matches; names and renders link documents, but are not returned"]
    return []
