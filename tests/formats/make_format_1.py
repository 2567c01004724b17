"""Writes format-1/: what the esmm of commit 5dbaa32 stores in a cluster, and an export of it.

    PYTHONPATH=CHECKOUT_OF_5dbaa32 python tests/formats/make_format_1.py

The chunks of the models are left empty. They take megabytes, and no later esmm reads them.
"""

import gzip
import json
import secrets
import shutil
import tempfile
import wave
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw

import esmm
from esmm.store.generations import FORMAT

OUTPUT = Path(__file__).parent / "format-1"
COLOURS = {"red": (220, 30, 30), "green": (30, 180, 60), "blue": (40, 70, 220)}


def picture(path, colour, size):
    image = Image.new("RGB", (64, 48), "white")
    ImageDraw.Draw(image).ellipse([8, 4, 8 + size, 4 + size], COLOURS[colour])
    image.save(path)
    return path


def sound(path, hertz, seconds):
    times = np.arange(8000 * seconds) / 8000
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(
            (9000 * np.sin(2 * np.pi * hertz * times * (1 + times / 99))).astype("<i2").tobytes()
        )


def vector_documents(count):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(3, 14))
    for n in range(count):
        row = centres[n % 3] + rng.normal(size=14)
        meta = {"label": f"c{n % 3}", "n": n}
        yield esmm.Document(f"v{n}", vectors={"a": row[:8], "b": row[8:]}, meta=meta)


def default(collection, folder):
    """A folder, a manifest and a program as sources; a former generation; a document written since the fit."""
    things = folder / "things"
    things.mkdir()
    picture(things / "red ball.png", "red", 30)
    sound(things / "red ball.wav", 440, 1)
    sound(things / "long siren.wav", 300, 70)
    trimesh.creation.box((1, 2, 3)).export(things / "crate.ply")
    (things / "café menu.txt").write_text("Espresso, crêpes and lemon tart", "utf-8")
    picture(things / "left out.png", "blue", 10)
    for colour in COLOURS:
        picture(folder / f"{colour}.png", colour, 40)
    (folder / "shop.csv").write_text(
        "id,image,text,price,sold,day,code\n"
        "sku-1,red.png,red lamp XK-4471,9.5,true,2023-04-05,007\n"
        "sku-2,green.png,green lamp,150,false,2024-01-31,1.10\n"
        "sku-3,blue.png,blue chair,20,true,2022-12-01,A1\n"
    )
    meta = {"tags": ["new", "sale"], "maker": {"name": "Åsa", "since": 1999}, "big": 2**60 + 1, "none": None}
    album = esmm.Document(
        "album", image=[folder / "red.png", folder / "green.png"], text="two balls", meta=meta
    )
    collection.add(things, exclude="left*", learn_from=None)
    collection.add(folder / "shop.csv", refit=False)
    collection.add([album, *vector_documents(3)], source_name="program", refit=False)
    collection.fit(learn_from="label")
    collection.add(esmm.Document("late", text="a wooden chair"), refit=False)
    export = folder / "export.jsonl"
    collection.export(export)
    write("export.jsonl", export.read_text("utf-8"))


def paper(collection, folder):
    collection.add(vector_documents(24))
    collection.fit(method="paper", options={"k": 4, "l": 3}, shards=2, replicas=0)


def sis(collection, folder):
    documents = [
        esmm.Document(
            f"{colour}-{n}", image=picture(folder / f"{colour}-{n}.png", colour, 25 + 5 * n), text=colour
        )
        for colour in ("red", "blue")
        for n in range(4)
    ]
    options = {"sis.name.crimson": "red-0"}
    collection.add(documents, sis=True, descriptors={"image": "cedd"}, options=options)


def neural(collection, folder):
    documents = [
        esmm.Document("red", image=picture(folder / "red.png", "red", 40), text="a red circle"),
        esmm.Document("blue", image=picture(folder / "blue.png", "blue", 40)),
        esmm.Document("note", text="heavy rain"),
    ]
    collection.add(documents, preset="neural")


def dump(collection):
    """Each index's definition and documents, with NAME for the collection's name."""
    client, indices = collection.client, {}
    client.indices.refresh(index=f"esmm-{collection.name}.*")
    for index, definition in client.indices.get(index=f"esmm-{collection.name}.*").items():
        chosen = ("codec", "mapping", "number_of_shards", "query")
        settings = {key: value for key, value in definition["settings"]["index"].items() if key in chosen}
        hits = client.search(index=index, size=1000)["hits"]["hits"]
        documents = {hit["_id"]: hit["_source"] for hit in hits}
        for document in documents.values():
            if "data" in document:
                document["data"] = ""
        indices[index] = {"definition": definition | {"settings": settings}, "documents": documents}
    return json.dumps(indices, sort_keys=True).replace(collection.name, "NAME")


def write(name, text):
    (OUTPUT / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    assert FORMAT == 1, "run this with the esmm of commit 5dbaa32"
    OUTPUT.mkdir(exist_ok=True)
    for fill in (default, paper, sis, neural):
        collection, folder = esmm.Collection(f"test-{secrets.token_hex(4)}", jobs=1), Path(tempfile.mkdtemp())
        try:
            fill(collection, folder)
            write(f"{fill.__name__}.json", dump(collection))
        finally:
            collection.drop()
            shutil.rmtree(folder)
