"""`esmm serve`."""

import os
from contextlib import suppress
from pathlib import Path

import click

from esmm.cli import logs
from esmm.cli.common import once, say, urls


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7700,
    metavar="N",
    help="0 picks a free one.  [default: 7700]",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. Off loopback, it needs ESMM_TOKEN or --tokens.",
)
@click.option(
    "--media",
    multiple=True,
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Play, turn and download the documents' files that lie in this folder.",
)
@once("--filter", metavar="QUERY", help="Show only the documents that match, at every endpoint.")
@click.option("--allow-writes", is_flag=True, help="Let requests add, change and delete documents.")
@click.option(
    "--tokens",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of tokens, each with its own filter and rights.",
)
def serve(
    names: tuple[str, ...],
    port: int,
    host: str,
    media: tuple[Path, ...],
    filter: str | None,
    allow_writes: bool,
    tokens: Path | None,
) -> None:
    """Serve a search page and an HTTP API for the named collections, or for all."""
    from esmm.store.connection import connect
    from esmm.web.access import read_callers
    from esmm.web.app import create_app
    from esmm.web.policy import Policy
    from esmm.web.server import listen, server_for, url_of

    token, callers = os.environ.get("ESMM_TOKEN") or None, read_callers(tokens) if tokens else []
    policy = Policy(names, media, filter, allow_writes, token, callers)
    with listen(host, port, policy) as listener, suppress(KeyboardInterrupt):
        app = create_app(connect(urls()), policy)
        if not media:
            say("Your own files are shown only as thumbnails. To play and open them, add --media FOLDER.")
        say(f"Serving at {url_of(listener)} (Ctrl-C stops it)")
        logs.add_times()
        server_for(app).run([listener])
