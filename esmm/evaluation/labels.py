"""How well searches find the documents that share a label with the query."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from esmm.chunks import batched
from esmm.documents import Document
from esmm.errors import UsageError
from esmm.evaluation.metrics import Scores, score
from esmm.search.query import WIDEST_WINDOW, Query, Ranking
from esmm.search.searcher import Searcher
from esmm.store import reading
from esmm.store.encoding import digest_of, labels_of
from esmm.store.generations import Generation
from esmm.store.records import SUMMARY, summary_of

ALL, ANY, OTHERS = "all", "any", "others"
"""A query of all a document's items; results of any modality; results that lack the query's modality."""

Mask = NDArray[np.bool_]


@dataclass
class Row:
    """The mean scores for one pair of query and result modality."""

    query: str
    result: str
    queries: int
    map: float
    precision: float
    nearest_neighbour: float
    first_tier: float
    ndcg: float
    curve: list[float]


class Judge:
    """Knows each stored document's labels and modalities. A hit is relevant if it shares a label with the query."""

    def __init__(
        self, searcher: Searcher, generation: Generation, label: str, mode: str | None, k: int
    ) -> None:
        self._searcher, self._generation, self._label, self._k = searcher, generation, label, k
        self._rows: dict[str, int] = {}
        self._by_files: dict[tuple[str, ...], int] = {}
        self._labelled: defaultdict[str, list[int]] = defaultdict(list)
        having: defaultdict[str, list[int]] = defaultdict(list)
        namespace = generation.namespace
        body = {"stored_fields": "_none_", "docvalue_fields": ["esmm.id", SUMMARY]}
        for row, hit in enumerate(
            reading.scan(namespace.cluster, namespace.of("search", generation.id), body, 10_000)
        ):
            items, meta = summary_of(hit)
            self._rows[hit["fields"]["esmm.id"][0]] = row
            if files := _files(item.path for item in items):
                self._by_files[files] = row
            for value in labels_of(meta, label):
                self._labelled[value].append(row)
            for item in items:
                having[item.modality].append(row)
        if not self._labelled:
            raise UsageError(f"no document of {namespace.name} has the metadata field {label!r}")
        self._having = {modality: self._mask(rows) for modality, rows in sorted(having.items())}
        self._ranking = Ranking(mode, k=min(len(self._rows), WIDEST_WINDOW))

    @property
    def labelled_ids(self) -> list[str]:
        labelled = {row for rows in self._labelled.values() for row in rows}
        return [id for id, row in self._rows.items() if row in labelled]

    def rows(self, queries: Iterable[Document]) -> list[Row]:
        scores: defaultdict[tuple[str, str], list[Scores]] = defaultdict(list)
        for documents in batched(queries, max(1, 20_000 // self._ranking.k)):
            labelled = [document for document in documents if labels_of(document.meta, self._label)]
            if own := self._stored_too(labelled):
                self._refuse_learned_label()
            for asked in (ALL, *sorted({name for document in labelled for name in document.modalities})):
                askers = [document for document in labelled if asked == ALL or asked in document.modalities]
                for result, each in self._scores(asked, askers, own):
                    scores[asked, result].append(each)
        if not scores:
            raise UsageError(f"no query shares a value of {self._label!r} with another stored document")
        order = sorted(
            scores, key=lambda pair: (pair[0] != ALL, pair[0], pair[1] != ANY, pair[1] == OTHERS, pair[1])
        )
        return [_mean(*pair, scores[pair]) for pair in order]

    def _stored_too(self, queries: list[Document]) -> dict[str, int]:
        """The rows of the queries that are stored documents: those with the same files, or the same id and an item.

        An id alone may be chance: two sources both count from 0.
        """
        own = {
            query.id: self._by_files[files]
            for query in queries
            if (files := _files(item.path for item in query.items if not item.implied)) in self._by_files
        }
        shared = [query for query in queries if query.id in self._rows]
        stored = self._searcher.documents(self._generation, [query.id for query in shared])
        return own | {
            query.id: self._rows[query.id]
            for query, twin in zip(shared, stored, strict=True)
            if set(map(digest_of, query.items)) & set(map(digest_of, twin.items))
        }

    def _refuse_learned_label(self) -> None:
        header = self._generation.header
        if self._label == header.settings.learn_from or (
            self._label == "folder" and "text" in header.implied
        ):
            raise UsageError(
                f"the model has learned from {self._label!r}, so the stored documents would score too well; "
                "give --queries that are not in the collection"
            )

    def _scores(
        self, asked: str, documents: list[Document], own: dict[str, int]
    ) -> Iterator[tuple[str, Scores]]:
        queries = [
            Query([item for item in document.items if not item.implied and asked in (ALL, item.listed_as)])
            for document in documents
        ]
        rankings = self._rankings(queries, self._ranking)
        for result, eligible, filter in self._results(asked):
            # A ranking of everything, less the other documents, is what the filter would give.
            if filter and len(self._rows) > self._ranking.k:
                rankings = self._rankings(queries, replace(self._ranking, filters=[filter]))
            for document, ranked in zip(documents, rankings, strict=True):
                counted = eligible.copy()
                if document.id in own:
                    counted[own[document.id]] = False
                alike = (
                    row for value in labels_of(document.meta, self._label) for row in self._labelled[value]
                )
                relevant = counted & self._mask(list(alike))
                if relevant.any():
                    yield result, score(relevant[ranked[counted[ranked]]], int(relevant.sum()), self._k)

    def _results(self, asked: str) -> Iterator[tuple[str, Mask, dict[str, Any] | None]]:
        yield ANY, np.ones(len(self._rows), bool), None
        if len(self._having) > 1:
            for modality, mask in self._having.items():
                yield modality, mask, {"term": {"modalities": modality}}
        if asked in self._having and not self._having[asked].all():
            yield OTHERS, ~self._having[asked], {"bool": {"must_not": {"term": {"modalities": asked}}}}

    def _rankings(self, queries: list[Query], ranking: Ranking) -> list[NDArray[np.intp]]:
        return [
            np.array([self._rows[id] for id in ids if id in self._rows], np.intp)
            for ids in self._searcher.ranked_ids(queries, ranking)
        ]

    def _mask(self, rows: list[int]) -> Mask:
        mask = np.zeros(len(self._rows), bool)
        mask[rows] = True
        return mask


def _files(paths: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({path for path in paths if path}))


def _mean(asked: str, result: str, scores: list[Scores]) -> Row:
    def mean(name: str) -> Any:
        return np.mean([getattr(each, name) for each in scores], axis=0).round(4).tolist()

    names = ("average_precision", "precision", "nearest_neighbour", "first_tier", "ndcg", "curve")
    return Row(asked, result, len(scores), *map(mean, names))
