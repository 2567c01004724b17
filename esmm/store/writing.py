"""Writing documents to one generation, or to whichever one is live."""

import shlex
import threading
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import numpy as np

from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.model.arrays import neighbours_together
from esmm.store import bulk, generations, reading, switching
from esmm.store.connection import Refusal, attempts
from esmm.store.encoding import encode
from esmm.store.generations import Generation, Superseded
from esmm.store.mappings import has_graph
from esmm.store.metadata import Census, Fields
from esmm.store.settings import Kinds

T = TypeVar("T")


class Writer:
    """Writes whole documents through one alias of one generation. Several threads may share it."""

    def __init__(self, generation: Generation, alias: str, census: Census | None = None) -> None:
        self.generation = generation
        self._cluster = generation.namespace.cluster
        self._alias = alias
        self._fields = Fields(self._cluster, alias)
        self._fields.extend(census or Census())
        self._lock = threading.Lock()

    def put(
        self, documents: Sequence[Document], *, late: bool = False, new: Collection[str] = ()
    ) -> list[InputError]:
        """Store documents, and return those that were refused. The ids in `new` should not exist yet."""
        self.generation.require_current()
        if late:
            self._make_room(documents)
        records = encode(self.generation, documents)
        for document, record in zip(documents, records, strict=True):
            record |= self._fields.copies(document.meta)
            if late:
                record["esmm"]["late"] = True
        if has_graph(self.generation):
            # Each document then visits the part of the HNSW graph that the one before has left in cache.
            order = neighbours_together(np.array([record["embedding"] for record in records], np.float32))
            documents, records = [documents[at] for at in order], [records[at] for at in order]
        operations = [
            bulk.operation("create" if document.id in new else "index", document.id, record)
            for document, record in zip(documents, records, strict=True)
        ]
        refused = bulk.send(self._cluster, self._alias, operations)
        taken = [position for position, refusal in refused.items() if refusal.status == 409]
        failures = [
            InputError(documents[position].id, refusal.reason, documents[position].id)
            for position, refusal in refused.items()
            if refusal.status != 409
        ]
        return failures + self._put_contested([documents[position] for position in taken], late)

    def delete(self, ids: Sequence[str]) -> None:
        for refusal in bulk.send(
            self._cluster, self._alias, [bulk.operation("delete", id) for id in ids]
        ).values():
            raise refusal

    def _make_room(self, documents: Sequence[Document]) -> None:
        """Record the metadata fields and the modalities that these documents are the first to have."""
        census, generation = Census(), self.generation
        for document in documents:
            census.add(document.meta)
        with self._lock:
            if any(item.modality not in generation.kinds for each in documents for item in each.items):
                # Another writer may have brought the same modality, with vectors of another kind.
                generation.kinds.update(generations.load(generation.namespace, generation.id).kinds)
            kinds = Kinds(generation.kinds)
            for document in documents:
                if problem := kinds.admit(document):
                    raise Error(f"the collection changed during this run, and {problem}; run it again")
            self._fields.extend(census)
            if fresh := {name: kind for name, kind in kinds.items() if name not in generation.kinds}:
                generation.add_kinds(fresh)

    def _put_contested(self, documents: Sequence[Document], late: bool) -> list[InputError]:
        """These ids have appeared meanwhile: by a repeat of this very write, or from another source."""
        if not documents:
            return []
        ids = [document.id for document in documents]
        stored = reading.sources_of(self._cluster, self._alias, ids, ["esmm.source", "esmm.origin"])
        foreign = {
            document.id: taken_by(document, **stored[document.id]["esmm"])
            for document in documents
            if document.id in stored
            and stored[document.id]["esmm"] != {"source": document.source, "origin": document.origin}
        }
        own = [document for document in documents if document.id not in foreign]
        return [*foreign.values(), *(self.put(own, late=late) if own else [])]


class LiveWriter:
    """Writes to the live generation, and again to the next if a fit was switching at the time.

    A fit takes the write alias away before it copies the last changes. So if the alias is still there after a
    write was acknowledged, every later fit will see that write.
    """

    def __init__(self, generation: Generation) -> None:
        self._namespace = generation.namespace
        self._generation = generation
        self._writer: Writer | None = None
        self._lock = threading.Lock()

    def put(self, documents: Sequence[Document], new: Collection[str] = ()) -> list[InputError]:
        return self._durably(lambda writer: writer.put(documents, late=True, new=new))

    def delete(self, ids: Sequence[str]) -> None:
        self._durably(lambda writer: writer.delete(ids))

    def _durably(self, write: Callable[[Writer], T]) -> T:
        puzzles = attempts(5)
        while True:
            live = switching.wait_until_writable(self._namespace)
            try:
                result = write(self._writer_for(live))
            except (Refusal, Superseded) as error:
                # A missing alias may be that of a fit which froze the index, and then gave up.
                absent = isinstance(error, Refusal) and error.kind == "index_not_found_exception"
                if self._takes_writes(live) and (not absent or next(puzzles, None) is None):
                    raise
            else:
                if self._takes_writes(live):
                    return result

    def _takes_writes(self, generation: str) -> bool:
        survey = self._namespace.survey()
        return survey.live == generation and not survey.frozen

    def _writer_for(self, live: str) -> Writer:
        with self._lock:
            if self._generation.id != live:
                self._generation, self._writer = generations.load(self._namespace, live), None
            if self._writer is None:
                self._writer = Writer(self._generation, self._namespace.of("write", live))
            return self._writer


def taken_by(document: Document, source: str, origin: str) -> InputError:
    reason = (
        f"the id {document.id!r} belongs to another source, {origin}; "
        f"if this is the same source, add --source-name {shlex.quote(source)}"
    )
    return InputError(document.origin, reason, document.id)
