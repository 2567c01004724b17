"""The data that both sides load and search."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from benchmarks import ranking
from benchmarks.data import DATA, fashion_mnist

WIDTHS = {"top": 448, "middle": 384, "bottom": 320}
QUERIES = 400
Vectors = dict[str, np.ndarray]
Ids = list[list[int]]


@dataclass
class Workload:
    documents: Vectors
    """A row a document. A row of NaN is an absent item."""
    queries: list[Vectors] = field(default_factory=list)
    """Those that are timed."""
    measures: dict[str, tuple[list[Vectors], Callable[[Ids], float]]] = field(default_factory=dict)
    """Each has its queries, and scores their hits from 0 to 1."""

    def __len__(self) -> int:
        return len(next(iter(self.documents.values())))


def bands(count: int = 50_000, widths: dict[str, int] = WIDTHS) -> Workload:
    """Three overlapping bands of one Fashion-MNIST picture, each projected at random. Half the documents lack one.

    Beyond 60,000 documents, pictures are used again, each time with other noise.
    """
    rng = np.random.default_rng(0)
    (train, classes), (test, test_classes) = fashion_mnist("train"), fashion_mnist("test")
    lacking = np.where(rng.random(count) < 0.5, rng.integers(len(widths), size=count), -1)
    asked, labels = rng.choice(count, QUERIES, replace=False), np.resize(classes, count)
    documents, noisy, new = {}, {}, {}
    for at, (name, width) in enumerate(widths.items()):
        band = slice(at * 7 * 28, (at * 7 + 14) * 28)
        projection = rng.standard_normal((14 * 28, width), np.float32) / np.float32(255 * width**0.5)
        rows = np.resize(train[:, band] @ projection, (count, width))
        deviation = rows[:5000].std(axis=0).mean()
        if count > len(train):
            for part in np.array_split(rows, count // 20_000):
                part += rng.standard_normal(part.shape, np.float32) * (deviation / 2)
        rows[lacking == at] = np.nan
        documents[name], new[name] = rows, test[:QUERIES, band] @ projection
        noisy[name] = rows[asked] + rng.standard_normal((QUERIES, width), np.float32) * (deviation / 2)
    measures = {
        "first": (_rows(noisy), lambda hits: ranking.found(hits, asked)),
        "P@10": (_rows(new), lambda hits: float(np.mean(labels[hits] == test_classes[:QUERIES, None]))),
    }
    return Workload(documents, _rows(new), measures)


def photos() -> Workload:
    """The descriptors of the products' photos, and of altered copies."""
    rows, stored, asked, shots = ranking.product_photos("classic")
    kinds, queries = list(map(ranking.kind_of, rows)), _rows({"photo": ranking.vectors_of(shots)})
    measures = {
        "first": (queries, lambda hits: ranking.found(hits, asked)),
        "its kind": (queries, lambda hits: ranking.of_its_kind(hits, asked, kinds)),
    }
    return Workload({"photo": ranking.vectors_of(stored)}, queries[:QUERIES], measures)


def sift() -> Workload:
    arrays = np.load(DATA / "sift" / "vectors.npz")
    queries, exact = (
        _rows({"sift": arrays["query"][:QUERIES].astype(np.float32)}),
        arrays["neighbors"][:, :10],
    )

    def recall(hits: Ids) -> float:
        return float(
            np.mean([len(set(ids) & set(own)) for ids, own in zip(hits, exact.tolist(), strict=False)]) / 10
        )

    return Workload({"sift": arrays["base"].astype(np.float32)}, queries, {"recall@10": (queries, recall)})


def _rows(arrays: Vectors) -> list[Vectors]:
    rows = zip(*arrays.values(), strict=True)
    return [
        {name: each for name, each in zip(arrays, row, strict=True) if not np.isnan(each[0])} for row in rows
    ]
