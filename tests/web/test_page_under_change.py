"""The page while its collection changes, its server goes away and its sign-in expires, in both browsers."""

import shutil
from functools import partial

import pytest

import esmm
from tests.web import tabs

pytestmark = pytest.mark.slow

TOKEN = "a token of enough length"
PLAYING = "it.style.getPropertyValue('--played') > 0"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def new_tab(request, tmp_path_factory):
    if request.param == "chromium":
        yield partial(tabs.Chromium, request.getfixturevalue("browser"))
    else:
        with tabs.firefox(tmp_path_factory.mktemp("profile")) as command:
            yield partial(tabs.Firefox, command)


@pytest.fixture
def tab(new_tab):
    tab = new_tab()
    yield tab
    errors = tab.js("sessionStorage.errors")
    tab.close()
    assert not errors


def notes(numbers, text="bell", **meta):
    return [esmm.Document(f"n{n:03}", text=f"{text} {'tin ' * (n % 9)}", meta=meta) for n in numbers]


def test_enter_shows_the_collection_as_it_is_now(tab, serve, collection, demo_files):
    collection.add(notes(range(3), kind="bell"))
    tab.goto(f"{serve(collection).root}?q=zebra")
    tab.reads("#message", "No results")
    stripes = partial(esmm.Document, text="zebra", meta={"kind": "animal"})
    collection.add([stripes("z1"), stripes("z2", audio=demo_files / "ding.wav")], refit=False)
    tab.search("zebra")
    assert {"z1", "z2"} <= set(tab.shown())
    tab.reads("#returns", "Sounds")
    tab.reads("#filters", "animal")
    collection.delete("z1")
    tab.press("Enter")
    tab.until("!document.querySelector('[data-id=z1]')")
    assert "z2" in tab.shown()


def test_paging_neither_repeats_nor_skips_and_back_returns_to_the_place(tab, serve, collection):
    collection.add(notes(range(0, 400, 2)))
    tab.goto(f"{serve(collection).root}?q=bell")
    assert len(tab.shown()) == 40
    tab.click("#more")
    assert len(tab.shown()) == 80
    collection.add(notes(range(1, 120, 2)), refit=False)
    while tab.all("#more", "!it.hidden") == [True]:
        tab.click("#more")
        listed = tab.shown()
    assert len(listed) == len(set(listed)) == 260
    tab.reads("#summary", "260 results")

    card = f"[data-id={listed[100]}]"
    tab.js(f"document.querySelector('{card} .open').focus()")
    scroll = tab.js("scrollY")
    tab.press("+")
    tab.wait_for(".part.wanted")
    assert len(tab.shown()) == 40
    tab.js("history.back()")
    tab.wait_for(f"{card} .open", "it === document.activeElement")
    assert (len(tab.shown()), tab.js("scrollY")) == (260, scroll)


def test_a_day_is_as_written_and_erasing_it_ends_the_filter(tab, serve, collection):
    days = {"march": "2022-03-31T18:30-08:00", "april": "2022-04-01T01:00+09:00"}
    collection.add(esmm.Document(id, text="bell", meta={"taken": day}) for id, day in days.items())
    tab.goto(serve(collection).root)
    tab.click("[name='max.taken']", at=0.12)
    tab.type("03312022")
    tab.reads("#filter-count, #clear-filters", "Clear")
    assert tab.shown() == ["march"]
    tab.press("Backspace")
    tab.until("!location.search.includes('taken')")
    assert len(tab.shown()) == 2


def test_an_outage_of_the_cluster_is_named_and_the_page_recovers(tab, serve, things, demo_files, proxy):
    api = serve(things, cluster=proxy.client, media=[demo_files])
    tab.goto(f"{api.root}?returns=mesh&where=modalities:audio")
    first, second, *_ = tab.shown()
    proxy.handle = lambda request: None
    tab.click(f"[data-id={first}] .play")
    tab.click(f"[data-id={second}] .title")
    tab.reads("#toasts", "Elasticsearch cannot answer")
    tab.reads(".hint", "Elasticsearch cannot answer")

    proxy.handle = proxy.forward
    tab.click(".hint button")
    tab.reads(".hint", "Drag to turn")
    tab.click("#detail [title=Close]")
    tab.click(f"[data-id={first}] .play")
    tab.wait_for(f"[data-id={first}] .play", PLAYING)

    proxy.handle = lambda request: None
    tab.search("bell")
    tab.reads("#message", "Elasticsearch cannot answer")
    proxy.handle = proxy.forward
    assert tab.shown()[0].startswith("bell")


def test_after_a_restart_the_page_asks_for_the_token_and_carries_on(tab, serve, things, demo_files, tmp_path):
    api = serve(things, media=[demo_files], token=TOKEN)
    words = tmp_path / "words.txt"
    words.write_text("wooden box")

    def sign_in():
        tab.wait_for("#token", "it === document.activeElement")
        tab.press(*TOKEN, "Enter")

    tab.goto(f"{api.root}?where=modalities:audio")
    tab.wait_for("#token")
    api.stop()
    sign_in()
    tab.reads("#sign-in", "does not answer")
    api.start()
    tab.press("Enter")
    first = tab.shown()[0]

    api.restart()
    tab.click(f"[data-id={first}] .play")
    sign_in()
    tab.wait_for(f"[data-id={first}] .play", PLAYING)

    tab.drop(words)
    tab.wait_for(".part.wanted")
    found = tab.shown()
    api.restart()
    tab.js("document.getElementById('query').requestSubmit()")
    sign_in()
    tab.reads("#message", "add it again")
    api.restart()
    tab.drop(words)
    sign_in()
    assert tab.shown() == found
    assert tab.all(".part", "it.className") == ["part wanted"]


def test_a_file_that_has_gone_is_not_blamed_on_the_options(tab, serve, collection, demo_files, tmp_path):
    shutil.copy(demo_files / "ding.wav", tmp_path)
    collection.add(tmp_path)
    tab.goto(serve(collection, media=[tmp_path]).root)
    tab.shown()
    (tmp_path / "ding.wav").unlink()
    tab.click(".play")
    tab.reads("#toasts", "moved or deleted")
