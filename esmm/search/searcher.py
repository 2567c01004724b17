"""Runs queries against whichever generation is live."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from esmm.documents import Document, Item, is_id
from esmm.errors import Error, NotFoundError, UsageError
from esmm.search.annotating import Suggestion, suggest
from esmm.search.explaining import add_shares
from esmm.search.filters import all_of, refused_filter, translate
from esmm.search.hits import Hits, to_hit
from esmm.search.matching import put_matches_first
from esmm.search.probe import Probe
from esmm.search.query import Filter, Query, Ranking
from esmm.search.request import Request, build
from esmm.store import generations, reading
from esmm.store.connection import Refusal
from esmm.store.generations import Generation, Superseded
from esmm.store.layout import Namespace
from esmm.store.reading import PartialAnswer
from esmm.store.records import from_record
from esmm.store.settings import Kind

T = TypeVar("T")

_PATIENCE = 10.0
"""Someone is waiting for a search, so it gives up sooner than a write."""


class Mismatch(UsageError):
    """An item of a query cannot be compared with the collection's."""


class Searcher:
    """Keeps the model between searches. Several threads may share it."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._generation: Generation | None = None
        self._loading = threading.Lock()

    def with_live(self, act: Callable[[Generation], T], *, check: bool = False) -> T:
        """Call `act` with the live generation, and again with the next if a fit replaces it meanwhile.

        A request to a replaced generation fails, which is how a change is noticed. `check` asks beforehand.
        """
        generation = self._generation
        if generation is None or (check and self.namespace.survey().live != generation.id):
            generation = self._reload(generation)
        while True:
            try:
                return act(generation)
            except (Refusal, Superseded, UsageError, NotFoundError, PartialAnswer):
                latest = self._reload(generation)
                if latest is generation:
                    raise
                generation = latest

    def search(self, query: Query, ranking: Ranking) -> Hits:
        def act(generation: Generation) -> Hits:
            request = self._request(generation, query, ranking)
            explain = {"include_named_queries_score": True} if request.explained else {}
            try:
                reply = reading.search(
                    self.namespace.cluster,
                    request.index,
                    request.for_summaries(),
                    patience=_PATIENCE,
                    **explain,
                )
            except Refusal as refusal:
                raise _explained(refusal, request) from None
            return self._hits(request, reply)

        return self.with_live(act)

    def search_many(self, queries: Sequence[Query], ranking: Ranking) -> list[Hits]:
        """All in one `_msearch`."""
        if ranking.explain or ranking.mode == "sis":  # `_msearch` cannot give the scores of named parts.
            return [self.search(query, ranking) for query in queries]
        return self._many(queries, ranking, Request.for_summaries, self._hits)

    def ranked_ids(self, queries: Sequence[Query], ranking: Ranking) -> list[list[str]]:
        """Just the ids of each query's hits, which is much quicker for long rankings."""
        return self._many(
            queries,
            ranking,
            Request.for_ids,
            lambda _, reply: [hit["sort"][1] for hit in reply["hits"]["hits"]],
        )

    def request(self, query: Query, ranking: Ranking) -> Request:
        return self.with_live(lambda generation: self._request(generation, query, ranking), check=True)

    def annotate(self, items: Sequence[Item], k: int) -> list[Suggestion]:
        return self.with_live(lambda live: suggest(live, _described(live, items), k), check=True)

    def documents(
        self, generation: Generation, ids: Sequence[str], filters: Sequence[Filter] = ()
    ) -> list[Document]:
        """Stored documents, in the order of `ids`. One that fails the filters is reported as absent."""
        cluster, index = self.namespace.cluster, self.namespace.of("search", generation.id)
        possible = list(filter(is_id, ids))
        if filters and possible:
            query = all_of([{"ids": {"values": possible}}, *translate(generation, filters)])
            hits = reading.search(cluster, index, {"query": query, "size": len(ids)})["hits"]["hits"]
            found = {hit["_id"]: from_record(hit["_source"]) for hit in hits}
        else:
            found = reading.documents_of(cluster, index, possible)
        for id in ids:
            if id not in found:
                raise NotFoundError(f"{self.namespace.name} has no document {id!r}")
        return [found[id] for id in ids]

    def _many(
        self,
        queries: Sequence[Query],
        ranking: Ranking,
        body_of: Callable[[Request], dict[str, Any]],
        result_of: Callable[[Request, Any], T],
    ) -> list[T]:
        def act(generation: Generation) -> list[T]:
            requests = [self._request(generation, query, ranking) for query in queries]
            try:
                replies = reading.search_many(
                    self.namespace.cluster, requests[0].index, list(map(body_of, requests))
                )
            except Refusal as refusal:
                raise _explained(refusal, requests[0]) from None
            return list(map(result_of, requests, replies))

        return self.with_live(act) if queries else []

    def _request(self, generation: Generation, query: Query, ranking: Ranking) -> Request:
        generation.require_current()
        wanted, unwanted = _described(generation, query.items), _described(generation, query.unlike_items)
        given = len(wanted)
        excluded = [*query.like, *query.unlike]
        if excluded:
            for at, document in enumerate(self.documents(generation, excluded, query.within)):
                (wanted if at < len(query.like) else unwanted).extend(document.items)
        return build(Probe(generation, ranking, wanted, unwanted, excluded, liked=wanted[given:]))

    def _hits(self, request: Request, reply: Any) -> Hits:
        hits = Hits(map(to_hit, reply["hits"]["hits"]), request.probe.notes)
        hits.notes += _doubts(hits, request)
        if request.explained:
            add_shares(hits, request)
        put_matches_first(hits, request.probe)
        return hits

    def _reload(self, stale: Generation | None) -> Generation:
        """The live generation: the same object as before, unless something about it has changed."""
        with self._loading:
            if self._generation is None or self._generation is stale:
                latest = generations.live(self.namespace)
                if stale is None or (latest.id, latest.header) != (stale.id, stale.header):
                    self._generation = latest
            assert self._generation is not None
            return self._generation


def _doubts(hits: Hits, request: Request) -> Iterator[str]:
    """The notes that only the reply can give."""
    probe, ranking = request.probe, request.probe.ranking
    if ranking.offset:
        return
    if hits and hits[0].score < request.plan.chance:
        yield "no hit is much nearer to the query than chance would put it"
    elif not (hits or hits.notes or ranking.filters) and ranking.returns in probe.generation.header.implied:
        yield f"no {ranking.returns} item matches; names and renders link documents, but are not returned"


def _explained(refusal: Refusal, request: Request) -> Error:
    """Blame the filter, which is the only part of a request that the user wrote."""
    return (
        refused_filter(refusal.reason) if refusal.status == 400 and request.probe.ranking.filters else refusal
    )


def _described(generation: Generation, items: Sequence[Item]) -> list[Item]:
    described = []
    for given in items:
        kind = generation.kinds.get(given.modality)
        if given.vector is None and kind and kind.descriptor is None:
            raise Mismatch(
                f"the {given.modality} items of {generation.namespace.name} are vectors from outside esmm; "
                "search them with such a vector"
            )
        for item in generation.toolkit.describe(given):
            assert item.vector is not None
            if kind and (len(item.vector) != kind.length or item.descriptor not in (None, kind.descriptor)):
                raise Mismatch(
                    f"the query's {item.modality} item is {Kind(item.descriptor, len(item.vector))}, "
                    f"but those of {generation.namespace.name} are {kind}"
                )
            if not kind and item.descriptor is None:
                raise Mismatch(
                    f"{generation.namespace.name} has no {item.modality} vectors; "
                    f"it has {', '.join(sorted(generation.kinds))}"
                )
            described.append(item)
    return described
