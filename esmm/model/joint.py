"""The items of one pretrained model that describes several modalities, ready to be compared with its queries."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from esmm.documents import Floats
from esmm.model.arrays import subsample
from esmm.model.default.detail import HUB_PENALTY, hubness
from esmm.model.hinge import Hinge
from esmm.model.storage import key, stored_as

TEXTS, FEWEST_TEXTS = 1024, 200
"""Hubness is measured against the collection's own texts, where it has enough to stand for the queries."""


@stored_as("joint")
class Joint:
    """An item's vector is followed by its hubness, of which a query of words takes off a part: see detail.py."""

    modalities: list[str] = key("modalities")
    """Texts are not among them. They are far nearer to each other than to pictures, and would crowd those out."""
    hinge: Hinge = key("hinge")
    texts: NDArray[np.float16] | None = key("texts", default=None)
    """(columns, texts)"""
    mean_hubness: float = key("mean_hubness", default=0.0)

    @classmethod
    def fit(cls, vectors: Mapping[str, Floats], rng: np.random.Generator) -> "Joint":
        """`vectors` has the items of each modality that the model describes."""
        shown = {
            name: rows[subsample(len(rows), 2000, rng)] for name, rows in vectors.items() if name != "text"
        }
        items, words = np.vstack(list(shown.values())), vectors.get("text", ())
        texts = vectors["text"][subsample(len(words), TEXTS, rng)].T if len(words) >= FEWEST_TEXTS else None
        usual = 0.0 if texts is None else float(hubness(items, texts).mean())
        hinge = Hinge.fit(_with_hubness(items, texts, usual), rng)
        return cls(list(shown), hinge, None if texts is None else texts.astype(np.float16), usual)

    @property
    def field(self) -> str:
        return self.modalities[0]

    def items(self, vectors: Floats, seeds: NDArray[np.uint32]) -> NDArray[np.int8]:
        texts = None if self.texts is None else self.texts.astype(np.float32)
        return self.hinge.documents(_with_hubness(vectors, texts, self.mean_hubness), seeds)

    def query(self, vector: Floats, *, of_words: bool) -> Floats:
        return np.append(vector, np.float32(-HUB_PENALTY * of_words))


def _with_hubness(vectors: Floats, texts: Floats | None, usual: float) -> Floats:
    excess = np.zeros(len(vectors), np.float32) if texts is None else hubness(vectors, texts) - usual
    return np.column_stack([vectors, excess])
