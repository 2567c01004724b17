"""`--mode sis`: direct, relational and inferential retrieval, in one ranking. A clause's name gives its kind."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from esmm.descriptors.regions import PIXELS, regions
from esmm.descriptors.toolkit import blamed_on
from esmm.descriptors.words import words
from esmm.documents import Item, is_url
from esmm.errors import UsageError
from esmm.media import remote
from esmm.model.annotation import strongest
from esmm.model.modality import RANKS
from esmm.model.sis.scheme import IN_TEXT, Graph, relation_key
from esmm.search.modes import likeness
from esmm.search.plan import Nearest, Plan
from esmm.search.prepared import UNLIKE, PreparedQuery, evenly_spaced
from esmm.store import dsl
from esmm.store.dsl import Dsl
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


def plan(query: PreparedQuery) -> Plan:
    query.check_options("kind")
    kinds, graph = _kinds(query), _graph(query)
    pictures = evenly_spaced(
        [item for item in query.known.get("image", []) if not item.implied], _MOST_PICTURES
    )
    usable = {item.modality for item in query.items if item.text} | ({"image"} if pictures else set())
    for modality in sorted({item.modality for item in query.items if not item.implied} - usable):
        query.note(
            f"--mode sis searches with words and pictures, so the query's {modality} items were not used"
        )

    typed, found = _typed(query, graph), Plan(explained=True, borderline=0.4)
    visual = _merged([word for word in typed if graph.is_visual(word.term)] + _seen(query, graph, pictures))
    if "direct" in kinds:
        found.clauses |= dict(_link(word, "direct", word.term) for word in visual)
        found.nearest += _likeness(query, pictures)
    if "relational" in kinds:
        found.clauses |= dict(clause for word in visual for clause in _relations(word, graph))
    if "inferential" in kinds:
        # Without the graph, the text that only a related word bears out must still find its document.
        borne_out = "direct" if "direct" in kinds and "relational" not in kinds else "confirmed"
        found.clauses |= dict(_inference(word, graph, borne_out) for word in typed)
    elif abstract := [word.name for word in typed if not graph.is_visual(word.term)]:
        query.note(f"only inferential retrieval finds words that pictures do not show: {', '.join(abstract)}")
    return found


def _kinds(query: PreparedQuery) -> Sequence[str]:
    kinds = [kind.strip() for kind in query.ranking.options.get("kind", ",".join(KINDS)).split(",")]
    if unknown := set(kinds) - set(KINDS):
        raise UsageError(f"there is no kind {min(unknown)!r}; choose from {', '.join(KINDS)}")
    return kinds


def _graph(query: PreparedQuery) -> Graph:
    name = query.name
    if not query.generation.settings.sis:
        raise UsageError(f"{name} is not prepared for --mode sis; index it again with `--with sis`")
    if graph := graph_of(query.generation):
        return graph
    raise UsageError(
        f"--mode sis learns from pictures that have words, and {name} had none when it was fitted; "
        f"add some, then run `esmm fit {name}`"
    )


def _typed(query: PreparedQuery, graph: Graph) -> list[Word]:
    """The query's words, weighed by their rarity. One that the fit never saw may be in a later document."""
    naming, vocabulary = graph.naming, query.generation.vocabulary
    names = {naming.term(term): name for item in query.items if item.text for term, name in words(item.text)}
    counts = {
        term: int(vocabulary.frequencies(naming.synonyms(term)).sum()) or int(graph.is_visual(term))
        for term in names
    }
    if any(item.text for item in query.items) and not any(counts.values()):
        query.note_no_words()
    if len(names) > _MOST_TYPED:
        query.note(f"the rarest {_MOST_TYPED} of the query's {len(names)} words were used")
    kept = sorted(names, key=lambda term: (not counts[term], counts[term]))[:_MOST_TYPED]
    rarities = {term: math.log1p(vocabulary.documents / (counts[term] + 0.5)) for term in kept}
    total = sum(rarities.values())
    return [Word(term, names[term], query.weight("text") * rarities[term] / total) for term in kept]


def _seen(query: PreparedQuery, graph: Graph, pictures: Sequence[Item]) -> list[Word]:
    """The visual words that the query's pictures show, weighed by their memberships."""
    if not pictures:
        return []
    sight = sight_of(query.generation)
    shown = sight.memberships([_with_regions(query, item) for item in pictures]).mean(axis=0)
    if unwanted := evenly_spaced(query.known_unlike.get("image", []), _MOST_PICTURES):
        shown -= UNLIKE * sight.memberships([_with_regions(query, item) for item in unwanted]).mean(axis=0)
    (best,) = strongest(shown[None], _MOST_SEEN)
    scale = query.weight("image") / max(float(shown[best].sum()), 1.0)
    return [Word(graph.lexicon.terms[at], graph.lexicon.names[at], scale * float(shown[at])) for at in best]


def _with_regions(query: PreparedQuery, item: Item) -> Item:
    """The item as it is, if it has regions, or has no picture file to take them from."""
    if item.regions is not None or item.implied or item.container or not item.path:
        return item
    if not query.generation.kinds["image"].descriptor or not (is_url(item.path) or remote.is_file(item.path)):
        return item
    descriptor = query.generation.toolkit.descriptor("image")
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


def _link(word: Word, kind: str, key: str, way: str = "") -> tuple[str, Dsl]:
    return f"{kind}: {word.name}{way}", dsl.term(f"esmm.{kind}", key, word.weight)


def _relations(word: Word, graph: Graph) -> Iterator[tuple[str, Dsl]]:
    for via in graph.related(word.term):
        key = relation_key(word.term, graph.lexicon.terms[via])
        yield _link(word, "relational", key, f" via {graph.lexicon.names[via]}")


def _inference(word: Word, graph: Graph, borne_out: str) -> tuple[str, Dsl]:
    written = dsl.any_term("esmm.terms", graph.naming.synonyms(word.term))
    unconfirmed = dsl.all_of([written], unless=[dsl.term(f"esmm.{borne_out}", word.term)])
    return f"inferential: {word.name}", dsl.constant(unconfirmed, IN_TEXT * word.weight)


def _likeness(query: PreparedQuery, pictures: Sequence[Item]) -> Iterator[Nearest]:
    """Words alone cannot tell a copy of the query from any picture of the same things."""
    if pictures:
        strength = _LIKENESS * query.weight("image") / len(pictures)
        for each in likeness(query, pictures, strength, 0 if query.is_narrowed else RANKS):
            yield replace(each, name=f"direct: like {each.name}")
