"""Metadata comes back as it went in, and filters compare it by its type."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import esmm
from esmm.search import fields
from esmm.store import generations
from esmm.store.metadata import MOST_FIELDS
from tests.samples import ids

ROWS = {
    "a": {"price": 9, "code": "007", "seen": date(2019, 5, 1), "size": {"cm": 10}, "year": 2020, "ok": True},
    "b": {
        "price": Decimal("9.9"),
        "code": "7",
        "seen": "2021-01-01T10:00:00Z",
        "size": {"cm": 100},
        "year": 999,
    },
    "c": {
        "price": Decimal(100),
        "tags": ["x", "Big Dog"],
        "year": "unknown",
        "cluster": "prod",
        "_id": "z",
        "ok": False,
    },
    "d": {"serial": 2**60 + 1, "x": 5, "seen": "2010-01-01 10:00:00"},
    "e": {"serial": 2**60},
}


def document(id, meta):
    return esmm.Document(id, vectors={"v": [1, len(id), len(meta)]}, meta=meta)


@pytest.fixture(scope="module")
def things(new_collection):
    things = new_collection()
    things.add(document(*row) for row in ROWS.items())
    return things


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ("price:>9.5", "bc"),
        ("seen:<2011-01-01", "d"),
        ("price:[9 TO 10]", "ab"),
        ("code:007", "a"),
        ("seen:>2020-01-01", "b"),
        ("size.cm:>20", "b"),
        ('tags:"Big Dog"', "c"),
        ("tags:big", ""),
        ("year:>1000", "a"),
        ("year.keyword:unknown", "c"),
        ("ok:false", "c"),
        ("meta_cluster:prod", "c"),
        (f"serial:{2**60 + 1}", "d"),
        ("NOT price:*", "de"),
        ('{"range": {"price": {"lt": 9.5}}}', "a"),
    ],
)
def test_filters(things, filter, expected):
    assert "".join(sorted(ids(things.search(vectors={"v": [1, 1, 1]}, filter=filter)))) == expected


@pytest.mark.parametrize("filter", ["cluster:prod", "x:>1", {"term": {"cluster": 1}}])
def test_a_name_that_means_two_things_is_refused(things, filter):
    with pytest.raises(esmm.UsageError, match="meta_"):
        things.search(vectors={"v": [1, 1, 1]}, filter=filter)


MIXED = {
    "a": {"price": "tbd", "private": True, "id": 2**63 + 1, "version": "1.1", "day": "2023-06-01", "size": 1},
    "b": {"price": 5, "private": "TRUE", "id": 2**63 + 2, "version": "1.10", "day": "2024-06-01T10:00:00"},
    "c": {
        "price": 9.9,
        "private": 1,
        "id": -(2**60),
        "version": "1.10.2",
        "day": "2025-01",
        "size": {"cm": 2},
    },
    "d": {"price": "150", "private": "yes", "id": 0.5, "version": "1.9.0", "day": "2022-03-31T18:30-08:00"},
    "e": {"price": 1000, "private": "No", "id": str(2**63 + 3), "name": "Steel Sword.PNG", "day": 2023},
    "f": {"price": "12 EUR", "private": False, "id": "y", "name": "cafe\u0301", "cafe\u0301": "y"},
}


@pytest.fixture(scope="module", params=["together", "forwards", "backwards"])
def mixed(new_collection, request):
    mixed, documents = new_collection(), [document(*row) for row in MIXED.items()]
    if request.param == "backwards":
        documents.reverse()
    first = len(documents) if request.param == "together" else 1
    mixed.add(documents[:first])
    mixed.search(vectors={"v": [1, 1, 1]}, filter="price:*")  # What it learns of the fields will be stale.
    mixed.add(documents[first:], refit=False)
    return mixed


MEANINGS = [
    ("price:>100", "de"),
    ("price:<100", "bc"),
    ("NOT price:>100", "abcf"),
    ("price:9.90", "c"),
    ('price:(tbd OR "12 EUR" OR 150)', "adf"),
    ({"range": {"price": {"gte": "9.9", "lt": 1000, "boost": 2}}}, "cd"),
    ({"range": {"price": {"from": 5, "to": 150, "include_lower": False}}}, "cd"),
    ({"terms": {"price": [5.0, "tbd", "1000"]}}, "abe"),
    ({"match": {"price": {"query": 150}}}, "d"),
    ({"multi_match": {"query": "tbd", "fields": ["price^2", "id"]}}, "a"),
    ({"query_string": {"query": "5 OR tbd", "default_field": "price"}}, "ab"),
    ({"constant_score": {"filter": {"prefix": {"price": "1"}}}}, "def"),
    ("price.keyword:>5", "ac"),
    ("NOT private:true", "ef"),
    ("NOT private:1", "ef"),
    ("private:no", "ef"),
    ({"bool": {"must_not": {"term": {"private": True}}}}, "ef"),
    ("id:1", ""),
    (f"id:{2**63 + 1}", "a"),
    (f"id:>{2**63 + 1}", "be"),
    (f"id:<{2**63 + 2}", "acd"),
    ("version:1.10", "b"),
    ("version:1.1", "a"),
    ("version:>1.9.0", "c"),
    ("day:<=2023", "ade"),
    ("day:>2024", "c"),
    ("day:2024", "b"),
    ("day:[2023-06 TO 2024-06]", "ab"),
    ("day:<=2022-03-31", "d"),
    ('day:<"2022-04-01T00:00:00Z"', ""),
    ("day:<now-1d AND day:>=2024-06-01", "bc"),
    ("name:*sword*", "e"),
    ("name:steel*", ""),
    ("name:/S.*G/ OR name:caf\u00e8~1", "ef"),
    ("name:caf\u00e9 AND caf\u00e9:y", "f"),
    ({"term": {"name": "cafe\u0301"}}, "f"),
    ("size:1 OR size.cm:2", "ac"),
    ("_exists_:size", "ac"),
    ("siz*:2", "c"),
]


def test_a_value_means_the_same_whatever_came_before_it(mixed):
    def found(filter):
        return "".join(sorted(ids(mixed.search(vectors={"v": [1, 1, 1]}, filter=filter))))

    assert [(filter, found(filter)) for filter, _ in MEANINGS] == MEANINGS


@pytest.mark.parametrize("filter", ["price:>$100", "price:>1,000", "seen:<2023-13-01", "seen:>20230101"])
def test_a_bound_that_would_be_compared_as_text_is_refused(things, filter):
    with pytest.raises(esmm.UsageError, match="cannot be compared"):
        things.search(vectors={"v": [1, 1, 1]}, filter=filter)


def test_an_application_finds_the_commonest_kind_under_the_plain_name(things, client):
    reply = client.search(
        index=f"esmm-{things.name}",
        query={"range": {"price": {"gt": 9.5}}},
        aggs={"most": {"max": {"field": "price"}}, "tags": {"terms": {"field": "tags"}}},
    )
    assert reply["hits"]["total"]["value"] == 2
    assert repr(client.get(index=f"esmm-{things.name}", id="a")["_source"]["year"]) == "2020"
    assert reply["aggregations"]["most"]["value"] == 100
    assert len(reply["aggregations"]["tags"]["buckets"]) == 2
    types = things.status()["fields"]
    assert [types[name] for name in ("serial", "seen", "ok", "code")] == [
        "long",
        "date",
        "boolean",
        "keyword",
    ]


def test_sorting_and_counting_take_every_kind(mixed, client):
    live = generations.live(mixed.namespace)
    reply = client.search(
        index=f"esmm-{mixed.name}",
        sort=fields.sort_by(live, "-price"),
        aggs={"n": fields.facet(live, "price")},
    )
    assert "".join(hit["_id"] for hit in reply["hits"]["hits"]) == "edcbaf"
    counts = fields.facet_counts(reply["aggregations"]["n"])
    assert set(map(str, counts)) == {str(meta["price"]) for meta in MIXED.values()}


def test_a_word_that_joins_numbers_later_can_be_found(collection):
    collection.add(document(str(n), {"size": n}) for n in range(12))
    collection.add(document("large", {"size": "XL"}))
    assert ids(collection.search(like="0", filter="size.keyword:XL")) == ["large"]
    assert ids(collection.search(like="0", filter="size:XL")) == ["large"]


def test_thousands_of_keys(collection):
    report = collection.add(
        document(str(n), {"shared": n, **{f"k{n}.{m}": m for m in range(100)}}) for n in range(30)
    )
    assert (report.added, report.failed) == (30, [])
    assert len(collection.status()["fields"]) == MOST_FIELDS
    assert len(collection.search(vectors={"v": [1, 1, 1]}, filter="shared:29")[0].meta) == 101


KEYS = st.sampled_from(
    ["a", "a.b", "b", "", ".", " ", "x", "_id", "items", "a..b", "keyword", "*"]
) | st.text(max_size=4)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8)
    | st.sampled_from(["2020-01-01", "2020-13-45", "NaN", "1e999", "é" * 40_000])
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)


@pytest.fixture(scope="module")
def anything(new_collection):
    anything = new_collection()
    anything.add([document("first", {})])
    return anything


@settings(max_examples=25)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=6))
def test_any_metadata_is_stored_whole(anything, metas):
    assert anything.add([document(str(n), meta) for n, meta in enumerate(metas)], refit=False).failed == []
    assert [anything.get(str(n)).meta for n in range(len(metas))] == metas
