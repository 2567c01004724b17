"""Runs queries against whichever generation is live."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from esmm.documents import Document, Item, is_id
from esmm.errors import NotFoundError, UsageError
from esmm.plain import spellings
from esmm.search import auto, modes
from esmm.search.annotating import Suggestion, suggest
from esmm.search.filters import translate
from esmm.search.hits import Hits, read_hits
from esmm.search.plan import Plan
from esmm.search.prepared import PreparedQuery
from esmm.search.query import Filter, Query, Ranking
from esmm.search.request import Request
from esmm.store import dsl, generations, reading
from esmm.store.connection import Refusal
from esmm.store.generations import Generation, Superseded
from esmm.store.layout import Namespace
from esmm.store.reading import PartialAnswer
from esmm.store.records import from_record
from esmm.store.settings import Kind

T = TypeVar("T")

_PLANNERS = {"auto": auto.plan, "space": modes.space, "similar": modes.similar, "footrule": modes.footrule}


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
            explain = {"include_named_queries_score": True} if request.is_explained else {}
            body, cluster = request.for_summaries(), self.namespace.cluster
            with _blaming_the_user(ranking):
                reply = reading.search(cluster, request.index, body, **request.parameters, **explain)
            return read_hits(request, reply)

        return self.with_live(act)

    def search_many(self, queries: Sequence[Query], ranking: Ranking) -> list[Hits]:
        """All in one `_msearch`."""
        if ranking.explain or ranking.mode == "sis":  # `_msearch` cannot give the scores of named parts.
            return [self.search(query, ranking) for query in queries]
        return self._many(queries, ranking, Request.for_summaries, read_hits)

    def ranked_ids(self, queries: Sequence[Query], ranking: Ranking) -> list[list[str]]:
        """Just the ids of each query's hits, which is much quicker for long rankings."""
        return self._many(
            queries,
            ranking,
            Request.for_ids,
            lambda _, reply: [hit["sort"][-1] for hit in reply["hits"]["hits"]],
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
        possible = [each for id in ids for each in spellings(id) if is_id(each)]
        if filters and possible:
            query = dsl.all_of([dsl.ids(possible), *translate(generation, filters)])
            hits = reading.search(cluster, index, {"query": query, "size": len(possible)})["hits"]["hits"]
            found = {hit["_id"]: from_record(hit["_source"]) for hit in hits}
        else:
            found = reading.documents_of(cluster, index, possible)
        for id in ids:
            if found.keys().isdisjoint(spellings(id)):
                raise NotFoundError(f"{self.namespace.name} has no document {id!r}")
        return [next(found[each] for each in spellings(id) if each in found) for id in ids]

    def _many(
        self,
        queries: Sequence[Query],
        ranking: Ranking,
        body_of: Callable[[Request], dict[str, Any]],
        result_of: Callable[[Request, Any], T],
    ) -> list[T]:
        def act(generation: Generation) -> list[T]:
            requests = [self._request(generation, query, ranking) for query in queries]
            bodies = list(map(body_of, requests))
            parameters = max((request.parameters for request in requests), key=len)
            with _blaming_the_user(ranking):
                replies = reading.search_many(self.namespace.cluster, requests[0].index, bodies, **parameters)
            return list(map(result_of, requests, replies))

        return self.with_live(act) if queries else []

    def _request(self, generation: Generation, query: Query, ranking: Ranking) -> Request:
        generation.require_current()
        wanted, unwanted = _described(generation, query.items), _described(generation, query.unlike_items)
        given = len(wanted)
        ids = [*query.like, *query.unlike]
        judged = self.documents(generation, ids, query.within) if ids else []
        for at, document in enumerate(judged):
            (wanted if at < len(query.like) else unwanted).extend(document.items)
        excluded = [document.id for document in judged]
        prepared = PreparedQuery(generation, ranking, wanted, unwanted, excluded, liked=wanted[given:])
        return Request(prepared, self._plan(prepared) if wanted else Plan())

    def _plan(self, query: PreparedQuery) -> Plan:
        mode = query.ranking.mode or ("space" if query.generation.settings.method == "paper" else "auto")
        if mode == "sis":  # These two are imported late, as most searches need neither.
            from esmm.search import sis

            return sis.plan(query)
        if mode == "dictionary":
            from esmm.search import dictionary

            searches, index = dictionary.key_searches(query), self.namespace.of("search", query.generation.id)
            return dictionary.plan(
                query, reading.search_many(self.namespace.cluster, index, searches) if searches else []
            )
        return _PLANNERS[mode](query)

    def _reload(self, stale: Generation | None) -> Generation:
        """The live generation: the same object as before, unless something about it has changed."""
        with self._loading:
            if self._generation is None or self._generation is stale:
                latest = generations.live(self.namespace)
                if stale is None or (latest.id, latest.header) != (stale.id, stale.header):
                    self._generation = latest
            assert self._generation is not None
            return self._generation


@contextmanager
def _blaming_the_user(ranking: Ranking) -> Iterator[None]:
    """A filter and a `query` are the only parts of a request that the user wrote."""
    try:
        yield
    except Refusal as refusal:
        if refusal.status != 400 or not (ranking.filters or ranking.query):
            raise
        parts = [name for name, given in (("filter", ranking.filters), ("query", ranking.query)) if given]
        raise UsageError(f"the {' or the '.join(parts)} is wrong: {refusal.reason}") from None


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
