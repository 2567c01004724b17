"""Launching one Elasticsearch server, and waiting until it can be used."""

import os
import re
import shutil
import ssl
import subprocess
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import urllib3

from esmm.errors import ClusterError
from esmm.node import account, processes
from esmm.node.address import HOST, USERNAME, Address
from esmm.node.config import config_files
from esmm.node.credentials import kept_password
from esmm.node.distribution import CURRENT, Release, server_home
from esmm.node.downloads import say
from esmm.node.java import java_home
from esmm.node.layout import Layout, write_private
from esmm.node.locks import holding, is_held

_START_SECONDS = 600
_SETTLED_POLLS = 5  # of a second each
_FULL_BELOW = 1 << 20
_COMPLAINT = re.compile(
    r"^(?:Caused by: |Error occurred during initialization of VM\n|ERROR: (?!Elasticsearch)"
    r"|# (?=There is insufficient memory)|(?=[\w.]+(?:Exception|Error): ))(.+)",
    re.MULTILINE,
)


@dataclass
class Server:
    """A secured server on loopback.

    `settings` and `files` add to its configuration, or override it. `tls` verifies it if they turn on HTTPS.
    """

    layout: Layout
    release: Release = CURRENT
    heap: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    tls: ssl.SSLContext | None = None

    def launch(self) -> None:
        """Start the process, in place of any that a crash or an interrupted start has left."""
        layout = self.layout
        account.check_owner(layout.folder)
        files = config_files(
            layout,
            password=kept_password(layout.password),
            heap=self.heap,
            marker=processes.server_argument(layout),
            settings=self.settings,
        )
        program, java = server_home(self.release), java_home(self.release.javas).resolve()
        say(f"Starting Elasticsearch {self.release.version} in {layout.folder}")
        processes.end(layout)
        self._prepare_folders({**files, **self.files})
        # conda's Java lies in lib/jvm of an environment, whose other libraries it needs.
        runtime = java.parents[1] if java.parts[-2:] == ("lib", "jvm") else java
        prefix = account.command_prefix([program, runtime, layout.folder])
        with holding(layout.alive_lock) as lock, layout.log.open("ab") as log:
            launcher = subprocess.Popen(
                [*prefix, "bash", program / "bin" / "elasticsearch", processes.launcher_argument(layout)],
                env=self._environment(java),
                cwd=layout.logs,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,  # Ctrl-C and a closed terminal leave it running
                umask=0o077,
            )
        threading.Thread(target=launcher.wait, daemon=True).start()  # leaves no zombie in a long-lived caller

    def wait(self) -> Address:
        """Wait until the server accepts the password and has recovered every shard that it can."""
        deadline = time.monotonic() + _START_SECONDS
        settled = 0
        while is_held(self.layout.alive_lock):
            if time.monotonic() > deadline:
                processes.end(self.layout)
                raise ClusterError(
                    f"the local node was not ready in {_START_SECONDS} s; see {self.layout.log}"
                )
            if (address := self._address()) and (health := self._health(address)):
                # One broken index must not keep the user from the others, or from dropping it.
                settled = settled + 1 if _has_given_up(health) else 0
                if health["status"] != "red" or settled == _SETTLED_POLLS:
                    return address
            time.sleep(0.05)
        raise ClusterError(f"the local node did not start: {self._last_complaint()}; see {self.layout.log}")

    def _prepare_folders(self, files: Mapping[str, str]) -> None:
        layout = self.layout
        for folder in (layout.config, layout.tmp):
            shutil.rmtree(folder, ignore_errors=True)
        folders = (layout.config, layout.tmp, layout.data, layout.logs, layout.snapshots)
        for folder in folders:
            folder.mkdir(mode=0o700, exist_ok=True)
        for name, text in files.items():
            write_private(layout.config / name, text)
        if layout.bound_ports.exists():
            layout.bound_ports.replace(layout.former_ports)
        if layout.log.exists():
            layout.log.replace(layout.logs / "previous.log")
        layout.log.touch(mode=0o600)
        for folder in folders:
            account.hand_over(folder)
        if os.geteuid() == 0:
            layout.folder.chmod(0o711)  # the server's user must pass through

    def _environment(self, java: Path) -> dict[str, str]:
        """None of the caller's secrets, nor options meant for another Java or Elasticsearch."""
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.layout.tmp),
            "LC_ALL": "C.UTF-8",  # Java decodes file names by the locale
            "ES_JAVA_HOME": str(java),
            "ES_PATH_CONF": str(self.layout.config),
            "ES_TMPDIR": str(self.layout.tmp),
            "CLI_JAVA_OPTS": "-XX:TieredStopAtLevel=1",  # the launcher is not worth optimising
        }

    def _address(self) -> Address | None:
        if not (port := self.layout.bound_port()):
            return None
        scheme = "https" if self.tls else "http"
        return Address(f"{scheme}://{HOST}:{port}", USERNAME, self.layout.password.read_text())

    def _health(self, address: Address) -> dict[str, object] | None:
        try:
            with urllib3.PoolManager(ssl_context=self.tls, retries=False, timeout=30) as http:
                reply = http.request(
                    "GET",
                    f"{address.url}/_cluster/health?wait_for_status=yellow&timeout=1s",
                    headers=urllib3.make_headers(basic_auth=f"{address.username}:{address.password}"),
                )
        except urllib3.exceptions.HTTPError:
            return None
        return reply.json() if reply.status in (200, 408) else None

    def _last_complaint(self) -> str:
        if shutil.disk_usage(self.layout.folder).free < _FULL_BELOW:  # the log could not say so
            return "the disk is full"
        path = self.layout.log
        log = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        complaints: list[str] = _COMPLAINT.findall(log)  # the last is the root cause
        return complaints[-1][:300].rstrip(".") if complaints else "its process ended"


def _has_given_up(health: Mapping[str, object]) -> bool:
    busy = ("initializing_shards", "number_of_in_flight_fetch", "number_of_pending_tasks")
    return bool(health["unassigned_shards"]) and not any(health[count] for count in busy)
