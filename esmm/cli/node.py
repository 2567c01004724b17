"""`esmm node`: manage the local Elasticsearch."""

import shlex
import time
from typing import TYPE_CHECKING

import click

from esmm.cli.common import json_option, print_json, print_table
from esmm.errors import Error
from esmm.node import LocalNode

if TYPE_CHECKING:
    from esmm.store.snapshots import Repository


@click.group()
def node() -> None:
    """Manage the local Elasticsearch, which esmm uses when no cluster is configured."""


@node.command()
def start() -> None:
    """Start the node, unless it is running, and print its URL."""
    click.echo(LocalNode().ensure().url)


@node.command()
def stop() -> None:
    """Stop the node. Its collections are kept."""
    click.echo("Stopped the local node" if LocalNode().stop() else "The local node is not running", err=True)


@node.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the node is running, and where its data and log are."""
    local = LocalNode()
    address = local.address()
    places = {"data": str(local.layout.data), "log": str(local.layout.log)}
    if as_json:
        print_json({"running": address is not None, "url": address and address.url, **places})
        return
    click.echo(f"running at {address.url}" if address else "stopped")
    for name, path in places.items():
        click.echo(f"{name}: {path}")


@node.command()
def env() -> None:
    """Print the node's URL and credentials as shell export lines, starting it if need be.

    Use it as: eval "$(esmm node env)"
    """
    for name, value in LocalNode().ensure().environment().items():
        click.echo(f"export {name}={shlex.quote(value)}")


@node.command()
@click.argument("name", required=False)
def snapshot(name: str | None) -> None:
    """Take a snapshot of every collection. It is named after the time, unless NAME is given."""
    repository = _repository()
    taken = repository.take(name or time.strftime("%Y-%m-%d-%H%M%S"))
    click.echo(
        f"The snapshot {taken.name} in {repository.folder} holds {', '.join(taken.collections) or 'nothing'}"
    )


@node.command()
@click.option("--delete", metavar="NAME", help="Delete this snapshot first.")
@json_option
def snapshots(delete: str | None, as_json: bool) -> None:
    """List the snapshots."""
    repository = _repository()
    if delete:
        repository.delete(delete)
    found = repository.all()
    if as_json:
        print_json(list(map(vars, found)))
    elif found:
        rows = ((each.name, each.taken, ", ".join(each.collections)) for each in found)
        print_table(rows, heading=("name", "taken", "collections"))


@node.command()
@click.argument("snapshot")
@click.argument("collections", metavar="[COLLECTION]...", nargs=-1)
def restore(snapshot: str, collections: tuple[str, ...]) -> None:
    """Bring back collections from a snapshot, or all that it holds. It overwrites none."""
    click.echo(f"Restored {', '.join(_repository().restore(snapshot, collections)) or 'nothing'}")


def _repository() -> "Repository":
    from elasticsearch import Elasticsearch

    from esmm.store.connection import Cluster
    from esmm.store.snapshots import Repository

    local = LocalNode()
    address = local.ensure()
    if not local.layout.snapshots.exists():
        raise Error(
            "the node was started without a folder for snapshots; run `esmm node stop`, and try again"
        )
    client = Elasticsearch(
        address.url, basic_auth=(address.username, address.password), request_timeout=86_400
    )
    return Repository(Cluster(client), local.layout.snapshots)
