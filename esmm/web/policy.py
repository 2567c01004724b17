"""What one server shows and allows, and how it says no."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from esmm.errors import Error, UsageError
from esmm.web.access import TOKEN_RULE, Caller, is_token

MOST_FILE_BYTES = 64 * 2**20
"""For all the files of one request together."""
MOST_JSON_BYTES = 2 * 2**20
MOST_BULK_BYTES = 16 * 2**20
MOST_PARTS = 16
"""Of each kind, in one request: files, texts, ids, filters."""


class Rejection(Error):
    """A request that gets this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Policy:
    names: Sequence[str] = ()
    """The collections to serve. If there are none, all that the cluster has."""
    media: Sequence[Path] = ()
    filter: str | None = None
    """It applies to every caller, besides the caller's own."""
    writes: bool = False
    """For `token`, or for anyone if there are no tokens at all."""
    token: str | None = field(default=None, repr=False)
    tokens: Sequence[Caller] = ()

    def __post_init__(self) -> None:
        if self.filter is not None and not self.filter.strip():  # most likely a variable that was not set
            raise UsageError("--filter is empty; leave it out to serve every document")
        if self.token is not None and not is_token(self.token):
            raise UsageError(f"ESMM_TOKEN {TOKEN_RULE}")
        for caller in self.tokens:
            if self.names and (others := set(caller.collections) - set(self.names)):
                raise UsageError(f"the token {caller.name} names {min(others)}, which is not being served")
        for one, other in permutations(self.callers, 2):
            if one.token == other.token or one.name == other.name:
                raise UsageError(f"the tokens {one.name} and {other.name} are the same; each needs its own")
            if one.id_prefix and (other.id_prefix or "").startswith(one.id_prefix):
                raise UsageError(f"the id_prefix of {other.name} begins with that of {one.name}")

    @property
    def needs_token(self) -> bool:
        return bool(self.token or self.tokens)

    @property
    def callers(self) -> list[Caller]:
        own = Caller(name="ESMM_TOKEN" if self.token else "anyone", token=self.token, writes=self.writes)
        return [*self.tokens, own] if self.token or not self.tokens else list(self.tokens)
