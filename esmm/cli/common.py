"""Options and output that several commands share."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from esmm.errors import InputError

if TYPE_CHECKING:
    from esmm.collection import Collection

F = TypeVar("F", bound=Callable[..., Any])

SOME_FAILED = 3
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def pairs(*names: str, metavar: str, help: str, convert: Callable[[str], Any] = str) -> Callable[[F], F]:
    """A repeatable KEY=VALUE option, whose value is a dict, or None if it was not given."""

    def parse(
        ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
    ) -> dict[str, Any] | None:
        parsed = {}
        for value in values:
            try:
                key, setting = value.split("=", 1)
                parsed[key.strip()] = convert(setting)
            except ValueError:
                raise click.BadParameter(f"{value!r} is not of the form {metavar}.") from None
        return parsed or None

    return click.option(*names, multiple=True, metavar=metavar, callback=parse, help=help)


def once(name: str, *, metavar: str, help: str) -> Callable[[F], F]:
    """An option that narrows. Were it repeated, click would keep the last and let other documents in."""

    def only(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
        if values[1:]:
            raise click.UsageError(f"Give {name} once; one --filter can join conditions with AND or OR.")
        return values[0] if values else None

    return click.option(name, multiple=True, metavar=metavar, callback=only, help=help)


name_argument = click.argument("name")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
worker_options = stacked(
    click.option(
        "--jobs", type=click.IntRange(1), help="Processes that describe files.  [default: one a core]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Describe on this Dask cluster."),
)


def urls() -> Sequence[str]:
    return click.get_current_context().find_root().obj or ()


def open_collection(name: str, jobs: int | None = None, scheduler: str | None = None) -> "Collection":
    from esmm.collection import Collection
    from esmm.store.connection import connect
    from esmm.store.layout import check_name

    check_name(name)  # before a local node is started for nothing
    return Collection(name, connect(urls()), jobs=jobs, scheduler=scheduler, progress=sys.stderr.isatty())


def printable(value: object) -> str:
    """Names and metadata come from anywhere, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(message: str, level: int = logging.INFO) -> None:
    """Tell the user something on standard error, in the log's format."""
    logging.getLogger("esmm.cli").log(level, message)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value))


def print_table(rows: Iterable[Sequence[object]], heading: Sequence[str] = ()) -> None:
    cells = [[printable(cell) for cell in row] for row in ([heading] if heading else []) + list(rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for at, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        click.secho(line, bold=True if heading and not at else None)


def exit_if_any(failed: Sequence[InputError]) -> None:
    for failure in failed:
        say(f"failed: {failure}", logging.ERROR)
    if failed:
        click.get_current_context().exit(SOME_FAILED)
