"""`--mode auto`: the space, sharpened by likeness to the query's items and by its literal words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from esmm.descriptors.words import words
from esmm.documents import Item
from esmm.search.annotating import word_clauses
from esmm.search.clauses import chance_in_space, codes_of, item_clauses, knn, note_unplaced, space_clause
from esmm.search.probe import UNLIKE, Knn, Plan, Probe, evenly_spaced
from esmm.store.encoding import digest_of, direction_bytes, hexes, item_terms, item_words
from esmm.store.mappings import has_graph

_MOST_ITEMS = 4
"""Each `knn` clause costs about as much as the rest of the request."""
_MOST_COPIES = 64
_MOST_TERMS = 256
_COMMON_WORDS = 0.5
"""What a document gains by having all the query's words, where a cosine counts 1."""
_JOINT_WORDS, _JOINT_PICTURES = 16.0, 4.0
"""Between words and pictures, a joint model's cosines all lie within about 0.15."""
_WHOLE_TEXT = 4
"""Words."""


def plan(probe: Probe) -> Plan:
    probe.check_options()
    joint = list(_joint_clause(probe))
    jointly = [item.modality for item in probe.items if joint and _is_joint(probe, item.modality)]
    note_unplaced(probe, besides=jointly)
    weight = _weight_beside_joint(probe) if joint else 1.0
    space = list(space_clause(probe, probe.generation.model.embed(probe.batch), weight))
    above_all = 6.0 + sum(each.clause["boost"] for each in joint)
    found = Plan([*space, *joint], [*_literal_clauses(probe, above_all), *word_clauses(probe)])
    if not joint:  # The joint model may be sure where the space is not.
        found.chance = chance_in_space(probe, space)

    # A bag of words is sharpened by its literal words instead.
    sharp = [
        item
        for modality, items in probe.known.items()
        for item in items
        if not (item.implied or (item.text and probe.is_bag_of_words(modality)))
    ]
    sharpened = _sharpened(probe, sharp)
    for modality, items in sharpened.items():
        share = probe.weight(modality) / sum(map(probe.weight, probe.known)) / len(items)
        strength = probe.generation.model.modalities[modality].likeness_weight * share
        found.knn += item_clauses(probe, items, codes_of(probe, items), strength=strength)
    if sum(map(len, sharpened.values())) < len(sharp):
        found.should.append(_copy_clause(probe, sharp, above_all))
    return found


def _sharpened(probe: Probe, sharp: list[Item]) -> dict[str, list[Item]]:
    """The items that get a `knn` clause of their own.

    Where several modalities place a query together, likeness adds next to nothing to its precision. So a large
    collection, in which the clauses cost most, spends them only on a modality that outweighs the others.
    """
    modalities = sorted({item.modality for item in sharp}, key=lambda name: (-probe.weight(name), name))
    if len(modalities) > 1 and has_graph(probe.generation):
        modalities = modalities[: probe.weight(modalities[0]) > probe.weight(modalities[1])]
    each = max(1, _MOST_ITEMS // max(1, len(modalities)))
    return {
        name: evenly_spaced([item for item in sharp if item.modality == name], each)
        for name in modalities[:_MOST_ITEMS]
    }


def _copy_clause(probe: Probe, items: list[Item], boost: float) -> dict[str, Any]:
    """Puts first the documents that hold the very same items, without a `knn` clause for each."""
    digests = " ".join(digest_of(item) for item in evenly_spaced(items, _MOST_COPIES))
    name = {"_name": "same item"} if probe.ranking.explain else {}
    return {"match": {"esmm.digests": {"query": digests, "boost": boost, **name}}}


def _joint_clause(probe: Probe) -> Iterator[Knn]:
    """Where one pretrained model describes several modalities, they meet without any linking document."""
    wanted = [item for item in probe.items if _is_joint(probe, item.modality) and not item.implied]
    asked = {item.modality for item in wanted}
    if not asked or (len(asked) == 1 and asked == probe.generation.joint.keys()):
        return
    vector = np.mean([probe.weight(item.modality) * np.asarray(item.vector) for item in wanted], axis=0)
    if unwanted := [np.asarray(item.vector) for item in probe.unlike if _is_joint(probe, item.modality)]:
        vector -= UNLIKE * np.mean(unwanted, axis=0)
    if vector.any():
        boost = _JOINT_WORDS if asked == {"text"} else _JOINT_PICTURES
        yield knn(probe, "joint model", "items.joint", hexes(direction_bytes(vector[None]))[0], boost=boost)


def _weight_beside_joint(probe: Probe) -> float:
    """The space has learned from whole texts, and places a word or two less surely than the joint model does."""
    if not all(item.text for item in probe.items):
        return 1.0
    count = sum(len(words(item.text or "")) for item in probe.items)
    return min(max(count, 1) / _WHOLE_TEXT, 1.0)


def _is_joint(probe: Probe, modality: str) -> bool:
    return any(kind.joint == probe.joint_of(modality) for kind in probe.generation.joint.values())


def _literal_clauses(probe: Probe, above_all: float) -> Iterator[dict[str, Any]]:
    """Words count by their rarity. One that hardly any document has, such as a part number, decides alone."""
    typed = item_words(item for item in probe.items if not item.implied)
    if not typed:
        return
    vocabulary = probe.generation.vocabulary
    frequencies = vocabulary.frequencies(typed)
    rarities = np.log1p(vocabulary.documents / (frequencies + 0.5))
    boosts = probe.weight("text") * _COMMON_WORDS * rarities / rarities.sum()
    borrowed = set(probe.liked)
    own = set(item_terms([item for item in probe.items if item not in borrowed]))
    rare = (frequencies <= max(3, vocabulary.documents / 1000)) & [term in own for term in typed]
    boosts += probe.weight("text") * above_all * rare
    terms = list(typed)
    for at in np.argsort(frequencies, kind="stable")[:_MOST_TERMS]:
        clause = {"filter": {"term": {"esmm.terms": terms[at]}}, "boost": float(boosts[at])}
        yield {
            "constant_score": clause
            | ({"_name": f"word {typed[terms[at]]}"} if probe.ranking.explain else {})
        }
