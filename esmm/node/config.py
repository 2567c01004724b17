"""The files in a node's `config` folder."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from esmm.errors import UsageError
from esmm.node.address import HOST, USERNAME
from esmm.node.credentials import password_hash, transport_identity
from esmm.node.layout import Layout

_MEGABYTE = 1 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_SETTINGS = {
    "cluster.name": "esmm",
    "node.name": "local",
    "node.portsfile": True,
    "discovery.type": "single-node",
    "network.host": HOST,
    "transport.port": "0",
    "xpack.security.enabled": True,
    "xpack.security.autoconfiguration.enabled": False,
    "xpack.security.transport.ssl.enabled": True,
    "xpack.security.transport.ssl.verification_mode": "certificate",
    "xpack.security.transport.ssl.key": "transport.key",
    "xpack.security.transport.ssl.certificate": "transport.crt",
    "xpack.security.transport.ssl.certificate_authorities": ["transport.crt"],
    # The defaults are shares of the disk, and would refuse a new index with many gigabytes still free.
    **{
        f"cluster.routing.allocation.disk.watermark.{mark}": "32mb" for mark in ("low", "high", "flood_stage")
    },
}

# The distribution's own options, less its heap dumps and 2 GB of garbage collection logs.
# The last stops it from trying, again and again, to create an index that the minimal build cannot analyse.
_JVM_OPTIONS = """\
-Xms{heap}
-Xmx{heap}
-XX:+UseG1GC
-XX:-AlwaysPreTouch
-XX:+ExitOnOutOfMemoryError
{huge_pages}
{marker}
20-:--add-modules=jdk.incubator.vector
23:-XX:CompileCommand=dontinline,java/lang/invoke/MethodHandle.setAsTypeCache
23:-XX:CompileCommand=dontinline,java/lang/invoke/MethodHandle.asTypeUncached
-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1
-Des.queryable_built_in_roles_enabled=false
"""

# Building an HNSW graph reads all over the heap. Java knows this option on Linux only.
_HUGE_PAGES = "-XX:+UseTransparentHugePages" if sys.platform == "linux" else ""

_LOGGING = """\
status = error
appender.file.type = RollingFile
appender.file.name = file
appender.file.fileName = ${sys:es.logs.base_path}/node.log
appender.file.filePattern = ${sys:es.logs.base_path}/node.%i.log
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = [%d{ISO8601}][%-5p][%c{1.}] %m%n
appender.file.policy.type = SizeBasedTriggeringPolicy
appender.file.policy.size = 8MB
appender.file.strategy.type = DefaultRolloverStrategy
appender.file.strategy.max = 1
rootLogger.level = info
rootLogger.appenderRef.file.ref = file
"""


def config_files(
    layout: Layout, *, password: str, heap: str | None, marker: str, settings: Mapping[str, object]
) -> dict[str, str]:
    """The text of each file. `marker` is a further JVM option; `settings` override esmm's."""
    # The server takes the first free port: that of its last run keeps `esmm node env` true. 0 is any.
    last = layout.last_port()
    ports = f"{last}-{min(last + 99, 65535)}" if last else "0"
    merged = {
        **_SETTINGS,
        "http.port": ports,
        "path.logs": str(layout.logs),
        "path.repo": [str(layout.snapshots)],
        **settings,
    }
    return {
        "elasticsearch.yml": json.dumps(merged, indent=2, ensure_ascii=False),  # JSON is YAML
        "jvm.options": _JVM_OPTIONS.format(
            heap=heap_size(heap, _memory()), huge_pages=_HUGE_PAGES, marker=marker
        ),
        "log4j2.properties": _LOGGING,
        "roles.yml": "",
        "users": f"{USERNAME}:{password_hash(password)}\n",
        "users_roles": f"superuser:{USERNAME}\n",
        **transport_identity(),
    }


def heap_size(asked: str | None, memory: int) -> str:
    """The size asked for, else a quarter of `memory` bytes, from 512 MB to 4 GB.

    Vectors are searched in the page cache, not on the heap, and describing needs memory too.
    """
    if not asked:
        return f"{min(max(memory // 4 // _MEGABYTE, 512), 4096)}m"
    size = re.fullmatch(r"([1-9][0-9]*[mg])b?", asked.lower())
    if not size:
        raise UsageError(f"ESMM_HEAP is {asked!r}; write a size such as 512m or 2g")
    return size[1]


def _memory() -> int:
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])
