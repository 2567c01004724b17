"""`--mode dictionary`: the stored keys nearest to the query, then the items nearest to those keys' values.

The dictionaries are the collection itself: a document with two modalities is an entry of both. So they cost a fit
nothing, and follow every write. The searcher looks up the keys first, in one request before the one that ranks.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from esmm.documents import Floats
from esmm.errors import UsageError
from esmm.model.batch import Batch, Items
from esmm.model.dictionary import blend, minkowski, nearest_keys
from esmm.search.modes import codes_of
from esmm.search.plan import Nearest, Plan
from esmm.search.prepared import UNLIKE, PreparedQuery, evenly_spaced, vectors
from esmm.store import dsl
from esmm.store.dsl import Dsl
from esmm.store.encoding import hexes, item_words
from esmm.store.records import RECORD_FIELDS, from_record

_MOST_KEYS, _USUAL_KEYS = 200, 64
_MOST_ITEMS, _MOST_MODALITIES = 4, 4
_CANDIDATES = 300
"""For an order other than 2, this many more keys are fetched by Euclidean distance, to be measured again."""
_STEP = 10.0
"""What a key's own document gains on the next key's, where nearness to the values is worth about 1."""


@dataclass(frozen=True)
class Entry:
    id: str
    items: dict[str, list[Floats]]
    """The vectors of each modality."""


def key_searches(query: PreparedQuery) -> list[Dsl]:
    """For each of the query's modalities, a search for the entries whose keys are nearest."""
    query.check_options("order", "keys")
    extra = 0 if _order(query) == 2 else _CANDIDATES
    return [
        _key_search(query, name, 2 * _key_count(query, name) + extra)
        for name in _asked(query)[:_MOST_MODALITIES]
    ]


def plan(query: PreparedQuery, replies: Sequence[Any]) -> Plan:
    """`replies` are those to `key_searches`."""
    query.note_unused()
    if len(asked := _asked(query)) > _MOST_MODALITIES:
        query.note(f"{_MOST_MODALITIES} of the query's {len(asked)} modalities were used")
    found = Plan()
    for modality, reply in zip(asked, replies, strict=False):
        entries, others = list(map(_entry, reply["hits"]["hits"])), _targets(query, modality)
        if not entries:
            _report_no_keys(query, modality, others, alone=len(replies) == 1)
            continue
        distances = _distances(query, modality, entries, _order(query))
        nearest, weights = nearest_keys(distances, _key_count(query, modality))
        keys = [entries[at] for at in nearest]
        # The values themselves come first, in the order of their keys.
        for rank, key in enumerate(keys):
            score = query.weight(modality) * _STEP * (len(keys) - rank)
            found.clauses[f"{modality} key {rank + 1}"] = dsl.constant(dsl.ids([key.id]), score)
        found.nearest += _value_clauses(query, modality, others, keys, weights)
    found.borderline = 0.5
    return found


def _asked(query: PreparedQuery) -> list[str]:
    shown = [name for name, items in query.known.items() if not all(item.implied for item in items)]
    return sorted(shown, key=query.weight, reverse=True)


def _order(query: PreparedQuery) -> float:
    return _number(query, "order", 2.0, 0.1, math.inf)


def _number(query: PreparedQuery, option: str, default: float, least: float, most: float) -> float:
    given = query.ranking.options.get(option, default)
    try:
        if least <= (number := float(given)) <= most:
            return number
    except ValueError:
        pass
    raise UsageError(f"{option} must be a number from {least:g} to {most:g}, not {given!r}")


def _key_count(query: PreparedQuery, modality: str) -> int:
    usual = min(math.isqrt(query.generation.header.items.get(modality, 1)), _USUAL_KEYS)
    return round(_number(query, "keys", usual, 1, _MOST_KEYS))


def _targets(query: PreparedQuery, modality: str) -> list[str]:
    """The modalities of the values."""
    others = sorted(query.generation.model.modalities.keys() - {modality})
    returns = query.ranking.returns
    return [returns] if returns in others else others


def _key_search(query: PreparedQuery, modality: str, count: int) -> Dsl:
    """By Euclidean distance. The user's filters narrow hits, not keys."""
    items = evenly_spaced(query.known[modality], _MOST_ITEMS)
    within = [dsl.any_term("modalities", _targets(query, modality)), dsl.none_of(dsl.ids(query.excluded))]
    if query.is_bag_of_words(modality) and (terms := list(item_words(items))):
        within.append(dsl.any_term("esmm.terms", terms[:10_000]))  # else the shortest texts would be near all
    flats = hexes(codes_of(query, items).flat)
    return {
        "knn": [dsl.knn(f"items.flat.{modality}", flat, count, within=within) for flat in flats],
        "size": count,
        "sort": [{"_score": "desc"}, {"esmm.id": "asc"}],
        "_source": list(RECORD_FIELDS),
        "track_total_hits": not query.generation.header.skips_safely,
    }


def _entry(hit: Any) -> Entry:
    entry = Entry(hit["_id"], {})
    for item in from_record(hit["_source"]).items:
        assert item.vector is not None
        entry.items.setdefault(item.modality, []).append(item.vector)
    return entry


def _report_no_keys(query: PreparedQuery, modality: str, targets: Sequence[str], *, alone: bool) -> None:
    others = " or ".join(targets) or "another modality"
    model = query.generation.model
    if any(model.link(*pair) for pair in combinations(model.modalities, 2)) or not alone:
        implied = set(targets) & set(query.generation.header.implied)
        query.note(
            f"no document of {query.name} pairs such {modality} items with {others}, so no key was found"
            + ("; names and renders serve as keys, but not as values" if implied else "")
        )
    else:
        raise UsageError(
            f"no document of {query.name} pairs {modality} with {others}, so it has no dictionary"
        )


def _distances(query: PreparedQuery, modality: str, entries: Sequence[Entry], order: float) -> Any:
    """From each entry's nearest key to the query's nearest item, after the model's scaling."""
    scaling = query.generation.model.modalities[modality].scaling
    queries = scaling(vectors(evenly_spaced(query.known[modality], _MOST_ITEMS)))
    if unwanted := query.known_unlike.get(modality):
        queries += UNLIKE / 2 * (queries - scaling(vectors(unwanted)).mean(axis=0))
    keys = scaling(np.array([key for entry in entries for key in entry.items[modality]]))
    distances = np.min([minkowski(keys, each, order) for each in queries], axis=0)
    starts = np.cumsum([0] + [len(entry.items[modality]) for entry in entries[:-1]])
    return np.minimum.reduceat(distances, starts)


def _value_clauses(
    query: PreparedQuery, modality: str, targets: Sequence[str], keys: Sequence[Entry], weights: Floats
) -> Iterator[Nearest]:
    """For each modality of the values, scores a document by its nearest item: about 1 at the values' own distance."""
    held = {target: sum(target in key.items for key in keys) for target in targets}
    for target in sorted(filter(held.get, targets), key=lambda name: -held[name])[:_MOST_MODALITIES]:
        values = [key.items.get(target, []) for key in keys]
        shares = np.concatenate(
            [
                np.full(len(own), weight / max(len(own), 1))
                for own, weight in zip(values, weights, strict=True)
            ]
        )
        items = Items(np.array([value for own in values for value in own]), np.zeros(len(shares), np.intp))
        flat = query.generation.model.codes(Batch(1, {target: items}))[target].flat
        blended = blend(flat, (shares / shares.sum()).astype(np.float32))
        nearest = float(np.square(flat - blended.astype(np.float32)).sum(axis=1).min())
        name, vector = f"{target} values of {modality} keys", hexes(blended[None])[0]
        yield Nearest(name, f"items.flat.{target}", vector, query.weight(modality) * (1 + nearest))
