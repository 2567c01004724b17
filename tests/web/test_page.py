"""The page, in Chromium."""

import re
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import esmm
from tests import videos

MARKUP = '<img src=x onerror="document.title=1">&"\'#?/'
PLAYING = re.compile(r"--played: 0\.\d")
PHONE = {"viewport": {"width": 360, "height": 720}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=30_000)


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
        page.get_by_role("button", name="Download").press("Enter")
    assert download.value.suggested_filename == f"{first}.obj"

    keys.press("Escape")
    page.wait_for_url(lambda url: "open=" not in url)
    expect(page.locator(f"[data-id={first}] .open")).to_be_focused()
    keys.press("+")
    expect(page.locator(".part.wanted")).to_have_count(1)
    assert first not in shown(page)
    expect(page.locator(".open").first).to_be_focused()


@pytest.mark.slow
def test_a_sound_that_the_browser_cannot_decode_plays_as_a_clip_that_says_so(
    visit, serve, collection, tmp_path
):
    hum = (np.sin(np.arange(45 * 8000) / 4) * 9000).astype(">i2")
    (tmp_path / "hum.au").write_bytes(
        struct.pack(">4s5I", b".snd", 24, hum.nbytes, 3, 8000, 1) + hum.tobytes()
    )
    collection.add(tmp_path)
    page = visit(serve(collection, media=[tmp_path]), "?q=hum")
    page.get_by_role("button", name="Play hum.au").click()
    expect(page.locator(".play")).to_have_attribute("style", PLAYING)
    expect(page.locator(".play")).to_have_text("")  # Its name matched, and no moment did.
    expect(page.locator("#toasts")).to_contain_text("only 0:00 to 0:20")


@pytest.mark.slow
def test_empty_and_failed_searches_offer_a_way_out(visit, api):
    page = visit(api, "?q=zebra")
    expect(page.locator("#notes")).to_contain_text('No document has "zebra"')
    page.get_by_role("button", name="Start over").click()
    page.get_by_label("Filter expression").fill("colour:red")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("no field 'colour'")

    page.route("**/sample", lambda route: route.abort(), times=1)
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
    page.get_by_placeholder("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("not the token")
    page.get_by_placeholder("Token").fill("a token of enough length")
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


@pytest.mark.slow
def test_the_box_the_chips_and_the_results_agree(visit, api, demo_files):
    page = visit(api, "?like=bell-01&unlike=box-01&w.audio=2")
    shown(page)
    page.locator(".part.wanted").get_by_role("button", name="Remove").click()
    expect(page.locator("#summary")).to_contain_text("A sample of 48")
    expect(page.locator(".part")).to_have_count(0)
    assert "w.audio" not in page.url

    page.get_by_label("Words to search for").fill("ring")
    page.locator("#returns").get_by_text("Pictures").click()
    assert shown(page)[0].startswith("ring")
    assert "q=ring" in page.url

    expression = page.get_by_label("Filter expression")
    expression.fill(expression.get_attribute("placeholder"))
    expression.press("Enter")
    assert shown(page)

    session, where = page.context.new_cdp_session(page), {"x": 500, "y": 300}
    for step in ("dragEnter", "dragOver", "dragOver", "dragOver", "drop"):
        dragged = {"items": [], "files": [str(demo_files / "things")], "dragOperationsMask": 1}
        session.send("Input.dispatchDragEvent", {"type": step, "data": dragged} | where)
    expect(page.locator("#toasts")).to_contain_text("things is a folder")


@pytest.mark.slow
def test_going_back_during_a_switch_names_the_right_collection(visit, serve, things, collection):
    collection.add(esmm.Document("a", text="bell"))
    page = visit(serve(things, collection))
    before = shown(page)
    page.route(f"**/collections/{collection.name}**", lambda route: None)  # It never answers.
    page.get_by_label("Collection").select_option(collection.name)
    page.go_back()
    expect(page.get_by_label("Collection")).to_have_value(things.name)
    assert shown(page) == before


@pytest.mark.slow
def test_an_open_document_is_whole_and_stays_open(visit, serve, collection, tmp_path):
    for n in range(60):
        Image.new("RGB", (24, 24), (4 * n, 90, 200)).save(tmp_path / f"{n:02}.png")
    meta, text = {"serial": 2**63 - 25}, "album\n" + "many words " * 400 + "the end"
    collection.add(esmm.Document("album", image=sorted(tmp_path.iterdir()), text=text, meta=meta))
    page = visit(serve(collection))
    shown(page)
    page.locator(".open").dblclick(position={"x": 5, "y": 5})
    expect(page.locator(".items button")).to_have_count(60)
    expect(page.locator(".words")).to_contain_text("the end")
    expect(page.locator("#detail dd")).to_have_text(str(meta["serial"]))
    expect(page.locator(".stage img")).to_have_count(1)
    page.get_by_role("button", name="01.png").click()
    expect(page.locator(".stage img")).to_have_count(0)  # The thumbnail shows another picture.

    page.locator("#detail-title").hover()
    page.mouse.down()
    page.mouse.move(5, 5)
    page.mouse.up()
    expect(page.locator("#detail")).to_be_visible()
    page.mouse.click(5, 5)
    expect(page.locator("#detail")).to_be_hidden()

    phone = visit(serve(collection, media=[tmp_path]), "?open=album", **PHONE)
    phone.get_by_text("the end").evaluate("words => words.scrollIntoView({block: 'end'})")
    for name in ("Download", "Close"):
        expect(phone.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_a_model_in_an_archive_turns_and_downloads_with_its_texture(visit, serve, collection, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "wood.png")
    (tmp_path / "media").mkdir()
    faces = (
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\nf 1/1 2/1 4/1\nf 1/1 3/1 4/1\n"
    )
    with zipfile.ZipFile(tmp_path / "media/pack.zip", "w") as archive:
        archive.writestr("props/wedge.obj", f"mtllib wedge.mtl\n{faces}")
        archive.writestr("props/wedge.mtl", "newmtl a\nmap_Kd textures/wood.png\n")
        archive.write(tmp_path / "wood.png", "props/textures/wood.png")
    collection.add(tmp_path / "media")
    page = visit(serve(collection, media=[tmp_path / "media"]))
    page.locator(".title").click()
    expect(page.locator(".hint")).to_have_text("Drag to turn")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download wedge.obj").click()
    assert sorted(zipfile.ZipFile(download.value.path()).namelist()) == [
        "textures/wood.png",
        "wedge.mtl",
        "wedge.obj",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "codec"), [("film.webm", "libvpx"), ("film.avi", "mpeg4")])
def test_a_video_plays_from_the_matching_moment(visit, serve, collection, tmp_path, name, codec):
    (tmp_path / "media").mkdir()
    hum = np.sin(np.arange(18 * 48000, dtype=np.float32) / 9) / 4
    videos.write_video(tmp_path / "media" / name, videos.shots(6, 6, 6), codec, sound=hum)
    videos.still(2).save(tmp_path / "still.png")
    collection.add(tmp_path / "media")
    page = visit(serve(collection, media=[tmp_path / "media"]))
    shown(page)
    drop(page, tmp_path / "still.png")
    expect(page.locator(".play")).to_contain_text(re.compile("0:1[2-7]"))
    page.get_by_role("button", name=f"Play {name}").click()
    video = page.locator("video")
    expect(video).to_have_js_property("readyState", 4)
    picture = video.evaluate("""video => {
        const canvas = Object.assign(document.createElement("canvas"), {width: 96, height: 64});
        canvas.getContext("2d").drawImage(video, 0, 0, 96, 64);
        return [...canvas.getContext("2d").getImageData(0, 0, 96, 64).data];
    }""")
    assert videos.seed_of(Image.frombytes("RGBA", (96, 64), bytes(picture)).convert("RGB")) == 2
    expect(page.locator(".hint")).to_contain_text("match begins" if codec == "libvpx" else "only 0:1")


@pytest.mark.slow
def test_a_pdf_opens_at_the_matching_page(visit, serve, collection, tmp_path):
    pages = [(words, None) for words in ("safety first", "the pump and its valves", "the warranty")]
    videos.write_pdf(tmp_path / "manual.pdf", pages)
    collection.add(tmp_path)
    page = visit(serve(collection, media=[tmp_path]), "?q=pump")
    expect(page.locator(".page")).to_have_text("Page 2")
    page.locator(".title").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of 3")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator(".stage img")).to_have_attribute("src", re.compile("page=3"))


@pytest.mark.slow
def test_counts_follow_the_search_folders_are_a_tree_and_hits_can_be_sorted(visit, serve, collection):
    folders = ["home/sofas", "home/sofas/old", "home/rugs", "garden"]
    collection.add(
        esmm.Document(
            f"d{n}",
            text=["velvet sofa", "woollen rug"][n // 80],
            meta={"folder": folders[n % 4], "maker": f"maker {n % 80}", "price": n},
        )
        for n in range(160)
    )
    page = visit(serve(collection))
    page.get_by_role("group", name="Maker").get_by_role("button", name="Show more").click()
    expect(page.get_by_role("group", name="Maker").get_by_role("checkbox")).to_have_count(80)
    home = page.locator(".choice[title=home]")
    expect(home).to_contain_text("120")

    page.get_by_label("Words to search for").fill("velvte")
    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text("velvet")
    expect(home).to_contain_text("60")
    page.get_by_role("button", name="Folders in home").click()
    page.get_by_role("checkbox", name="sofas").check()
    page.get_by_label("Order").select_option(label="Price, highest first")
    assert shown(page)[:3] == ["d77", "d76", "d73"]
    expect(page.locator(".choice[title=garden]")).to_contain_text("20")
