"""Which of a hit's items matched: the picture in an album, the moment in a video, or the page of a PDF."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from esmm.descriptors.words import terms
from esmm.documents import Item
from esmm.model.batch import Batch, Items
from esmm.search import words
from esmm.search.modes import likeness
from esmm.search.plan import Nearest, Plan
from esmm.search.prepared import PreparedQuery, vectors
from esmm.search.query import WIDEST_WINDOW
from esmm.store import dsl, reading
from esmm.store.dsl import Dsl

if TYPE_CHECKING:
    from esmm.search.hits import Hit

_POSITION = "items.position"


def put_matches_first(hits: Sequence["Hit"], query: PreparedQuery, plan: Plan) -> None:
    """Hits come with all their parts, and leave with each file once. Only those with a choice cost a request."""
    returns = query.ranking.returns
    undecided = [hit for hit in hits if len({item.listed_as for item in hit.items}) < len(hit.items)]
    best = _best_parts(undecided, query, plan) if undecided and query.items else {}
    for hit in hits:
        if part := best.get(hit.id):
            hit.items = _files([part, *hit.items], part)
        elif any(item.path for item in hit.items):
            hit.items = _files(hit.items, None)
        if returns:
            hit.items.sort(key=lambda item: item.modality != returns)


def _files(parts: Sequence[Item], matching: Item | None) -> list[Item]:
    """Only the part that matches has a position, so that none is claimed for a recording found by its name."""
    files: dict[object, Item] = {}
    for part in parts:
        start, page = (part.start, part.page) if part is matching else (None, None)
        files.setdefault(part.path or part, Item(part.listed_as, part.path, start=start, page=page))
    return list(files.values())


def _best_parts(hits: Sequence["Hit"], query: PreparedQuery, plan: Plan) -> dict[str, Item]:
    namespace, returns = query.generation.namespace, query.ranking.returns
    index = namespace.of("search", query.generation.id)
    best: dict[str, Item] = {}
    comparisons = list(_comparisons(query, plan))
    asked = [
        (hit, _body(hit.id, clause)) for hit in hits for needs, clause in comparisons if _has(hit, needs)
    ]
    replies = reading.search_many(namespace.cluster, index, [body for _, body in asked]) if asked else []
    for (hit, _), reply in zip(asked, replies, strict=True):
        for position in _positions(reply):
            # The document may have been rewritten meanwhile.
            if position < len(hit.items) and returns in (None, hit.items[position].listed_as):
                best.setdefault(hit.id, hit.items[position])
    albums = [hit for hit in hits if hit.id not in best and query.known and _album(hit, returns)]
    stored = reading.documents_of(namespace.cluster, index, [hit.id for hit in albums])
    for hit in albums:
        if hit.id in stored and (
            path := _nearest_in_the_space(stored[hit.id].items, _album(hit, returns), query)
        ):
            best[hit.id] = Item(_album(hit, returns)[0].modality, path)
    return best


def _comparisons(query: PreparedQuery, plan: Plan) -> Iterator[tuple[Sequence[str], Dsl | list[Nearest]]]:
    """Queries on items, the most telling first, each with the modalities that it compares."""
    model = query.generation.model
    if query.typed and query.words:
        yield ["text"], words.passage_with(query.words, every=True)
    for modality in sorted(query.known, key=lambda name: (name != "image", name)):
        # The first part of a clip says where it begins.
        if first := next((item for item in query.known[modality] if not (item.text or item.implied)), None):
            nearest = list(likeness(query, [first], 1.0, 0))
            if model.looks and first.look is not None:
                nearest += likeness(query, [first], 1.0, 0, by_look=True)
            yield [modality], nearest
    for joint in model.joints.values():
        if nearest := [each for each in plan.nearest if each.field == f"items.joint.{joint.field}"]:
            yield joint.modalities, nearest[:1]
    if query.words:
        corrected = [
            replace(word, term=term) for word in query.words for term in terms(word.correction or "")
        ]
        yield ["text"], words.passage_with([*query.words, *corrected], every=False)


def _has(hit: "Hit", modalities: Sequence[str]) -> bool:
    """Only the texts in a video or a PDF are indexed one by one."""
    return any(
        item.modality in modalities and (item.container or item.modality != "text") for item in hit.items
    )


def _body(id: str, comparison: Dsl | list[Nearest]) -> Dsl:
    own = dsl.ids([id])
    if isinstance(comparison, list):
        # With no more items than candidates, Lucene compares just these, and exactly.
        knn = (dsl.knn(each.field, each.vector, 1, each.boost, [own]) for each in comparison)
        comparison = dsl.sum_of([{"knn": each | {"num_candidates": WIDEST_WINDOW}} for each in knn])
    return {"query": dsl.all_of([own, dsl.best_item(comparison, fetch=_POSITION)]), "_source": False}


def _positions(reply: Any) -> list[int]:
    """One or none. An implied item has no position."""
    inner = [each for hit in reply["hits"]["hits"] for each in hit["inner_hits"]["items"]["hits"]["hits"]]
    return [each["fields"][_POSITION][0] for each in inner if _POSITION in each.get("fields", {})]


def _album(hit: "Hit", returns: str | None) -> list[Item]:
    """The hit's whole files of one modality, if it has several."""
    files = [item for item in hit.items if item.path and item.start is None and not item.container]
    modalities = [item.modality for item in files if item.modality != "text"]
    wanted = returns or max(modalities, key=modalities.count, default=None)
    return [item for item in files if item.modality == wanted] if modalities.count(wanted or "") > 1 else []


def _nearest_in_the_space(stored: Sequence[Item], album: Sequence[Item], query: PreparedQuery) -> str | None:
    model, modality, paths = query.generation.model, album[0].modality, {item.path for item in album}
    items = [item for item in stored if item.modality == modality and item.path in paths and not item.implied]
    if not items or modality not in model.modalities:
        return None
    alone = model.embed(Batch(len(items), {modality: Items(vectors(items), np.arange(len(items)))}))
    return items[int(np.square(alone - model.embed(query.batch)).sum(axis=1).argmin())].path
