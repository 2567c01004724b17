"""The default method's map from items into the space. `learning.py` fits it.

    item -> SphereMap -> RadialBasis -> Regressor -> the sum over a document's items -> Diffusion -> embedding

A regressor's outputs have two parts: the graph's eigenfunctions, and coordinates on the axes of the words.
"""

from collections.abc import Mapping

import numpy as np

from esmm.documents import Floats
from esmm.model.arrays import add_by_document, blocks, shares, squares, unit
from esmm.model.batch import Batch, Labels
from esmm.model.default.detail import Detail, Emphasis, Features, Sums
from esmm.model.modality import Axes, Scaling
from esmm.model.storage import key, stored_as

WORD_PART = 0.5
"""The length of a stored text's word part, beside a graph part of length 1."""
KEYWORD_BOOST = 60.0
"""How much longer it is in a query of one word. The boost falls with the square of the number of words."""


@stored_as("sphere-map")
class SphereMap:
    """Maps one modality's items to points on a sphere, on which they are compared by cosine.

    A text with no known word is the zero vector.
    """

    scaling: Scaling = key("scaling")
    axes: Axes = key("axes")
    whitening: Floats = key("whitening")
    """(axes,) partly evens out the axes' variances."""
    offset: Floats = key("offset")
    """Centres the points. Its last number lifts them off the centre, so that their lengths still count."""

    def __call__(self, scaled: Floats) -> Floats:
        coordinates = self.axes(scaled)
        if self.scaling.idf is None:
            return unit(coordinates * self.whitening + self.offset)
        coordinates = unit(coordinates)  # rare words lie mostly off the axes
        return unit(coordinates * self.whitening + self.offset * squares(coordinates)[:, None])


@stored_as("radial-basis")
class RadialBasis:
    """exp(gamma * (cosine - 1)) between a point on the sphere and each landmark."""

    landmarks: Floats = key("landmarks")
    """(axes, landmarks) unit vectors, times `gamma`."""
    gamma: float = key("gamma")

    def __call__(self, points: Floats) -> Floats:
        values: Floats = points @ self.landmarks
        values -= self.gamma
        np.exp(values, out=values)
        return values


@stored_as("regressor")
class Regressor:
    """Kernel regression from one modality's items to the eigenfunctions, and to the words expected beside them."""

    sphere_map: SphereMap = key("sphere_map")
    kernel: RadialBasis = key("kernel")
    weights: Floats = key("weights")
    """(landmarks, outputs)"""
    bias: Floats = key("bias")
    word_axes: Axes | None = key("word_axes", default=None)
    """For the modality of words, whose word part is a projection and not a prediction."""
    query_gain: Floats | None = key("query_gain", default=None)
    """(outputs,) multiplies a query's outputs, where only its expected words can lead to other modalities."""

    def features(self, vectors: Floats) -> Features:
        scaled = self.sphere_map.scaling.unrounded(vectors)
        points = self.sphere_map(scaled)
        return Features(scaled, points, self.kernel(points))

    def __call__(self, features: Features, *, stored: bool) -> Floats:
        scaled, points = features.scaled, features.points
        outputs = features.radial @ self.weights
        outputs += self.bias
        if self.sphere_map.scaling.idf is not None:
            outputs *= points.any(axis=1, keepdims=True)
        if self.query_gain is not None and not stored:
            outputs *= self.query_gain
        if self.word_axes is None:
            return outputs
        words = unit(self.word_axes(scaled)) * np.float32(WORD_PART)
        if not stored:
            per_word = np.minimum(2 * squares(unit(scaled) ** 2), 1)  # a word fills two columns
            words *= 1 + KEYWORD_BOOST * per_word[:, None] ** 2
        return np.hstack([outputs, words])


@stored_as("diffusion")
class Diffusion:
    """Draws a document towards its cluster: a second eigenmap, on anchors among the documents.

    embedding = unit(softmax(eigenfunctions @ anchors) @ anchor_embedding + outputs @ residual)
    """

    anchors: Floats = key("anchors")
    """(eigenfunctions, anchors) unit vectors, over the temperature."""
    anchor_embedding: Floats = key("anchor_embedding")
    """(anchors, dimensions)"""
    residual: Floats = key("residual")
    """(outputs, dimensions) passes on the document's own eigenfunctions and word part."""

    def __call__(self, sums: Floats) -> Floats:
        """The embedding, from the sums of each document's `Regressor` outputs, which it overwrites."""
        count = len(self.anchors)
        sums[:, :count] = own = unit(sums[:, :count])
        nearness = np.exp(own @ self.anchors)
        embedding = nearness @ self.anchor_embedding
        embedding *= (squares(own) / np.add.reduce(nearness, axis=1))[:, None]  # 0 if no item is known
        embedding += sums @ self.residual
        return unit(embedding)


@stored_as("eigenmap")
class Eigenmap:
    """The whole map, with a regressor for each modality."""

    regressors: Mapping[str, Regressor] = key("regressors")
    diffusion: Diffusion = key("diffusion")
    labels: Labels | None = key("labels", default=None)
    detail: Detail = key("detail", default=Detail({}))

    @property
    def dimensions(self) -> int:
        return int(self.diffusion.anchor_embedding.shape[1])

    def embed(self, batch: Batch, *, stored: bool, detail: Sums | None = None) -> Floats:
        """(size, dimensions) unit vectors. The items' parts of the detail are added to `detail` on the way."""
        if stored and self.labels:
            batch = self.labels.added_to(batch)
        sums = np.zeros((batch.size, len(self.diffusion.residual)), np.float32)
        for name, items in batch.items.items():
            if not (regressor := self.regressors.get(name)):
                continue
            weights = items.weights
            if weights is None and len(items.documents) > 1:
                weights = shares(items.documents)
            for rows in blocks(len(items.vectors), max(len(regressor.weights), items.vectors.shape[1])):
                features = regressor.features(items.vectors[rows])
                parts = self.detail.parts(name, features, detail) if detail else []
                for totals, part in [(sums, regressor(features, stored=stored)), *parts]:
                    weighted = part if weights is None else part * weights[rows, None]
                    add_by_document(totals, items.documents[rows], weighted)
        has_word_part = sums.shape[1] > len(self.diffusion.anchors)
        if has_word_part and any(items.weights is not None for items in batch.items.values()):
            sums /= self._heaviest(batch)  # in the word part too, only the ratios of the weights count
        if batch.size <= 64:
            return self.diffusion(sums)
        return np.concatenate([self.diffusion(sums[rows]) for rows in blocks(batch.size, 512)])

    def documents_in_detail(self, batch: Batch) -> Floats:
        """What Elasticsearch stores: each document's coordinates, followed by its detail."""
        sums = self.detail.zeros(batch.size)
        modalities = {name: items.documents for name, items in batch.items.items()}
        return self.detail.of_documents(self.embed(batch, stored=True, detail=sums), sums, modalities)

    def query_in_detail(self, batch: Batch, emphasis: Emphasis) -> Floats:
        """The vector to multiply those with, for a batch of one."""
        sums = self.detail.zeros(1, shared=emphasis.shared > 0)
        return self.detail.of_query(self.embed(batch, stored=False, detail=sums), sums, emphasis)

    def _heaviest(self, batch: Batch) -> Floats:
        """(size, 1) the greatest total weight of any one modality."""
        heaviest = np.full(batch.size, 1e-30, np.float32)
        for name, items in batch.items.items():
            if name in self.regressors:
                weights = shares(items.documents) if items.weights is None else np.abs(items.weights)
                np.maximum(heaviest, np.bincount(items.documents, weights, batch.size), out=heaviest)
        return heaviest[:, None]
