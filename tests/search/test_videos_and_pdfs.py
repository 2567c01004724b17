"""Videos, PDFs and long texts, from a folder to the moment or page of a hit."""

import shutil

import numpy as np
import pytest

import esmm
from tests.sounds import noise, tone, write_sound
from tests.videos import shots, still, write_pdf, write_video

FILLER = " ".join(f"Clause {number} concerns the harbour and its ships." for number in range(400))


def melody(seed, seconds=18):
    """Notes of half a second, each with its own pitch and noisiness."""
    chance = np.random.default_rng(seed)
    notes = [
        tone(chance.uniform(200, 4000), 0.5, 48000) * chance.uniform(0.1, 1)
        + noise(0.5, 48000) * chance.random() ** 4
        for _ in range(2 * seconds)
    ]
    return np.concatenate(notes).astype(np.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos") / "library"
    folder.mkdir()
    for at, name in enumerate(["first.mp4", "second.mkv"]):
        write_video(folder / name, shots(6, 6, 6, first=3 * at), sound=melody(at))
    cues = "1\n00:00:02,000 --> 00:00:03,000\nGood morning\n\n2\n00:00:14,000 --> 00:00:15,000\nThe walrus sleeps\n"
    (folder / "second.en.srt").write_text(cues)
    pages = [("Tides of the estuary", still(6)), ("Herons and egrets", None), ("Appendix", still(7))]
    write_pdf(folder / "report.pdf", pages)
    (folder / "book.txt").write_text(f"{FILLER} A lighthouse keeper feeds three cormorants. {FILLER}")
    (folder / "note.txt").write_text("lighthouse keeper")
    still(8).save(folder / "photo.png")
    return folder


@pytest.fixture(scope="module")
def library(new_collection, folder):
    collection = new_collection(jobs=1)
    report = collection.add(folder, preset="classic")
    assert (report.added, report.failed, report.skipped) == (6, [], {})
    return collection


def best(hits):
    item = hits[0].items[0]
    return item.path.rpartition("/")[2], item.page or item.start


@pytest.mark.parametrize("seed", range(6))
def test_a_still_finds_its_moment(library, tmp_path, seed):
    still(seed).save(tmp_path / "a.jpg")
    name, start = best(library.search(tmp_path / "a.jpg"))
    assert (name, start // 6) == (["first.mp4", "second.mkv"][seed // 3], seed % 3)


def test_a_sound_finds_its_moment(library, tmp_path):
    excerpt = write_sound(tmp_path / "a.wav", melody(1)[round(9.3 * 48000) :][: 4 * 48000], 48000)
    assert best(library.search(excerpt)) == ("second.mkv", pytest.approx(9.3, abs=1))


def test_a_clip_finds_its_moment(library, tmp_path):
    name, start = best(library.search(write_video(tmp_path / "a.avi", shots(2, first=2), "mpeg4")))
    assert (name, start // 6) == ("first.mp4", 2)


def test_words_find_their_subtitle_and_their_page(library):
    [hit, *_] = library.search(text="walrus")
    assert (hit.id, hit.items[0].start) == ("library/second", 14)
    assert best(library.search(text="egret")) == ("report.pdf", 2)


def test_a_figure_finds_its_page(library, tmp_path):
    still(7).save(tmp_path / "a.jpg")
    assert best(library.search(tmp_path / "a.jpg")) == ("report.pdf", 3)


def test_a_passage_finds_its_long_text(library):
    assert library.search(text="a lighthouse keeper feeds three cormorants")[0].id == "library/book"


@pytest.mark.parametrize(
    ("returns", "ids"), [("video", {"first", "second"}), ("pdf", {"report"}), ("image", {"photo"})]
)
def test_returns_goes_by_the_whole_file(library, folder, returns, ids):
    assert {
        hit.id.removeprefix("library/") for hit in library.search(folder / "photo.png", returns=returns)
    } == ids


def test_files_say_what_they_are_and_stay_unchanged(library, folder):
    assert library.add(folder).unchanged == 6
    assert (
        library.get("library/first").meta.items() >= {"width": 96, "height": 64, "sample_rate": 48000}.items()
    )
    assert [hit.id for hit in library.search(folder / "photo.png", filter="pages:3")] == ["library/report"]


@pytest.mark.slow
def test_an_export_keeps_the_parts(library, new_collection, tmp_path):
    def parts(document):
        return [(item.listed_as, item.modality, item.start, item.page, item.text) for item in document.items]

    library.export(tmp_path / "all.jsonl")
    (copy := new_collection()).add(tmp_path / "all.jsonl")
    for id in ("library/second", "library/report", "library/book"):
        assert parts(copy.get(id)) == parts(library.get(id))


@pytest.mark.slow
def test_a_manifest_and_an_archive_name_them_too(collection, folder, tmp_path):
    shutil.make_archive(tmp_path / "pack", "zip", folder)
    (tmp_path / "all.csv").write_text("id,video,pdf\na,pack.zip/first.mp4,\nb,,pack.zip/report.pdf\n")
    assert (
        collection.add(tmp_path / "all.csv", esmm.Document("c", text=FILLER), preset="classic").failed == []
    )
    assert [collection.get(id).modalities for id in "abc"] == [["video"], ["pdf"], ["text"]]
    passages = len(collection.get("c").items)
    assert collection.add(esmm.Document("c", text=FILLER, meta={"year": 2020})).updated == 1
    assert (len(collection.get("c").items), collection.get("c").text) == (passages, FILLER)
