"""The commands that read sources: index and describe."""

import logging
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esmm.cli import logs
from esmm.cli.common import (
    exit_if_any,
    json_option,
    name_argument,
    open_collection,
    pairs,
    print_json,
    printable,
    say,
    stacked,
    urls,
    worker_options,
)
from esmm.errors import Error, InputError

if TYPE_CHECKING:
    from esmm.documents import Document
    from esmm.indexing.report import Report

sources_argument = click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(readable=False)
)
reading_options = stacked(
    click.option(
        "--group",
        type=click.Choice(["stem", "folder", "file"]),
        help="Which files of a folder form one document.  [default: stem]",
    ),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out the files that match."),
    pairs(
        "--field",
        "fields",
        metavar="ROLE=COLUMN",
        help="The column that holds the id, the text or a modality.",
    ),
    click.option("--source-name", metavar="NAME", help="Use this name for the source, in its ids too."),
)
describing_options = stacked(
    click.option(
        "--preset",
        type=click.Choice(["classic", "neural"]),
        help="The descriptors.  [default: neural for a new collection with pictures, meshes or video, else classic]",
    ),
    pairs(
        "--descriptor", "descriptors", metavar="MODALITY=NAME", help="Another descriptor for one modality."
    ),
)


def _extras(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> None:
    """Each becomes a keyword of its own, which is None to leave the setting as it is."""
    for extra in ("sis", "location"):
        ctx.params[extra] = extra in values or (False if "nothing" in values else None)


learning_options = stacked(
    click.option("--method", type=click.Choice(["default", "paper"]), help="How the space is learned."),
    click.option(
        "--with",
        type=click.Choice(["sis", "location", "nothing"]),
        multiple=True,
        expose_value=False,
        callback=_extras,
        help="Also prepare for --mode sis, or store where photos were taken.",
    ),
    click.option(
        "--mapping",
        type=click.Path(dir_okay=False),
        help="An Elasticsearch mapping for the metadata, as JSON.",
    ),
    click.option(
        "--learn-from", metavar="FIELD", help="Learn from this metadata field too, where it is set."
    ),
    pairs("--option", "options", metavar="KEY=VALUE", help="An option of the method."),
    click.option("--shards", type=click.IntRange(1), help="Primary shards.  [default: the cluster's]"),
    click.option(
        "--replicas", type=click.IntRange(0), help="Replicas of each shard.  [default: the cluster's]"
    ),
)


@click.command()
@name_argument
@sources_argument
@reading_options
@describing_options
@worker_options
@learning_options
@click.option("--no-refit", is_flag=True, help="Keep the model, even if the collection has outgrown it.")
@click.option("--prune", is_flag=True, help="Remove the documents that have gone from these sources.")
@click.option("--force", is_flag=True, help="Prune even if much of a source has gone.")
@click.option("--recheck", is_flag=True, help="Ask whether known URLs have changed.")
@click.option("--watch", is_flag=True, help="Keep running, and index changes as they happen.")
@click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="With --watch, serve Prometheus metrics.  [default host: 127.0.0.1]",
)
@click.option("--left-out", is_flag=True, help="List each file that was passed over, and why.")
@json_option
def index(
    name: str,
    sources: tuple[str, ...],
    exclude: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    no_refit: bool,
    watch: bool,
    metrics: str | None,
    left_out: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Create a collection, or bring it up to date.

    A SOURCE is a folder, a zip, a media file, a .jsonl, .csv or .xlsx manifest, an .npz of vectors, an .html
    page, es:INDEX, or - for JSON lines on standard input. The collection remembers its options.
    """
    if options["force"] and not options["prune"]:
        raise click.UsageError("--force goes with --prune.")
    if metrics and not watch:
        raise click.UsageError("--metrics goes with --watch.")
    collection = open_collection(name, jobs, scheduler)
    options |= {"exclude": exclude or None, "refit": not no_refit}
    if watch:
        logs.add_times()
        _serve_metrics(metrics)
        say(f"Keeping {name} up to date at {collection.namespace.cluster.url}; Ctrl-C stops")
        _follow(collection.watch(*sources, **options), as_json, left_out)
        return
    say(f"Indexing {name} at {collection.namespace.cluster.url}")
    report = collection.add(*sources, **options)
    _show(report, as_json, left_out)
    exit_if_any(report.failed)


@click.command()
@sources_argument
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .npz to write."
)
@reading_options
@describing_options
@worker_options
@json_option
def describe(
    sources: tuple[str, ...],
    out: Path,
    group: Any,
    exclude: tuple[str, ...],
    fields: dict[str, str] | None,
    source_name: str | None,
    preset: str | None,
    descriptors: dict[str, str] | None,
    as_json: bool,
    **workers: Any,
) -> None:
    """Write the items' vectors to a file, which `index` can read. It needs no cluster."""
    from esmm import describing
    from esmm.descriptors.presets import default_preset
    from esmm.descriptors.toolkit import Toolkit
    from esmm.indexing.progress import counted, tracked
    from esmm.sources import Reading, open_sources
    from esmm.sources.arrays import write_arrays

    if out.suffix.lower() != ".npz":
        raise click.UsageError("--out must end in .npz.")
    if not out.absolute().parent.is_dir():
        raise InputError(out, "its folder does not exist")
    Toolkit(preset or "classic", descriptors or {}).check()
    opened = open_sources(sources, Reading(group or "stem", exclude, fields or {}, source_name), scan=_scan)
    failed: list[InputError] = []

    def described() -> Iterator["Document"]:
        entries, bar, entry = chain.from_iterable(opened), sys.stderr.isatty(), None
        chosen, listed = (preset, entries) if preset else default_preset(entries, descriptors or {})
        listed, total = counted(listed, bar=bar)
        results = describing.describe(listed, Toolkit(chosen, descriptors or {}), **workers)
        for entry in tracked(results, "Describing", total, bar=bar):
            if isinstance(entry, InputError):
                failed.append(entry)
            else:
                yield entry
        if entry is None:
            raise Error("the sources hold nothing to describe; `esmm descriptors` lists the kinds of file")

    count = write_arrays(described(), out)
    if as_json:
        print_json({"documents": count, "failed": [failure.to_json() for failure in failed]})
    else:
        click.echo(f"Wrote {count:,} documents to {out}")
    exit_if_any(failed)


def _scan(index: str) -> Iterator[tuple[str, dict[str, Any]]]:
    from esmm.indexing.listing import scan_index
    from esmm.store.connection import Cluster, connect

    return scan_index(Cluster(connect(urls())), index)


def _serve_metrics(address: str | None) -> None:
    if address:
        from esmm import metrics

        host, _, port = address.rpartition(":")
        try:
            metrics.serve(int(port), host.strip("[]") or "127.0.0.1")
        except (ValueError, OverflowError, OSError) as error:
            raise click.UsageError(f"Cannot serve metrics at {address}: {error}") from None


def _follow(reports: Iterable["Report"], as_json: bool, left_out: bool) -> None:
    """Shows the first run, and then only what is new, until Ctrl-C or a service manager's SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    known: set[str] | None = None
    with suppress(KeyboardInterrupt):
        for report in reports:
            fresh = [failure for failure in report.failed if str(failure) not in (known or ())]
            if known is None or fresh or report.added or report.updated or report.moved or report.removed:
                if known is not None and not as_json:
                    report.skipped, report.left_out = {}, {}
                _show(report, as_json, left_out)
            for failure in fresh:
                say(f"failed: {failure}", logging.ERROR)
            known = set(map(str, report.failed))


def _show(report: "Report", as_json: bool, left_out: bool) -> None:
    if as_json:
        print_json(
            {name: value for name, value in report.to_json().items() if left_out or name != "left_out"}
        )
        return
    counts = {name: getattr(report, name) for name in ("added", "updated", "moved", "unchanged", "removed")}
    counts["failed"] = len(report.failed)
    click.echo(", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "Nothing to do")
    if left_out:
        for path, reason in sorted(report.left_out.items()):
            click.echo(printable(f"left out: {path}: {reason}"))
    elif report.skipped:
        kinds = ", ".join(f"{count:,} {ending}" for ending, count in report.skipped.items())
        say(f"Skipped files: {kinds}; --left-out lists them, and says why")


COMMANDS = (index, describe)
