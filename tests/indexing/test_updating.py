"""A second run of `add`."""

import gzip
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import esmm
from esmm.descriptors.words import Words
from esmm.indexing import progress
from esmm.store.generations import Header
from esmm.store.growth import refit_reason
from esmm.store.reading import Counts
from esmm.store.settings import Settings
from tests import plugins
from tests.faults.states import records
from tests.indexing.helpers import counts, write_manifest
from tests.samples import clustered, ids, picture, vector

puppets = plugins.puppets


def test_only_what_changed_is_described(collection, photos, described):
    assert counts(collection.add(photos)) == (8, 0, 0, 0, 0)
    described.clear()
    assert counts(collection.add(photos)) == (0, 0, 8, 0, 0)
    picture(photos / "3.png", 33)
    picture(photos / "new.png", 34)
    (photos / "5.png").unlink()
    assert counts(collection.add(photos)) == (1, 1, 6, 0, 0)
    assert sorted(described) == ["3.png", "new.png"]
    assert ids(collection.search(photos / "3.png", k=1) + collection.search(photos / "new.png", k=1)) == [
        "photos/3",
        "photos/new",
    ]
    assert counts(collection.add(photos, prune=True)) == (0, 0, 8, 1, 0)
    assert (collection.status()["documents"], collection.status()["generation"]) == (8, 1)


def test_changed_metadata_needs_no_describing(collection, photos, described):
    rows = [{"id": str(n), "image": f"{n}.png", "year": 2000, "old": True} for n in range(8)]
    collection.add(write_manifest(photos / "list.jsonl", rows))
    thumbnail = collection.get("0").thumbnail
    described.clear()
    rows[0] = {"id": "0", "image": "0.png", "year": 2024}
    assert counts(collection.add(write_manifest(photos / "list.jsonl", rows))) == (0, 1, 7, 0, 0)
    assert described == []
    assert [(hit.id, hit.meta) for hit in collection.search(like="1", filter="year:>2020")] == [
        ("0", {"year": 2024})
    ]
    assert collection.get("0").thumbnail == thumbnail is not None


def test_a_file_that_fails_keeps_its_stored_item(collection, photos):
    (photos / "2.txt").write_text("first words")
    collection.add(photos)
    original = picture(photos.parent / "copy.png", 2)
    for name in ("1.png", "2.png"):
        (photos / name).write_text("damaged")
    (photos / "2.txt").write_text("second thoughts")
    for updated in (1, 0):
        report = collection.add(photos, prune=True)
        assert (report.updated, report.removed) == (updated, 0)
        assert [failure.source for failure in report.failed] == [str(photos / "1.png"), str(photos / "2.png")]
    assert collection.status()["documents"] == 8
    assert collection.search(original)[0].id == collection.search(text="thoughts")[0].id == "photos/2"


def test_one_named_file_joins_its_stored_document(collection, photos):
    collection.add(photos)
    (photos / "1.txt").write_text("a caption")
    assert counts(collection.add(photos / "1.txt", prune=True)) == (0, 1, 0, 0, 0)
    assert collection.get("photos/1").modalities == ["image", "text"]
    assert counts(collection.add(photos)) == (0, 0, 8, 0, 0)


def test_two_sources_never_share_an_id_silently(collection, photos, tmp_path):
    collection.add(photos)
    other = picture(tmp_path / "elsewhere/photos/1.png", 99).parent
    picture(other / "extra.png", 98)
    report = collection.add(other, prune=True)
    assert counts(report) == (1, 0, 0, 0, 1)
    assert "--source-name photos" in report.failed[0].reason
    assert collection.get("photos/1").items[0].path == str(photos / "1.png")

    moved = photos.rename(tmp_path / "moved")
    assert counts(collection.add(moved, source_name="photos")) == (0, 8, 0, 0, 0)
    assert counts(collection.add(moved)) == (0, 0, 8, 0, 0)


def test_pruning_much_needs_force(collection):
    documents = clustered(100)
    collection.add(documents, source_name="shop")
    collection.add(clustered(5, prefix="other"), source_name="other")
    assert collection.add(documents[:80], source_name="shop", prune=True).removed == 20
    for rest in (documents[:60], []):
        with pytest.raises(esmm.Error, match="--force"):
            collection.add(rest, source_name="shop", prune=True)
    assert collection.add([], source_name="shop", prune=True, force=True).removed == 80
    assert collection.status()["documents"] == 5


def test_a_broken_line_prunes_nothing(collection, tmp_path):
    path = write_manifest(tmp_path / "list.jsonl", [{"id": str(n), "text": f"word{n}"} for n in range(9)])
    collection.add(path)
    path.write_text(path.read_text().replace('{"id": "4"', '{"i'))
    assert counts(collection.add(path, prune=True, force=True)) == (0, 0, 8, 0, 1)


def test_growth_and_new_modalities_bring_a_refit(collection):
    documents = clustered(100)
    collection.add(documents[:40])
    assert not collection.add(documents[:50]).fitted
    assert not collection.add(documents, refit=False).fitted
    assert "grown from 40 to 100" in collection.status()["refit_due"]
    assert collection.search(documents[99])[0].id == "d99"
    assert collection.add(documents).fitted
    assert collection.status()["refit_due"] is None

    fresh = clustered(10, {"a": 16, "c": 5}, prefix="n")
    collection.add(fresh, refit=False)
    assert "esmm fit" in collection.search(vectors={"c": vector(fresh[0], "c")}).notes[0]
    assert collection.add([]).fitted
    assert collection.search(vectors={"c": vector(fresh[0], "c")})[0].id == "n0"


def test_bad_documents_fail_alone(collection):
    bad = [
        esmm.Document("d0", vectors={"a": range(16)}),
        esmm.Document("short", vectors={"a": [1, 2]}),
        esmm.Document("bare", meta={"n": 1}),
        esmm.Document("x" * 513, vectors={"a": range(16)}),
        esmm.Document("named", vectors={"a.b": [1]}),
        esmm.Document("huge", vectors={"a": range(16)}, meta={"n": 2**70}),
    ]
    report = collection.add(clustered(5) + bad)
    assert report.added == 5
    assert sorted(failure.document for failure in report.failed) == sorted(ids(bad))


def test_the_callers_documents_are_left_as_they_were(collection, photos):
    documents = [esmm.Document(n, image=photos / f"{n}.png") for n in range(3)]
    collection.add(documents)
    picture(photos / "0.png", 50)
    assert counts(collection.add(documents)) == (0, 1, 2, 0, 0)
    assert documents[0].items[0].vector is None


def test_any_edit_of_a_document_is_stored(collection, photos):
    assert collection.add(photos.glob("*.png")).added == 8
    for path, numbers in (("/old.jpg", [1, 2]), ("/new.jpg", [1, 2]), ("/new.jpg", [3, 4])):
        items = [esmm.Item("v", path=path, text="hello", vector=numbers)]
        assert collection.add(esmm.Document(5, text="red fox", items=items), refit=False).unchanged == 0
    fetched = collection.get(5)
    assert collection.add(fetched, refit=False).unchanged == 1
    fetched.items[-1].text = "blue whale"
    collection.add(fetched, refit=False)
    assert (vector(collection.get(5), "text") == Words().describe("blue whale")).all()


def test_an_existing_index_is_a_source(collection, client):
    index = f"source-{collection.name}"
    try:
        passages = {"type": "nested", "properties": {"vector": {"type": "dense_vector", "dims": 2}}}
        client.indices.create(index=index, mappings={"properties": {"passages": passages}})
        for n, title in enumerate(["red chair", "blue table", "green lamp"]):
            client.index(index=index, id=f"p{n}", document={"title": title, "price": n}, refresh=True)
        assert collection.add(f"es:{index}", fields={"text": "title"}).added == 3
        assert collection.add(f"es:{index}").unchanged == 3
        early = [esmm.Document(id, text="by hand") for id in ("p1", "p3")]
        assert counts(collection.add(early, source_name=f"es:{index}", refit=False)) == (1, 1, 0, 0, 0)
        client.index(index=index, id="p3", document={"title": "black sofa"}, refresh=True)
        assert counts(collection.add(f"es:{index}", refit=False)) == (0, 2, 2, 0, 0)
    finally:
        client.indices.delete(index=index)
    hit = collection.search(text="tables")[0]
    assert (hit.id, hit.meta) == ("p1", {"title": "blue table", "price": 1})


def test_a_known_url_is_fetched_again_only_with_recheck(collection, photos, tmp_path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=photos)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"127.0.0.1:{server.server_port}"

        def signed(secret):
            urls = [f"http://me:{secret}@{site}/{n}.png?v=1&X-Amz-Signature={secret}" for n in range(3)]
            return [esmm.Document(n, image=url, meta={"media": {"url": url}}) for n, url in enumerate(urls)]

        collection.add(signed("hunter1"))
        documents = signed("hunter2")
        picture(photos / "1.png", 77, size=80)
        requests.clear()
        assert counts(collection.add(documents)) == (0, 0, 3, 0, 0)
        assert requests == []
        assert counts(collection.add(documents, recheck=True)) == (0, 1, 2, 0, 0)
        server.shutdown()
    hit = collection.search(photos / "1.png")[0]
    assert (hit.id, hit.items[0].path) == ("1", f"http://{site}/1.png?v=1")
    assert hit.meta == {"media": {"url": hit.items[0].path}}
    collection.export(tmp_path / "all.jsonl")
    assert "hunter" not in (tmp_path / "all.jsonl").read_text() + json.dumps(records(collection))


def test_an_input_given_twice_is_stored_once(collection, photos):
    for year, expected in ((1, (1, 0, 0, 0, 0)), (2, (0, 1, 0, 0, 0)), (2, (0, 0, 1, 0, 0))):
        twice = esmm.Document("a", image=[photos / "1.png"] * 2, text=["dog", "dog"], meta={"year": year})
        assert counts(collection.add(twice)) == expected
    assert len(collection.get("a").items) == 2


@pytest.fixture
def parts(tmp_path):
    """Writes two manifests of these ids."""
    return lambda first, second, text="dog": [
        write_manifest(tmp_path / name, [{"id": id, "text": text} for id in ids])
        for name, ids in (("first.jsonl", first), ("second.jsonl", second))
    ]


@pytest.mark.parametrize("damage", ['{"id": "e", "te', '{"id": "e", "image": 5}'])
def test_sources_of_one_name_do_not_prune_what_another_could_not_read(collection, parts, damage):
    first, second = parts("abcd", "e")
    collection.add(first, second, source_name="shop")
    second.write_text(damage)
    assert counts(collection.add(first, second, prune=True)) == (0, 0, 4, 0, 1)


def test_an_id_changes_hands_once_its_source_gives_it_up(collection, parts):
    collection.add(*parts("a", "bcd"))
    assert counts(collection.add(*parts("ab", "bcd", "cat"))) == (0, 4, 0, 0, 1)
    assert counts(collection.add(*parts("ab", "cd", "cat"), prune=True)) == (0, 1, 3, 0, 0)
    assert collection.get("b").origin.endswith("first.jsonl")


def test_named_files_are_read_with_their_folders_options(collection, photos):
    collection.add(photos, group="file", source_name="album")
    assert counts(collection.add(photos / "1.png")) == (0, 0, 1, 0, 0)
    assert collection.add(photos / "2.png", source_name="other").added == 1
    assert collection.add(photos / "2.png").unchanged == 1
    assert collection.add(photos).unchanged == 8


def test_a_wrong_path_keeps_the_stored_picture(collection, photos):
    collection.add(esmm.Document("a", image=photos / "1.png", text="dog"))
    wrong = esmm.Document("a", image=photos / "typo.png", text="cat")
    assert counts(collection.add(wrong)) == (0, 1, 0, 0, 1)
    assert counts(collection.add(wrong)) == (0, 0, 1, 0, 1)
    assert (collection.get("a").modalities, collection.get("a").text) == (["image", "text"], "cat")
    collection.add(esmm.Document("a", image=photos / "2.png", text="cat"))
    assert [item.path for item in collection.get("a").items] == [str(photos / "2.png"), None]


def test_a_manifest_that_cannot_be_read_does_not_stop_the_others(collection, tmp_path):
    first, second = tmp_path / "first.csv.gz", tmp_path / "second.csv"
    first.write_bytes(gzip.compress(b"id,text\na,red apple\n"))
    second.write_text("id,text\nb,green pear\n")
    collection.add(first, second)
    first.write_bytes(first.read_bytes()[:20])
    second.write_text("id,text\nb,green pear\nc,blue plum\n")
    report = collection.add(first, second, prune=True, force=True)
    assert (report.added, report.removed, [each.source for each in report.failed]) == (1, 0, [str(first)])
    assert collection.get("a").text == "red apple"


def test_documents_that_have_gone_are_mentioned_without_prune(run, collection, tmp_path):
    for n in range(3):
        picture(tmp_path / f"{n}.png", n)
    collection.add(tmp_path)
    assert "--prune" not in run("index", collection.name, str(tmp_path)).stderr
    assert "--prune" not in run("index", collection.name, str(tmp_path / "1.png")).stderr
    (tmp_path / "0.png").unlink()
    assert "no longer has 1 of its documents" in run("index", collection.name, str(tmp_path)).stderr
    assert collection.status()["documents"] == 3


def test_a_huge_text_is_refused_by_name_and_the_other_rows_are_kept(collection, tmp_path):
    rows = [{"id": "good", "text": "a lamp"}, {"id": "huge", "text": "word " * 4_000_000}]
    report = collection.add(write_manifest(tmp_path / "list.jsonl", rows))
    assert (report.added, [failure.document for failure in report.failed]) == (1, ["huge"])
    assert "limit is 16 MiB" in report.failed[0].reason


@pytest.mark.parametrize(
    ("documents", "sounds", "due"), [(10**6, 4, False), (10**6, 1002, True), (100, 4, True), (100, 3, False)]
)
def test_a_few_more_items_of_a_rare_modality_are_not_worth_a_refit(documents, sounds, due):
    header = Header(Settings(), {}, documents, {"image": documents, "audio": 2}, [], "", None, 1)
    assert bool(refit_reason(header, Counts(documents, 2, {"image": documents, "audio": sounds}, {}))) == due


def test_the_files_that_were_left_out_can_be_listed(run, collection, photos, monkeypatch):
    (photos / "notes.xyzzy").write_text("?")
    monkeypatch.setattr(progress, "_SECONDS_A_LINE", 0)
    first = run("index", collection.name, photos)
    assert "Describing: 3 of 8 documents, about 0:00:" in first.stderr
    assert "1 .xyzzy; --left-out" in first.stderr
    assert (
        f"{photos}/notes.xyzzy: no descriptor" in run("index", collection.name, photos, "--left-out").stdout
    )
    report = json.loads(run("index", collection.name, photos, "--left-out", "--json").stdout)
    assert list(report["left_out"]) == [f"{photos}/notes.xyzzy"]


def test_a_plugin_that_breaks_costs_no_stored_item(collection, photos, puppets, tmp_path):
    for name in ("1.puppet", "alone.puppet"):
        (photos / name).write_text("fine")
    collection.add(photos, descriptors={"puppet": "a-puppet"})
    before = records(collection)
    [entries] = (tmp_path / "site").glob("*/entry_points.txt")
    entries.write_text("[esmm.descriptors]\na-puppet = tests.no_such_module:Puppet\n")
    with plugins.installed(tmp_path / "site"):
        report = collection.add(photos, prune=True, force=True)
    assert counts(report) == (0, 0, 7, 0, 2)
    assert all("a-puppet of puppets cannot be imported" in failure.reason for failure in report.failed)
    assert records(collection) == before
