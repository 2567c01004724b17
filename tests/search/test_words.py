"""Words work as in a search engine."""

import pytest

import esmm
from tests.samples import ids, picture

TEXTS = {
    "chair": "chair",
    "oak": "oak dining chair with a woven seat",
    "office": "black office chair on wheels",
    "apart": "table for the garden, painted red, with an oak top and steel legs",
    "together": "garden table, painted red, with an oak top and legs of steel",
    "lamppost": "iron lamppost",
    "two words": "bird bath in stone",
    "battery": "rechargeable battery pack",
    "who": "The Who",
    "SKU-0042": "spare hinge",
    "hinge": "hinge 0042 of a large door, in brass",
} | {f"filler-{n}": f"{colour} cushion number {n}" for n, colour in enumerate(["red", "black", "green"] * 10)}


@pytest.fixture(scope="module")
def shop(new_collection, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for seed, name in enumerate(["default_tool_steelsword", "DSC04821", "DSC04822", "colored_wall"]):
        picture(folder / f"{name}.png", seed)
    shop = new_collection(jobs=1)
    shop.add([esmm.Document(id, text=text) for id, text in TEXTS.items()])
    shop.add(folder, source_name="files")
    return shop


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("black chair", "office"),
        ("garden table", "together"),
        ("dining cha", "oak"),
        ("batter", "battery"),
        ("sword", "files/default_tool_steelsword"),
        ("lamp post", "lamppost"),
        ("birdbath", "two words"),
        ("the who", "who"),
        ("DSC04821", "files/DSC04821"),
        ("dsc04822.PNG", "files/DSC04822"),
        ("SKU-0042", "SKU-0042"),
    ],
)
def test_what_comes_first(shop, text, first):
    assert shop.search(text=text)[0].id == first


def test_a_rare_word_counts_for_more_than_a_common_one(shop):
    assert shop.search(text="red battery")[0].id == "battery"


def test_a_word_is_not_found_in_the_ending_of_another(shop):
    assert "files/colored_wall" not in [
        hit.id for hit in shop.search(text="red", k=50, explain=True) if "word red" in hit.why
    ]


def test_a_typo_is_mended_and_named(shop):
    hits = shop.search(text="chiar", k=3)
    assert set(ids(hits)) == {"chair", "oak", "office"}
    assert hits.corrections == {"chiar": "chair"}
    assert hits.notes == ['no document has "chiar", so "chair" was searched for too']


def test_a_title_that_equals_the_word_is_no_copy(shop):
    hit = shop.search(text="oak dining chair with a woven seat", explain=True)[0]
    assert hit.id == "oak" and hit.score < 200 and "same item" not in hit.why


def test_without_leaves_documents_out_and_is_never_syntax(shop):
    assert set(ids(shop.search(text="chair", without="Offices", k=2))) == {"chair", "oak"}
    assert "office" not in ids(shop.search(text="black chair", without=["wheels", 'a:(b OR "'], k=50))
    assert shop.search(text="chair -office AND (", k=1)[0].id == "office"


@pytest.mark.parametrize("text", ["red garden tabel", "sword", "black cha", "SKU-0042"])
def test_the_explained_shares_add_up(shop, text):
    for hit in shop.search(text=text, explain=True):
        assert sum(hit.why.values()) == pytest.approx(hit.score, rel=1e-4)


def test_confidence_parts_what_is_there_from_what_is_not(shop):
    assert shop.search(text="office chair")[0].confidence > 0.9
    assert shop.search(text="green lawn mower")
    assert shop.search(text="green lawn mower", min_confidence=0.5) == []
    everything, sure = (shop.search(text="black chair", k=40, min_confidence=least) for least in (0, 0.5))
    assert ids(sure) == [hit.id for hit in everything if hit.confidence >= 0.5]


def test_the_note_about_unknown_words_follows_later_additions(collection):
    collection.add(esmm.Document(id, text=text) for id, text in TEXTS.items())
    assert collection.search(text="chain").corrections == {"chain": "chair"}
    collection.add(esmm.Document("late", text="brass chain"), refit=False)
    hits = collection.search(text="chain")
    assert (hits[0].id, hits.notes, hits.corrections) == ("late", [], {})
    assert collection.search(text="brass chain", filter="_id:hinge").notes == [
        'no document that passes the filter has "chain"'
    ]


def test_a_long_query_stays_within_the_limit_on_clauses(shop, client):
    text = " ".join(f"word{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(31)) + " battery"
    body = str(shop.request(text=text)["body"])
    assert sum(body.count(f"'{kind}':") for kind in ("term", "prefix", "match_phrase")) + 4 * 32 < 1024
    assert shop.search(text=text)[0].id == shop.search(text=text * 20)[0].id == "battery"
