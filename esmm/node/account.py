"""Whom the server runs as. That is the caller, except for root, which Elasticsearch refuses.

For root it is a user of its own, with no capability. That user may have to reach into a closed folder such as
/root, and is given a way to the node's folders alone.
"""

import errno
import logging
import os
import shlex
import stat
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from esmm.errors import ClusterError

# No distribution assigns this id. Unlike `nobody`, it is shared with no other service.
SERVICE_ID = 65521
_UNPRIVILEGED = (
    *("setpriv", f"--reuid={SERVICE_ID}", f"--regid={SERVICE_ID}", "--clear-groups"),
    *("--no-new-privs", "--inh-caps=-all"),
)
_ACL = "system.posix_acl_access"
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_NO_ID = 0xFFFFFFFF

log = logging.getLogger(__name__)


def check_owner(folder: Path) -> None:
    """Root must not start another user's node, as `sudo -E` would: handing its files over locks that user out."""
    if os.geteuid() == 0 and (owner := folder.stat().st_uid):
        raise ClusterError(
            f"the local node in {folder} belongs to user {owner}; run esmm as that user, or set ESMM_HOME"
        )


def hand_over(folder: Path) -> None:
    """Make a folder, and all in it, the server's own."""
    if os.geteuid() == 0:
        for path in [*folder.rglob("*"), folder]:
            os.chown(path, SERVICE_ID, SERVICE_ID, follow_symlinks=False)


def open_to_all(folder: Path) -> None:
    """Let the server read a program that root has fetched, whatever root's umask was."""
    if os.geteuid() == 0 and not folder.stat().st_mode & stat.S_IXOTH:
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)


def command_prefix(needed: Sequence[Path]) -> list[str]:
    """What to put before the server's command, so that it is not root and can yet enter these folders."""
    if os.geteuid() != 0:
        return []
    unprivileged = list(_UNPRIVILEGED)
    if _can_enter(unprivileged, needed):
        return unprivileged
    closed = sorted(
        {parent for path in needed for parent in path.parents if not _can_enter(unprivileged, [parent])}
    )
    if _can_enter(prefix := [*_with_own_mounts(closed, needed), *unprivileged], needed):
        return prefix
    try:  # A container seldom has the right to mount.
        for folder in closed:
            if not _can_enter(unprivileged, [folder]) and _can_enter(unprivileged, [Path("/")]):
                _let_through(folder)
                log.warning("User %d, who runs Elasticsearch, may now pass through %s", SERVICE_ID, folder)
    except OSError as error:
        log.debug("Cannot set an ACL: %s", error)
    if _can_enter(unprivileged, needed):
        return unprivileged
    raise ClusterError(
        "Elasticsearch refuses to run as root, and util-linux's setpriv cannot give another user its files;"
        " run esmm as an ordinary user, or install setpriv and set ESMM_HOME to an open folder: /var/lib/esmm"
    )


def _with_own_mounts(closed: Sequence[Path], needed: Sequence[Path]) -> list[str]:
    """A command in whose view the closed folders are open, and hold nothing but the needed ones."""
    outermost = [folder for folder in closed if folder.parent not in closed]
    inside = [shlex.quote(str(path)) for path in needed if path.parent in closed]
    steps = ["set -e", "mask=$(umask)", "umask 022"]
    steps += [f"exec {{held{n}}}<{path}" for n, path in enumerate(inside)]
    steps += [f"mount -n -t tmpfs -o mode=755 tmpfs {shlex.quote(str(folder))}" for folder in outermost]
    for n, path in enumerate(inside):
        steps += [
            f"mkdir -p {path}",
            f"mount -n -c --rbind /proc/self/fd/$held{n} {path}",
            f"exec {{held{n}}}<&-",
        ]
    steps += ["umask $mask", 'cd "$PWD" 2>/dev/null || cd /', 'exec "$@"']
    return ["unshare", "--mount", "--propagation=slave", "bash", "-c", "\n".join(steps), "esmm"]


def _let_through(folder: Path) -> None:
    """`setfacl -m u:SERVICE_ID:x`, which slim images lack. The format is that of Linux's posix_acl_xattr.h."""
    mode = folder.stat().st_mode
    rights = {(_OWNER, _NO_ID): mode >> 6 & 7, (_GROUP, _NO_ID): mode >> 3 & 7, (_OTHERS, _NO_ID): mode & 7}
    try:
        rights = {
            (tag, id): each for tag, each, id in struct.iter_unpack("<HHI", os.getxattr(folder, _ACL)[4:])
        }
    except OSError as error:
        if error.errno != errno.ENODATA:
            raise
    rights |= {(_USER, SERVICE_ID): 1, (_MASK, _NO_ID): mode >> 3 & 7 | 1}
    entries = (struct.pack("<HHI", tag, each, id) for (tag, id), each in sorted(rights.items()))
    os.setxattr(folder, _ACL, struct.pack("<I", 2) + b"".join(entries))


def _can_enter(prefix: list[str], folders: Sequence[Path]) -> bool:
    script = 'for folder; do test -x "$folder" || exit 1; done'
    try:
        return not subprocess.run(
            [*prefix, "sh", "-c", script, "sh", *folders], capture_output=True
        ).returncode
    except FileNotFoundError:
        return False
