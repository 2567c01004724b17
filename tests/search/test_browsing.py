"""Facets, sorting, collapsing, a filter alone, and the application's own query."""

import json

import pytest

import esmm
from tests.samples import ids

PRODUCTS = [
    esmm.Document(
        f"{colour}-{thing}-{n}",
        text=f"{colour} {thing}",
        meta={"type": thing, "brand": f"b{n % 3}", "price": n},
    )
    for colour in ("red", "blue")
    for thing, count in (("sofa", 6), ("rug", 9))
    for n in range(count)
]


@pytest.fixture(scope="module")
def shop(new_collection):
    shop = new_collection()
    shop.add(PRODUCTS)
    return shop


def test_facets_count_the_documents_that_have_all_the_words(shop):
    hits = shop.search(text="red sofa", facets=["type", "brand"], k=3)
    assert hits.facets == {"type": {"sofa": 6}, "brand": {"b0": 2, "b1": 2, "b2": 2}}
    assert hits.total == 6
    assert shop.search(text="red sofa", facets="brand", filter="price:<2").facets == {
        "brand": {"b0": 1, "b1": 1}
    }


def test_facets_count_the_candidates_if_none_has_all_the_words(shop):
    hits = shop.search(text="sofa rug", facets="type")
    assert (hits.facets, hits.total) == ({"type": {"rug": 18, "sofa": 12}}, 30)


def test_a_filter_alone_is_a_search(shop):
    hits = shop.search(filter="type:rug AND price:>6", sort="-price")
    assert (ids(hits), hits.total) == (["blue-rug-8", "red-rug-8", "blue-rug-7", "red-rug-7"], 4)
    assert shop.search(filter="type:rug", offset=200) == []
    with pytest.raises(esmm.UsageError, match="query is empty"):
        shop.search()


def test_sorting_takes_only_the_matches(shop):
    assert ids(shop.search(text="red sofa", sort="-price", k=30)) == [
        f"red-sofa-{n}" for n in reversed(range(6))
    ]


def test_collapsing_keeps_the_best_hit_of_each_value(shop):
    hits = shop.search(text="red sofa", collapse="brand")
    assert sorted(hit.meta["brand"] for hit in hits) == ["b0", "b1", "b2"]
    assert all(hit.id.startswith("red-sofa") for hit in hits)


def test_the_applications_query_adds_its_score_and_its_candidates(shop):
    promoted = {"constant_score": {"filter": {"term": {"_id": "blue-rug-3"}}, "boost": 100}}
    hit = shop.search(text="red sofa", query=promoted, explain=True)[0]
    assert (hit.id, hit.why["query"]) == ("blue-rug-3", 100)
    assert ids(shop.search(query=promoted)) == ["blue-rug-3"]
    assert "blue-rug-3" not in ids(shop.search(text="sofa", query=promoted, filter="type:sofa", k=30))


def test_the_command_line_has_them_all(shop, run):
    arguments = ["--text", "sofa", "--without", "blue", "--sort", "price", "--facet", "brand", "-k", 2]
    assert "brand: b0 2, b1 2, b2 2" in run("search", shop.name, *arguments).stdout
    result = json.loads(run("search", shop.name, *arguments, "--json").stdout)
    assert ([hit["id"] for hit in result["hits"]], result["total"]) == (["red-sofa-0", "red-sofa-1"], 6)
