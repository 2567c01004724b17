"""`--mode sis`: direct, relational and inferential retrieval, in one ranking. A clause's name gives its kind."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from esmm.descriptors.regions import PIXELS, regions
from esmm.descriptors.toolkit import blamed_on
from esmm.descriptors.words import words
from esmm.documents import Item, is_url
from esmm.errors import UsageError
from esmm.media import remote
from esmm.model.annotation import strongest
from esmm.model.sis.scheme import IN_TEXT, Graph, relation_key
from esmm.search.clauses import codes_of, item_clauses, note_no_words
from esmm.search.probe import UNLIKE, Knn, Plan, Probe, evenly_spaced
from esmm.store.sis import graph_of, sight_of

KINDS = ("direct", "relational", "inferential")
_MOST_TYPED, _MOST_SEEN = 24, 6
"""Each word takes up to 28 of a request's 1,024 clauses."""
_MOST_PICTURES = 4
_LIKENESS = 0.3
"""What the picture that is tenth nearest to the query gains."""


@dataclass(frozen=True)
class Word:
    term: str
    name: str
    weight: float


def plan(probe: Probe) -> Plan:
    probe.check_options("kind")
    kinds, graph = _kinds(probe), _graph(probe)
    pictures = evenly_spaced(
        [item for item in probe.known.get("image", []) if not item.implied], _MOST_PICTURES
    )
    usable = {item.modality for item in probe.items if item.text} | ({"image"} if pictures else set())
    for modality in sorted({item.modality for item in probe.items if not item.implied} - usable):
        probe.note(
            f"--mode sis searches with words and pictures, so the query's {modality} items were not used"
        )

    typed, found = _typed(probe, graph), Plan(explained=True)
    visual = _merged([word for word in typed if graph.is_visual(word.term)] + _seen(probe, graph, pictures))
    if "direct" in kinds:
        found.should += [_link(word, "direct", word.term) for word in visual]
        found.knn += _likeness(probe, pictures)
    if "relational" in kinds:
        found.should += [clause for word in visual for clause in _relations(word, graph)]
    if "inferential" in kinds:
        # Without the graph, the text that only a related word bears out must still find its document.
        borne_out = "direct" if "direct" in kinds and "relational" not in kinds else "confirmed"
        found.should += [_inference(word, graph, borne_out) for word in typed]
    elif abstract := [word.name for word in typed if not graph.is_visual(word.term)]:
        probe.note(f"only inferential retrieval finds words that pictures do not show: {', '.join(abstract)}")
    return found


def _kinds(probe: Probe) -> Sequence[str]:
    kinds = [kind.strip() for kind in probe.ranking.options.get("kind", ",".join(KINDS)).split(",")]
    if unknown := set(kinds) - set(KINDS):
        raise UsageError(f"there is no kind {min(unknown)!r}; choose from {', '.join(KINDS)}")
    return kinds


def _graph(probe: Probe) -> Graph:
    name = probe.name
    if not probe.generation.settings.sis:
        raise UsageError(f"{name} is not prepared for --mode sis; index it again with `--with sis`")
    if graph := graph_of(probe.generation):
        return graph
    raise UsageError(
        f"--mode sis learns from pictures that have words, and {name} had none when it was fitted; "
        f"add some, then run `esmm fit {name}`"
    )


def _typed(probe: Probe, graph: Graph) -> list[Word]:
    """The query's words, weighed by their rarity. One that the fit never saw may be in a later document."""
    naming, vocabulary = graph.naming, probe.generation.vocabulary
    names = {naming.term(term): name for item in probe.items if item.text for term, name in words(item.text)}
    counts = {
        term: int(vocabulary.frequencies(naming.synonyms(term)).sum()) or int(graph.is_visual(term))
        for term in names
    }
    if any(item.text for item in probe.items) and not any(counts.values()):
        note_no_words(probe)
    if len(names) > _MOST_TYPED:
        probe.note(f"the rarest {_MOST_TYPED} of the query's {len(names)} words were used")
    kept = sorted(names, key=lambda term: (not counts[term], counts[term]))[:_MOST_TYPED]
    rarities = {term: math.log1p(vocabulary.documents / (counts[term] + 0.5)) for term in kept}
    total = sum(rarities.values())
    return [Word(term, names[term], probe.weight("text") * rarities[term] / total) for term in kept]


def _seen(probe: Probe, graph: Graph, pictures: Sequence[Item]) -> list[Word]:
    """The visual words that the query's pictures show, weighed by their memberships."""
    if not pictures:
        return []
    sight = sight_of(probe.generation)
    shown = sight.memberships([_with_regions(probe, item) for item in pictures]).mean(axis=0)
    if unwanted := evenly_spaced(probe.known_unlike.get("image", []), _MOST_PICTURES):
        shown -= UNLIKE * sight.memberships([_with_regions(probe, item) for item in unwanted]).mean(axis=0)
    (best,) = strongest(shown[None], _MOST_SEEN)
    scale = probe.weight("image") / max(float(shown[best].sum()), 1.0)
    return [Word(graph.lexicon.terms[at], graph.lexicon.names[at], scale * float(shown[at])) for at in best]


def _with_regions(probe: Probe, item: Item) -> Item:
    """The item as it is, if it has regions, or has no picture to take them from."""
    if item.regions is not None or item.implied or not item.path:
        return item
    if not probe.generation.kinds["image"].descriptor or not (is_url(item.path) or Path(item.path).is_file()):
        return item
    descriptor = probe.generation.toolkit.descriptor("image")
    with blamed_on(item), remote.local_file(item.path) as file:
        picture = descriptor.preview(next(iter(descriptor.read(file))).content, PIXELS)
    return replace(item, regions=regions(picture)) if picture else item


def _merged(found: Sequence[Word]) -> list[Word]:
    """A word that is both typed and seen gets one clause, since names must differ."""
    merged: dict[str, Word] = {}
    for word in found:
        first = merged.get(word.term)
        merged[word.term] = replace(first, weight=first.weight + word.weight) if first else word
    return list(merged.values())


def _link(word: Word, kind: str, key: str, way: str = "") -> dict[str, Any]:
    """On a `sparse_vector` field, `term` scores the stored value times the boost."""
    clause = {"value": key, "boost": word.weight, "_name": f"{kind}: {word.name}{way}"}
    return {"term": {f"esmm.{kind}": clause}}


def _relations(word: Word, graph: Graph) -> Iterator[dict[str, Any]]:
    for via in graph.related(word.term):
        key = relation_key(word.term, graph.lexicon.terms[via])
        yield _link(word, "relational", key, f" via {graph.lexicon.names[via]}")


def _inference(word: Word, graph: Graph, borne_out: str) -> dict[str, Any]:
    unconfirmed = {
        "filter": {"terms": {"esmm.terms": graph.naming.synonyms(word.term)}},
        "must_not": {"term": {f"esmm.{borne_out}": word.term}},
    }
    name = f"inferential: {word.name}"
    return {
        "constant_score": {"filter": {"bool": unconfirmed}, "boost": IN_TEXT * word.weight, "_name": name}
    }


def _likeness(probe: Probe, pictures: Sequence[Item]) -> Iterator[Knn]:
    """Words alone cannot tell a copy of the query from any picture of the same things."""
    if pictures:
        strength = _LIKENESS * probe.weight("image") / len(pictures)
        codes = codes_of(probe, pictures)
        for each in item_clauses(probe, pictures, codes, strength=strength, exhaustive=probe.is_narrowed):
            yield replace(each, name=f"direct: like {each.name}")
