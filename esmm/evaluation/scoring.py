"""Scoring a collection through the same requests as any search: by the very document, and by a label."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from esmm.chunks import batched
from esmm.documents import Document
from esmm.errors import InputError, UsageError
from esmm.evaluation.known_items import KnownItemRow, given_questions, made_up_questions, score_questions
from esmm.evaluation.labels import Judge, Row
from esmm.search.query import Ranking
from esmm.search.searcher import Searcher
from esmm.store import reading
from esmm.store.generations import Generation

__all__ = ["Evaluation", "KnownItemRow", "Row", "evaluate"]


@dataclass
class Evaluation:
    rows: list[Row] = field(default_factory=list)
    """How well searches find documents of the query's label."""
    failed: list[InputError] = field(default_factory=list)
    known_items: list[KnownItemRow] = field(default_factory=list)
    """How well they find the very document."""


def evaluate(
    searcher: Searcher,
    label: str | None,
    queries: Iterable[Document | InputError] | None,
    *,
    mode: str | None,
    k: int,
    limit: int,
) -> Evaluation:
    """Without `queries`, up to `limit` stored documents stand in for them."""
    generation = searcher.with_live(lambda live: live, check=True)
    generation.require_current()
    evaluation, ranking = Evaluation(), Ranking(mode, k=k)

    def readable(entries: Iterable[Document | InputError]) -> Iterator[Document]:
        for entry in entries:
            if isinstance(entry, InputError):
                evaluation.failed.append(entry)
            else:
                yield entry

    def sample(ids: Iterable[str]) -> Iterator[Document]:
        ids = sorted(ids)
        for some in batched(random.Random(0).sample(ids, min(limit, len(ids))), 200):
            yield from searcher.documents(generation, some)

    if label is not None:
        judge = Judge(searcher, generation, label, mode, k)
        evaluation.rows = judge.rows(sample(judge.labelled_ids) if queries is None else readable(queries))
    if queries is None:
        evaluation.known_items = score_questions(
            searcher, made_up_questions(sample(_ids(generation))), ranking
        )
    elif label is None:
        answerable = readable(_with_stored_ids(queries, generation))
        questions = (question for query in answerable for question in given_questions(query))
        evaluation.known_items = score_questions(searcher, questions, ranking)
    if not (evaluation.rows or evaluation.known_items or evaluation.failed):
        raise UsageError(f"{generation.namespace.name} has too little to make queries from; give --queries")
    return evaluation


def _ids(generation: Generation) -> set[str]:
    namespace = generation.namespace
    return {id for id, _ in reading.scan_versions(namespace.cluster, namespace.of("search", generation.id))}


def _with_stored_ids(
    queries: Iterable[Document | InputError], generation: Generation
) -> Iterator[Document | InputError]:
    ids = _ids(generation)
    for query in queries:
        if isinstance(query, Document) and query.id not in ids:
            reason = (
                "no stored document has its id; without --label, that is the document which it should find"
            )
            yield InputError(f"query {query.id!r}", reason, query.id)
        else:
            yield query
