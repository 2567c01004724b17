"""Who may call the server, and what each caller may see and do."""

import secrets
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from starlette.requests import HTTPConnection

from esmm.errors import UsageError

SHORTEST_TOKEN = 16
TOKEN_RULE = f"must be {SHORTEST_TOKEN} or more ASCII characters; `openssl rand -hex 16` makes one"


class Caller(BaseModel):
    """One table of a tokens file. A misspelt key is refused, since ignoring `filter` would show everything."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    name: str
    token: str | None = Field(repr=False)
    """None admits anyone, on a server that has no tokens."""
    collections: list[str] = Field(default=[], min_length=1)
    filter: str | None = Field(default=None, pattern=r"\S")
    writes: bool = False
    id_prefix: str | None = Field(default=None, min_length=1)
    """What the ids of added documents must begin with."""
    meta: dict[str, Any] = {}
    """Set on each added document, so that it passes the filter."""

    @field_validator("token")
    @classmethod
    def _strong(cls, token: str | None) -> str | None:
        if token is not None and not is_token(token):
            raise ValueError(TOKEN_RULE)
        return token and token.strip()

    @model_validator(mode="after")
    def _can_add(self) -> Self:
        if (self.id_prefix or self.meta) and not self.writes:
            raise ValueError("id_prefix and meta need `writes = true`")
        return self


def is_token(text: str) -> bool:
    return len(text.strip()) >= SHORTEST_TOKEN and text.isascii() and text.isprintable()


def read_callers(path: Path) -> list[Caller]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read as TOML: {error}") from None
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise UsageError(f'{path} must have a table for each token, as in [shop] and then token = "..."')
    callers = []
    for name, table in tables.items():
        try:
            callers.append(Caller.model_validate(table | {"name": name}))
        except ValidationError as invalid:  # Its own message would quote the token.
            first = invalid.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise UsageError(
                " ".join([f"{path}: [{name}]", *(f"{key}:" for key in first["loc"]), problem])
            ) from None
    return callers


class Credentials:
    """A program sends its token. A browser gets a cookie for it, since <audio> and <img> send no headers."""

    def __init__(self, callers: Sequence[Caller]) -> None:
        self._callers = callers
        self.anyone = next((caller for caller in callers if caller.token is None), None)
        # Browsers send a cookie to every port of a host, so each server needs a name of its own.
        self.cookie = f"esmm-{secrets.token_hex(4)}"
        self.sessions = {caller.name: secrets.token_urlsafe() for caller in callers}

    def identify(self, request: HTTPConnection) -> Caller | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        shown = (given.strip() if is_bearer else request.cookies.get(self.cookie, "")).encode()
        for caller in self._callers:
            secret = caller.token if is_bearer else self.sessions[caller.name]
            if secret and secrets.compare_digest(shown, secret.encode()):
                return caller
        return self.anyone
