"""The `knn` clauses that several modes are made of."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from esmm.documents import Floats, Item
from esmm.model import surrogate
from esmm.model.batch import Batch, Items
from esmm.model.modality import Codes
from esmm.search.probe import UNLIKE, Knn, Probe, evenly_spaced, vectors
from esmm.store.encoding import embedding_bytes, hexes, item_words

_SCAN_BELOW = 5000
"""Up to this many items, comparing them all is as quick as finding candidates first."""
_MANY_REFERENCES = 2000
"""With this many references, few enough items share one that sorting them is quicker than walking all."""
_WEAK_LINK = 0.1
_FAINT = 0.1
"""A cosine in the space that unrelated documents reach."""
_MOST_NAMED = 5


def knn(probe: Probe, name: str, field: str, vector: str, *filters: dict[str, Any], boost: float) -> Knn:
    window = probe.ranking.candidates
    clause = {"field": field, "query_vector": vector, "k": window, "num_candidates": window, "boost": boost}
    if probe.filters or filters:
        clause["filter"] = [*probe.filters, *filters]
    return Knn(name, clause)


def space_clause(probe: Probe, embedding: Floats, weight: float = 1.0) -> Iterator[Knn]:
    """Scores a document by its place in the space: the cosine, plus 1. Nothing, if the query has no place."""
    model = probe.generation.model
    if not probe.known or (model.unit and not embedding.any()):
        return
    linked = _linked(probe)
    only_linked = [] if len(linked) == len(model.modalities) else [{"terms": {"modalities": linked}}]
    vector = hexes(embedding_bytes(model, embedding))[0]
    yield knn(
        probe, "space", "embedding", vector, *only_linked, boost=weight * (2.0 if model.unit else 100.0)
    )


def chance_in_space(probe: Probe, space: Sequence[Knn]) -> float:
    """The score that `space_clause`, at its full weight, gives to unrelated documents. 0 if that is not known."""
    return 1 + _FAINT if space and probe.generation.model.unit else 0.0


def item_clauses(
    probe: Probe, items: Sequence[Item], codes: Codes, *, strength: float, exhaustive: bool = False
) -> Iterator[Knn]:
    """For each item, scores a document by its nearest item of that modality: strength * local_scale / (1 + d²).

    `local_scale` is the usual d² of the tenth nearest, so the scores of different modalities are comparable.
    A copy has d = 0 and comes first. The candidates are the documents that share a reference with the item.
    """
    modality = items[0].modality
    generation = probe.generation
    count = generation.header.items.get(modality, 0)
    references = generation.model.modalities[modality].references
    sharing = count * codes.ranks.shape[1] / references
    is_filtered = not exhaustive and count > _SCAN_BELOW and sharing >= probe.ranking.candidates / 2
    texts = surrogate.unranked_texts(codes.ranks, generation.prefixes[modality])
    for at, flat in enumerate(hexes(codes.flat[: len(items)])):
        sharers = [{"terms": {"esmm.near": texts[at].split()}}] if is_filtered else []
        boost = max(strength * float(codes.local_scale[at]), 4.0)  # a copy outranks any place in the space
        nearest = knn(probe, name_of(items, at), f"items.flat.{modality}", flat, *sharers, boost=boost)
        nearest.is_narrow = is_filtered and references >= _MANY_REFERENCES
        yield nearest


def codes_of(probe: Probe, items: Sequence[Item]) -> Codes:
    """The items' codes, after moving each away from the unwanted items of its modality."""
    modality, moved = items[0].modality, vectors(items)
    if unwanted := probe.known_unlike.get(modality):
        moved += UNLIKE / 2 * (moved - vectors(unwanted).mean(axis=0))
    batch = Batch(1, {modality: Items(moved, np.zeros(len(items), np.intp))})
    return probe.generation.model.codes(batch)[modality]


def own_items(probe: Probe, most: int) -> Iterator[list[Item]]:
    """For the modes that stay within a modality: at most `most` items of each that the query has."""
    note_unplaced(probe)
    if probe.known.keys() & set(probe.generation.header.implied):  # A mesh's render is no picture to return.
        probe.filters.append({"terms": {"modalities": list(probe.known)}})
    for modality, known in probe.known.items():
        if len(known) > most:
            probe.note(f"{most} of the query's {len(known)} {modality} items were used")
        yield evenly_spaced(known, most)


def name_of(items: Sequence[Item], at: int) -> str:
    item = items[at]
    name = f"{item.modality} {at + 1}" if len(items) > 1 else item.modality
    return f"{name} ({PurePath(item.path.partition('?')[0]).name})" if item.path else name


def note_unplaced(probe: Probe, besides: Sequence[str] = ()) -> None:
    """Say which of the query's modalities count for nothing, and why."""
    generation = probe.generation
    for modality in sorted({item.modality for item in probe.items} - probe.known.keys() - set(besides)):
        if modality not in generation.kinds:
            probe.note(f"{probe.name} has no {modality} items, so it cannot be searched with one")
        elif modality not in generation.model.modalities:
            probe.note(f"the model has not learned {modality} yet; run `esmm fit {probe.name}`")
        else:
            note_no_words(probe)
    if "text" in probe.known and probe.is_bag_of_words("text") and "text" not in besides:
        _note_new_words(probe)


def note_no_words(probe: Probe) -> None:
    if item_words(probe.items):
        probe.note(f"{probe.name} had none of these words when it was fitted")
    else:
        probe.note('words as common as "the" are ignored, and the query has no others')


def _note_new_words(probe: Probe) -> None:
    """Otherwise the hits for "leather couch" pass for leather ones. A whole file is bound to have new words."""
    typed = item_words(item for item in probe.items if not item.path and item not in probe.liked)
    counts = probe.generation.vocabulary.frequencies(typed)
    if new := [f'"{word}"' for word, count in zip(typed.values(), counts, strict=True) if not count]:
        more = f" or {len(new) - _MOST_NAMED} more" if len(new) > _MOST_NAMED else ""
        probe.note(f"{probe.name} did not have {' or '.join(new[:_MOST_NAMED])}{more} when it was fitted")


def _linked(probe: Probe) -> list[str]:
    """The modalities that the query can reach. Any other would be ranked by noise."""
    model, asked, returns = probe.generation.model, " or ".join(probe.known), probe.ranking.returns
    links = {other: max(model.link(own, other) for own in probe.known) for other in model.modalities}
    jointly = probe.generation.joint if any(probe.generation.kinds[own].joint for own in probe.known) else {}
    sought = [other for other in links if other not in jointly and returns in (None, other)]
    if apart := " or ".join(other for other in sought if not links[other]):
        probe.note(f"nothing links {asked} to {apart} in {probe.name}, so the space finds no such items")
    elif returns in sought and links[returns] < _WEAK_LINK:
        probe.note(f"{asked} and {returns} are only weakly linked in {probe.name}, so these hits are unsure")
    return [other for other, link in links.items() if link]
