"""Comparing: which listed documents differ from the stored ones, and what is written in their place."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from esmm.chunks import batched
from esmm.documents import Document, is_url
from esmm.errors import InputError
from esmm.indexing import moves
from esmm.indexing.listing import Listing, refusal
from esmm.indexing.ownership import Owners
from esmm.indexing.report import Report
from esmm.indexing.reuse import Describer, stamp_files, undescribed, why_unavailable, with_whole_meta
from esmm.media import endings
from esmm.sources import PYTHON, Source
from esmm.store import fingerprints, reading
from esmm.store.connection import Cluster
from esmm.store.fingerprints import Input, inputs
from esmm.store.layout import Namespace
from esmm.store.writing import Outcome

MOST_ITEMS = 10_000
"""Elasticsearch's limit on the nested objects of one document."""
_COMPARED_AT_ONCE = 4000
_READ_AT_ONCE = 250


@dataclass(slots=True)
class _Edit:
    stored: Document
    inputs: set[Input]
    """The files and texts that the source now gives the document."""
    modalities: list[str]


class Comparison:
    """`changed` goes before describing, `writable` after it, and `revised` at the moment of writing."""

    def __init__(self, namespace: Namespace, listing: Listing, describer: Describer, report: Report) -> None:
        self.stored: set[str] = set()
        """The ids, among the changed ones, that the collection has already."""
        self.moved: dict[str, list[str]] = {}
        """For each id whose files have been moved there, the documents that are left without files."""
        self._namespace, self._listing, self._describer, self._report = namespace, listing, describer, report
        self._edits: dict[str, _Edit] = {}
        self._updated_formers: dict[str, Document] = {}
        self._claimed: set[str] = set()
        self._owners = Owners(listing, report)

    def changed(self, *, recheck: bool, thorough: bool) -> Iterator[Document]:
        """With the stored items of all that has not changed in them. `thorough` trusts no fingerprint."""
        reading.of_live(self._namespace, reading.refresh)
        for source in self._listing.sources:
            for documents in batched(self._listing.documents_of(source), _COMPARED_AT_ONCE):
                for document in documents:
                    stamp_files(document, urls=recheck)
                trusted = [each for each in documents if not (thorough or (recheck and _has_url(each)))]
                unchanged = reading.of_live(self._namespace, partial(_unchanged, trusted))
                self._report.unchanged += len(unchanged)
                for some in batched((each for each in documents if each.id not in unchanged), _READ_AT_ONCE):
                    yield from self._with_stored_items(source, some)
        for source, documents in self._owners.given_up().items():
            for some in batched(documents, _READ_AT_ONCE):
                yield from self._with_stored_items(source, some)

    def writable(self, described: Iterable[Document | InputError]) -> Iterator[Document]:
        for document in described:
            if isinstance(document, InputError):
                self._report.failed.append(document)
                continue
            if edit := self._edits.pop(document.id, None):
                _keep_what_failed(document, edit)
            if len(document.items) > MOST_ITEMS:
                problem = f"it has {len(document.items):,} items, and a document may have {MOST_ITEMS:,}"
                self._report.failed.append(refusal(document, problem))
            elif misfit := self._describer.kinds.admit(document):
                self._report.failed.append(refusal(document, misfit))
            else:
                yield document

    def revised(self, document: Document, stored: Document | None) -> Document | InputError | None:
        """What to write over the document that is stored now, or None if they are the same."""
        if stored is None:
            return with_whole_meta(document, self._updated_formers.get(document.id))
        if taken := self._owners.conflict(document, stored):
            return taken
        source = self._listing.listed[document.id]
        document = with_whole_meta(document, None if source.origin == PYTHON else stored)
        if document.meta != stored.meta or fingerprints.of_stored(document) != fingerprints.of_stored(stored):
            return document
        return None

    def count(self, outcomes: Mapping[str, Outcome]) -> None:
        self._report.count(
            "moved" if outcome == "added" and id in self.moved else outcome
            for id, outcome in outcomes.items()
        )

    def left_behind(self, ids: Iterable[str]) -> set[str]:
        """The documents whose files have all been moved, some of them to these."""
        return {
            former for id in ids for former in self.moved.get(id, ()) if former not in self._listing.listed
        }

    def _with_stored_items(self, source: Source, documents: list[Document]) -> Iterator[Document]:
        ids = [document.id for document in documents]
        found = reading.of_live(self._namespace, partial(reading.documents_of, ids=ids))
        accepted = []
        for document in documents:
            if stored := found.get(document.id):
                if not self._owners.admit(document, stored):
                    continue
                if source.merges:
                    _merge(document, stored)
                edit = _Edit(stored, set(inputs(document)), document.modalities)
                if problem := _lacks_a_plugin(edit):
                    self._report.failed.append(refusal(document, problem))
                    continue
                self.stored.add(document.id)
                self._edits[document.id] = edit
                self._describer.reuse(document, [stored])
            accepted.append(document)

        for document, formers in moves.moved_files(self._namespace, accepted, self._claimed).items():
            self._describer.reuse(document, formers)
            if emptied := [former for former in formers if document.loose and moves.has_gone(former)]:
                self.moved[document.id] = [former.id for former in emptied]
                if emptied[0].meta != with_whole_meta(undescribed(emptied[0]), None).meta:
                    self._updated_formers[document.id] = emptied[0]
        yield from accepted


def _unchanged(documents: list[Document], cluster: Cluster, index: str) -> set[str]:
    """The ids whose fingerprints are stored. Mostly that is all or none, which a count tells."""
    if not documents:
        return set()
    query = {"terms": {"esmm.fingerprint": list(map(fingerprints.of_listed, documents))}}
    reply = reading.search(cluster, index, {"query": query, "size": 0, "track_total_hits": True})
    count = reply["hits"]["total"]["value"]
    if count in (0, len(documents)):
        return {document.id for document in documents[:count]}
    body = {"query": query, "size": len(documents), "stored_fields": "_none_", "docvalue_fields": ["esmm.id"]}
    return {hit["fields"]["esmm.id"][0] for hit in reading.search(cluster, index, body)["hits"]["hits"]}


def _has_url(document: Document) -> bool:
    return any(item.path and is_url(item.path) for item in document.items)


def _merge(document: Document, stored: Document) -> None:
    """Files that are named one by one join the stored document's other files."""
    from esmm.sources.files import facts

    given, former = inputs(document), undescribed(stored)
    others = [
        items[0]
        for key, items in inputs(former).items()
        if key not in given and (key.path or not key.implied)
    ]
    if any(item.path for item in others):
        items = document.items + others
        document.items = sorted(items, key=lambda item: (item.implied, not item.path, item.path or ""))
        paths = [item.path for item in document.items if item.path and not item.implied]
        document.meta = (
            former.meta
            | document.meta
            | facts(path for path in paths if not path.lower().endswith(endings.SUBTITLES))
        )


def _lacks_a_plugin(edit: _Edit) -> str | None:
    for key, (item, *_) in inputs(edit.stored).items():
        if key.path and key not in edit.inputs and (reason := why_unavailable(item.descriptor)):
            return f"it was left as it is, since it would lose its {item.modality} items: {reason}"
    return None


def _keep_what_failed(document: Document, edit: _Edit) -> None:
    """A file that cannot be read keeps its items. Nor does a wrong path cost a document a whole modality."""
    described, lost = inputs(document), set(edit.modalities) - set(document.modalities)
    for key, items in inputs(edit.stored).items():
        replaced = key.path and not key.implied and items[0].listed_as in lost
        if key not in described and (key in edit.inputs or replaced):
            document.items += items
            document.thumbnail = edit.stored.thumbnail or document.thumbnail
