"""The commands that look over a whole collection: evaluate and duplicates."""

import os
from collections import Counter
from dataclasses import asdict, astuple
from pathlib import Path

import click

from esmm.cli.common import (
    exit_if_any,
    json_option,
    name_argument,
    open_collection,
    print_json,
    print_table,
    say,
)
from esmm.cli.searching import mode_option
from esmm.errors import InputError

_MATCHES = {
    "identical": "identical",
    "altered": "altered copies, of which those with the same number are identical",
    "similar": "similar vectors; look at them before you delete any",
}


@click.command()
@name_argument
@click.option("--label", metavar="FIELD", help="Also count as right the hits that share this field's value.")
@click.option(
    "--queries", metavar="SOURCE", help="Documents to search with.  [default: made from the stored ones]"
)
@mode_option
@click.option(
    "-k", type=click.IntRange(1), default=10, show_default=True, help="How many of the first hits count."
)
@click.option(
    "--limit", type=click.IntRange(1), default=1000, show_default=True, help="Stored queries to sample."
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --label, draw precision against recall.",
)
@json_option
def evaluate(
    name: str,
    label: str | None,
    queries: str | None,
    mode: str | None,
    k: int,
    limit: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Score how well searches find the very document and, with --label, others of its kind.

    The query "all" uses all of a document's items. The result "any" is every document, and "others" those that
    lack the query's modality.
    """
    if plot and label is None:
        raise click.UsageError("--plot needs --label.")
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.absolute().parent.is_dir()):
        raise InputError(plot, "give a .png, .svg or .pdf file in a folder that exists")
    evaluation = open_collection(name).evaluate(label, queries, mode=mode, k=k, limit=limit)
    rows, known = evaluation.rows, evaluation.known_items
    if as_json:
        tables = {"rows": list(map(asdict, rows)), "known_items": list(map(asdict, known))}
        print_json(
            {"label": label, "k": k, **tables, "failed": [each.to_json() for each in evaluation.failed]}
        )
    else:
        if known:
            heading = ("query", "queries", "its document is first", f"in the first {k}", "MRR")
            print_table(([_cell(value) for value in astuple(row)] for row in known), heading)
        if known and rows:
            click.echo()
        if rows:
            print_table(
                ([_cell(value) for value in astuple(row)[:-1]] for row in rows),
                heading=("query", "result", "queries", "mAP", f"P@{k}", "nearest", "first tier", "nDCG"),
            )
    if plot:
        from esmm.evaluation import plots

        plots.plot({f"{row.query} → {row.result}": row.curve for row in rows}, plot)
    exit_if_any(evaluation.failed)


@click.command()
@name_argument
@click.option("--tolerance", type=float, help="Compare vectors alone, to within this share of their length.")
@json_option
def duplicates(name: str, tolerance: float | None, as_json: bool) -> None:
    """List groups of copies: identical files, resized or re-encoded ones, and turned or scaled meshes."""
    groups = open_collection(name).duplicates(tolerance)
    if as_json:
        print_json({"groups": [asdict(group) for group in groups]})
        return
    for group in groups:
        click.secho(f"{group.modality}: {_MATCHES[group.match]}", bold=True)
        uses = Counter(copy.path for copy in group.copies)
        print_table([copy.variant, copy.id, _shown(copy.path, uses[copy.path])] for copy in group.copies)
        click.echo()
    say(f"{len(groups):,} groups of copies" if len(groups) != 1 else "1 group of copies")


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else value


def _shown(path: str | None, uses: int) -> str:
    """What is no spare file is marked, lest someone count on it and delete the only real one."""
    from esmm.documents import is_url
    from esmm.media.remote import is_file

    if not path:
        return ""
    marks = {
        "missing": not is_url(path) and not is_file(path),
        "link": os.path.islink(path),  # noqa: PTH114 - it never raises
        f"one file, in {uses} documents": uses > 1,
    }
    return path + "".join(f" ({mark})" for mark, applies in marks.items() if applies)


COMMANDS = (evaluate, duplicates)
