"""The items of one pretrained model that describes several modalities, ready to be compared with its queries."""

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.default.detail import HUB_PENALTY, hubness
from esmm.model.hinge import Hinge
from esmm.model.modality import Axes
from esmm.model.storage import key, stored_as


@stored_as("joint")
class Joint:
    """An item's vector is followed by its hubness, of which a query of words takes off a part: see detail.py."""

    modalities: list[str] = key("modalities")
    """Texts are not among them. They are far nearer to each other than to pictures, and would crowd those out."""
    turn: Axes = key("turn")
    """A rotation. A few columns are far larger than the rest, and would leave those too few steps of a byte."""
    hinge: Hinge = key("hinge")
    texts: NDArray[np.float16] | None = key("texts", default=None)
    """(columns, texts)"""
    mean_hubness: float = key("mean_hubness", default=0.0)

    @property
    def field(self) -> str:
        return self.modalities[0]

    def items(self, vectors: Floats, seeds: NDArray[np.uint32]) -> NDArray[np.int8]:
        texts = None if self.texts is None else self.texts.astype(np.float32)
        return self.hinge.documents(self.turn(with_hubness(vectors, texts, self.mean_hubness)), seeds)

    def query(self, vector: Floats, *, hub_weight: float) -> Floats:
        return self.turn(np.append(vector, np.float32(-HUB_PENALTY * hub_weight)))


def with_hubness(vectors: Floats, texts: Floats | None, usual: float) -> Floats:
    excess = np.zeros(len(vectors), np.float32) if texts is None else hubness(vectors, texts) - usual
    return np.column_stack([vectors, excess])
