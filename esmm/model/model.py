"""A fitted model, and the methods that can fit one. It is on the path of every query, so it needs NumPy alone."""

from collections.abc import Mapping

import numpy as np

from esmm.documents import Floats
from esmm.errors import UsageError
from esmm.model.arrays import Indices, nearest
from esmm.model.batch import Batch
from esmm.model.default.eigenmap import Eigenmap
from esmm.model.hinge import Hinge
from esmm.model.joint import Joint
from esmm.model.modality import Codes, Modality
from esmm.model.paper.network import Network
from esmm.model.storage import key, stored_as

METHODS: Mapping[str, Mapping[str, int]] = {"default": {}, "paper": {"k": 1000, "l": 1024, "K": 1000}}
"""Each method's options, with their greatest values. All are whole numbers from 1."""


def check_options(method: str, options: Mapping[str, str]) -> None:
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}; choose {' or '.join(METHODS)}")
    limits = METHODS[method]
    for option, value in options.items():
        if option not in limits:
            advice = (
                f"choose from {', '.join(limits)}" if limits else "it has none (k, l and K are the paper's)"
            )
            raise UsageError(f"the {method} method has no option {option!r}; {advice}")
        if not (value.isdecimal() and len(value) < 10 and 1 <= int(value) <= limits[option]):
            raise UsageError(
                f"option {option} must be a whole number from 1 to {limits[option]}, not {value!r}"
            )


@stored_as("scatter-plot")
class ScatterPlot:
    """The space in two dimensions, for dashboards. A document is drawn among its nearest anchors."""

    anchors: Floats = key("anchors")
    """(anchors, dimensions)"""
    clusters: Indices = key("clusters")
    points: Floats = key("points")
    """(anchors, 2)"""

    def __call__(self, embedding: Floats) -> tuple[Indices, Floats]:
        """Each row's cluster (n,), and its point on the plot (n, 2)."""
        if not len(embedding):
            return np.zeros(0, np.intp), np.zeros((0, 2), np.float32)
        near, distances = nearest(embedding, self.anchors, min(5, len(self.anchors)))
        weights = ((distances[:, :1] + 1e-12) / (distances + 1e-12)) ** 2
        # An anchor of another cluster would strand the document in the gap between the two.
        weights *= self.clusters[near] == self.clusters[near[:, :1]]
        points = np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), self.points[near])
        return self.clusters[near[:, 0]], points


@stored_as("model")
class Model:
    method: str = key("method")
    modalities: Mapping[str, Modality] = key("modalities")
    space: Eigenmap | Network = key("space")
    links: Mapping[str, Mapping[str, float]] = key("links")
    scatter_plot: ScatterPlot = key("scatter_plot")
    hinge: Hinge | None = key("hinge", default=None)
    """How the default method's vectors become bytes."""
    extent: float = key("extent", default=1.0)
    """For the paper's method, the magnitude of a coordinate that is stored as the largest byte."""
    joints: Mapping[str, Joint] = key("joints", factory=dict)
    """By the name of the pretrained model."""
    looks: Modality | None = key("looks", default=None)
    """For `Item.look`, which finds near copies and has no part in the space."""

    @property
    def dimensions(self) -> int:
        return self.space.dimensions

    @property
    def eigenmap(self) -> Eigenmap:
        assert isinstance(self.space, Eigenmap), "only the default method has one"
        return self.space

    def embed(self, batch: Batch, *, stored: bool = False) -> Floats:
        """(size, dimensions) the coordinates of documents (`stored`) or queries. 0 where no item is known."""
        return self.space.embed(self._known(batch), stored=stored)

    def documents_in_detail(self, batch: Batch) -> Floats:
        return self.eigenmap.documents_in_detail(self._known(batch))

    def codes(self, batch: Batch) -> dict[str, Codes]:
        known = self._known(batch).items
        return {name: self.modalities[name].encode(items.vectors) for name, items in known.items()}

    def link(self, a: str, b: str) -> float:
        """From 0 to 1, how strongly documents link two modalities, directly or through others."""
        return 1.0 if a == b else self.links.get(a, {}).get(b, 0.0)

    def _known(self, batch: Batch) -> Batch:
        """Without the modalities that have arrived since the fit."""
        known = {}
        for name, items in batch.items.items():
            modality = self.modalities.get(name)
            if modality is None or not len(items.vectors):
                continue
            if items.vectors.shape[1] != modality.inputs:
                raise UsageError(
                    f"the {name} vector has {items.vectors.shape[1]} numbers; "
                    f"those that the model was fitted on have {modality.inputs}"
                )
            known[name] = items
        return Batch(batch.size, known, batch.labels)
