"""One fit at a time. The lease only saves wasted work: the alias switch is safe without it."""

import contextlib
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from esmm.errors import Error
from esmm.store import catalog, generations
from esmm.store.connection import Refusal, attempts
from esmm.store.layout import Namespace

_ID = "lease"
_RENEWAL = 5.0
_EXPIRY = 45.0

_own: set[object] = set()
_ended: set[object] = set()
"""Leases that this process has given up, even if the cluster could not be told."""

log = logging.getLogger(__name__)


@contextlib.contextmanager
def lease(namespace: Namespace) -> Iterator[None]:
    """Wait until no other process is fitting the collection, and keep others waiting meanwhile."""
    holder = {"token": secrets.token_hex(8), "machine": _machine(), "pid": os.getpid()}
    for attempt in attempts(float("inf")):
        if _claim(namespace, holder, holder["token"]):
            break
        if not attempt:
            log.info("Waiting for another fit of %s to end", namespace.name)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEWAL):
            with contextlib.suppress(Error):
                _claim(namespace, holder, holder["token"])

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    _own.add(holder["token"])
    try:
        yield
    finally:
        done.set()
        renewing.join()
        _own.remove(holder["token"])
        _ended.add(holder["token"])
        with contextlib.suppress(Error):
            _claim(namespace, {"token": None}, holder["token"])


def is_held(namespace: Namespace) -> bool:
    return _is_alive(catalog.read(namespace, _ID))


def is_lost(namespace: Namespace) -> bool:
    """Whether another process has taken over, as it does when the holder is silent for too long."""
    holder = catalog.read(namespace, _ID)
    return holder is not None and holder["token"] not in _own and _is_alive(holder)


def _claim(namespace: Namespace, holder: dict[str, Any], token: object) -> bool:
    """Write `holder`, unless another living process has the lease."""
    found = catalog.fetch(namespace, _ID)
    if found and found["_source"]["token"] != token and _is_alive(found["_source"]):
        return False
    condition = (
        {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
        if found
        else {"op_type": "create"}
    )
    try:
        catalog.write(namespace, _ID, {**holder, "renewed": time.time()}, **condition)
    except Refusal as refusal:
        if refusal.status == 404:
            raise generations.missing(namespace) from None
        if refusal.status != 409:
            raise
        # The conflict may be with this very write, if its first answer was lost.
        return (catalog.read(namespace, _ID) or {}).get("token") == token
    return True


def _is_alive(holder: dict[str, Any] | None) -> bool:
    if not holder or not holder["token"] or holder["token"] in _ended:
        return False
    if holder["token"] in _own:
        return True
    if holder["machine"] == _machine() and not _is_running(holder["pid"]):
        return False
    # Without `abs`, a holder whose clock was ahead would be waited for long after its death.
    return bool(abs(time.time() - holder["renewed"]) < _EXPIRY)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:  # It has gone, or it is another user's and hidden.
        return psutil.pid_exists(pid)


def _machine() -> str:
    """Where process ids mean what they mean here. Containers may share a host name and nothing else."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
