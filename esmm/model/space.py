"""The space as a scikit-learn estimator, with no cluster."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from esmm.documents import Floats, several
from esmm.errors import UsageError
from esmm.model.batch import Batch, Items
from esmm.model.fitting import fit

Modalities = Mapping[str, ArrayLike] | ArrayLike


class Space(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A Laplacian eigenmap in which documents of any modalities meet. Nearer in Euclidean distance is more alike.

        space = Space().fit({"image": X, "audio": Y})
        space.embedding_, space.transform({"audio": Q})

    `X` maps each modality to an array (documents, inputs), in which a row of NaN is an absent item.
    A single array is one modality.

    Parameters
    ----------
    method : "default", or "paper" for that of Daras et al.
    options : the method's options, such as {"k": 6, "l": 9, "K": 15} for the paper's.
    scaling : for any modality, "standard" to standardise its columns or "idf" to weigh its counts by rarity.

    Attributes
    ----------
    embedding_ : (documents, dimensions) the fitted documents. A document with no item is a row of zeros.
    model_ : the fitted `Model`.
    """

    def __init__(
        self,
        method: str = "default",
        *,
        options: Mapping[str, object] | None = None,
        scaling: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.options = options
        self.scaling = scaling

    def fit(self, X: Modalities, y: Any = None) -> "Space":
        """`y` has each document's label or labels, to learn from as one more modality; None or NaN for none."""
        batch = as_batch(X, y)
        for name, scaling in (self.scaling or {}).items():
            if name not in batch.items or scaling not in ("none", "standard", "idf"):
                raise UsageError(f"scaling {name}={scaling}: give a modality of X, and none, standard or idf")
        self.model_ = fit(
            batch,
            method=self.method,
            options={key: str(value) for key, value in (self.options or {}).items()},
            scalings=self.scaling or {},
        )
        self.embedding_ = self.model_.embed(batch, stored=True)
        return self

    def fit_transform(self, X: Modalities, y: Any = None) -> Floats:
        return self.fit(X, y).embedding_

    def transform(self, X: Modalities) -> Floats:
        """(queries, dimensions) the coordinates of new queries, which may have any of the fitted modalities."""
        check_is_fitted(self)
        batch = as_batch(X)
        if unknown := sorted(batch.items.keys() - self.model_.modalities.keys()):
            raise UsageError(
                f"the space has no modality {unknown[0]!r}; it has {', '.join(self.model_.modalities)}"
            )
        return self.model_.embed(batch)


def as_batch(X: Modalities, y: Any = None) -> Batch:
    """Arrays with a row a document, as a batch."""
    arrays = {
        name: as_rows(name, rows) for name, rows in (X if isinstance(X, Mapping) else {"vector": X}).items()
    }
    sizes = {name: len(rows) for name, rows in arrays.items()} | ({} if y is None else {"y": len(y)})
    if not arrays or len(set(sizes.values())) != 1:
        raise UsageError(f"give one or more modalities, each with a row a document; the rows are {sizes}")
    items = {}
    for name, rows in arrays.items():
        present = np.isfinite(rows).all(axis=1)
        if not (broken := np.isnan(rows[~present]).all(axis=1)).all():
            row = np.flatnonzero(~present)[broken.argmin()]
            raise UsageError(f"row {row} of {name} holds NaN or infinity; only a whole row may be NaN")
        if present.any():
            items[name] = Items(rows if present.all() else rows[present], np.flatnonzero(present))
    labels = None if y is None else [[str(label) for label in several(row) if label == label] for row in y]
    return Batch(max(sizes.values()), items, labels)


def as_rows(name: str, numbers: ArrayLike) -> Floats:
    try:
        rows = np.asarray(numbers, np.float32)
    except (TypeError, ValueError):
        raise UsageError(f"{name} is not a dense array of numbers") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise UsageError(f"{name} has shape {rows.shape}; give an array of (documents, inputs)")
    return rows
