"""Fitting all the parts of a generation's model from a sample of its documents."""

import logging
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from esmm.documents import Document, Item
from esmm.errors import UsageError
from esmm.indexing.spool import Spool
from esmm.model import fitting
from esmm.model.annotation import Annotators
from esmm.model.annotation_fitting import MOST_EXAMPLES, choose_words, fit_annotator, tags_of
from esmm.model.sis import fitting as sis_fitting
from esmm.model.sis.naming import Naming
from esmm.model.storage import Arrays, to_arrays
from esmm.model.vocabulary import Vocabulary
from esmm.store import annotations, sis
from esmm.store.encoding import item_words, to_batch
from esmm.store.settings import Kind, Settings

SAMPLE = 30_000
"""The most documents that the default method has use for."""
_FEW_EXAMPLES = 1500
"""For users' own vectors that all have text. No search needs their guessed words, and they index in seconds."""

Texts = Mapping[Document, Mapping[str, str]]
"""Each document's terms, and their spellings."""

log = logging.getLogger(__name__)


def learn(spool: Spool, settings: Settings, kinds: Mapping[str, Kind]) -> dict[str, Arrays]:
    naming = Naming.parse(settings.options)
    sample = spool.sample(None if settings.method == "paper" else SAMPLE)
    batch = to_batch(sample, settings.learn_from)
    if batch.labels is not None and not any(batch.labels):
        raise UsageError(f"no document has a metadata field {settings.learn_from!r} to learn from")
    scalings = {name: kind.scaling for name, kind in kinds.items()}
    options = {key: value for key, value in settings.options.items() if not key.startswith("sis.")}
    model = fitting.fit(batch, method=settings.method, options=options, scalings=scalings, counts=spool.items)

    texts = {document: item_words(document.items) for document in sample}
    parts: dict[str, Arrays] = {
        "model": to_arrays(model),
        "vocabulary": to_arrays(Vocabulary.fit(list(texts.values()))),
    }
    parts |= _annotators(texts, kinds)
    if settings.sis and "image" in kinds:
        parts |= _scheme(texts, _named(spool, naming), naming, kinds["image"])
    return parts


def _annotators(texts: Texts, kinds: Mapping[str, Kind]) -> dict[str, Arrays]:
    if not any(texts.values()):
        return {}
    silent = {item.modality for document in texts if not document.text for item in document.items}
    examples = {
        name: _examples(texts, name, MOST_EXAMPLES if kind.descriptor or name in silent else _FEW_EXAMPLES)
        for name, kind in sorted(kinds.items())
        if name != "text"
    }
    teachers = dict.fromkeys(document for pairs in examples.values() for document, _ in pairs)
    lexicon = choose_words(texts[document] for document in teachers)
    fitted = {}
    for name, pairs in examples.items():
        tags = tags_of([texts[document] for document, _ in pairs], lexicon)
        if tags.any():
            vectors = np.array([item.vector for _, item in pairs], np.float32)
            fitted[name] = fit_annotator(vectors, tags, standardise=kinds[name].scaling == "standard")[0]
    return {annotations.PART: to_arrays(Annotators(lexicon, fitted))} if fitted else {}


def _scheme(texts: Texts, named: Sequence[Document], naming: Naming, kind: Kind) -> dict[str, Arrays]:
    texts = {document: text for document, text in texts.items() if document.id not in naming.examples}
    texts |= {document: item_words(document.items) for document in named}
    texts = {document: naming.text(document.id, text.items()) for document, text in texts.items()}
    pairs = _examples(texts, "image", MOST_EXAMPLES, favoured=set(named))
    pictures, beside = [item for _, item in pairs], [texts[document] for document, _ in pairs]
    fitted = sis_fitting.fit(pictures, beside, naming, standardise=kind.scaling == "standard")
    return {sis.GRAPH: to_arrays(fitted[0]), sis.SIGHT: to_arrays(fitted[1])} if fitted else {}


def _named(spool: Spool, naming: Naming) -> list[Document]:
    """The documents whose pictures the user has named, in the sample or not."""
    found = {each.id: each for each in spool if each.id in naming.examples} if naming.examples else {}
    for id in naming.examples:
        # Not an error: deleting a document must not stop every later fit.
        if id not in found or not any(item.modality == "image" for item in found[id].items):
            log.warning("sis.name lists %r, but no document of that id has a picture", id)
    return [found[id] for id in sorted(found)]


def _examples(
    texts: Texts, modality: str, most: int, favoured: Collection[Document] = ()
) -> list[tuple[Document, Item]]:
    """Items that have words beside them. Every document gives one before any gives two; implied ones wait."""
    pairs, turns = [], []
    for document, text in texts.items():
        if text:
            for turn, item in enumerate(item for item in document.items if item.modality == modality):
                pairs.append((document, item))
                turns.append(-1 if document in favoured else turn + 3 * item.implied)
    chosen = np.argsort(turns + np.random.default_rng(0).random(len(turns)))[:most]
    return [pairs[at] for at in np.sort(chosen)]
