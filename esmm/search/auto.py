"""`--mode auto`: the sum of all the evidence that a document is the one that is wanted, or of its kind.

Each part adds 0 for a document that it knows nothing about, so none takes away what another gives.
The unit is the eigenmap's cosine: about what being of the query's kind is worth.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from esmm.documents import Floats, Item
from esmm.model.hinge import Hinge
from esmm.search import literal
from esmm.search.modes import RELATED, in_the_space, likeness, linked
from esmm.search.plan import Nearest, Plan
from esmm.search.prepared import UNLIKE, PreparedQuery, evenly_spaced, vectors

JOINT_WORDS, JOINT_WORDS_BESIDE_FILES, JOINT_FILES = 60.0, 20.0, 8.0
"""The weight of a joint model's cosine. Between words and pictures, its cosines all lie within about 0.15."""
JOINT_BORDERLINE = {"google/siglip2-base-patch16-224": (0.09, 0.57)}
"""The cosine from which a match is likely, for words and for files. Other models' are estimated."""
LIKENESS, LIKENESS_BY_SHARED, LIKENESS_OF_PARTS = 0.1, 0.15, 0.5
"""What the tenth nearest item gains. A near copy must outweigh the shared block, and the mean of a long video."""
LIKENESS_OF_LOOK = 0.4
"""A pretrained model sees what a picture shows, and may take another of the same thing for nearer than a copy."""
NEAREST_REFERENCES = 3
"""A near copy has one of them among its own eight."""
BORDERLINE = 0.85
"""How near a hit is that is as likely right as wrong, beside 1 for the usual tenth nearest."""
MOST_ITEMS = 4


def plan(query: PreparedQuery) -> Plan:
    query.check_options()
    plan = Plan(borderline=0.0)
    share = min(query.ranking.candidates / query.generation.header.documents, 1)
    # Where only some documents compete, the best of them may be far down among all.
    if query.is_narrowed or (query.has_files and query.words):
        share = max(share, 0.5)
    _add_space(plan, query, share)
    judged, shown = _add_joint_models(plan, query, share)
    query.note_unused(besides=judged | (query.generation.kinds.keys() & {"text"}))
    if query.words:
        literal.add_words(plan, query, shown)
    if query.typed:
        literal.add_names(plan, query)
    literal.add_copies(plan, query)
    _add_likeness(plan, query)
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
    nearest, threshold = _hinged("space", "embedding", model.hinge, vector, share)
    plan.nearest.append(replace(nearest, within=linked(query)))
    plan.baseline += threshold
    returned = [name for name in emphasis.own if query.ranking.returns in (None, name)]
    usual = sum(emphasis.own[name] * detail.own[name].weight * detail.own[name].tenth for name in returned)
    usual += emphasis.shared * detail.shared.weight * detail.shared.agreement if detail.shared else 0
    plan.borderline += RELATED + BORDERLINE * usual


def _add_joint_models(plan: Plan, query: PreparedQuery, share: float) -> tuple[set[str], float | None]:
    """Modalities that one pretrained model describes meet without any linking document.

    Returns the query's modalities that were judged, and for words alone, the score of a picture that shows them.
    """
    judged: set[str] = set()
    shown = None
    joints = query.generation.model.joints
    for name, joint in joints.items():
        wanted, unwanted = (_by_modality(query, items, name) for items in (query.items, query.unlike))
        if not wanted or (len(wanted) == 1 and list(wanted) == joint.modalities):
            continue  # The space has compared the query with items of its own modality.
        of_words = list(wanted) == ["text"]
        gains = dict.fromkeys(wanted | unwanted, JOINT_FILES / max(len(wanted.keys() - {"text"}), 1))
        gains["text"] = JOINT_WORDS if of_words else JOINT_WORDS_BESIDE_FILES
        pulls = [gains[modality] * query.weight(modality) * mean for modality, mean in wanted.items()]
        pushes = [-UNLIKE * gains[modality] * mean for modality, mean in unwanted.items()]
        vector = joint.query(np.sum(pulls + pushes, axis=0), hub_weight=JOINT_WORDS * of_words)
        label = "joint model" if len(joints) == 1 else f"joint model {name}"
        nearest, threshold = _hinged(label, f"items.joint.{joint.field}", joint.hinge, vector, share)
        if cosines := JOINT_BORDERLINE.get(name):
            borderline = sum(gains[each] * query.weight(each) * cosines[each != "text"] for each in wanted)
        else:
            borderline = max(joint.hinge.threshold(vector, 0.05), 0)
        plan.nearest.append(nearest)
        plan.baseline += threshold
        plan.borderline = plan.borderline / 2 + borderline  # The space says much the same again.
        judged |= wanted.keys()
        shown = max(borderline - threshold, 0) if of_words and not query.has_files else shown
    return judged, shown


def _by_modality(query: PreparedQuery, items: Sequence[Item], joint: str) -> dict[str, Floats]:
    """The mean of each modality's items in a joint model, so that a clip's many frames do not drown its words."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        if not item.implied and query.joint_of(item) == joint:
            groups.setdefault(item.modality, []).append(item)
    return {modality: vectors(group).mean(axis=0) for modality, group in groups.items()}


def _hinged(name: str, field: str, hinge: Hinge, vector: Floats, share: float) -> tuple[Nearest, float]:
    """Scores how far a document's inner product is above the threshold, which `share` of the documents pass."""
    hinged = hinge.query(vector, hinge.threshold(vector, share))
    return Nearest(name, field, hinged.vector.tobytes().hex(), 1 / hinged.unit), hinged.threshold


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
    usual = LIKENESS + LIKENESS_BY_SHARED * (shared.weight**2 if shared else 0)
    heaviest = sorted(filter(files.get, files), key=query.weight, reverse=True)[:MOST_ITEMS]
    for name in heaviest:
        items = evenly_spaced(files[name], MOST_ITEMS // len(heaviest))
        dilution = model.modalities[name].dilution
        share = query.weight(name) / len(items)
        strength = max(usual, dilution, LIKENESS_OF_PARTS if dilution else 0)
        plan.nearest += likeness(query, items, strength * share, NEAREST_REFERENCES)
        if model.looks and all(item.look is not None for item in items):
            of_look = max(LIKENESS_OF_LOOK, dilution)
            plan.nearest += likeness(query, items, of_look * share, NEAREST_REFERENCES, by_look=True)
            strength += of_look
        plan.borderline += BORDERLINE * strength * query.weight(name)
