"""The commands that ask a collection something."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esmm.cli.common import (
    exit_if_any,
    json_option,
    name_argument,
    once,
    open_collection,
    pairs,
    print_json,
    print_table,
    printable,
    say,
)
from esmm.errors import InputError

if TYPE_CHECKING:
    from esmm.documents import Item
    from esmm.search.hits import Hits

mode_option = click.option(
    "--mode",
    type=click.Choice(["auto", "space", "similar", "footrule", "dictionary", "sis"]),
    help="How to rank.  [default: auto]",
)
_SHOWN_ITEMS, _SHOWN_META = 3, 60
_FILE_FACTS = ("folder", "format", "name", "size", "modified")
"""Every file of a folder has these, and they would crowd out the rest."""


@click.command()
@name_argument
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False))
@click.option("--text", metavar="WORDS", multiple=True, help="Words to search with.")
@click.option("--like", multiple=True, metavar="ID", help="Find more like this document.")
@click.option("--unlike", multiple=True, metavar="FILE_OR_ID", help="Find less like this.")
@pairs(
    "--weight",
    "weights",
    metavar="MODALITY=W",
    convert=float,
    help="How much a modality counts.  [default: 1]",
)
@click.option("--queries", metavar="SOURCE", help="Search with each document of a source, in turn.")
@once("--filter", metavar="QUERY", help="Only documents that match, as in 'label:dog AND year:>2019'.")
@click.option(
    "--without", metavar="WORDS", multiple=True, help="Leave out the documents that have any of these."
)
@click.option("--min-confidence", type=float, metavar="0..1", help="Leave out the hits that are less sure.")
@once("--query", metavar="DSL", help="Your own Query DSL, whose score is added.")
@once("--sort", metavar="FIELD", help="Order the matches by a field; -FIELD for descending.")
@once("--collapse", metavar="FIELD", help="Show one hit for each value of a field.")
@click.option("--facet", "facets", metavar="FIELD", multiple=True, help="Count the matches by a field.")
@once("--returns", metavar="MODALITY", help="Only documents that have this modality.")
@mode_option
@pairs("--option", "options", metavar="KEY=VALUE", help="An option of the mode.")
@click.option("-k", type=int, default=10, show_default=True, help="How many hits.")
@click.option("--offset", type=int, default=0, help="Skip this many hits.")
@click.option("--window", type=int, help="Candidates to rank and page through.  [default: 100, or k]")
@click.option("--explain", is_flag=True, help="Show what each part of the query adds to a score.")
@click.option("--dsl", is_flag=True, help="Print the Elasticsearch request instead of sending it.")
@json_option
def search(
    name: str, files: tuple[str, ...], queries: str | None, dsl: bool, as_json: bool, **options: Any
) -> None:
    """Find the documents that best match some files, words and stored documents together."""
    parts = {part: options.pop(part) for part in ("text", "like", "unlike")}
    if queries and (files or dsl or any(parts.values())):
        raise click.UsageError("--queries cannot be combined with files, --text, --like, --unlike or --dsl.")
    browses = options["filter"] is not None or any(options[each] for each in ("query", "sort", "facets"))
    if not (queries or files or parts["text"] or parts["like"] or browses):
        raise click.UsageError("Give a file, --text, --like, --filter or --queries.")
    collection = open_collection(name)
    if dsl:
        print_json(collection.request(*files, **parts, **options))
    elif not queries:
        show_hits(None, collection.search(*files, **parts, **options), as_json)
    else:
        failed = []
        for result in collection.search_many(queries, **options):
            if isinstance(result, InputError):
                failed.append(result)
            else:
                show_hits(*result, as_json)
        exit_if_any(failed)


def show_hits(query: str | None, hits: "Hits", as_json: bool = False) -> None:
    if as_json:
        print_json({"query": query, **hits.to_json()})
        return
    if query is not None:
        click.secho(f"\n{printable(query)}", bold=True)
    for note in hits.notes or ([] if hits else ["nothing matches"]):
        say(f"note: {note}")
    rows = []
    for hit in hits:
        names = list(dict.fromkeys(map(_item, sorted(hit.items, key=lambda item: not item.path))))
        items = names[:_SHOWN_ITEMS]
        more = f" +{len(names) - len(items)}" if len(names) > len(items) else ""
        meta = " ".join(f"{key}={value}" for key, value in hit.meta.items() if key not in _FILE_FACTS)
        why = ", ".join(f"{part} {share:.3g}" for part, share in hit.why.items())
        clipped = meta if len(meta) <= _SHOWN_META else meta[: _SHOWN_META - 1] + "…"
        score = f"{hit.score:7.3f}" if hit.score < 1000 else f"{hit.score:7.0f}"
        rows.append([score, f"{hit.confidence:4.0%}", hit.id, " ".join(items) + more, clipped, why])
    print_table(rows)
    for name, counts in hits.facets.items():
        click.echo(
            printable(f"{name}: " + ", ".join(f"{value} {count:,}" for value, count in counts.items()))
        )


def _item(item: "Item") -> str:
    name = Path(item.path.partition("?")[0]).name if item.path else item.modality
    if item.start is None:
        return f"{name} p.{item.page}" if item.page else name
    minutes, seconds = divmod(int(item.start), 60)
    return f"{name}@{minutes}:{seconds:02}"


COMMANDS = (search,)
