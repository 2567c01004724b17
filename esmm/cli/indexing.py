"""The commands that read sources: index and describe."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esmm.cli.common import (
    exit_if_any,
    json_option,
    name_argument,
    open_collection,
    pairs,
    print_json,
    say,
    stacked,
    urls,
    worker_options,
)
from esmm.errors import Error, InputError

if TYPE_CHECKING:
    from esmm.collection import Collection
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
    click.option("--source-name", metavar="NAME", help="Stands for the source's own name, in ids too."),
)
describing_options = stacked(
    click.option(
        "--preset", type=click.Choice(["classic", "neural"]), help="The descriptors.  [default: classic]"
    ),
    pairs(
        "--descriptor", "descriptors", metavar="MODALITY=NAME", help="Another descriptor for one modality."
    ),
)
learning_options = stacked(
    click.option("--method", type=click.Choice(["default", "paper"]), help="How the space is learned."),
    click.option(
        "--with",
        "sis",
        type=click.Choice(["sis", "nothing"]),
        callback=lambda ctx, parameter, value: value and value == "sis",
        help="Also prepare for --mode sis.",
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
@json_option
def index(
    name: str,
    sources: tuple[str, ...],
    exclude: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    no_refit: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Create a collection, or bring it up to date.

    A SOURCE is a folder, a file, a .jsonl or .csv manifest, an .npz of vectors, an .html page, es:INDEX, or -
    for JSON lines on standard input. The collection remembers its options.
    """
    if options["force"] and not options["prune"]:
        raise click.UsageError("--force goes with --prune.")
    collection = open_collection(name, jobs, scheduler)
    say(f"Indexing {name} at {collection.namespace.cluster.url}")
    is_new = collection.namespace.survey().live is None
    report = collection.add(*sources, exclude=exclude or None, refit=not no_refit, **options)
    if as_json:
        print_json(report.to_json())
    else:
        _summarise(report)
    if is_new and report.added and not options["preset"]:
        _suggest_neural(collection)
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
    from esmm.descriptors.toolkit import Toolkit
    from esmm.indexing import describing
    from esmm.indexing.progress import counted_bar
    from esmm.sources import Reading, open_sources
    from esmm.sources.arrays import write_arrays

    if out.suffix.lower() != ".npz":
        raise click.UsageError("--out must end in .npz.")
    if not out.absolute().parent.is_dir():
        raise InputError(out, "its folder does not exist")
    toolkit = Toolkit(preset or "classic", descriptors or {})
    toolkit.check()
    opened = open_sources(sources, Reading(group or "stem", exclude, fields or {}, source_name), scan=_scan)
    failed: list[InputError] = []

    def described() -> Iterator["Document"]:
        def work(entries: Any) -> Any:
            return describing.describe(entries, toolkit, **workers)

        entry = None
        for entry in counted_bar(chain.from_iterable(opened), work, "Describing", sys.stderr.isatty()):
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
    from esmm.indexing.feeds import scan_index
    from esmm.store.connection import Cluster, connect

    return scan_index(Cluster(connect(urls())), index)


def _summarise(report: "Report") -> None:
    counts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "removed")}
    counts["failed"] = len(report.failed)
    click.echo(", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "Nothing to do")
    if report.skipped:
        kinds = ", ".join(
            f"{count:,} {ending or 'without an ending'}" for ending, count in report.skipped.items()
        )
        say(f"Skipped files of other kinds: {kinds}")
    if report.skipped.keys() & {".jsonl", ".csv", ".npz", ".html"}:
        say("A manifest, array file or page is read only when it is named as a source.")


def _suggest_neural(collection: "Collection") -> None:
    header = collection.searcher.with_live(lambda live: live.header)
    pictures = header.kinds.get("image")
    if pictures and str(pictures.descriptor).startswith("look@") and "image" in collection.status()["items"]:
        say("For photos, --preset neural finds much better matches; `scripts/install neural` adds it.")


COMMANDS = (index, describe)
