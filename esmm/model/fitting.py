"""Fits a model by one of the methods."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from esmm.errors import UsageError
from esmm.model.batch import LABELS, Batch, Labels, presence, varied_sample
from esmm.model.default.eigenmap import Eigenmap
from esmm.model.default.learning import fit_eigenmap
from esmm.model.links import fit_links
from esmm.model.modality import Modality
from esmm.model.modality_fitting import fit_modality
from esmm.model.model import Model, check_options
from esmm.model.paper.learning import fit_network
from esmm.model.paper.network import Network
from esmm.model.scatter_plot_fitting import fit_scatter_plot


def fit(
    batch: Batch,
    *,
    method: str = "default",
    options: Mapping[str, str] = {},
    scalings: Mapping[str, str] = {},
    counts: Mapping[str, int] = {},
) -> Model:
    """The same documents, in the same order, always give the same model.

    `scalings` has each modality's `Descriptor.scaling`. If the batch is a sample, `counts` has the number of
    each modality's items in the whole collection.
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
        extent = min(
            np.abs(space.coordinates).max(), 2 * np.quantile(np.abs(space.coordinates).max(axis=1), 0.99)
        )
    else:
        space, modalities = _fit_default(labelled, scalings, counts, labels, rng)
        embedding = space.embed(varied_sample(labelled, 3000, rng), stored=True)
        extent = min(1.15 * np.abs(embedding).max() + 0.5 / len(embedding) ** 0.5, 1)
    links = fit_links(labelled, {name: each.scaling for name, each in modalities.items()}, rng)
    return Model(method, modalities, space, links, fit_scatter_plot(embedding, rng), float(extent) or 1.0)


def _fit_default(
    batch: Batch,
    scalings: Mapping[str, str],
    counts: Mapping[str, int],
    labels: Labels | None,
    rng: np.random.Generator,
) -> tuple[Eigenmap, dict[str, Modality]]:
    """The space and the modalities are independent, and on matrices this small two threads beat a threaded BLAS."""
    names = [name for name in batch.items if name != LABELS]
    with threadpool_limits(1), ThreadPoolExecutor(1) as beside:
        fitted = beside.map(
            lambda name: fit_modality(
                batch.items[name].vectors, scalings[name], np.random.default_rng(1), population=counts[name]
            ),
            names,
        )
        space, reliability = fit_eigenmap(batch, scalings, max(counts.values()), labels, rng)
        return space, {
            name: replace(
                modality,
                reliability=reliability[name],
                likeness_weight=likeness_weight(batch, name, reliability[name], counts[name]),
            )
            for name, modality in zip(names, fitted, strict=True)
        }


def likeness_weight(batch: Batch, name: str, reliability: float, population: int) -> float:
    """How much a modality's own distances add to the space.

    It is less where most items share their documents with other modalities, from which the space has learned.
    It grows with the root of the number of items, which the space tells apart less and less.
    """
    documents = batch.items[name].documents
    accompanied = float((presence(batch)[documents].sum(axis=1) > 1).mean())
    crowding = max(population / 5000, len(documents) / 5000, 1) ** 0.5
    return float(np.clip(0.25 * reliability * crowding / min(max(4 * accompanied, 0.01), 1), 0.05, 1))
