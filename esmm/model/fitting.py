"""Fits a model by one of the methods."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from esmm import blas
from esmm.documents import Floats
from esmm.errors import UsageError
from esmm.model.arrays import shares, subsample
from esmm.model.batch import LABELS, Batch, Labels, varied_sample
from esmm.model.default.detail import hubness
from esmm.model.default.eigenmap import Eigenmap
from esmm.model.default.learning import fit_eigenmap
from esmm.model.hinge import Hinge
from esmm.model.joint import Joint, with_hubness
from esmm.model.links import fit_links
from esmm.model.modality import Axes, Modality
from esmm.model.modality_fitting import fit_modality
from esmm.model.model import Model, check_options
from esmm.model.numerics import rotation
from esmm.model.paper.learning import fit_network
from esmm.model.paper.network import Network
from esmm.model.scatter_plot_fitting import fit_scatter_plot

HUB_TEXTS, FEWEST_HUB_TEXTS = 1024, 200
"""A joint model's hubness is measured against the collection's texts, if there are enough to stand for queries."""


def fit(
    batch: Batch,
    *,
    method: str = "default",
    options: Mapping[str, str] = {},
    scalings: Mapping[str, str] = {},
    counts: Mapping[str, int] = {},
    joints: Mapping[str, str] = {},
) -> Model:
    """The same documents, in the same order, always give the same model.

    `scalings` has each modality's `Descriptor.scaling`, and `joints` its `Descriptor.joint`, if any. If the batch
    is a sample, `counts` has the number of each modality's items in the whole collection.
    """
    check_options(method, options)
    items = {name: batch.items[name] for name in sorted(batch.items) if len(batch.items[name].vectors)}
    if not items:
        raise UsageError("there is nothing to learn from: no document has an item")
    if LABELS in items:
        raise UsageError("a modality needs a name")
    rng = np.random.default_rng(0)
    labels = Labels.of(batch)
    batch = Batch(batch.size, items, batch.labels)
    labelled = labels.added_to(batch) if labels else batch
    scalings = {name: scalings.get(name, "none") for name in items} | {LABELS: "idf"}
    counts = {name: counts.get(name, 0) for name in scalings}

    space: Eigenmap | Network
    hinge, extent = None, 1.0
    if method == "paper":
        modalities = {
            name: fit_modality(each.vectors, scalings[name], rng, population=counts[name], paper=True)
            for name, each in labelled.items.items()
        }
        space = fit_network(
            labelled, modalities, labels, {key: int(value) for key, value in options.items()}, rng
        )
        modalities.pop(LABELS, None)
        embedding = space.coordinates[rng.permutation(len(space.coordinates))[:4000]]
        # Euclidean distance has no scale of its own, and a few far documents must not take all the precision.
        largest = np.abs(space.coordinates).max(axis=1)
        extent = float(min(largest.max(), 2 * np.quantile(largest, 0.99))) or 1.0
    else:
        space, modalities = _fit_default(labelled, scalings, counts, labels, rng)
        vectors = space.documents_in_detail(varied_sample(labelled, 3000, rng))
        hinge, embedding = Hinge.fit(vectors, rng), vectors[:, : space.dimensions]
    modalities = {
        name: replace(
            modality, dilution=float(np.sqrt(np.rint(1 / shares(items[name].documents)) - 1).mean())
        )
        for name, modality in modalities.items()
    }
    links = fit_links(labelled, {name: each.scaling for name, each in modalities.items()}, rng)
    plot = fit_scatter_plot(embedding, rng)
    return Model(method, modalities, space, links, plot, hinge, extent, _fit_joints(batch, joints, rng))


def _fit_default(
    batch: Batch,
    scalings: Mapping[str, str],
    counts: Mapping[str, int],
    labels: Labels | None,
    rng: np.random.Generator,
) -> tuple[Eigenmap, dict[str, Modality]]:
    """The space and the modalities are independent, and on matrices this small two threads beat a threaded BLAS."""
    names = [name for name in batch.items if name != LABELS]
    with blas.one_thread(), ThreadPoolExecutor(1) as beside:
        fitted = beside.map(
            lambda name: fit_modality(
                batch.items[name].vectors, scalings[name], np.random.default_rng(1), population=counts[name]
            ),
            names,
        )
        space = fit_eigenmap(batch, scalings, max(counts.values()), labels, rng)
        return space, dict(zip(names, fitted, strict=True))


def _fit_joints(batch: Batch, joints: Mapping[str, str], rng: np.random.Generator) -> dict[str, Joint]:
    described: dict[str, dict[str, Floats]] = {}
    for name, items in batch.items.items():
        if name in joints:
            described.setdefault(joints[name], {})[name] = items.vectors
    return {
        model: _fit_joint(vectors, rng) for model, vectors in described.items() if vectors.keys() - {"text"}
    }


def _fit_joint(vectors: Mapping[str, Floats], rng: np.random.Generator) -> Joint:
    """`vectors` has the items of each modality that one pretrained model describes."""
    shown = [name for name in vectors if name != "text"]
    items = np.vstack([vectors[name][subsample(len(vectors[name]), 2000, rng)] for name in shown])
    texts, usual = None, 0.0
    if (count := len(vectors.get("text", ()))) >= FEWEST_HUB_TEXTS:
        texts = vectors["text"][subsample(count, HUB_TEXTS, rng)].T
        usual = float(hubness(items, texts).mean())
    turn = Axes.of(rotation(items.shape[1] + 1, rng))
    hinge = Hinge.fit(turn(with_hubness(items, texts, usual)), rng)
    return Joint(shown, turn, hinge, None if texts is None else texts.astype(np.float16), usual)
