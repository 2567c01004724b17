"""The worked example of docs/applications.md, on some of the products."""

import io
import json
import re
import shlex
import tarfile
from collections import Counter

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from tests.data import DATA, ROOT, needs_data

pytestmark = [needs_data, pytest.mark.slow]

KEYWORD = {"type": "keyword"}
PROPERTIES = {
    "title": {"type": "text"},
    "colour": {"type": "text", "fields": {"raw": KEYWORD}},
    "type": KEYWORD,
    "gender": KEYWORD,
    "photo": KEYWORD,
    "in_stock": {"type": "boolean"},
}


@pytest.fixture
def products(collection, client, tmp_path):
    """The shop's own index, which has the first 300 photos of the archive."""
    rows = {
        row["image"]: row
        for row in map(json.loads, (DATA / "products/manifest.jsonl").read_text().splitlines())
    }
    products = {}
    with tarfile.open(DATA / "products/images.tar.xz", "r|xz") as archive:
        for member in archive:
            if (row := rows.get(member.name.removeprefix("./"))) and len(products) < 300:
                photo = tmp_path / f"{row['id']}.jpg"
                photo.write_bytes(archive.extractfile(member).read())
                kept = {name: row[name] for name in PROPERTIES.keys() & row.keys()}
                products[row["id"]] = kept | {"photo": str(photo), "in_stock": True}
            elif len(products) == 300:
                break
    client.indices.create(index=collection.name, mappings={"properties": PROPERTIES})
    operations = [line for id, product in products.items() for line in ({"index": {"_id": id}}, product)]
    client.bulk(index=collection.name, operations=operations, refresh=True)
    yield products
    client.indices.delete(index=collection.name)


def snapshot_of(path):
    file, picture = io.BytesIO(), Image.open(path)
    picture.crop((2, 1, picture.width - 1, picture.height - 2)).save(file, "JPEG", quality=60)
    return {"photo": ("blob", file.getvalue())}


def test_from_a_product_index_to_photo_search(collection, products, run):
    page = (ROOT / "docs/applications.md").read_text("utf-8")
    page = re.sub(r"""(?<=index )shop|(?<=")shop(?=")|(?<=es:)products""", collection.name, page)
    run(*shlex.split(re.search(r"\$ esmm (.*)", page)[1]), "--preset", "classic")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], module := {})

    def search(files=None, **form):
        reply = service.post("/search", files=files, data=form)
        assert reply.status_code == 200, reply.text
        return [hit["id"] for hit in reply.json()["hits"]], reply.json()["facets"]

    with TestClient(module["app"]) as service:
        some = list(products)[::30]
        firsts = [
            search(snapshot_of(products[id]["photo"]), words=products[id]["colour"])[0][0] for id in some
        ]
        assert sum(first == id for first, id in zip(firsts, some, strict=True)) >= 9

        found, facets = search(words="shirt", gender="Men")
        matching = {
            id: product
            for id, product in products.items()
            if product["gender"] == "Men" and re.search(r"\bshirts?\b", product["title"], re.IGNORECASE)
        }
        assert set(found) <= matching.keys()
        assert facets["colour"] == Counter(product["colour"] for product in matching.values())

        assert service.post(f"/sold-out/{found[0]}").status_code == 200
        assert found[0] not in search(words="shirt", gender="Men")[0]
        assert service.post("/search", files={"photo": ("blob", b"\x00\x01")}).status_code == 400
