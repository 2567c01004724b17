"""`--mode dictionary`: the stored keys nearest to the query, then the items nearest to those keys' values.

The dictionaries are the collection itself: a document with two modalities is an entry of both. So they cost a fit
nothing, and follow every write. Looking up the keys takes one request before the one that ranks.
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
from esmm.packing import unpack
from esmm.search.clauses import codes_of, knn, note_unplaced
from esmm.search.probe import UNLIKE, Knn, Plan, Probe, evenly_spaced, vectors
from esmm.store import reading
from esmm.store.encoding import hexes, item_terms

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


def plan(probe: Probe) -> Plan:
    probe.check_options("order", "keys")
    order = _number(probe, "order", 2.0, 0.1, math.inf)
    note_unplaced(probe)
    shown = [name for name, items in probe.known.items() if not all(item.implied for item in items)]
    asked = sorted(shown, key=probe.weight, reverse=True)
    if len(asked) > _MOST_MODALITIES:
        probe.note(f"{_MOST_MODALITIES} of the query's {len(asked)} modalities were used")
    targets = {modality: _targets(probe, modality) for modality in asked[:_MOST_MODALITIES]}
    found = Plan()
    for modality, others in targets.items():
        count = _key_count(probe, modality)
        entries = _candidates(probe, modality, others, 2 * count + (0 if order == 2 else _CANDIDATES))
        if not entries:
            _report_no_keys(probe, modality, others, alone=len(targets) == 1)
            continue
        nearest, weights = nearest_keys(_distances(probe, modality, entries, order), count)
        keys = [entries[at] for at in nearest]
        found.should += _key_clauses(probe, modality, keys)
        found.knn += _value_clauses(probe, modality, others, keys, weights)
    return found


def _number(probe: Probe, option: str, default: float, least: float, most: float) -> float:
    given = probe.ranking.options.get(option, default)
    try:
        if least <= (number := float(given)) <= most:
            return number
    except ValueError:
        pass
    raise UsageError(f"{option} must be a number from {least:g} to {most:g}, not {given!r}")


def _key_count(probe: Probe, modality: str) -> int:
    usual = min(math.isqrt(probe.generation.header.items.get(modality, 1)), _USUAL_KEYS)
    return round(_number(probe, "keys", usual, 1, _MOST_KEYS))


def _targets(probe: Probe, modality: str) -> list[str]:
    """The modalities of the values."""
    others = sorted(probe.generation.model.modalities.keys() - {modality})
    returns = probe.ranking.returns
    return [returns] if returns in others else others


def _candidates(probe: Probe, modality: str, targets: Sequence[str], count: int) -> list[Entry]:
    """The entries whose keys are nearest by Euclidean distance. The user's filters narrow hits, not keys."""
    items = evenly_spaced(probe.known[modality], _MOST_ITEMS)
    filters: list[dict[str, Any]] = [{"terms": {"modalities": targets}}]
    if probe.excluded:
        filters.append({"bool": {"must_not": {"ids": {"values": list(probe.excluded)}}}})
    if probe.is_bag_of_words(modality) and (terms := item_terms(items)):
        filters.append({"terms": {"esmm.terms": terms[:10_000]}})  # else the shortest texts would be near all
    clause = {"field": f"items.flat.{modality}", "k": count, "num_candidates": count, "filter": filters}
    body = {
        "knn": [clause | {"query_vector": flat} for flat in hexes(codes_of(probe, items).flat)],
        "size": count,
        "sort": [{"_score": "desc"}, {"esmm.id": "asc"}],
        "_source": ["items.modality", "items.vector"],
        "track_total_hits": False,
    }
    namespace = probe.generation.namespace
    reply = reading.search(namespace.cluster, namespace.of("search", probe.generation.id), body)
    entries = [Entry(hit["_id"], {}) for hit in reply["hits"]["hits"]]
    for entry, hit in zip(entries, reply["hits"]["hits"], strict=True):
        for item in hit["_source"]["items"]:
            entry.items.setdefault(item["modality"], []).append(unpack(item["vector"]))
    return entries


def _report_no_keys(probe: Probe, modality: str, targets: Sequence[str], *, alone: bool) -> None:
    others = " or ".join(targets) or "another modality"
    model = probe.generation.model
    if any(model.link(*pair) for pair in combinations(model.modalities, 2)) or not alone:
        implied = set(targets) & set(probe.generation.header.implied)
        probe.note(
            f"no document of {probe.name} pairs such {modality} items with {others}, so no key was found"
            + ("; names and renders serve as keys, but not as values" if implied else "")
        )
    else:
        raise UsageError(
            f"no document of {probe.name} pairs {modality} with {others}, so it has no dictionary"
        )


def _distances(probe: Probe, modality: str, entries: Sequence[Entry], order: float) -> Any:
    """From each entry's nearest key to the query's nearest item, after the model's scaling."""
    scaling = probe.generation.model.modalities[modality].scaling
    queries = scaling(vectors(evenly_spaced(probe.known[modality], _MOST_ITEMS)))
    if unwanted := probe.known_unlike.get(modality):
        queries += UNLIKE / 2 * (queries - scaling(vectors(unwanted)).mean(axis=0))
    keys = scaling(np.array([key for entry in entries for key in entry.items[modality]]))
    distances = np.min([minkowski(keys, query, order) for query in queries], axis=0)
    starts = np.cumsum([0] + [len(entry.items[modality]) for entry in entries[:-1]])
    return np.minimum.reduceat(distances, starts)


def _key_clauses(probe: Probe, modality: str, keys: Sequence[Entry]) -> Iterator[dict[str, Any]]:
    """The values themselves come first, in the order of their keys."""
    for rank, key in enumerate(keys):
        clause = {
            "filter": {"ids": {"values": [key.id]}},
            "boost": probe.weight(modality) * _STEP * (len(keys) - rank),
        }
        yield {
            "constant_score": clause
            | ({"_name": f"{modality} key {rank + 1}"} if probe.ranking.explain else {})
        }


def _value_clauses(
    probe: Probe, modality: str, targets: Sequence[str], keys: Sequence[Entry], weights: Floats
) -> Iterator[Knn]:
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
        flat = probe.generation.model.codes(Batch(1, {target: items}))[target].flat
        blended = blend(flat, (shares / shares.sum()).astype(np.float32))
        nearest = float(np.square(flat - blended.astype(np.float32)).sum(axis=1).min())
        name, vector = f"{target} values of {modality} keys", hexes(blended[None])[0]
        yield knn(probe, name, f"items.flat.{target}", vector, boost=probe.weight(modality) * (1 + nearest))
