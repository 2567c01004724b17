"""The quality of the space beside its rivals: `python -m benchmarks.space [PART...] [--plots FOLDER]`.

esmm runs with its defaults. Each rival gets the best of its settings for each data set, chosen on the very
queries that are scored, which can only favour it. Times are CPU seconds.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from benchmarks import rivals
from benchmarks.data import DATA, fashion_mnist
from benchmarks.rivals import Arrays, Ranker, present
from esmm import Collection, Document, Space
from esmm.chunks import batched
from esmm.evaluation.metrics import Scores, score
from esmm.evaluation.plots import plot
from esmm.model.paper.learning import eigenmap
from esmm.model.paper.neighbours import document_neighbours, item_neighbours
from esmm.search.asking import query_of
from esmm.search.query import Ranking

SETS = [f"{name}-{kind}" for name in ("corel5k", "furniture", "trio") for kind in ("classic", "neural")]
SETS += ["wikipedia"]


def split(name: str) -> tuple[Arrays, np.ndarray, Arrays, np.ndarray]:
    """A set's stored arrays and labels, then its queries'."""
    with np.load(DATA / "spaces" / f"{name}.npz") as file:
        arrays = {key: file[key].astype(np.float32) for key in file if file[key].ndim == 2}
        labels, asked = file["label"], file["is_query"]
    stored, queries = ({key: rows[part] for key, rows in arrays.items()} for part in (~asked, asked))
    return stored, labels[~asked], queries, labels[asked]


def judge(scores: np.ndarray, asked: np.ndarray, labels: np.ndarray, *, own: bool = False) -> list[Scores]:
    """Each query that has a relevant document. With `own`, query i is stored document i, and is left out."""
    shuffled = np.random.default_rng(0).permutation(len(labels))  # so that ties do not follow the classes
    order = shuffled[np.argsort(-scores[:, shuffled], axis=1)]
    if own:
        order = order[order != np.arange(len(order))[:, None]].reshape(len(order), -1)
    return [score(row, row.sum()) for row in labels[order] == asked[:, None] if row.any()]


def mean(scores: Iterable[Scores], field: str = "average_precision") -> Any:
    return np.mean([getattr(each, field) for each in scores], axis=0)


def one_item(
    rank: Ranker, queries: Arrays, asked: np.ndarray
) -> Iterable[tuple[str, np.ndarray, np.ndarray]]:
    """For each modality, the scores and labels of the queries that have it, asking with that item alone."""
    for name, rows in queries.items():
        yield name, rank({name: rows[present(rows)]}), asked[present(rows)]


def measure(
    method: Callable[[Arrays], Ranker], stored: Arrays, labels: np.ndarray, queries: Arrays, asked: np.ndarray
) -> np.ndarray:
    """mAP with all items, with one, and with one among the documents that lack its modality; P@10 with one."""
    rank, singles = method(stored), []
    for name, scores, wanted in one_item(rank, queries, asked):
        lacking, whole = ~present(stored[name]), judge(scores, wanted, labels)
        singles.append(
            [mean(whole), mean(judge(scores[:, lacking], wanted, labels[lacking])), mean(whole, "precision")]
        )
    return np.append(mean(judge(rank(queries), asked, labels)), np.mean(singles, axis=0))


def esmm_space(method: str) -> Callable[[Arrays], Ranker]:
    def fit(stored: Arrays) -> Ranker:
        space = Space(method).fit(stored)
        return lambda queries: -euclidean_distances(space.transform(queries), space.embedding_)

    return fit


@contextmanager
def indexed(stored: Arrays) -> Iterator[Callable[..., np.ndarray]]:
    """A ranker that asks a real collection. A document that is not among the hits scores lowest."""
    collection, size = Collection("benchmark-space"), len(next(iter(stored.values())))

    def rank(queries: Arrays) -> np.ndarray:
        asked = [query_of(document) for document in documents(queries)]
        scores = np.full((len(asked), size), -size, np.float32)
        rankings = (
            ids
            for some in batched(asked, 20)
            for ids in collection.searcher.ranked_ids(some, Ranking("space", size))
        )
        for row, ids in zip(scores, rankings, strict=True):
            row[list(map(int, ids))] = -np.arange(len(ids))
        return scores

    collection.add(documents(stored))
    try:
        yield rank
    finally:
        collection.drop()


def documents(arrays: Arrays) -> list[Document]:
    rows = zip(*arrays.values(), strict=True)
    return [Document(n, vectors=dict(zip(arrays, row, strict=True))) for n, row in enumerate(rows)]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def table(*heads: str) -> None:
    print()
    row(*heads)
    row(*["---"] * len(heads))


def row(*cells: Any) -> None:
    print(
        "|",
        " | ".join(cell if isinstance(cell, str) else f"{cell:.3f}".removeprefix("0") for cell in cells),
        "|",
        flush=True,
    )


def spaces(plots: Path | None) -> None:
    methods = {
        "rank fusion": [partial(rivals.rank_fusion, k=k) for k in (10, 60)],
        "generalised CCA": [
            partial(rivals.generalised_cca, ridge=ridge, power=power)
            for ridge, power in product((0.3, 2, 10), (1, 2))
        ],
        "paper": [esmm_space("paper")],
        "default": [esmm_space("default")],
    }
    table("mAP: all items / one item / cross-modal", *methods)
    figures = []
    for name in [*SETS, "mean"]:
        if name == "mean":
            best = np.mean(figures, axis=0)
        else:
            data = split(name)
            best = [
                max((measure(each, *data) for each in tried), key=lambda found: found[:3].sum())
                for tried in methods.values()
            ]
            figures.append(best)
        row(name, *(" / ".join(f"{value:.3f}"[1:] for value in found[:3]) for found in best))


def cluster(plots: Path | None) -> None:
    """The figures of `spaces`, through Elasticsearch."""
    figures = {}
    for name in SETS:
        data = split(name)
        with indexed(data[0]) as rank:
            figures[name] = measure(lambda _, rank=rank: rank, *data)[:3]
    table("mAP, `--mode space`", "all items", "one item", "cross-modal")
    for name, found in (figures | {"mean": np.mean(list(figures.values()), axis=0)}).items():
        row(name, *found)


def wikipedia(plots: Path | None) -> None:
    with np.load(DATA / "wikipedia" / "features.npz") as file:
        tested = file["is_test"]
        train, test = ({name: file[name][part] for name in ("image", "text")} for part in (~tested, tested))
        labels, asked = file["label"][~tested], file["label"][tested]

    def both_ways(scores: np.ndarray) -> list[float]:
        found = [mean(judge(each, asked, asked)) for each in (scores, scores.T)]
        return [*found, np.mean(found)]

    table("wikipedia, mAP", "labels", "picture to text", "text to picture", "mean")
    for name, correlate, classify in [("CM", True, False), ("SM", False, True), ("SCM", True, True)]:
        tried = [
            both_ways(
                rivals.matching(train, labels, test, correlate=correlate, classify=classify, ridge=ridge)
            )
            for ridge in ((0.01, 0.3, 2) if correlate else (1,))
        ]
        row(name, "yes" if classify else "no", *max(tried, key=lambda found: found[2]))
    for method, learned in [("paper", None), ("default", None), ("default", labels)]:
        space = Space(method).fit(train, learned)
        sides = (space.transform({name: rows}) for name, rows in test.items())
        row(method, "no" if learned is None else "yes", *both_ways(-euclidean_distances(*sides)))


def trio(plots: Path | None) -> None:
    """Figures 10 to 12 and tables I and II of Daras et al."""
    stored, labels, queries, asked = split("trio-classic")
    size, curves = len(labels), {}
    have = {name: present(rows) for name, rows in stored.items()}
    weights = {  # as in the paper, the rivals may use the labels to weigh the modalities
        name: mean(judge(-euclidean_distances(stored[name][rows]), labels[rows], labels[rows], own=True))
        for name, rows in have.items()
    }

    def on_distances(method: Callable[..., np.ndarray]) -> list[Callable[[], np.ndarray]]:
        return [lambda k=k: method(rivals.merged_distances(stored, weights), k) for k in (6, 12, 24)]

    def in_space(method: str) -> np.ndarray:
        return -euclidean_distances(Space(method).fit_transform(stored))

    methods = {
        "LLE": on_distances(rivals.locally_linear),
        "MMR": on_distances(rivals.manifold_ranking),
        "LRGA": on_distances(rivals.lrga),
        "paper": [partial(in_space, "paper")],
        "default": [partial(in_space, "default")],
    }
    table("trio, each stored document against the rest", "mAP", "first tier", "seconds to fit and rank all")
    matrices = {}
    for name, tried in methods.items():
        runs = [
            (judge(matrix, labels, labels, own=True), matrix, spent) for matrix, spent in map(timed, tried)
        ]
        scores, matrices[name], seconds = max(runs, key=lambda run: mean(run[0]))
        curves[name] = mean(scores, "curve")
        row(name, mean(scores), mean(scores, "first_tier"), f"{seconds:.2f}")
    draw(curves, plots, "stored")

    def inverted_file(rows: np.ndarray, k: int) -> np.ndarray:
        references = np.random.default_rng(0).permutation(rows)[: int(np.ceil(2 * np.sqrt(len(rows))))]
        return item_neighbours(rows, references, np.arange(len(rows)), k)

    table("the paper's eigenmap, with neighbours from", "mAP", "seconds to find them", "numbers held")
    counts = np.array([rows.sum() for rows in have.values()])
    for name, search, held in [
        ("all distances", rivals.exhaustive_neighbours, counts @ counts),
        ("kd-trees", rivals.kd_tree_neighbours, counts @ [rows.shape[1] for rows in stored.values()]),
        ("the inverted file", inverted_file, counts @ np.ceil(2 * np.sqrt(counts))),
    ]:
        found, seconds = timed(
            lambda search=search: [search(stored[key][rows], 6) for key, rows in have.items()]
        )
        owners = map(np.flatnonzero, have.values())
        graph = document_neighbours(
            [(rows, rows[near]) for rows, near in zip(owners, found, strict=True)], size, 6
        )
        scores = judge(
            -euclidean_distances(eigenmap(graph, 9, np.random.default_rng(0))), labels, labels, own=True
        )
        curves[name] = mean(scores, "curve")
        row(name, mean(scores), f"{seconds:.2f}", f"{held:,.0f}")
    draw(curves, plots, "neighbours")

    table("trio, new queries", "mAP, one item", "mAP, all items")
    rankers = {"LRGA": rivals.lrga_for_new_queries(stored, matrices["LRGA"])}
    for name, rank in (
        rankers | {method: esmm_space(method)(stored) for method in ("paper", "default")}
    ).items():
        single = [
            each for _, scores, own in one_item(rank, queries, asked) for each in judge(scores, own, labels)
        ]
        whole = judge(rank(queries), asked, labels)
        curves[f"{name}, one item"], curves[f"{name}, all items"] = (
            mean(single, "curve"),
            mean(whole, "curve"),
        )
        row(name, mean(single), mean(whole))
    draw(curves, plots, "new")


def draw(curves: dict[str, np.ndarray], folder: Path | None, name: str) -> None:
    """Plot the curves, if asked to, and forget them."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        plot(curves, folder / f"trio-{name}.png")
    curves.clear()


def fashion(plots: Path | None) -> None:
    from sklearn.manifold import SpectralEmbedding
    from umap import UMAP

    pixels, labels = fashion_mnist()
    UMAP(n_components=32).fit(pixels[:5000])  # compiles its kernels, which is not counted
    table(
        "Fashion-MNIST, 1,000 stored pictures against the rest", "dimensions", "mAP", "P@10", "seconds to fit"
    )
    for name, method in [
        ("default", Space()),
        ("UMAP", UMAP(n_components=32)),
        (
            "scikit-learn's SpectralEmbedding",
            SpectralEmbedding(32, n_neighbors=15, eigen_solver="lobpcg", random_state=0),
        ),
    ]:
        embedding, seconds = timed(partial(method.fit_transform, pixels))
        scores = judge(-euclidean_distances(embedding[:1000], embedding), labels[:1000], labels, own=True)
        row(name, str(embedding.shape[1]), mean(scores), mean(scores, "precision"), f"{seconds:.1f}")


def main() -> None:
    parts = {part.__name__: part for part in (spaces, cluster, wikipedia, trio, fashion)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--plots", type=Path, metavar="FOLDER", help="write trio's precision-recall plots there"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in arguments.parts or parts:
        parts[name](arguments.plots)


if __name__ == "__main__":
    main()
