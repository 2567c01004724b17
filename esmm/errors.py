"""The errors that esmm raises on purpose. Each message is one line that says what to do."""

import re

_CLUSTER_ADDRESS = re.compile(r" at (?:https?://[^\s,]+:\d+(?:/[^\s,:;]*)?,?)+")


class Error(Exception):
    """The root of esmm's errors."""

    @property
    def public(self) -> str:
        """The message without the cluster's address, for those who are not its operators."""
        return _CLUSTER_ADDRESS.sub("", str(self))


class UsageError(Error, ValueError):
    """A name, option or query is wrong."""


class NotFoundError(Error):
    """The collection or document does not exist."""


class ClusterError(Error):
    """Elasticsearch cannot be reached, or refused a request."""


class InputError(Error):
    """One file, row or source cannot be used.

    Raised where that input is all there is. A stream of documents yields it instead, and goes on.
    `document` is the id of the document that the input belongs to, where that is known.
    """

    def __init__(self, source: object, reason: str, document: str | None = None) -> None:
        super().__init__(str(source), reason, document)
        self.source = str(source)
        self.reason = reason
        self.document = document

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"

    def to_json(self) -> dict[str, str]:
        return {"source": self.source, "reason": self.reason}
