"""The page, in Chromium."""

import re

import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

import esmm
from tests.web.programs import program

MARKUP = '<img src=x onerror="document.title=1">&"\'#?/'
PLAYING = re.compile(r"--played: 0\.\d")
PHONE = {"viewport": {"width": 360, "height": 720}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """Opens a page. Afterwards, no script may have failed, broken the policy or left the server."""
    problems, contexts = [], []

    def visit(api, query="", **device):
        options = {"viewport": {"width": 1100, "height": 600}, "reduced_motion": "reduce"} | device
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((api.root, "data:")) or problems.append(sent.url))
        page.goto(api.root + query)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not problems


def shown(page):
    page.wait_for_selector("body:not([aria-busy]) .card[data-id]")
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def drop(page, *paths):
    files = [[path.name, list(path.read_bytes())] for path in paths]
    script = """files => {
        const transfer = new DataTransfer();
        for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    transfer = {"dataTransfer": page.evaluate_handle(script, files)}
    page.dispatch_event("body", "dragover", transfer)
    expect(page.get_by_text("Drop to search")).to_be_visible()
    page.dispatch_event("#drop", "drop", transfer)


def test_a_search_with_files_is_steered_narrowed_and_kept_in_the_address(visit, api, things, demo_files):
    page = visit(api)
    assert len(shown(page)) == 40
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".card")).to_have_count(48)

    sound, picture = demo_files / "ding.wav", demo_files / "things/ring-01.png"
    drop(page, sound, picture, demo_files / "things/manifest.csv")
    expect(page.locator("#toasts")).to_contain_text("manifest.csv: no descriptor")
    expect(page.locator(".part.wanted")).to_have_count(2)
    page.get_by_role("slider", name="Sounds").fill("3")
    page.locator("#returns").get_by_text("3-D models").click()
    for kind in ("bell", "ring"):
        page.get_by_role("checkbox", name=kind).check()
    before = shown(page)
    card = page.locator(f"[data-id={before[-1]}]")
    card.hover()
    card.get_by_role("button", name="Less like this").click()
    ranking = {
        "weights": {"audio": 3},
        "returns": "mesh",
        "filter": "kind:(bell OR ring)",
        "k": 40,
        "window": 200,
    }
    expected = [hit.id for hit in things.search(sound, picture, unlike=before[-1], **ranking)]
    assert shown(page) == expected

    page.reload()
    assert shown(page) == expected
    expect(page.locator(".part")).to_have_count(3)
    page.go_back()
    expect(page.locator(".part")).to_have_count(2)
    assert shown(page) == before


@pytest.mark.slow
def test_the_keyboard_alone_searches_plays_turns_and_steers(visit, api):
    page = visit(api, "?returns=mesh&where=modalities:audio")
    keys = page.keyboard
    shown(page)
    keys.press("/")
    keys.type("bell\n")
    first, second, *_ = shown(page)
    for key in ("ArrowDown", "ArrowRight", "p"):
        keys.press(key)
    expect(page.locator(f"[data-id={second}] .play")).to_have_attribute("style", PLAYING)

    for key in ("Enter", "ArrowLeft"):
        keys.press(key)
        expect(page.get_by_role("dialog")).to_contain_text("Why it matched")
    expect(page.locator("#detail .id")).to_have_text(first)
    frames = page.locator("#detail canvas")
    front = frames.evaluate("canvas => canvas.toDataURL()")
    page.locator(".turning").press("ArrowLeft")
    assert frames.evaluate("canvas => canvas.toDataURL()") != front

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    assert download.value.suggested_filename == f"{first}.obj"

    keys.press("Escape")
    page.wait_for_url(lambda url: "open=" not in url)
    expect(page.locator(f"[data-id={first}] .open")).to_be_focused()
    keys.press("+")
    expect(page.locator(".part.wanted")).to_have_count(1)
    assert first not in shown(page)
    expect(page.locator(".open").first).to_be_focused()


@pytest.mark.slow
def test_a_sound_that_the_browser_cannot_decode_plays_as_a_clip(
    visit, serve, collection, demo_files, tmp_path
):
    soundfile.write(tmp_path / "ding.au", *soundfile.read(demo_files / "ding.wav"))
    collection.add(tmp_path)
    page = visit(serve(collection, media=[tmp_path]))
    with page.expect_request("**/preview?*"):
        page.get_by_role("button", name="Play ding.au").click()
    expect(page.locator(".play")).to_have_attribute("style", PLAYING)


@pytest.mark.slow
def test_empty_and_failed_searches_offer_a_way_out(visit, api):
    page = visit(api, "?q=zebra")
    expect(page.locator("#notes")).to_contain_text("none of these words")
    page.get_by_role("button", name="Start over").click()
    page.get_by_label("Filter expression").fill("colour:red")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("no field 'colour'")

    page.route("**/sample?*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator("#message")).to_contain_text("does not answer")
    page.get_by_role("button", name="Try again").click()
    assert shown(page)

    page.goto(f"{api.root}?file=forgotten&q=bell")
    page.get_by_role("button", name="Remove Expired upload").click()
    assert shown(page)[0].startswith("bell")

    liked = "&".join(f"like={kind}-0{n}" for kind in ("bell", "box") for n in range(1, 9))
    page.goto(f"{api.root}?{liked}")
    page.locator(f"[data-id={shown(page)[0]}] .open").press("+")
    expect(page.locator("#toasts")).to_contain_text("up to 16")
    assert shown(page)


@pytest.mark.slow
def test_a_phone_signs_in_and_sees_markup_as_text(visit, serve, collection, demo_files):
    meta = {MARKUP: MARKUP, "year": 2001}
    marked = esmm.Document(MARKUP, text=MARKUP, meta=meta, audio=demo_files / "ding.wav")
    collection.add([marked, esmm.Document("other", text="img", meta={MARKUP: "b", "year": 2020})])
    page = visit(serve(collection, token="a token of enough length"), **PHONE)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("not the token")
    page.get_by_label("Token").fill("a token of enough length")
    page.keyboard.press("Enter")
    assert len(shown(page)) == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("button", name="Filters").tap()
    page.get_by_role("checkbox", name=MARKUP).tap()
    page.get_by_label("year to").fill("2010")
    page.get_by_role("button", name="Show the results").tap()
    expect(page.locator("#filter-count")).to_have_text("2")
    assert shown(page) == [MARKUP]
    page.locator(".title").tap()
    expect(page.locator("#detail-title")).to_have_text(MARKUP)
    expect(page.locator("#detail dd").first).to_have_text(MARKUP)
    expect(page.locator("#detail")).to_contain_text("--media")
    page.get_by_role("button", name="Find similar").tap()
    expect(page.locator(".part bdi")).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)
