"""The commands that look after collections."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from esmm.cli.common import (
    exit_if_any,
    json_option,
    name_argument,
    open_collection,
    print_json,
    print_table,
    urls,
    worker_options,
)
from esmm.cli.indexing import describing_options, learning_options
from esmm.errors import InputError, NotFoundError

_WEAK_LINK = 0.1


@click.command()
@name_argument
@json_option
def status(name: str, as_json: bool) -> None:
    """Show what a collection holds, how its modalities are linked, and whether a refit is due."""
    state = open_collection(name).status()
    if as_json:
        print_json(state)
        return
    having = ", ".join(f"{count:,} with {modality}" for modality, count in state["modalities"].items())
    rows = [
        ("cluster", state["cluster"]),
        ("documents", f"{state['documents']:,}" + (having and f" ({having})")),
    ]
    for modality, descriptor in state["descriptors"].items():
        count = (
            f"{state['items'][modality]:,} items"
            if modality in state["items"]
            else "made from other files or their names"
        )
        rows.append(
            (modality, f"{count}, described by {descriptor}" if descriptor else f"{count}, your own vectors")
        )
    for link in state["links"]:
        rows.append((" and ".join(link["between"]), _in_words(link)))
    model = f"generation {state['generation']}, fitted to {state['fitted_on']:,} documents on {state['built'][:10]}"
    rows.append(
        ("model", model + ("" if state["method"] == "default" else f", by the {state['method']} method"))
    )
    rows.append(("refit", f"due, because {state['refit_due']}" if state["refit_due"] else "not due"))
    if state["visual_words"]:
        rows.append(("visual words", ", ".join(state["visual_words"])))
    rows.append(("fields", ", ".join(state["fields"]) or "none"))
    print_table(rows)


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the cluster's collections."""
    from esmm.store.connection import Cluster, Refusal, connect
    from esmm.store.layout import Namespace, collection_names
    from esmm.store.reading import PartialAnswer, counts, of_live

    cluster = Cluster(connect(urls()))
    rows: list[dict[str, Any]] = []
    failed = []
    for name in collection_names(cluster):
        try:
            held = of_live(Namespace(cluster, name), partial(counts, patience=0.2))
        except NotFoundError:  # It was dropped just now.
            continue
        except (Refusal, PartialAnswer) as error:
            failed.append(InputError(name, str(error)))
        else:
            rows.append({"name": name, "documents": held.documents, "items": held.items})
    if as_json:
        print_json(rows)
    elif rows:
        print_table(
            ([row["name"], f"{row['documents']:,}", _counted(row["items"])] for row in rows),
            heading=("name", "documents", "items"),
        )
    exit_if_any(failed)


@click.command()
@name_argument
@describing_options
@worker_options
@learning_options
@json_option
def fit(name: str, jobs: int | None, scheduler: str | None, as_json: bool, **learning: Any) -> None:
    """Fit a new model to what the cluster holds, and switch to it. Searches and writes go on meanwhile."""
    collection = open_collection(name, jobs, scheduler)
    collection.fit(**learning)
    _report_generation(collection.status(), as_json)


@click.command()
@name_argument
@json_option
def rollback(name: str, as_json: bool) -> None:
    """Return to the model before the last fit, keeping every document."""
    collection = open_collection(name)
    collection.rollback()
    _report_generation(collection.status(), as_json)


@click.command()
@name_argument
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def delete(name: str, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove documents from a collection. Their files are not touched."""
    deleted = set(open_collection(name).delete(ids))
    failed = [InputError(id, f"{name} has no such document") for id in ids if id not in deleted]
    if as_json:
        print_json({"removed": len(deleted), "failed": [failure.to_json() for failure in failed]})
    else:
        click.echo(f"{len(deleted):,} removed")
    exit_if_any(failed)


@click.command()
@name_argument
@click.option("--yes", is_flag=True, help="Do not ask first.")
def drop(name: str, yes: bool) -> None:
    """Delete a collection and its models. Its files are not touched."""
    collection = open_collection(name)
    if not yes:
        click.confirm(f"Delete {name} from {collection.namespace.cluster.url}?", abort=True, err=True)
    collection.drop()
    click.echo(f"Dropped {name}")


@click.command()
@name_argument
@click.argument("file", metavar="FILE.jsonl", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def export(name: str, file: Path, as_json: bool) -> None:
    """Write every document to a file, which `index` reads back whole without the media."""
    count = open_collection(name).export(file)
    if as_json:
        print_json({"documents": count})
    else:
        click.echo(f"Wrote {count:,} documents to {file}")


@click.command()
@json_option
def descriptors(as_json: bool) -> None:
    """List the descriptors that are installed, and the files that they read."""
    from esmm.descriptors.registry import BUILT_IN, available

    found = available()
    if as_json:
        print_json(found)
        return
    columns = ("name", "modality", "version")
    rows = [
        [*(each[column] or "" for column in columns), each["problem"] or each["summary"]] for each in found
    ]
    print_table(sorted(rows, key=lambda row: (row[1], row[0])), heading=(*columns, ""))
    endings = {modality: " ".join(files) for modality, files in BUILT_IN.items()}
    endings |= {each["modality"]: " ".join(each["endings"]) for each in found if each["endings"]}
    click.echo()
    print_table(sorted(endings.items()), heading=("modality", "files"))


@click.command()
@name_argument
@click.option("--kibana-url", metavar="URL", help="Import into this Kibana.")
@click.option("--out", type=click.File("w", encoding="utf-8"), help="Write the saved objects to this file.")
def kibana(name: str, kibana_url: str | None, out: Any) -> None:
    """Make a Kibana data view, saved search and dashboard. Without options, they go to standard output."""
    from esmm.kibana import import_into, saved_objects

    if kibana_url and out:
        raise click.UsageError("Give --kibana-url or --out, not both.")
    objects = saved_objects(name, list(open_collection(name).status()["fields"]))
    if kibana_url:
        click.echo(import_into(kibana_url, objects))
    else:
        (out or sys.stdout).write(objects)


def _in_words(link: dict[str, Any]) -> str:
    """Whether one modality can find the other. The strength is a correlation, and says nothing of how well."""
    if link["joint"]:
        return "find each other, because one pretrained model describes both"
    if not link["strength"]:
        return "do not find each other, because too few documents link them"
    if link["strength"] < _WEAK_LINK:
        return "are only weakly linked by the documents that have both"
    return "find each other through the documents that have both"


def _counted(items: Any) -> str:
    return ", ".join(f"{count:,} {modality}" for modality, count in items.items())


def _report_generation(state: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(state)
    else:
        click.echo(
            f"{state['name']} is at generation {state['generation']}, with {state['documents']:,} documents"
        )


COMMANDS = (status, list_, fit, rollback, delete, drop, export, descriptors, kibana)
