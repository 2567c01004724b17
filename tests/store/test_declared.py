"""An index's mapping comes with it, and other sources can be given one."""

import json

import pytest

import esmm
from tests.samples import ids

DEFINITION = {
    "settings": {"analysis": {"analyzer": {"codes": {"tokenizer": "standard"}}}},
    "mappings": {
        "properties": {
            "v": {"type": "dense_vector", "dims": 3},
            "about": {"type": "text", "copy_to": "everything"},
            "everything": {"type": "text"},
            "part": {"type": "text", "analyzer": "codes", "fields": {"raw": {"type": "keyword"}}},
            "place": {"type": "geo_point"},
            "x": {"type": "integer"},
            "variants": {
                "type": "nested",
                "properties": {"color": {"type": "keyword"}, "size": {"type": "keyword"}},
            },
        }
    },
}
ROWS = {
    "a": {
        "about": "A red Sofa",
        "part": "AB-1",
        "place": [2.35, 48.85],
        "x": 1,
        "variants": ["red S", "blue L"],
    },
    "b": {"about": "Sofa bed", "part": "ab-2", "place": "41.9,12.5", "x": 2, "variants": ["red L", "red S"]},
    "c": {"about": "A rug", "part": "ab", "place": {"lat": 48.86, "lon": 2.3}, "x": 3, "variants": []},
}
METAS = {
    id: row
    | {"variants": [dict(zip(["color", "size"], each.split(), strict=True)) for each in row["variants"]]}
    for id, row in ROWS.items()
}
RED_AND_LARGE = {"bool": {"filter": [{"term": {"variants.color": "red"}}, {"term": {"variants.size": "L"}}]}}


def found(collection, filter):
    return "".join(sorted(ids(collection.search(vectors={"v": [1, 1, 1]}, filter=filter))))


@pytest.fixture(scope="module")
def shop(new_collection, client):
    shop = new_collection()
    client.indices.create(index=shop.name, **DEFINITION)
    try:
        for n, (id, meta) in enumerate(METAS.items()):
            client.index(index=shop.name, id=id, document=meta | {"v": [1, n, 2]}, refresh=True)
        assert shop.add(f"es:{shop.name}", fields={"v": "v"}).added == 3
        yield shop
    finally:
        client.indices.delete(index=shop.name)


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"match": {"about": "sofa"}}, "ab"),
        ('everything:"red sofa"', "a"),
        ("part:AB OR part.raw:ab", "ac"),
        ({"geo_distance": {"distance": "20km", "place": {"lat": 48.85, "lon": 2.35}}}, "ac"),
        ("meta_x:>1", "bc"),
        ({"nested": {"path": "variants", "query": RED_AND_LARGE}}, "b"),
        ("variants.color:red AND variants.size:L", "b"),
        ("variants.color:(green OR blue) AND about:sofa AND variants.size:L", "a"),
        ("NOT variants.color:blue", "bc"),
        ("_exists_:variants", "ab"),
    ],
)
def test_fields_work_as_they_did_in_the_source(shop, filter, expected):
    assert found(shop, filter) == expected


def test_a_second_run_changes_nothing(shop):
    report = shop.add(f"es:{shop.name}", fields={"v": "v"})
    assert (report.unchanged, report.fitted) == (3, False)


def test_an_unknown_field_of_a_nested_object_is_an_error(shop):
    with pytest.raises(esmm.UsageError, match=r"no field 'variants\.colour'"):
        found(shop, {"nested": {"path": "variants", "query": {"term": {"variants.colour": "red"}}}})


def test_a_mapping_can_be_given_and_is_remembered(collection, tmp_path):
    file = tmp_path / "mapping.json"
    file.write_text(json.dumps(DEFINITION), encoding="utf-8-sig")
    first, *others = (
        esmm.Document(id, vectors={"v": [1, 2, 3]}, meta=meta | {"n": id}) for id, meta in METAS.items()
    )
    collection.add(first, mapping=file)
    collection.add(others)
    assert found(collection, "about:sofa AND variants.size:L AND variants.color:red AND n:b") == "b"
    table = tmp_path / "later.csv"
    table.write_text("id,text,part\ne,a word,1.10\n")
    collection.add(table, refit=False)
    assert collection.get("e").meta["part"] == "1.10"
    [failure] = collection.add(esmm.Document("d", vectors={"v": [1, 2, 3]}, meta={"x": "many"})).failed
    assert "meta_x" in failure.reason


@pytest.mark.parametrize("mapping", [{"title": "text"}, {"properties": {"title": "text"}}, "absent.json"])
def test_what_is_no_mapping_is_refused(collection, mapping):
    with pytest.raises(esmm.UsageError, match=r"looks like|absent\.json"):
        collection.add([], mapping=mapping)
