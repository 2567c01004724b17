"""Fitting all the parts of a generation's model from a sample of its documents."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from esmm.documents import Document
from esmm.errors import UsageError
from esmm.indexing.spool import Spool
from esmm.model import fitting
from esmm.model.annotation import Annotators
from esmm.model.annotation_fitting import MOST_EXAMPLES, choose_examples, choose_words, fit_annotator, tags_of
from esmm.model.modality_fitting import fit_modality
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


def learn(spool: Spool, settings: Settings, kinds: Mapping[str, Kind]) -> dict[str, Arrays]:
    sample = spool.sample(None if settings.method == "paper" else SAMPLE)
    batch = to_batch(sample, settings.learn_from)
    if "text" in batch.items:  # Words have long vectors, and the sample need not keep a second copy of them.
        texts_in_order = (item for document in sample for item in document.items if item.modality == "text")
        for item, row in zip(texts_in_order, batch.items["text"].vectors, strict=True):
            item.vector = row
    if batch.labels is not None and not any(batch.labels):
        raise UsageError(f"no document has a metadata field {settings.learn_from!r} to learn from")
    scalings = {name: kind.scaling for name, kind in kinds.items()}
    options = sis.other_options(settings)
    joints = {name: kind.joint for name, kind in kinds.items() if kind.joint}
    model = fitting.fit(
        batch, method=settings.method, options=options, scalings=scalings, counts=spool.items, joints=joints
    )
    if looks := [item.look for document in sample for item in document.items if item.look is not None]:
        rng = np.random.default_rng(0)
        model = replace(
            model, looks=fit_modality(np.array(looks), "none", rng, population=spool.items["image"])
        )

    texts = {document: item_words(document.items) for document in sample}
    parts: dict[str, Arrays] = {
        "model": to_arrays(model),
        "vocabulary": to_arrays(Vocabulary.fit(list(texts.values()))),
    }
    return parts | _annotators(texts, kinds) | sis.fit_parts(settings, kinds, sample, spool)


def _annotators(texts: Texts, kinds: Mapping[str, Kind]) -> dict[str, Arrays]:
    if not any(texts.values()):
        return {}
    silent = {item.modality for document in texts if not document.text for item in document.items}
    examples = {
        name: choose_examples(
            texts, name, MOST_EXAMPLES if kind.descriptor or name in silent else _FEW_EXAMPLES
        )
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
