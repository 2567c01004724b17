"""The command line. Each command imports what it needs when it runs, so `--help` answers at once."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from esmm.cli import annotate, collections, demo, indexing, judging, logs, node, searching, serve
from esmm.cli.common import say
from esmm.errors import Error, UsageError


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        logs.configure()  # for errors in the log's own options
        with _one_line_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors(ctx):
            return super().invoke(ctx)


@contextmanager
def _one_line_errors(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):  # click deals with these
        raise
    except click.UsageError as error:
        command = (error.ctx or ctx).command_path
        say(f"esmm: {' '.join(error.format_message().split())} See `{command} --help`.", logging.ERROR)
        ctx.exit(2)
    except (Error, OSError) as error:
        say(f"esmm: {error}", logging.ERROR)
        ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group(
    "esmm", cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option("--url", "urls", multiple=True, metavar="URL", help="A node of the cluster. May be repeated.")
@click.option(
    "--log-level",
    type=click.Choice(logs.LEVELS, case_sensitive=False),
    default="info",
    envvar="ESMM_LOG_LEVEL",
    show_envvar=True,
    help="The lowest level to log.  [default: info]",
)
@click.option(
    "--log-format",
    type=click.Choice(logs.FORMATS, case_sensitive=False),
    default="text",
    envvar="ESMM_LOG_FORMAT",
    show_envvar=True,
    help="json makes each line of standard error an object.",
)
@click.version_option(package_name="esmm")
@click.pass_context
def cli(ctx: click.Context, urls: tuple[str, ...], log_level: str, log_format: str) -> None:
    """Search pictures, videos, 3-D models, sounds and words with any mix of them.

    The cluster is --url, else ELASTICSEARCH_URL or ELASTIC_CLOUD_ID, else a local node that esmm starts.
    Credentials come from ELASTIC_API_KEY, or ELASTIC_USERNAME and ELASTIC_PASSWORD. Try `esmm demo` first.
    """
    ctx.obj = urls
    logs.configure(log_level, log_format)


for command in (
    demo.demo,
    *indexing.COMMANDS,
    *searching.COMMANDS,
    annotate.annotate,
    serve.serve,
    *judging.COMMANDS,
    *collections.COMMANDS,
    node.node,
):
    cli.add_command(command)


def main() -> None:
    # The client would log each retry with a traceback, and esmm reports the outcome itself.
    logging.getLogger("elastic_transport").setLevel(logging.CRITICAL)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    cli(prog_name="esmm")
