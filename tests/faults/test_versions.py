"""The core of the suite on the oldest server, and with the oldest and the newest client."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clusters import started

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_suite(files, folder, environment, **variables):
    options = ["-q", "-m", "", "-p", "no:cacheprovider", "--basetemp", folder / "suite"]
    url = environment["ELASTICSEARCH_URL"]
    python("-m", "pytest", *options, *files, ESMM_TEST_URL=url, **environment, **variables)


def test_the_oldest_server(tmp_path, point_at):
    core = [
        "tests/faults/test_assumptions.py",
        "tests/indexing/test_generations.py",
        "tests/search/test_media.py",
        "tests/search/test_modes.py",
        "tests/search/test_odd_collections.py",
        "tests/store/test_metadata.py",
    ]
    # Its threads race through the graphs of an index's segments, so one request could get two answers.
    with started(tmp_path, version="8.15.0", settings={"search.worker_threads_enabled": False}) as cluster:
        (node,) = cluster.client().nodes.info()["nodes"].values()
        assert node["version"] == "8.15.0"
        point_at({})
        run_suite(core, tmp_path, cluster.environment())


@pytest.mark.parametrize("version", ["8.15.*", "9.*"])
def test_other_clients(cluster_environment, tmp_path, version):
    """Only esmm's own requests are sent here: those of a client 9 are refused by a server 8."""
    target = str(tmp_path / "client")
    python("-m", "pip", "install", "--quiet", "--no-compile", "--target", target, f"elasticsearch=={version}")
    found = python("-c", "import elasticsearch; print(elasticsearch.__versionstr__)", PYTHONPATH=target)
    assert found.startswith(version.removesuffix("*"))
    files = ["tests/faults/test_requests.py", "tests/store/test_connection.py"]
    run_suite(files, tmp_path, cluster_environment, PYTHONPATH=target)
