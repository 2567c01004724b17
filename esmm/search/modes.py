"""The modes `space`, `similar` and `footrule`, and the parts of them that other modes use too."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np

from esmm.documents import Item
from esmm.model import surrogate
from esmm.model.batch import Batch, Items
from esmm.model.modality import RANKS, Codes
from esmm.search.plan import Nearest, Plan
from esmm.search.prepared import CONTAINERS, UNLIKE, PreparedQuery, evenly_spaced, vectors
from esmm.store import dsl
from esmm.store.dsl import Dsl
from esmm.store.encoding import LOOK_PREFIX, euclidean_bytes, hexes

RELATED = 0.5
"""The cosine in the eigenmap from which a document is more likely than not of the query's kind."""
_WEAK_LINK = 0.1
_MOST_SIMILAR_ITEMS = 16
_MOST_FOOTRULE_ITEMS = 24
"""Each takes 15 clauses, of the 1,024 that the smallest cluster allows."""
_SCAN_BELOW = 5000
"""Up to this many items, comparing them all is as quick as finding candidates first."""
_MANY_REFERENCES = 2000
"""With this many, few enough items share one that sorting them is quicker than walking all."""


def space(query: PreparedQuery) -> Plan:
    """Nearness in the eigenmap alone: 1 + the cosine, or under the paper's method 100 / (1 + d²)."""
    query.check_options()
    query.note_unused()
    return Plan(
        list(in_the_space(query)), baseline=-1.0 if query.generation.model.hinge else 0.0, borderline=RELATED
    )


def similar(query: PreparedQuery) -> Plan:
    """Distance between descriptors, within the query's own modalities."""
    query.check_options()
    plan = Plan()
    for items in _own_items(query, _MOST_SIMILAR_ITEMS):
        # The documents that a filter keeps may all lie far from the query's references.
        plan.nearest += likeness(
            query, items, query.weight(items[0].modality), 0 if query.is_narrowed else RANKS
        )
    plan.borderline = 0.75 * max(len(plan.nearest), 1) ** 0.5
    return plan


def footrule(query: PreparedQuery) -> Plan:
    """The weights of the references that two surrogate texts share. Their footrule is k(k+1) - 2 * score."""
    query.check_options()
    plan = Plan()
    for items in _own_items(query, max(1, _MOST_FOOTRULE_ITEMS // max(1, len(query.known)))):
        modality = items[0].modality
        for at, ranks in enumerate(codes_of(query, items).ranks.tolist()):
            tokens = surrogate.scoring_tokens(ranks, query.generation.prefixes[modality])
            shared = dsl.sum_of([dsl.any_term("items.surrogate", some, weight) for some, weight in tokens])
            plan.clauses[name_of(items, at)] = dsl.best_item(shared, query.weight(modality))
    plan.borderline = RANKS * (RANKS + 1) / 4 * max(len(plan.clauses), 1) ** 0.5  # half of one list's weights
    return plan


def in_the_space(query: PreparedQuery) -> Iterator[Nearest]:
    """Nothing, if the model can embed none of the query's items."""
    model = query.generation.model
    if not query.known:
        return
    coordinates = model.embed(query.batch)
    if not model.hinge:
        yield Nearest(
            "space", "embedding", hexes(euclidean_bytes(model, coordinates))[0], 100.0, linked(query)
        )
    elif coordinates.any():
        vector = np.pad(coordinates[0], (0, model.hinge.sample.shape[1] - model.dimensions))
        hinged = model.hinge.query(vector, -1.0)
        yield Nearest("space", "embedding", hinged.vector.tobytes().hex(), 1 / hinged.unit, linked(query))


def linked(query: PreparedQuery) -> list[Dsl]:
    """A filter for the modalities that the query can reach in the space. Any other would be ranked by noise."""
    model, returns = query.generation.model, query.ranking.returns
    links = {other: max(model.link(own, other) for own in query.known) for other in model.modalities}
    if min(links.values()) >= _WEAK_LINK:
        return []
    joints = {query.joint_of(item) for item in query.items} - {None}
    sought = [
        name for name in links if returns in (None, name) and query.generation.kinds[name].joint not in joints
    ]
    asked = " or ".join(query.known)
    if apart := " or ".join(other for other in sought if not links[other]):
        query.note(f"nothing links {asked} to {apart} in {query.name}, so the space finds no such items")
    elif returns in sought and links[returns] < _WEAK_LINK:
        query.note(f"{asked} and {returns} are only weakly linked in {query.name}, so these hits are unsure")
    reached = [other for other, link in links.items() if link]
    return [] if len(reached) == len(links) else [dsl.any_term("modalities", listed(reached))]


def listed(modalities: Sequence[str]) -> list[str]:
    """The values of `modalities` under which documents may hold such items."""
    return [*modalities, *(CONTAINERS if {"image", "audio", "text"} & set(modalities) else ())]


def likeness(
    query: PreparedQuery, items: Sequence[Item], strength: float, references: int, *, by_look: bool = False
) -> Iterator[Nearest]:
    """For each item, scores a document by its nearest item of that modality: strength * d10² / (1 + d²).

    d10 is the usual distance of the tenth nearest, so the scores of different modalities are comparable, and a
    copy comes first. The candidates have one of the item's nearest few `references`; with 0, all are compared.
    """
    name, generation = items[0].modality, query.generation
    if by_look and (modality := generation.model.looks):
        field, prefix, label = "items.look", LOOK_PREFIX, "look of "
        codes = modality.encode(np.array([item.look for item in items]))
    else:
        field, prefix, label = f"items.flat.{name}", generation.prefixes[name], ""
        modality, codes = generation.model.modalities[name], codes_of(query, items)
    count = generation.header.items.get(name, 0)
    sharing = (
        count * RANKS * references / modality.references
    )  # about so many items have one of those references
    narrowed = count > _SCAN_BELOW and sharing >= 4 * query.ranking.candidates
    texts = surrogate.unranked_texts(codes.ranks[:, : references or None], prefix)
    for at, flat in enumerate(hexes(codes.flat)):
        yield Nearest(
            label + name_of(items, at),
            field,
            flat,
            strength * float(codes.local_scale[at]),
            [dsl.any_term("esmm.near", texts[at].split())] if narrowed else [],
            is_narrow=narrowed and modality.references * RANKS >= _MANY_REFERENCES * references,
        )


def codes_of(query: PreparedQuery, items: Sequence[Item]) -> Codes:
    """The items' codes, after moving each away from the unwanted items of its modality."""
    modality, moved = items[0].modality, vectors(items)
    if unwanted := query.known_unlike.get(modality):
        moved += UNLIKE / 2 * (moved - vectors(unwanted).mean(axis=0))
    batch = Batch(1, {modality: Items(moved, np.zeros(len(items), np.intp))})
    return query.generation.model.codes(batch)[modality]


def name_of(items: Sequence[Item], at: int) -> str:
    item = items[at]
    name = f"{item.modality} {at + 1}" if len(items) > 1 else item.modality
    return f"{name} ({PurePath(item.path.partition('?')[0]).name})" if item.path else name


def _own_items(query: PreparedQuery, most: int) -> Iterator[list[Item]]:
    """For the modes that stay within a modality: at most `most` items of each that the query has."""
    query.note_unused()
    if query.known.keys() & {
        "image",
        "text",
    }:  # A mesh's render is no picture to return, nor its name a text.
        query.filters.append(dsl.any_term("modalities", listed(list(query.known))))
    for modality, known in query.known.items():
        if len(known) > most:
            query.note(f"{most} of the query's {len(known)} {modality} items were used")
        yield evenly_spaced(known, most)
