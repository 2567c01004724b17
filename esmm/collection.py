"""The public object, which joins the other parts."""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

from numpy.typing import ArrayLike

from esmm.chunks import batched
from esmm.documents import Document, Location, is_id, several
from esmm.errors import InputError, NotFoundError, UsageError
from esmm.plain import spellings
from esmm.search.annotating import Suggestion
from esmm.search.asking import Media, query_of, to_query
from esmm.search.hits import Hits
from esmm.search.query import Ranking, RankingKeywords
from esmm.search.searcher import Mismatch, Searcher
from esmm.status import status_of
from esmm.store import added, declared, generations, reading, switching
from esmm.store.connection import Client, Cluster, connect
from esmm.store.deadlines import impatient
from esmm.store.layout import Namespace, check_name

if TYPE_CHECKING:
    from esmm.evaluation.scoring import Evaluation
    from esmm.indexing.indexer import Indexer
    from esmm.indexing.pipeline import Run
    from esmm.indexing.report import Report
    from esmm.search.duplicates import Group

Source: TypeAlias = Location | Document | Iterable[Document] | Iterable[Location]


class QueryKeywords(TypedDict, total=False):
    """What a query may have besides files."""

    text: str | None
    vectors: Mapping[str, ArrayLike] | None
    like: str | Iterable[str] | None
    unlike: "Media | Iterable[Media] | None"


class SearchKeywords(QueryKeywords, RankingKeywords, total=False):
    """All the keywords of a search."""


class SettingsKeywords(TypedDict, total=False):
    """The options that a collection remembers. Changing one builds a new generation."""

    preset: Literal["classic", "neural"] | None
    descriptors: Mapping[str, str] | None
    method: Literal["default", "paper"] | None
    options: Mapping[str, Any] | None
    sis: bool | None
    location: bool | None
    learn_from: str | None
    shards: int | None
    replicas: int | None
    mapping: Mapping[str, Any] | Location | None


class Collection:
    """A named set of documents in Elasticsearch. One object may serve many threads, and outlive refits and forks.

    Without `client`, the cluster is the one that the environment names, else the local node.
    `jobs` limits the processes that describe files; `scheduler` is the address of a Dask cluster to use instead.
    """

    def __init__(
        self,
        name: str,
        client: Client | None = None,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> None:
        check_name(name)
        self.name = name
        self.client = client if client is not None else connect()
        self.namespace = Namespace(Cluster(self.client), name)
        self.searcher = Searcher(self.namespace)
        self._working = (jobs, scheduler, progress)

    def __repr__(self) -> str:
        return f"Collection({self.name!r})"

    def add(
        self,
        *sources: Source,
        group: Literal["stem", "folder", "file"] | None = None,
        exclude: str | Iterable[str] | None = None,
        fields: Mapping[str, str] | None = None,
        source_name: str | None = None,
        prune: bool = False,
        force: bool = False,
        recheck: bool = False,
        refit: bool = True,
        **settings: Unpack[SettingsKeywords],
    ) -> "Report":
        """Create the collection, or bring it up to date. Inputs that cannot be read are in the report's `failed`."""
        run = self._run(sources, group, exclude, fields, source_name, settings)
        return self.indexer.add(replace(run, prune=prune, force=force, recheck=recheck), refit=refit)

    def watch(
        self,
        *sources: Location,
        group: Literal["stem", "folder", "file"] | None = None,
        exclude: str | Iterable[str] | None = None,
        fields: Mapping[str, str] | None = None,
        source_name: str | None = None,
        prune: bool = False,
        force: bool = False,
        recheck: bool = False,
        refit: bool = True,
        stop: threading.Event | None = None,
        **settings: Unpack[SettingsKeywords],
    ) -> Iterator["Report"]:
        """As `add`, and again whenever the sources change, until `stop` is set. Yields the report of each run."""
        from esmm.indexing.watching import watch

        run = self._run(sources, group, exclude, fields, source_name, settings)
        return watch(
            self.indexer, replace(run, prune=prune, force=force, recheck=recheck), refit=refit, stop=stop
        )

    def search(self, *files: "Media | Document | Iterable[Media]", **search: Unpack[SearchKeywords]) -> Hits:
        """The documents that best match the files, words, vectors and `like` documents together.

        A file is a path, a URL, bytes, an open file or a Pillow picture.
        """
        with to_query(files, _checked(search, SearchKeywords)) as query, impatient():
            return self.searcher.search(query, Ranking.of(search))

    def request(
        self, *files: "Media | Document | Iterable[Media]", **search: Unpack[SearchKeywords]
    ) -> dict[str, Any]:
        """The `index` and `body` of the request that `search` would send. It holds until the next refit."""
        with to_query(files, _checked(search, SearchKeywords)) as query, impatient():
            return self.searcher.request(query, Ranking.of(search)).for_applications()

    def search_many(
        self, queries: Source, **keywords: Unpack[RankingKeywords]
    ) -> Iterator[tuple[str, Hits] | InputError]:
        """Search with each document of a source. Yields its id and hits, or why it could not be read."""
        ranking = Ranking.of(_checked(keywords, RankingKeywords))
        for entries in batched(self._queries(queries), max(1, min(64, 20_000 // ranking.k))):
            results = self._search_each([entry for entry in entries if isinstance(entry, Document)], ranking)
            yield from (entry if isinstance(entry, InputError) else next(results) for entry in entries)

    def evaluate(
        self,
        label: str | None = None,
        queries: Source | None = None,
        *,
        mode: str | None = None,
        k: int = 10,
        limit: int = 1000,
    ) -> "Evaluation":
        """Score how well searches find the very document and, with a metadata field as `label`, its kind."""
        from esmm.evaluation.scoring import evaluate

        described = None if queries is None else self._queries(queries)
        return evaluate(self.searcher, label, described, mode=mode, k=k, limit=limit)

    def duplicates(self, tolerance: float | None = None) -> "list[Group]":
        """Groups of identical files and altered copies, largest first. A `tolerance` compares vectors alone."""
        from esmm.search.duplicates import duplicates

        return Searcher(self.namespace).with_live(lambda live: duplicates(live, tolerance, self._working[0]))

    def annotate(
        self, *files: "Media | Document", vectors: Mapping[str, ArrayLike] | None = None, k: int = 5
    ) -> list[Suggestion]:
        """The `k` words that best suit the files and vectors together, each with a confidence."""
        with to_query(files, {"vectors": vectors}) as query, impatient():
            return self.searcher.annotate(query.items, k)

    def get(self, id: str | int) -> Document:
        """A stored document, with its items' vectors."""
        with impatient():
            ids = self._as_stored([id])
            return self.searcher.with_live(lambda live: self.searcher.documents(live, ids)[0])

    def update(self, id: str | int, meta: Mapping[str, Any]) -> None:
        """Set these metadata fields of a stored document, and describe nothing. None removes a field."""
        from esmm.indexing.report import Missing

        for failure in self.update_many({str(id): meta}).failed:
            if isinstance(failure, Missing):
                raise NotFoundError(f"{self.name} has no document {str(id)!r}")
            raise failure

    def update_many(self, changes: Mapping[str, Mapping[str, Any]]) -> "Report":
        """As `update` for each id, in far less time. The ids that are not there are in the report's `failed`."""
        return self.indexer.update(dict(zip(self._as_stored(changes), changes.values(), strict=True)))

    def delete(self, *ids: str | Iterable[str]) -> list[str]:
        """Remove documents. Returns the ids that were there."""
        given = [str(id) for each in ids for id in several(each) if is_id(str(id))]
        stored = self._as_stored(given)
        with added.tidying(self.namespace, stored):
            deleted = set(self.indexer.delete(stored))
        return list(
            dict.fromkeys(id for id, spelled in zip(given, stored, strict=True) if spelled in deleted)
        )

    def fit(self, **settings: Unpack[SettingsKeywords]) -> None:
        """Fit a new model to what the cluster holds, and switch to it. Searches and writes go on meanwhile."""
        self.indexer.fit(self._settings(settings))

    def rollback(self) -> None:
        """Return to the model before the last fit, keeping every document."""
        self.indexer.rollback()

    def export(self, path: Location) -> int:
        """Write every document as JSON lines, which `add` reads back without the media. Returns how many."""
        from esmm.indexing.exporting import export

        return export(self.namespace, Path(path))

    def status(self) -> dict[str, Any]:
        """What the collection holds, how its modalities are linked, and whether a refit is due."""
        with impatient():
            return Searcher(self.namespace).with_live(status_of)

    def drop(self) -> None:
        """Delete the collection and its models. The media files are not touched."""
        with added.tidying(self.namespace):
            switching.drop(self.namespace)

    def _run(
        self,
        sources: Sequence[Source],
        group: str | None,
        exclude: str | Iterable[str] | None,
        fields: Mapping[str, str] | None,
        name: str | None,
        settings: Mapping[str, Any],
    ) -> "Run":
        from esmm.indexing.pipeline import Run

        flat = _flattened(sources)
        changes = self._settings(settings, flat)
        patterns = None if exclude is None else tuple(filter(None, several(exclude)))
        options = {"group": group, "exclude": patterns, "fields": fields, "name": name}
        if any(
            isinstance(each, str | os.PathLike) for each in flat
        ):  # A table's cells are read by the mapping.
            options["mapping"] = (changes["mapping"] if "mapping" in changes else self._mapping()).get(
                "given", {}
            )
        return Run(flat, _given(options), changes)

    def _as_stored(self, ids: Iterable[str | int]) -> list[str]:
        """Each id in the Unicode form in which the collection has it, and otherwise as it was given."""
        forms = [spellings(str(id)) for id in ids]
        doubtful = [form for each in forms if len(each) > 1 for form in each if is_id(form)]
        found: set[str] = set()
        for some in batched(doubtful, 5000):
            found.update(
                reading.of_live(self.namespace, partial(reading.sources_of, ids=some, fields=["esmm.id"]))
            )
        return [next((form for form in each if form in found), each[0]) for each in forms]

    def _settings(self, given: Mapping[str, Any], sources: Sequence[Any] = ()) -> dict[str, Any]:
        """The settings to change. `es:` sources bring their mappings, and the user's own comes before those."""
        settings = _given(_checked(given, SettingsKeywords))
        indices = [each[3:] for each in sources if isinstance(each, str) and re.match("es:.", each)]
        if indices or "mapping" in settings:
            settings["mapping"] = declared.updated(
                self._mapping(),
                carried=[declared.of_index(self.namespace.cluster, index) for index in indices],
                given=declared.read(settings["mapping"]) if "mapping" in settings else None,
            )
        return settings

    def _mapping(self) -> dict[str, Any]:
        live = generations.find_live(self.namespace)
        return live.settings.mapping if live else {}

    def _search_each(
        self, documents: list[Document], ranking: Ranking
    ) -> Iterator[tuple[str, Hits] | InputError]:
        try:
            results = self.searcher.search_many([query_of(each) for each in documents], ranking)
        except Mismatch as error:
            if len(documents) == 1:
                yield InputError(f"query {documents[0].id!r}", str(error), documents[0].id)
            else:
                yield from (result for each in documents for result in self._search_each([each], ranking))
        else:
            yield from zip((each.id for each in documents), results, strict=True)

    def _queries(self, source: Source) -> Iterator[Document | InputError]:
        return self.indexer.queries(
            _flattened([source]), self.searcher.with_live(lambda live: live, check=True)
        )

    @cached_property
    def indexer(self) -> "Indexer":
        from esmm.indexing.indexer import Indexer  # A search needs none of it.

        return Indexer(self.namespace, *self._working)


def _checked(given: Mapping[str, Any], allowed: Any) -> Mapping[str, Any]:
    if unknown := given.keys() - allowed.__optional_keys__:
        raise UsageError(
            f"there is no option {min(unknown)!r}; choose from {', '.join(allowed.__annotations__)}"
        )
    return given


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _flattened(sources: Sequence[Source]) -> list[Any]:
    """An iterable of paths is several sources, and an iterable of documents is one."""
    flat: list[Any] = []
    for source in sources:
        if isinstance(source, str | os.PathLike | Document):
            flat.append(source)
            continue
        stream = iter(source if isinstance(source, Iterable) else [source])
        first = list(islice(stream, 1))
        are_paths = first and isinstance(first[0], str | os.PathLike)
        flat += [*first, *stream] if are_paths else [chain(first, stream)]
    return flat
