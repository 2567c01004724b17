"""Finding pictures by words: the tables of docs/quality.md, through the real search path.

python -m benchmarks.words [classic] [neural] [preset] [histogram] [wikipedia]
"""

import json
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge

import esmm
from benchmarks.data import DATA
from benchmarks.retrieval import ranking_scores, vector_of
from esmm.descriptors.look import Look
from esmm.evaluation.metrics import score
from esmm.folders import cache_folder
from esmm.model.arrays import unit

Row = dict[str, Any]
KINDS = ("direct", "relational", "inferential")


@contextmanager
def scratch() -> Iterator[esmm.Collection]:
    collection = esmm.Collection(f"words-{secrets.token_hex(4)}")
    try:
        yield collection
    finally:
        with suppress(esmm.NotFoundError):
            collection.drop()


def corel() -> list[Row]:
    rows = [json.loads(line) for line in (DATA / "corel5k" / "manifest.jsonl").read_text().splitlines()]
    return [
        row | {"image": DATA / "corel5k" / row["image"], "words": row.get("text", "").split()} for row in rows
    ]


def split(rows: Sequence[Row], name: str) -> list[Row]:
    return [row for row in rows if row["split"] == name]


def keywords(rows: Sequence[Row]) -> list[str]:
    """Those of both splits."""
    train, test = ({word for row in split(rows, name) for word in row["words"]} for name in ("train", "test"))
    return sorted(train & test)


def documents(rows: Sequence[Row], *, half: bool = False) -> Iterator[esmm.Document]:
    """Test photos have no text, or with `half`, a random half of their keywords, rounded up."""
    rng = np.random.default_rng(0)
    for row in rows:
        words = row["words"]
        if row["split"] == "test":
            words = rng.permutation(words)[: (len(words) + 1) // 2 * half]
        picture = {"vectors": {"image": row["vector"]}} if "vector" in row else {"image": row["image"]}
        yield esmm.Document(row["id"], text=" ".join(words), meta={"split": row["split"]}, **picture)


def mean_precision(
    collection: esmm.Collection,
    queries: Sequence[esmm.Document],
    wanted: Mapping[str, set[str]],
    **ranking: Any,
) -> float:
    """A relevant document that the search does not return counts as precision 0."""
    results = collection.search_many(queries, filter="split:test", k=1000, **ranking)
    scores = [score([hit.id in wanted[id] for hit in hits], len(wanted[id])) for id, hits in results]
    return float(np.mean([each.average_precision for each in scores]))


def by_keyword(collection: esmm.Collection, rows: Sequence[Row], mode: str, **options: Any) -> float:
    test = split(rows, "test")
    wanted = {word: {row["id"] for row in test if word in row["words"]} for word in keywords(rows)}
    queries = [esmm.Document(word, text=word) for word in wanted]
    return mean_precision(collection, queries, wanted, mode=mode, options=options)


def kernel_ridge(rows: Sequence[Row], vectors: np.ndarray) -> float:
    """scikit-learn's, with the width and ridge that do best on a ninth of the training photos."""
    words = keywords(rows)
    tags = np.array([[word in row["words"] for word in words] for row in rows])
    train = np.array([row["split"] == "train" for row in rows])
    usual = pdist(vectors[train][::10], "sqeuclidean").mean()

    def precision(taught: np.ndarray, asked: np.ndarray, narrowness: float, ridge: float) -> float:
        model = KernelRidge(kernel="rbf", gamma=narrowness / usual, alpha=ridge)
        guesses = model.fit(vectors[taught], tags[taught].astype(np.float32)).predict(vectors[asked])
        return ranking_scores(-guesses.T, tags[asked].T).mean_average_precision

    held = train & (np.arange(len(rows)) % 9 == 0)
    choices = [(narrowness, ridge) for narrowness in (1, 2, 4) for ridge in (0.1, 0.5)]
    return precision(train, ~train, *max(choices, key=lambda choice: precision(train & ~held, held, *choice)))


def annotation(collection: esmm.Collection, rows: Sequence[Row]) -> None:
    suggested = [
        (each.confidence, each.word in row["words"])
        for row, document in zip(split(rows, "test"), documents(split(rows, "test")), strict=True)
        for each in collection.annotate(document, k=5)
    ]
    confidences, right = np.array(suggested).T
    report("annotate: first word right", right[::5].mean())
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        band = (confidences >= low) & (confidences < low + 0.2)
        report(
            f"annotate: right, of {band.sum()} at confidence {confidences[band].mean():.2f}",
            right[band].mean(),
        )


def report(name: str, figure: float) -> None:
    print(f"  {name:52}{figure:.3f}", flush=True)


def all_modes(rows: Sequence[Row], vectors: np.ndarray) -> None:
    print(
        f"  {len(split(rows, 'train'))} + {len(split(rows, 'test'))} photos, {len(keywords(rows))} keywords"
    )
    report("no text: kernel ridge regression", kernel_ridge(rows, vectors))
    with scratch() as collection:
        collection.add(documents(rows), preset="classic", sis=True)
        for mode in ("auto", "space", "sis", "dictionary"):
            report(f"no text: {mode}", by_keyword(collection, rows, mode))
        annotation(collection, rows)
        collection.add(documents(rows, half=True), refit=False)
        collection.fit()
        for mode in ("auto", "sis", "dictionary"):
            report(f"half: {mode}", by_keyword(collection, rows, mode))
        for kind in ("direct,inferential", *KINDS):
            report(f"half: sis, kind={kind}", by_keyword(collection, rows, "sis", kind=kind))


def classic() -> None:
    rows, look = corel(), Look()
    all_modes(rows, np.array([vector_of(look, row["image"]) for row in rows]))


def neural() -> None:
    rows = corel()
    vectors = dinov2(rows)
    all_modes([row | {"vector": vector} for row, vector in zip(rows, vectors, strict=True)], vectors)


def preset() -> None:
    rows = corel()
    with scratch() as collection:
        collection.add(documents(rows), preset="neural")
        report("no text: auto", by_keyword(collection, rows, "auto"))


def dinov2(rows: Sequence[Row]) -> np.ndarray:
    """The data folder's DINOv2-small vectors. The three in ten that it lacks are made the same way, once."""
    cached = cache_folder() / "corel5k-dinov2.npy"
    if not cached.is_file():
        from transformers import AutoImageProcessor, AutoModel

        model, processor = (
            kind.from_pretrained("facebook/dinov2-small") for kind in (AutoModel, AutoImageProcessor)
        )
        model.requires_grad_(False)
        vectors = np.load(DATA / "spaces" / "corel5k-neural.npz")["image"].astype(np.float32)
        for at in np.flatnonzero(np.isnan(vectors[:, 0])):
            square = Image.open(rows[at]["image"]).convert("RGB").resize((168, 168), Image.Resampling.BICUBIC)
            pixels = processor(square, do_resize=False, do_center_crop=False, return_tensors="pt")
            vectors[at] = unit(model(**pixels).pooler_output[0].numpy())
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.save(cached, vectors)
    return np.load(cached)


def histogram() -> None:
    rows = corel()
    with scratch() as collection:
        collection.add(documents(rows), descriptors={"image": "histogram"})
        for order in (1, 2):
            report(
                f"no text: dictionary, order={order}", by_keyword(collection, rows, "dictionary", order=order)
            )


def wikipedia() -> None:
    """The test pairs are taken apart, and each half searches the other. Labels only mark the answers."""
    data = dict(np.load(DATA / "wikipedia" / "features.npz"))
    train, test, labels = np.flatnonzero(~data["is_test"]), np.flatnonzero(data["is_test"]), data["label"]
    pairs = [
        esmm.Document(row, vectors={name: data[name][row] for name in ("image", "text")}) for row in train
    ]
    halves = {
        name: [
            esmm.Document(f"{name}-{row}", vectors={name: data[name][row]}, meta={"split": "test"})
            for row in test
        ]
        for name in ("image", "text")
    }
    with scratch() as collection:
        collection.add(pairs + halves["image"] + halves["text"])
        for asked, other in (("image", "text"), ("text", "image")):
            wanted = {
                f"{asked}-{row}": {f"{other}-{at}" for at in test[labels[test] == labels[row]]}
                for row in test
            }
            for mode, options in (("dictionary", {"order": 1}), ("dictionary", {"order": 2}), ("auto", {})):
                figure = mean_precision(
                    collection, halves[asked], wanted, returns=other, mode=mode, options=options
                )
                report(f"{asked} to {other}: {mode} {options or ''}", figure)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classic, neural, preset, histogram, wikipedia)}
    for name in sys.argv[1:] or parts:
        print(name)
        parts[name]()
