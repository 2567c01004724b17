"""The fields that a search reads, made from a document by a generation's model. docs/how-it-works.md lists them."""

import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from esmm.descriptors.words import tails, terms, words
from esmm.documents import Document, Floats, Item
from esmm.model import surrogate
from esmm.model.batch import Batch, Items
from esmm.model.hinge import scrambled, to_bytes
from esmm.model.modality import Modality
from esmm.model.model import Model
from esmm.records import stored_path
from esmm.store.annotations import guessed_words
from esmm.store.generations import Generation
from esmm.store.records import to_record
from esmm.store.sis import sis_fields

Record = dict[str, Any]
LOOK_PREFIX = "look:"
"""Of the references of `Item.look`."""


def encode(generation: Generation, documents: Sequence[Document]) -> list[Record]:
    model = generation.model
    batch = to_batch(documents, generation.settings.learn_from)
    seeds = np.array([zlib.crc32(document.id.encode()) for document in documents], np.uint32)
    coordinates, embeddings = stored_embeddings(model, batch, seeds)
    clusters, points = model.scatter_plot(coordinates)

    records = [to_record(document) for document in documents]
    columns = (documents, records, embeddings, clusters.tolist(), points.astype(np.float32))
    for document, record, embedding, cluster, (x, y) in zip(*columns, strict=True):
        record.update(embedding=embedding, modalities=document.modalities, cluster=cluster, x=x, y=y)
        _add_literal_fields(record, document)
    _add_item_vectors(generation, records, batch, seeds)
    if model.looks:
        _add_looks(model.looks, records, documents)
    extras = zip(
        records, guessed_words(generation, documents), sis_fields(generation, documents), strict=True
    )
    for record, guessed, sis in extras:
        record["esmm"] |= sis | {"guessed": guessed} if guessed else sis
    return records


def stored_embeddings(
    model: Model, batch: Batch, seeds: NDArray[np.uint32]
) -> tuple[Floats, NDArray[np.int8]]:
    """The documents' coordinates in the space, and their `embedding` fields."""
    if model.hinge:
        vectors = model.documents_in_detail(batch)
        return vectors[:, : model.dimensions], model.hinge.documents(vectors, seeds)
    coordinates = model.embed(batch, stored=True)
    # Each byte moves by ±1, since many identical vectors would cut an HNSW graph into pieces.
    signs = (scrambled(seeds, model.dimensions) >> 31).astype(np.int8) * 2 - 1
    return coordinates, euclidean_bytes(model, coordinates) + signs


def euclidean_bytes(model: Model, coordinates: Floats) -> NDArray[np.int8]:
    """For the paper's method. Within ±126, which leaves room for the ±1."""
    return to_bytes((coordinates * (126 / model.extent)).clip(-126, 126))


def _add_item_vectors(
    generation: Generation, records: Sequence[Record], batch: Batch, seeds: NDArray[np.uint32]
) -> None:
    model = generation.model
    by_modality: dict[str, list[Record]] = {}
    for record in records:
        for item in record["items"]:
            by_modality.setdefault(item["modality"], []).append(item)
    references: list[list[str]] = [[] for _ in records]
    for modality, codes in model.codes(batch).items():
        items, prefix = batch.items[modality], generation.prefixes[modality]
        texts = surrogate.texts(codes.ranks, prefix)
        for item, text, flat in zip(by_modality[modality], texts, hexes(codes.flat), strict=True):
            item["surrogate"], item["flat"] = text, {modality: flat}
        # A `knn` filter cannot reach nested fields, so the parent has the references too.
        for row, text in zip(
            items.documents.tolist(), surrogate.unranked_texts(codes.ranks, prefix), strict=True
        ):
            references[row].append(text)
        for joint in model.joints.values():
            if modality in joint.modalities:
                item_seeds = seeds[items.documents]
                for item, vector in zip(
                    by_modality[modality], hexes(joint.items(items.vectors, item_seeds)), strict=True
                ):
                    if not item.get("implied"):  # A model is not found by what its texture shows.
                        item["joint"] = {joint.field: vector}
    for record, texts in zip(records, references, strict=True):
        record["esmm"]["near"] = " ".join(texts)


def _add_looks(looks: Modality, records: Sequence[Record], documents: Sequence[Document]) -> None:
    pictures = [
        (record, stored, item.look)
        for record, document in zip(records, documents, strict=True)
        for stored, item in zip(record["items"], document.items, strict=True)
        if item.look is not None
    ]
    if pictures:
        codes = looks.encode(np.array([look for *_, look in pictures]))
        texts = surrogate.unranked_texts(codes.ranks, LOOK_PREFIX)
        for (record, stored, _), flat, text in zip(pictures, hexes(codes.flat), texts, strict=True):
            stored["look"] = flat
            record["esmm"]["near"] += f" {text}"


def _add_literal_fields(record: Record, document: Document) -> None:
    """Those that need no model."""
    own = record["esmm"]
    listed = [pair for pair in zip(document.items, record["items"], strict=True) if not pair[0].implied]
    of_files = {item.digest: None for item, _ in listed if item.digest}
    own["digests"] = " ".join([*(digest_of(item) for item, _ in listed), *of_files])
    if names := names_of(document):
        own["names"] = names
    if len(listed) > len(record["modalities"]):
        for position, (_, stored) in enumerate(listed):
            stored["position"] = position
    texts = [
        (item, stored) for item, stored in zip(document.items, record["items"], strict=True) if item.text
    ]
    if not texts:
        return
    wholes = [item.text or "" for item, _ in texts if not item.is_passage]
    own["terms"] = [" ".join(terms(text)) for text in wholes]
    own["tails"] = " ".join({tail: None for text in wholes for tail in tails(text)})
    for item, stored in texts:
        if item.container:  # A passage, a page or a subtitle scores by itself too.
            stored["terms"] = " ".join(terms(item.text or ""))
    if text := document.text:
        record["text"] = text


def names_of(document: Document) -> list[str]:
    """What a person may type to get this very document, besides its id: above all a file's name."""
    names = {document.id, document.id.rpartition("/")[2]}
    for path in {stored_path(item) for item in document.items if item.path}:
        file = PurePosixPath(str(path).partition("?")[0] if "://" in str(path) else str(path))
        names |= {file.name, file.stem}
    return sorted({folded_name(name) for name in names} - {document.id})


def folded_name(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def to_batch(documents: Sequence[Document], learn_from: str | None = None) -> Batch:
    vectors: dict[str, list[Any]] = {}
    rows: dict[str, list[int]] = {}
    for row, document in enumerate(documents):
        for item in document.items:
            vectors.setdefault(item.modality, []).append(item.vector)
            rows.setdefault(item.modality, []).append(row)
    items = {
        name: Items(np.array(vectors[name], np.float32), np.array(rows[name])) for name in sorted(vectors)
    }
    labels = [labels_of(document.meta, learn_from) for document in documents] if learn_from else None
    return Batch(len(documents), items, labels)


def labels_of(meta: Mapping[str, Any], field: str) -> list[str]:
    """The values of a metadata field, as text. A dot in its name reaches into an object."""
    value = meta.get(field)
    if value is None and isinstance(inner := meta.get(field.partition(".")[0]), dict):
        return labels_of(inner, field.partition(".")[2])
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]


def item_words(items: Iterable[Item]) -> dict[str, str]:
    """Each term, with a spelling of it."""
    return dict(pair for item in items if item.text and not item.is_passage for pair in words(item.text))


def digest_of(item: Item) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(item.vector).data)


def hexes(rows: NDArray[np.int8]) -> list[str]:
    """Elasticsearch parses hexadecimal byte vectors much faster than lists of numbers."""
    text, width = rows.tobytes().hex(), 2 * rows.shape[1]
    return [text[start : start + width] for start in range(0, len(text), width)]
