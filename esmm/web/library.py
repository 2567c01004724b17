"""The collections that a server offers to each caller."""

from contextlib import suppress

from elasticsearch import Elasticsearch

from esmm.collection import Collection
from esmm.errors import NotFoundError, UsageError
from esmm.search.browsing import check_searchable
from esmm.search.filters import names_in, to_query
from esmm.store.connection import Cluster, Refusal
from esmm.store.layout import collection_names
from esmm.web.access import Caller
from esmm.web.policy import Policy
from esmm.web.view import View


class Library:
    """Collections may come and go while it runs. One in which a caller can see nothing is not offered to it."""

    def __init__(self, client: Elasticsearch, policy: Policy) -> None:
        self._cluster = Cluster(client)
        self._policy = policy
        self._fixed = {
            caller.name: [to_query(each) for each in (policy.filter, caller.filter) if each is not None]
            for caller in policy.callers
        }
        self.filtered_fields = {
            name for filters in self._fixed.values() for each in filters for name in names_in(each)
        }
        """The fields that decide who sees a document."""
        self._collections: dict[str, Collection] = {}
        self._views: dict[tuple[str, str], View] = {}

    def check_start(self) -> None:
        """Refuse a name that is not there, or a filter that none of its collections understands."""
        present = collection_names(self._cluster)
        for caller in self._policy.callers:
            if absent := [name for name in self._named(caller) if name not in present]:
                raise NotFoundError(f"there is no collection {absent[0]}; `esmm list` shows what is there")
            names, problems = self._named(caller) or present, []
            for name in names if self._fixed[caller.name] else []:
                try:
                    with suppress(Refusal):
                        self._view(name, caller).shown.is_empty()
                except UsageError as problem:
                    problems.append(problem)
            if problems and (self._named(caller) or len(problems) == len(names)):
                raise UsageError(f"the token {caller.name}: {problems[0]}") if caller.filter else problems[0]

    def check_health(self) -> None:
        """Raises unless every collection that is served can be searched."""
        check_searchable(self._cluster, self._served())

    def collections(self) -> list[Collection]:
        return [self._collection(name) for name in self._served()]

    def names(self, caller: Caller) -> list[str]:
        present = collection_names(self._cluster)
        offered = []
        for name in dict.fromkeys(self._named(caller)) or present:
            with suppress(Refusal):  # One closed collection must not hide the others.
                if name in present and self._is_offered(name, caller):
                    offered.append(name)
        return offered

    def is_restricted(self, caller: Caller) -> bool:
        return bool(self._named(caller) or self._fixed[caller.name])

    def opened(self, name: str, caller: Caller) -> View | None:
        """The view, if `open` has given it before. This sends no request."""
        return self._views.get((name, caller.name))

    def open(self, name: str, caller: Caller) -> View:
        present = collection_names(self._cluster)
        if not (
            name in present and name in (self._named(caller) or present) and self._is_offered(name, caller)
        ):
            raise NotFoundError(f"there is no collection {name!r} here")
        return self._views.setdefault((name, caller.name), self._view(name, caller))

    def _served(self) -> list[str]:
        present = collection_names(self._cluster)
        return sorted({name for caller in self._policy.callers for name in self._named(caller) or present})

    def _named(self, caller: Caller) -> list[str]:
        return caller.collections or list(self._policy.names)

    def _is_offered(self, name: str, caller: Caller) -> bool:
        try:
            return bool(self._named(caller)) or not (
                self._fixed[caller.name] and self._view(name, caller).shown.is_empty()
            )
        except (UsageError, NotFoundError):
            return False

    def _view(self, name: str, caller: Caller) -> View:
        return View(self._collection(name), caller, self._fixed[caller.name])

    def _collection(self, name: str) -> Collection:
        """All callers share one, and so one copy of its model."""
        if name not in self._collections:
            self._collections.setdefault(name, Collection(name, self._cluster.client))
        return self._collections[name]
