"""Known-item search: how well a query finds the very document that it was made for. It needs no label."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from esmm.chunks import batched
from esmm.descriptors.words import words
from esmm.documents import Document, Floats, Item
from esmm.search.query import Query, Ranking
from esmm.search.searcher import Searcher

MOST_WORDS = 4
BLEND = 1 / 3
"""An altered item lies this far along the way to a random other document's item."""


@dataclass
class KnownItemRow:
    """For one kind of query: how often its own document is first, or among the first k."""

    query: str
    queries: int
    first: float
    in_first_k: float
    reciprocal_rank: float
    """The mean of 1 / rank, with 0 beyond k."""


@dataclass(frozen=True)
class Question:
    kind: str
    items: list[Item]
    answer: str
    """The id of the document that should come first."""


def score_questions(
    searcher: Searcher, questions: Iterable[Question], ranking: Ranking
) -> list[KnownItemRow]:
    reciprocals = defaultdict(list)
    for some in batched(questions, 64):
        for question, ids in zip(
            some, searcher.ranked_ids([Query(each.items) for each in some], ranking), strict=True
        ):
            found = question.answer in ids
            reciprocals[question.kind].append(1 / (1 + ids.index(question.answer)) if found else 0)
    rows = []
    for kind in sorted(reciprocals):
        values = np.array(reciprocals[kind])
        means = (round(float(each.mean()), 4) for each in (values == 1, values > 0, values))
        rows.append(KnownItemRow(kind, len(values), *means))
    return rows


def given_questions(query: Document) -> Iterator[Question]:
    """The user's own query for the stored document that has its id: each modality, and all together."""
    items = [item for item in query.items if not item.implied]
    for modality in query.modalities:
        yield Question(modality, [item for item in items if item.listed_as == modality], query.id)
    if len(query.modalities) > 1:
        yield Question("all", items, query.id)


def made_up_questions(documents: Iterable[Document]) -> Iterator[Question]:
    """From stored documents in random order. No query holds a stored item, whose copy would always come first."""
    rng = random.Random(0)
    earlier: dict[str, Floats] = {}
    for document in documents:
        parts: dict[str, Item] = {}
        spellings = list(dict(words(document.text)).values())
        if count := min(len(spellings) // 2, MOST_WORDS):
            parts["some words"] = Item("text", text=" ".join(rng.sample(spellings, count)))
        items = [item for item in document.items if not (item.implied or item.text)]
        rng.shuffle(items)
        for item in items:
            if (other := earlier.get(item.modality)) is not None:
                parts.setdefault(f"altered {item.listed_as}", _altered(item, other))
        earlier |= {item.modality: np.asarray(item.vector) for item in items}
        yield from (Question(kind, [item], document.id) for kind, item in parts.items())
        if len(parts) > 1:
            yield Question("together", list(parts.values()), document.id)


def _altered(item: Item, other: Floats) -> Item:
    own = np.asarray(item.vector)
    return replace(item, vector=own + np.float32(BLEND) * (other - own), path=None, digest=None)
