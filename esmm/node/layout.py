"""The files of one node."""

import os
from contextlib import suppress
from pathlib import Path


class Layout:
    """A node's folder. The server writes to `data`, `logs`, `tmp`, `config` and `snapshots` alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = folder / "config"  # written anew at each start
        self.data = folder / "data"
        self.logs = folder / "logs"
        self.tmp = folder / "tmp"
        self.snapshots = folder / "snapshots"
        self.log = self.logs / "node.log"
        self.bound_ports = self.logs / "http.ports"  # written by the server once it listens
        self.former_ports = self.logs / "previous.ports"  # outlasts a start that fails
        self.password = folder / "password"
        self.ready = folder / "ready"  # holds the port, from the moment that the node can be used
        self.alive_lock = folder / "alive.lock"  # held by the server's launcher
        self.command_lock = folder / "command.lock"  # held by whoever is starting or stopping it

    def bound_port(self) -> int | None:
        """The HTTP port that the server has bound since its last launch."""
        return _port_in(self.bound_ports)

    def last_port(self) -> int | None:
        return self.bound_port() or _port_in(self.former_ports)


def _port_in(path: Path) -> int | None:
    with suppress(FileNotFoundError, ValueError):
        return int(path.read_text().rpartition(":")[2])
    return None


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    draft = path.with_name(path.name + ".draft")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8"
    ) as file:
        file.write(text)
    draft.replace(path)
