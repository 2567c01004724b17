"""A real Elasticsearch for the whole run, and collections that clean up after themselves."""

import os
import secrets
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner
from hypothesis import settings

import esmm
from esmm.cli import cli
from esmm.node import LocalNode
from esmm.store.connection import connect

# No test downloads a model unless it asks for one.
os.environ["ESMM_PRESET"] = "classic"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster_environment(tmp_path_factory):
    """The variables that name the cluster: ESMM_TEST_URL and its credentials, else a node of the run's own."""
    if url := os.environ.get("ESMM_TEST_URL"):
        credentials = {name: value for name, value in os.environ.items() if name.startswith("ELASTIC_")}
        yield credentials | {"ELASTICSEARCH_URL": url}
        return
    node = LocalNode(tmp_path_factory.mktemp("node"))
    try:
        yield node.ensure().environment()
    finally:
        node.stop()


@pytest.fixture(scope="module")
def client(cluster_environment, tmp_path_factory):
    """A client. While it lasts, the environment names its cluster, and keeps esmm out of the user's folders."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("ELASTIC")]:
            patch.delenv(name)
        for name, value in cluster_environment.items():
            patch.setenv(name, value)
        patch.setenv("ESMM_HOME", str(tmp_path_factory.mktemp("home")))
        yield connect()


@pytest.fixture(scope="module")
def new_collection(client):
    """Makes empty Collection objects with names of their own, and drops them after the module."""
    made = []

    def new(**options):
        made.append(esmm.Collection(f"test-{secrets.token_hex(4)}", client, **options))
        return made[-1]

    yield new
    for collection in made:
        with suppress(esmm.NotFoundError):
            collection.drop()


@pytest.fixture
def collection(new_collection):
    return new_collection()


@pytest.fixture(scope="module")
def run(client):
    """Runs the command line in this process. Returns click's result, after checking the exit status."""

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(cli, [str(each) for each in arguments], input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="module")
def spawn(client):
    """Runs the command line as a process of its own."""

    def spawn(*arguments, **options):
        command = [sys.executable, "-m", "esmm", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return spawn


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    """The demo's folder: things/ has meshes, pictures, sounds and manifest.csv; ding.wav is a bell."""
    from esmm.demo import generate

    folder = tmp_path_factory.mktemp("demo")
    generate(folder)
    return folder
