"""Writing documents to one generation, or to whichever one is live."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from esmm import blas
from esmm.chunks import batched
from esmm.documents import Document
from esmm.errors import Error, InputError
from esmm.model.arrays import neighbours_together
from esmm.store import bulk, generations, reading, switching
from esmm.store.connection import Refusal, attempts
from esmm.store.encoding import encode
from esmm.store.generations import Generation, Superseded
from esmm.store.layout import Namespace
from esmm.store.mappings import has_graph
from esmm.store.metadata import Census, Fields
from esmm.store.records import from_record
from esmm.store.settings import Kinds

Revise: TypeAlias = Callable[[str, Document | None], Document | InputError | None]
"""From an id and its stored document, if any: the document to write, why not, or None if nothing has changed."""
Outcome: TypeAlias = Literal["added", "updated", "unchanged"] | InputError


class Writer:
    """Writes whole documents through one alias of one generation. Several threads may share it."""

    def __init__(self, generation: Generation, alias: str, census: Census | None = None) -> None:
        self.generation, self.alias = generation, alias
        self._cluster = generation.namespace.cluster
        self._fields = Fields(self._cluster, alias, generation.settings.mapping)
        self._fields.extend(census or Census())
        self._lock = threading.Lock()

    @blas.one_thread()
    def put(
        self, documents: Sequence[Document], *, late: bool = False, versions: Mapping[str, int] | None = None
    ) -> dict[str, Refusal]:
        """Store documents, and return those that were refused. `late` ones came after the fit.

        With `versions`, each stored document must have the version given there, or else must not exist.
        """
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
        operations = []
        for document, record in zip(documents, records, strict=True):
            version = versions.get(document.id) if versions else None
            verb = "create" if versions is not None and version is None else "index"
            operations.append(bulk.operation(verb, document.id, record, version))
        refused = bulk.send(self._cluster, self.alias, operations)
        return {documents[position].id: refusal for position, refusal in refused.items()}

    def delete(self, ids: Sequence[str]) -> None:
        for refusal in bulk.send(
            self._cluster, self.alias, [bulk.operation("delete", id) for id in ids]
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


class LiveWriter:
    """Writes to the live generation, and again to the next if a fit was switching at the time.

    A fit takes the write alias away before it copies the last changes. So if the alias is still there after a
    write was acknowledged, every later fit will see that write.
    """

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._writer: Writer | None = None

    def revise(self, ids: Sequence[str], revise: Revise, new: Collection[str] = ()) -> dict[str, Outcome]:
        """Read each document, revise it and write it, and again if another writer came between.

        The ids in `new` were free a moment ago, and are not read unless that has changed.
        """
        outcomes: dict[str, Outcome] = {}

        def write(writer: Writer) -> None:
            pending, unread = ids, new
            while pending:
                wanted = [id for id in pending if id not in unread]
                found = reading.fetch(self.namespace.cluster, writer.alias, wanted)
                documents = []
                for id in pending:
                    revised = revise(id, from_record(found[id]["_source"]) if id in found else None)
                    if isinstance(revised, InputError):
                        outcomes[id] = revised
                    elif revised is None:  # It may be this very write, whose first answer was lost.
                        outcomes.setdefault(id, "unchanged")
                    else:
                        documents.append(revised)
                        if outcomes.get(id) != "added":
                            outcomes[id] = "updated" if id in found else "added"
                versions = {id: reading.version_of(hit) for id, hit in found.items()}
                refused = writer.put(documents, late=True, versions=versions) if documents else {}
                pending, unread = [id for id, refusal in refused.items() if refusal.status == 409], ()
                for id in refused.keys() - pending:
                    outcomes[id] = InputError(f"document {id!r}", refused[id].reason, id)

        self._durably(write)
        return outcomes

    def delete(self, ids: Sequence[str]) -> None:
        for some in batched(ids, 10_000):
            self._durably(partial(Writer.delete, ids=some))

    @contextmanager
    def searchable(self) -> Iterator[None]:
        """Makes the block's writes visible to searches, also those before a failure."""
        try:
            yield
        except Error:
            with suppress(Error):
                reading.of_live(self.namespace, reading.refresh)
            raise
        reading.of_live(self.namespace, reading.refresh)

    def _durably(self, write: Callable[[Writer], None]) -> None:
        retries = attempts(5)
        live = self._writer.generation.id if self._writer else switching.wait_until_writable(self.namespace)
        while True:
            try:
                write(self._writer_for(live))
            except (Refusal, Superseded) as error:
                # A missing alias may be that of a fit which froze the index, and then gave up.
                absent = isinstance(error, Refusal) and error.kind == "index_not_found_exception"
                if self._takes_writes(live) and (not absent or next(retries, None) is None):
                    raise
            else:
                if self._takes_writes(live):
                    return
            live = switching.wait_until_writable(self.namespace)

    def _takes_writes(self, generation: str) -> bool:
        survey = self.namespace.survey()
        return survey.live == generation and not survey.frozen

    def _writer_for(self, live: str) -> Writer:
        """It is kept, with its model. Two threads may each make one, which does no harm."""
        writer = self._writer
        if writer is None or writer.generation.id != live:
            generation = generations.load(self.namespace, live)
            writer = self._writer = Writer(generation, self.namespace.of("write", live))
        return writer
