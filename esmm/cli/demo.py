"""`esmm demo`."""

import shlex

import click

from esmm.cli.common import exit_if_any, json_option, open_collection, say
from esmm.cli.searching import show_hits


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Build a small generated collection, and search its 3-D models with a sound."""
    from esmm.demo import generate
    from esmm.folders import data_folder

    collection = open_collection("demo")
    folder = data_folder() / "demo"
    manifest = folder / "things" / "manifest.csv"
    sound = folder / "ding.wav"
    if not sound.exists():
        generate(folder)
    say(f"Indexing balls, bells, boxes and rings from {manifest.parent}")
    exit_if_any(collection.add(manifest, source_name="demo", preset="classic").failed)
    say("To browse them, run `esmm serve`. Here, a new sound of a bell finds 3-D models:")
    say(f"$ esmm search demo {shlex.quote(str(sound))} --returns mesh -k 8")
    show_hits(None, collection.search(sound, returns="mesh", k=8), as_json)
