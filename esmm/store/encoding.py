"""The fields of a stored document that come from a generation's model."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from esmm.descriptors.words import terms, words
from esmm.documents import Document, Floats, Item
from esmm.model import surrogate
from esmm.model.batch import Batch, Items
from esmm.model.model import Model
from esmm.store.annotations import guessed_words
from esmm.store.generations import Generation
from esmm.store.records import to_record
from esmm.store.sis import sis_fields


def encode(generation: Generation, documents: Sequence[Document]) -> list[dict[str, Any]]:
    """Each document's record, with its embedding and its items' surrogate texts."""
    model = generation.model
    batch = to_batch(documents, generation.settings.learn_from)
    encoded = model.encode(batch, stored=True)
    records = [to_record(document) for document in documents]

    item_records: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        for item in record["items"]:
            item_records.setdefault(item["modality"], []).append(item)
    near: list[list[str]] = [[] for _ in documents]
    for modality, codes in encoded.codes.items():
        items, prefix = batch.items[modality], generation.prefixes[modality]
        texts = surrogate.texts(codes.ranks, prefix)
        for item, text, flat in zip(item_records[modality], texts, hexes(codes.flat), strict=True):
            item["surrogate"] = text
            item["flat"] = {modality: flat}
        # A `knn` filter cannot reach nested fields, so the parent has the references too.
        unranked = surrogate.unranked_texts(codes.ranks, prefix)
        for row, text in zip(items.documents.tolist(), unranked, strict=True):
            near[row].append(text)
        if modality in generation.joint:
            for item, joint in zip(
                item_records[modality], hexes(direction_bytes(items.vectors)), strict=True
            ):
                item["joint"] = joint

    clusters, points = model.scatter_plot(encoded.embedding)
    embeddings = _jittered(embedding_bytes(model, encoded.embedding), documents)
    columns = (documents, records, embeddings, clusters.tolist(), points.astype(np.float32), near)
    for document, record, embedding, cluster, (x, y), tokens in zip(*columns, strict=True):
        record.update(embedding=embedding, modalities=document.modalities, cluster=cluster, x=x, y=y)
        record["esmm"]["near"] = " ".join(tokens)
        record["esmm"]["digests"] = " ".join([digest_of(item) for item in document.items if not item.implied])
        if stems := terms_of(document):
            record["esmm"]["terms"] = stems
        if text := document.text:
            record["text"] = text
    for record, guessed in zip(records, guessed_words(generation, documents), strict=True):
        if guessed:
            record["esmm"]["guessed"] = guessed
    for record, fields in zip(records, sis_fields(generation, documents), strict=True):
        record["esmm"] |= fields
    return records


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


def terms_of(document: Document) -> list[str]:
    return item_terms(document.items)


def item_terms(items: Sequence[Item]) -> list[str]:
    texts = [item.text for item in items if item.text]
    return list(dict.fromkeys(term for text in texts for term in terms(text))) if texts else []


def item_words(items: Iterable[Item]) -> dict[str, str]:
    """Each term, with a spelling of it."""
    return dict(pair for item in items if item.text for pair in words(item.text))


def digest_of(item: Item) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(item.vector).data)


def embedding_bytes(model: Model, embedding: Floats) -> NDArray[np.int8]:
    """Within ±126, which leaves room for the jitter."""
    if model.unit:
        return direction_bytes(embedding)
    return _bytes(embedding * (126 / model.extent))


def direction_bytes(vectors: Floats) -> NDArray[np.int8]:
    """Cosine ignores length, so each row can fill the whole range."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-30)
    return _bytes(vectors / largest * 126)


def _bytes(values: Floats) -> NDArray[np.int8]:
    rounded: NDArray[np.int8] = np.rint(values).clip(-126, 126).astype(np.int8)
    return rounded


def hexes(rows: NDArray[np.int8]) -> list[str]:
    """Elasticsearch parses hexadecimal byte vectors much faster than lists of numbers."""
    text, width = rows.tobytes().hex(), 2 * rows.shape[1]
    return [text[start : start + width] for start in range(0, len(text), width)]


def _jittered(embeddings: NDArray[np.int8], documents: Sequence[Document]) -> NDArray[np.int8]:
    """Move each byte by ±1, the same way for the same id.

    Many identical vectors cut an HNSW graph into pieces, and cosine refuses a vector of zeros.
    """
    seeds = np.array([zlib.crc32(document.id.encode()) for document in documents], np.uint32)
    odd = np.arange(1, 2 * embeddings.shape[1], 2, dtype=np.uint32) * np.uint32(2654435761)
    mixed = seeds[:, None] * odd
    signs = (((mixed ^ mixed >> 15) * np.uint32(2246822519)) >> 31).astype(np.int8) * 2 - 1
    moved = embeddings + signs
    return np.ascontiguousarray(np.where(moved.any(axis=1, keepdims=True), moved, embeddings), np.int8)
