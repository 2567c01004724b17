"""Fetching a URL, and keeping its secrets out of messages."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from esmm.documents import is_url, without_secrets
from esmm.errors import InputError
from esmm.extras import missing_extra

MAX_BYTES = 4 * 2**30
QUIET_SECONDS = 30.0
"""How long a server may say nothing."""
TOTAL_SECONDS = 1800.0
_VERSION_KEYS = ("ETag", "etag", "Content-MD5", "Digest", "Last-Modified", "LastModified", "mtime")
_URL = re.compile(r"\w+://[^\s'\"]+")


def public(location: str) -> str:
    """The location for a message: a URL loses its user, its password and its whole query."""
    return without_secrets(location).partition("?")[0] if is_url(location) else location


def redacted(message: str) -> str:
    """The message with each URL in it made public."""
    return _URL.sub(lambda url: public(url[0]), message)


def size_and_version(url: str) -> tuple[int | None, str]:
    """The version is empty if the server gives none."""
    with _fetching(url) as (system, name):
        info = system.info(name)
    if info.get("type") == "directory":
        raise InputError(public(url), "it is a folder")
    return info.get("size"), str(next((info[key] for key in _VERSION_KEYS if info.get(key)), ""))


def download(url: str, copy: Path) -> None:
    from fsspec.callbacks import Callback

    deadline = time.monotonic() + TOTAL_SECONDS

    def watch(size: int | None, received: int) -> None:
        if max(size or 0, received) > MAX_BYTES:
            raise InputError(
                public(url), f"it is larger than the limit of {MAX_BYTES / 2**30:g} GiB for a URL"
            )
        if time.monotonic() > deadline:
            raise TimeoutError

    with _fetching(url) as (system, name):
        system.get_file(name, str(copy), callback=Callback(hooks={"limits": watch}))


@contextmanager
def _fetching(url: str) -> Iterator[tuple[Any, str]]:
    """The URL's file system and its name there. Libraries' messages may quote secrets, and are dropped."""
    from fsspec.core import url_to_fs

    try:
        yield url_to_fs(url, **_timeouts(url.partition("://")[0].lower()))
    except InputError:
        raise
    except Exception as error:
        raise InputError(public(url), _reason(error, url)) from None


def _timeouts(scheme: str) -> dict[str, Any]:
    if scheme in ("http", "https"):
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(sock_connect=QUIET_SECONDS, sock_read=QUIET_SECONDS)
        return {"client_kwargs": {"timeout": timeout, "trust_env": True}}
    if scheme in ("s3", "s3a"):
        return {"config_kwargs": {"connect_timeout": QUIET_SECONDS, "read_timeout": QUIET_SECONDS}}
    return {}


def _reason(error: BaseException, url: str) -> str:
    if isinstance(error, ImportError):
        return missing_extra("s3") if url.startswith("s3") else str(error)
    if isinstance(error, FileNotFoundError) and error.__cause__ and url.lower().startswith("http"):
        error = error.__cause__  # fsspec reports every failure of HTTP as a missing file
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, TimeoutError):
        return "the server took too long"
    if status := getattr(error, "status", None):
        return f"the server answered with status {status}"
    if isinstance(error, PermissionError):
        return "access is denied"
    return f"it cannot be fetched ({type(error).__name__})"
