"""Whether the very thing comes first, and its kind follows: `python -m benchmarks.ranking [PART...]`.

Every esmm figure is a search in Elasticsearch with the default settings. The plain rivals are BM25 on a stock
`text` field, exact kNN on the same descriptors, and the rank fusion of those two. Descriptors are kept in esmm's
cache folder, since making them takes most of the time.
"""

import argparse
import io
import json
import secrets
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from elasticsearch import helpers
from PIL import Image, ImageEnhance
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances

from benchmarks import rivals
from benchmarks.data import DATA, fashion_mnist
from benchmarks.space import SETS, documents, row, split, table
from esmm import Collection, Document, Hits, Item
from esmm.chunks import batched
from esmm.descriptors.toolkit import Toolkit
from esmm.folders import cache_folder
from esmm.search.query import UNSURE, Query, Ranking
from esmm.store.connection import connect

QUERIES = 600
Ids = list[list[int]]


def manifest(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def described(name: str, preset: str, modality: str, items: Callable[[], Iterable[Item]]) -> list[Item]:
    """An item for each of those given, which are described only if `name` is not in the cache."""
    toolkit, path = Toolkit(preset), cache_folder() / "benchmarks" / f"{name}-{preset}.npy"
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, [toolkit.describe(item)[0].vector for item in items()])
    return [Item(modality, vector=vector, descriptor=toolkit.identity(modality)) for vector in np.load(path)]


def described_texts(name: str, preset: str, texts: Sequence[str]) -> list[Item]:
    items = [Item("text", text=text) for text in texts]
    if preset != "classic":
        for item, known in zip(items, described(name, preset, "text", lambda: items), strict=True):
            item.vector, item.descriptor = known.vector, known.descriptor
    return items


def as_stored(text: Item) -> Item:
    """Without a path, a text that has a vector already would be described again."""
    return text if text.vector is None else replace(text, path="/caption.txt")


@contextmanager
def indexed(stored: Iterable[Document], **settings: Any) -> Iterator[Callable[..., list[Hits]]]:
    """A function that searches a real collection with lists of items."""
    collection = Collection(f"benchmark-{secrets.token_hex(4)}")

    def search(queries: Iterable[list[Item]], **keywords: Any) -> list[Hits]:
        ranking = Ranking.of({"k": 11} | keywords)
        batches = batched(map(Query, queries), 50)
        return [hits for some in batches for hits in collection.searcher.search_many(some, ranking)]

    assert not collection.add(stored, **settings).failed
    try:
        yield search
    finally:
        collection.drop()


@contextmanager
def bm25(texts: Sequence[str | None]) -> Iterator[Callable[[Iterable[str]], Ids]]:
    client, index = connect(), f"benchmark-bm25-{secrets.token_hex(4)}"

    def search(queries: Iterable[str]) -> Ids:
        bodies = [{"query": {"match": {"text": text}}, "size": 100, "_source": False} for text in queries]
        replies = client.msearch(index=index, searches=[line for body in bodies for line in ({}, body)])
        return [[int(hit["_id"]) for hit in reply["hits"]["hits"]] for reply in replies["responses"]]

    helpers.bulk(client, ({"_index": index, "_id": n, "text": text} for n, text in enumerate(texts) if text))
    client.indices.refresh(index=index)
    try:
        yield search
    finally:
        client.indices.delete(index=index)


def exact(queries: np.ndarray, stored: np.ndarray) -> Ids:
    distances = np.where(rivals.present(stored), euclidean_distances(queries, np.nan_to_num(stored)), np.inf)
    return np.argsort(distances, axis=1)[:, :100].tolist()


def fused(*rankings: Ids) -> Ids:
    """Reciprocal rank fusion, with Elasticsearch's constant of 60."""
    results = []
    for lists in zip(*rankings, strict=True):
        scores: dict[int, float] = {}
        for ids in lists:
            for rank, id in enumerate(ids, 61):
                scores[id] = scores.get(id, 0) + 1 / rank
        results.append(sorted(scores, key=lambda id: -scores[id]))
    return results


def ids_of(results: Iterable[Hits]) -> Ids:
    return [[int(hit.id) for hit in hits] for hits in results]


def vectors_of(items: Iterable[Item]) -> np.ndarray:
    return np.array([item.vector for item in items])


def found(results: Ids, wanted: Iterable[int], within: int = 1) -> float:
    return float(np.mean([own in ids[:within] for ids, own in zip(results, wanted, strict=True)]))


def of_its_kind(results: Ids, wanted: Iterable[int], kinds: Sequence[Any]) -> float:
    """Among the ten best hits besides the document itself."""
    pairs = zip(results, wanted, strict=True)
    others = (([id for id in ids if id != own][:10], kinds[own]) for ids, own in pairs)
    return float(np.mean([sum(kinds[id] == kind for id in ids) / 10 for ids, kind in others]))


def altered(photo: bytes, rng: np.random.Generator) -> bytes:
    """Up to 4 pixels cut from each side, 90 to 110% of the brightness, and JPEG quality 60."""
    picture, file = Image.open(io.BytesIO(photo)).convert("RGB"), io.BytesIO()
    left, top, right, bottom = rng.integers(0, 5, 4).tolist()
    picture = picture.crop((left, top, picture.width - right, picture.height - bottom))
    ImageEnhance.Brightness(picture).enhance(rng.uniform(0.9, 1.1)).save(file, "JPEG", quality=60)
    return file.getvalue()


@cache
def product_files() -> dict[str, bytes]:
    with tarfile.open(DATA / "products/images.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def as_files(photos: Iterable[bytes]) -> Iterator[Item]:
    with tempfile.TemporaryDirectory() as folder:
        for photo in photos:
            Path(folder, "photo.jpg").write_bytes(photo)
            yield Item("image", f"{folder}/photo.jpg")


def product_photos(
    preset: str, count: int | None = None, queries: int = QUERIES
) -> tuple[list[dict[str, Any]], list[Item], list[int], list[Item]]:
    """The manifest's rows and their photos; then the rows that are asked for, and their altered photos."""
    rows = manifest(DATA / "products/manifest.jsonl")[:count]
    titled = [n for n, each in enumerate(rows) if each["unique"] and not each["untitled"]]
    asked = np.random.default_rng(0).choice(titled, queries, replace=False).tolist()
    originals = (product_files()[each["image"]] for each in rows)
    copies = (altered(product_files()[rows[n]["image"]], np.random.default_rng(n)) for n in asked)
    photos = described(f"products-{len(rows)}", preset, "image", lambda: as_files(originals))
    shots = described(f"products-{len(rows)}-altered", preset, "image", lambda: as_files(copies))
    if preset != "classic":  # The cache holds one vector an item, and such a picture has the classic one too.
        _, classic_photos, _, classic_shots = product_photos("classic", count, queries)
        for item, classic in zip(photos + shots, classic_photos + classic_shots, strict=True):
            item.look = classic.vector
    return rows, photos, asked, shots


def kind_of(product: dict[str, Any]) -> tuple[str, ...]:
    return product["type"], product["colour"], product["gender"]


def products(preset: str = "classic", count: int | None = None, queries: int = QUERIES) -> None:
    rows, photos, asked, shots = product_photos(preset, count, queries)
    name, kinds, rng = f"products-{len(rows)}", list(map(kind_of, rows)), np.random.default_rng(1)
    titles = [None if each["untitled"] else each["title"] for each in rows]
    untitled = [n for n, each in enumerate(rows) if each["unique"] and each["untitled"]][:queries]
    texts = described_texts(f"{name}-titles", preset, [each["title"] for each in rows])
    spelled = [titles[n].split() for n in asked]
    wordings = {
        "the title": [titles[n] for n in asked],
        "four words": [" ".join(words[:1] + words[1:][-3:]) for words in spelled],
        "2 to 4 words": [" ".join(rng.permutation(words)[: rng.integers(2, 5)]) for words in spelled],
        "its brand": [words[0] for words in spelled],
        "any one word": [str(rng.choice(words)) for words in spelled],
    }
    typed = {key: described_texts(f"{name}-{key}", preset, each) for key, each in wordings.items()}
    stored = (
        Document(n, items=[photo, *[as_stored(text)] * bool(title)], meta={"titled": bool(title)})
        for n, (photo, text, title) in enumerate(zip(photos, texts, titles, strict=True))
    )
    with indexed(stored, preset=preset) as search, bm25(titles) as match:
        nearest = exact(vectors_of(shots), vectors_of(photos))
        table(f"{len(rows):,} products, {preset}", "first", "plain", "its kind", "plain", "the plain way")

        def compare(query: str, results: list[Hits], plain: Ids, way: str) -> None:
            both = ids_of(results), plain
            row(
                query,
                *(found(each, asked) for each in both),
                *(of_its_kind(each, asked, kinds) for each in both),
                way,
            )

        compare("an altered photo", search([shot] for shot in shots), nearest, "exact kNN")
        for key in ("its brand", "any one word", "four words"):
            results = search(map(list, zip(shots, typed[key], strict=True)))
            compare(f"... with {key}", results, fused(nearest, match(wordings[key])), "rank fusion")
        for key in ("the title", "four words", "2 to 4 words"):
            compare(key, search([text] for text in typed[key]), match(wordings[key]), "BM25")
        results = search(([texts[n]] for n in untitled), filter="titled:false")
        row("a title, in the first ten untitled", found(ids_of(results), untitled, 10), "", "", "", "")

        strangers = [each["captions"][0] for each in manifest(DATA / "flickr/manifest.jsonl")[:100]]
        scenes = sorted(DATA.glob("flickr/images/*.jpg"))[:100]
        absent = {
            "photo": described(
                "scenes", preset, "image", lambda: (Item("image", str(each)) for each in scenes)
            ),
            "words": described_texts("sentences", preset, strangers),
        }
        table("confidence", "right first hits", "strangers' first hits", "AUC", "right type, in ten: AUC")
        for key, present in (("photo", shots), ("words", typed["2 to 4 words"])):
            results, nothing = (search([each] for each in items) for items in (present, absent[key]))
            right, wrong = (
                [hits[0].confidence if hits else 0 for hits in each] for each in (results, nothing)
            )
            pairs = [
                (rows[int(hit.id)]["type"] == rows[own]["type"], hit.confidence)
                for hits, own in zip(results, asked, strict=True)
                for hit in hits
            ]
            sure = [float(np.mean(np.array(each) >= UNSURE)) for each in (right, wrong)]
            parted = roc_auc_score([1] * len(right) + [0] * len(wrong), right + wrong)
            row(f"{key}: share of 0.5 or more", *sure, parted, roc_auc_score(*zip(*pairs, strict=True)))


def products_neural() -> None:
    """Few enough for the joint model to describe in minutes."""
    for preset in ("classic", "neural"):
        products(preset, 800, 150)


def flickr(folder: str = "flickr", count: int = 1000) -> None:
    rows, name = manifest(DATA / folder / "manifest.jsonl")[:count], folder.replace("/", "-")
    files = (Item("image", str(DATA / folder / each["image"])) for each in rows)
    photos = described(name, "neural", "image", lambda: files)
    captions, sentences = ([each["captions"][n] for each in rows] for n in (0, 1))
    texts, queries = (
        described_texts(f"{name}-{n}", "neural", each) for n, each in enumerate([captions, sentences])
    )
    asked, model_alone = np.arange(len(rows)), exact(vectors_of(queries), vectors_of(photos))
    table(
        "flickr: first",
        "esmm",
        "its uncaptioned",
        "the model alone",
        "its uncaptioned",
        "fusion",
        "confidence AUC",
    )
    for label, captioned in (("no", asked < 0), ("half", asked % 2 == 0), ("all", asked >= 0)):
        stored = (
            Document(n, items=[photos[n], *[as_stored(texts[n])] * int(captioned[n])]) for n in asked.tolist()
        )
        plain = [caption if has else None for caption, has in zip(captions, captioned, strict=True)]
        with indexed(stored, preset="neural") as search:
            results = search([query] for query in queries)
        fusion = model_alone
        if captioned.any():
            with bm25(plain) as match:
                fusion = fused(model_alone, match(sentences))
        cells: list[Any] = []
        for each in (ids_of(results), model_alone):
            right = np.array([ids[0] for ids in each]) == asked
            cells += [right.mean(), right[~captioned].mean() if not captioned.all() else ""]
        pairs = [
            (int(hit.id) == own, hit.confidence) for own, hits in enumerate(results) for hit in hits[:10]
        ]
        row(f"{label} captions", *cells, found(fusion, asked), roc_auc_score(*zip(*pairs, strict=True)))


def flickr_train() -> None:
    """The split that the joint model's weights were chosen on."""
    flickr("flickr/train", 700)


def sentences() -> None:
    """Words alone, among 8,000 captions that have no photos."""
    rng = np.random.default_rng(0)
    rows = manifest(DATA / "flickr/manifest.jsonl") + manifest(DATA / "flickr/train/manifest.jsonl")
    texts = [caption for each in rows for caption in each["captions"][:4]]
    asked = rng.choice(len(texts), QUERIES, replace=False).tolist()
    spelled = [[word for word in texts[n].split() if len(word) > 3] or texts[n].split() for n in asked]
    some = [" ".join(rng.permutation(words)[: rng.integers(2, 5)]) for words in spelled]
    table("captions alone", "first", "BM25", "in ten", "BM25")
    with indexed(Document(n, text=text) for n, text in enumerate(texts)) as search, bm25(texts) as match:
        both = ids_of(search([Item("text", text=text)] for text in some)), match(some)
        row("2 to 4 of its words", *(found(each, asked, k) for k in (1, 10) for each in both))
        fifths = [each["captions"][4] for each in rows[:QUERIES]]
        both = ids_of(search([Item("text", text=text)] for text in fifths)), match(fifths)
        of_photos = [[[id // 4 for id in ids] for ids in each] for each in both]
        row(
            "another caption of its photo",
            *(found(each, range(QUERIES), k) for k in (1, 10) for each in of_photos),
        )


def halves() -> None:
    pixels, rng = fashion_mnist()[0][:24_000].reshape(-1, 28, 28) / 255, np.random.default_rng(0)
    whole = {"left": pixels[:, :, :14].reshape(-1, 392), "right": pixels[:, :, 14:].reshape(-1, 392)}
    lacks = np.arange(len(pixels)) % 5 == 0
    stored = whole | {"left": np.where(lacks[:, None], np.nan, whole["left"])}
    asked, lacking = rng.choice(np.flatnonzero(~lacks), QUERIES, replace=False), np.flatnonzero(lacks)
    noisy = {name: rows[asked] + rng.normal(0, 0.08, (QUERIES, 392)) for name, rows in whole.items()}
    table("halves: first", "esmm", "plain", "the plain way")
    with indexed(documents(stored)) as search:
        for label, query in (("both, with noise", noisy), ("one, with noise", {"left": noisy["left"]})):
            results = search(each.items for each in documents(query))
            plain = exact(np.hstack(list(query.values())), np.hstack([stored[name] for name in query]))
            row(label, found(ids_of(results), asked), found(plain, asked), "exact kNN")
        query = {"left": whole["left"][lacking]}
        results = search((each.items for each in documents(query)), filter="NOT modalities:left")
        scores = (
            rivals.generalised_cca(stored, ridge=ridge, power=2)(query)[:, lacks] for ridge in (0.03, 0.3, 2)
        )
        best = max(float(np.mean(np.flatnonzero(lacks)[each.argmax(axis=1)] == lacking)) for each in scores)
        row("a left half, for its right half", found(ids_of(results), lacking), best, "CCA")


def kinds() -> None:
    """P@10 by class, asking with one item."""
    (pixels, classes), (tests, wanted) = fashion_mnist(), fashion_mnist("test")
    table(
        "P@10, one item",
        "modality",
        "exact kNN",
        "space",
        "auto",
        "confidence AUC",
        "sure",
        "right if so",
        "if not",
    )
    figures = []
    for name in [*SETS, "Fashion-MNIST"]:
        fashion = ({"image": pixels}, classes, {"image": tests[:1000]}, wanted[:1000])
        stored, labels, queries, asked = split(name) if name in SETS else fashion
        with indexed(documents(stored)) as search:
            for modality, rows in queries.items():
                has = rivals.present(rows)
                items = [each.items for each in documents({modality: rows[has]})]
                results = search(items, k=10)
                rankings = (
                    exact(rows[has], stored[modality]),
                    ids_of(search(items, k=10, mode="space")),
                    ids_of(results),
                )
                right = [labels[np.array(each)[:, :10]] == asked[has, None] for each in rankings]
                confidences = np.array([[hit.confidence for hit in hits] for hits in results])
                sure, parted = confidences >= UNSURE, roc_auc_score(right[2].ravel(), confidences.ravel())
                split_up = [right[2][side].mean() if side.any() else np.nan for side in (sure, ~sure)]
                figures.append([*(each.mean() for each in right), parted, sure.mean(), *split_up])
                row(name, modality, *figures[-1])
    row("mean", "", *np.nanmean(figures, axis=0))


PARTS = {
    each.__name__: each
    for each in (products, flickr, sentences, halves, kinds, products_neural, flickr_train)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
