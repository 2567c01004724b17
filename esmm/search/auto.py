"""`--mode auto`: the sum of all the evidence that a document is the one that is wanted, or of its kind.

Each part adds 0 for a document that it knows nothing about, so none takes away what another gives.
The unit is the eigenmap's cosine: about what being of the query's kind is worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from esmm.documents import MOST_ID_BYTES, Floats, Item
from esmm.model.hinge import Hinge
from esmm.search import words
from esmm.search.modes import RELATED, in_the_space, likeness, linked
from esmm.search.plan import Nearest, Plan, correction_name
from esmm.search.prepared import UNLIKE, PreparedQuery, evenly_spaced, vectors
from esmm.store import annotations, dsl
from esmm.store.encoding import digest_of, folded_name

JOINT_WORDS, JOINT_FILES = 60.0, 8.0
"""The weight of a joint model's cosine. Between words and pictures, its cosines all lie within about 0.15."""
JOINT_BORDERLINE = {"google/siglip2-base-patch16-224": {"words": 0.09, "files": 0.57}}
"""The cosine from which a match is likely, for words and for files. Other models' are estimated."""
LIKENESS, LIKENESS_BY_SHARED, LIKENESS_OF_PARTS = 0.1, 0.4, 0.5
"""What the tenth nearest item gains. A near copy must outweigh the shared block, and the mean of a long video."""
LIKENESS_OF_LOOK = 0.4
"""A pretrained model sees what a picture shows, and may take another of the same thing for nearer than a copy."""
NEAREST_REFERENCES = 3
"""A near copy has one of them among its own eight."""
BORDERLINE = 0.85
"""How near a hit is that is as likely right as wrong, beside 1 for the usual tenth nearest."""
DECISIVE = 1000.0
"""For an exact copy, a name or a part number."""
MOST_ITEMS, MOST_COPIES = 4, 64


@dataclass(frozen=True)
class WordWeights:
    each: float
    """Of BM25, for any of the words."""
    all: float
    """Of BM25 again, for a document that has them all."""
    bonus: float
    """For having them all."""


ALONE, BESIDE_FILES = WordWeights(0.3, 1.0, 1.5), WordWeights(0.03, 0.0, 0.3)
STEMS = 0.8
"""What the words count as stems, beside 1 as they are written."""
BESIDE_A_PICTURE = 0.03
"""`each`, for a document whose picture the joint model has judged already."""


def plan(query: PreparedQuery) -> Plan:
    query.check_options()
    plan = Plan(borderline=0.0)
    has_files = any(not item.text for item in query.items if not item.implied)
    # Where only some documents may be returned, the best of them may be far down among all.
    share = min(query.ranking.candidates / query.generation.header.documents, 1)
    if query.is_narrowed or (has_files and query.words):
        share = max(share, 0.5)
    _add_space(plan, query, share)
    jointly, lift = _add_joint_models(plan, query, share)
    query.note_unused(besides=[*jointly, *(["text"] if "text" in query.generation.kinds else [])])
    if query.words:
        _add_words(plan, query, has_files=has_files, lift=lift)
    _add_likeness(plan, query)
    _add_decisive(plan, query, has_files=has_files)
    plan.borderline = plan.borderline or 1.0
    return plan


def _add_space(plan: Plan, query: PreparedQuery, share: float) -> None:
    """The eigenmap and its detail, in one inner product: see model/default/detail.py."""
    model = query.generation.model
    if not query.known or not model.hinge:
        plan.nearest += in_the_space(query)
        return
    detail = model.eigenmap.detail
    emphasis = detail.emphasis({name: query.weight(name) for name in query.known})
    if query.known.keys() == {"text"} and query.is_bag_of_words("text"):
        # The variates were learned from whole texts. One word does better with the eigenmap's expected words.
        emphasis = replace(emphasis, shared=emphasis.shared * (1 - 1 / max(len(query.words), 1)))
    vector = model.eigenmap.query_in_detail(query.batch, emphasis)
    if not vector.any():
        return
    nearest, threshold = _hinged("space", "embedding", model.hinge, vector, 1.0, share)
    plan.nearest.append(replace(nearest, within=linked(query)))
    plan.baseline += threshold
    returned = [name for name in emphasis.own if query.ranking.returns in (None, name)]
    usual = sum(emphasis.own[name] * detail.own[name].weight * detail.own[name].tenth for name in returned)
    usual += emphasis.shared * detail.shared.weight * detail.shared.agreement if detail.shared else 0
    plan.borderline += RELATED + BORDERLINE * usual


def _add_joint_models(plan: Plan, query: PreparedQuery, share: float) -> tuple[set[str], float | None]:
    """Modalities that one pretrained model describes meet without any linking document.

    Returns the query's modalities that were used, and for words, the score of a picture that shows them.
    """
    used: set[str] = set()
    lift = None
    joints = query.generation.model.joints
    for name, joint in joints.items():
        wanted = [item for item in query.items if query.joint_of(item) == name and not item.implied]
        asked = {item.modality for item in wanted}
        if not asked or (
            len(asked) == 1 and list(asked) == joint.modalities
        ):  # The space has compared those.
            continue
        vector = _direction(query, wanted, [item for item in query.unlike if query.joint_of(item) == name])
        if not vector.any():
            continue
        of_words = asked == {"text"}
        weight = (JOINT_WORDS if of_words else JOINT_FILES) * max(map(query.weight, asked))
        vector = joint.query(vector, of_words=of_words)
        label = "joint model" if len(joints) == 1 else f"joint model {name}"
        nearest, threshold = _hinged(label, f"items.joint.{joint.field}", joint.hinge, vector, weight, share)
        borderline = JOINT_BORDERLINE.get(name, {}).get("words" if of_words else "files")
        borderline = borderline or joint.hinge.threshold(vector, 0.05)
        plan.nearest.append(nearest)
        plan.baseline += weight * threshold
        plan.borderline = plan.borderline / 2 + weight * max(borderline, 0.01)
        used |= asked
        if of_words:
            lift = weight * max(borderline - threshold, 0)
    return used, lift


def _direction(query: PreparedQuery, wanted: Sequence[Item], unwanted: Sequence[Item]) -> Floats:
    """The mean of each modality's items, so that a clip's many frames do not drown its words."""
    modalities = {item.modality for item in wanted}
    total = sum(map(query.weight, modalities))
    means = [
        vectors([item for item in wanted if item.modality == name]).mean(axis=0)
        * (query.weight(name) / total)
        for name in sorted(modalities)
    ]
    pull: Floats = np.sum(means, axis=0)
    return pull - np.float32(UNLIKE) * vectors(unwanted).mean(axis=0) if unwanted else pull


def _hinged(
    name: str, field: str, hinge: Hinge, vector: Floats, weight: float, share: float
) -> tuple[Nearest, float]:
    """Scores how far a document's inner product is above the threshold, which `share` of the documents pass."""
    hinged = hinge.query(vector, hinge.threshold(vector, share))
    return Nearest(name, field, hinged.vector.tobytes().hex(), weight / hinged.unit), hinged.threshold


def _add_words(plan: Plan, query: PreparedQuery, *, has_files: bool, lift: float | None) -> None:
    """`lift` is given where a joint model scores pictures for these words."""
    found, generation = words.rarest(query.words), query.generation
    weights, total_idf = BESIDE_FILES if has_files else ALONE, sum(word.idf for word in found)
    others = [weight for name, weight in query.weights.items() if name != "text"]
    scale = query.weight("text") / max(others, default=1)
    each = unpictured = weights.each * scale
    if lift is not None:
        # A document with no picture to judge is taken to show as much of the query as it has of its words.
        each, unpictured = BESIDE_A_PICTURE * scale, unpictured + lift / total_idf
    pictured = dsl.all_of(
        [dsl.any_term("modalities", ["image", "mesh", "video"])], unless=[dsl.any_term("modalities", ["pdf"])]
    )
    for word in found:
        ways = [word.exactly(each)]
        if inexact := word.inexactly():
            ways.append(dsl.constant(dsl.sum_of(inexact), each * word.idf * words.INEXACT))
        plan.clauses[f"word {word.spelling}"] = dsl.best_of(ways)
        if word.count and annotations.PART in generation.header.chunks:
            plan.clauses[f"suits {word.spelling}"] = dsl.term("esmm.guessed", word.term, each * word.idf)
    if lift is not None:
        stems = " ".join(word.term for word in found)
        plan.clauses["words, with no picture"] = dsl.all_of(
            [dsl.match(words.TERMS, stems, unpictured - each)], unless=[pictured]
        )
    plan.clauses["passage"] = dsl.best_item(words.passage_with(query.words, each, every=False))
    if not has_files and lift is None:
        plan.only_words = True
        plan.borderline += 0.75 * each * total_idf

    for word in found:
        if word.correction:
            plan.corrections[word.spelling] = word.correction
            plan.clauses[correction_name(word.spelling, word.correction)] = dsl.constant(
                word.inexactly()[-1], 0
            )
        if word.is_typed and (not word.count or query.ranking.filters) and (lift is None or word.correction):
            plan.doubted[word.spelling] = dsl.sum_of([word.exactly(), *word.in_a_compound()])
    if len(query.words) <= words.MOST_WORDS:
        _add_all_words(plan, query, weights, scale)


def _add_all_words(plan: Plan, query: PreparedQuery, weights: WordWeights, scale: float) -> None:
    every = words.all_words(query.words)
    if all(word.is_typed for word in query.words):
        plan.all_words = every
    if not weights.all:
        plan.clauses["all words"] = dsl.constant(every, weights.bonus * scale)
        # The documents that have the words put forward their own candidates, which may be none of the nearest.
        plan.nearest = [
            replace(each, within=[*each.within, side])
            for each in plan.nearest
            for side in (every, dsl.none_of(every))
        ]
        return
    # The words as they are written count once more. A file's name is not in that field, so its stems stand in.
    written = dsl.match("text", " ".join(item.text or "" for item in query.typed)[:500])
    stems = dsl.match(words.TERMS, " ".join(word.term for word in query.words), STEMS)
    whole = dsl.all_of([every], plus=[*words.together(query.words), dsl.best_of([written, stems])])
    passage = dsl.best_item(words.passage_with(query.words, 1 + STEMS, every=True))
    bonus = dsl.constant(dsl.EVERYTHING, weights.bonus)
    plan.clauses["all words"] = dsl.all_of([dsl.best_of([whole, passage])], plus=[bonus])


def _add_likeness(plan: Plan, query: PreparedQuery) -> None:
    """Compares the query's items with single items, which finds a near copy of one part of a document.

    For a user's vectors the embedding does that by itself, if the query has most of what any document has.
    """
    model, kinds = query.generation.model, query.generation.kinds
    files = {
        name: [item for item in items if not (item.implied or item.text)]
        for name, items in query.known.items()
    }
    is_plain = not any(
        modality.dilution or kinds[name].descriptor for name, modality in model.modalities.items()
    )
    if model.hinge and is_plain and len(files) == sum(map(len, files.values())) > len(model.modalities) / 2:
        return
    shared = model.eigenmap.detail.shared if model.hinge else None
    usual = LIKENESS + LIKENESS_BY_SHARED * (shared.weight if shared else 0)
    heaviest = sorted(filter(files.get, files), key=query.weight, reverse=True)[:MOST_ITEMS]
    for name in heaviest:
        items = evenly_spaced(files[name], MOST_ITEMS // len(heaviest))
        dilution = model.modalities[name].dilution
        strengths = {False: max(usual, dilution, LIKENESS_OF_PARTS if dilution else 0)}
        if model.looks and all(item.look is not None for item in items):
            strengths[True] = max(LIKENESS_OF_LOOK, dilution)
        for by_look, strength in strengths.items():
            each = strength * query.weight(name) / len(items)
            plan.nearest += likeness(query, items, each, NEAREST_REFERENCES, by_look=by_look)
            plan.borderline += BORDERLINE * each * len(items)


def _add_decisive(plan: Plan, query: PreparedQuery, *, has_files: bool) -> None:
    """A typed word that equals a title is no copy. One that is an id, a file's name or a rare code decides."""
    files = [item for item in query.items if not item.implied and (item.path or not item.text)]
    if files:
        digests = " ".join(digest_of(item) for item in evenly_spaced(files, MOST_COPIES))
        plan.clauses["same item"] = dsl.match("esmm.digests", digests, DECISIVE)
    if not (typed := [(item.text or "").strip() for item in query.typed]):
        return
    # Beside a photo, "chair" or "10" describes it, even if some document is called so.
    if names := [text for text in typed if len(text) <= MOST_ID_BYTES and (_is_code(text) or not has_files)]:
        folded = list(map(folded_name, names))
        named = dsl.sum_of([dsl.ids({*names, *folded}), dsl.any_term("esmm.names", folded)])
        plan.clauses["name"] = dsl.constant(named, DECISIVE / 2)
    rare = max(3, query.generation.vocabulary.documents / 1000)
    for word in words.rarest(query.words):
        if word.is_typed and word.count <= rare and _is_code(word.term):
            plan.clauses[f"code {word.spelling}"] = dsl.constant(
                dsl.term(words.TERMS, word.term), DECISIVE / 10
            )
    if not query.words:  # Such as "The Who".
        plan.clauses["words"] = dsl.match("text", " ".join(typed)[:500], every=True)


def _is_code(term: str) -> bool:
    """Such as XK-4471 or 88310, but not a year or a size."""
    return len(term) >= 5 and any(map(str.isdigit, term))
