"""What a server that root starts can and cannot reach."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from esmm.node import account

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the server as another user")


@pytest.mark.parametrize("may_mount", [True, False])
def test_the_server_reaches_its_folder_in_a_closed_home_and_no_private_file(may_mount, monkeypatch):
    if not may_mount:
        monkeypatch.setattr(account, "_with_own_mounts", lambda *_: ["false"])
    with tempfile.TemporaryDirectory() as closed:  # pytest's own folders are shared with other runs.
        home = Path(closed)
        data = home / "Zoë's $HOME" / "data"
        data.mkdir(parents=True)
        account.hand_over(data)
        (home / "key").touch(mode=0o600)
        prefix = account.command_prefix([data])

        def succeeds(*command):
            return subprocess.run([*prefix, *command], capture_output=True).returncode == 0

        assert succeeds("touch", data / "shard")
        assert (data / "shard").stat().st_uid == account.SERVICE_ID
        assert succeeds("grep", "-E", r"CapEff:\s0+$", "/proc/self/status")
        assert not succeeds("cat", home / "key")
        assert not succeeds("touch", home / "planted")
        assert not succeeds("cat", "/etc/shadow")
        stranger = ["setpriv", "--reuid=4321", "--regid=0", "--clear-groups", "test", "-x", home]
        assert subprocess.run(stranger).returncode
