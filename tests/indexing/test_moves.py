"""Files and sources at a new place."""

import shutil
from pathlib import Path

import pytest

import esmm
from esmm.indexing import moves
from tests.indexing.helpers import counts, paths, write_manifest
from tests.samples import picture


def assert_all_there(collection, folder, count):
    stored = [Path(path) for own in paths(collection).values() for path in own]
    assert len(stored) == len(set(stored)) == count
    assert all(path.is_file() and path.is_relative_to(folder) for path in stored)


def test_a_renamed_folder_or_file_takes_its_documents_along(collection, photos, tmp_path, described):
    library = tmp_path / "library"
    picture(library / "stays.png", 20)
    shutil.copy(photos / "1.png", photos / "twin.png")
    photos.rename(library / "holiday")
    collection.add(library)
    collection.update_many({"library/holiday/1": {"stars": 5}})
    before = collection.get("library/holiday/1")
    described.clear()

    (library / "holiday").rename(library / "lighthouses")
    report = collection.add(library, prune=True)
    assert (counts(report), report.moved, described) == ((0, 0, 1, 0, 0), 9, [])
    after = collection.get("library/lighthouses/1")
    assert (after.thumbnail, after.meta) == (before.thumbnail, before.meta | {"folder": "lighthouses"})
    assert "stars" not in collection.get("library/lighthouses/twin").meta
    assert collection.search(text="lighthouses")[0].id.startswith("library/lighthouses/")

    shutil.copyfile(library / "stays.png", library / "lighthouses/renamed.png")  # as between two disks
    (library / "stays.png").unlink()
    assert (collection.add(library).moved, described) == (1, [])
    assert_all_there(collection, library, 10)
    assert counts(collection.add(library, prune=True)) == (0, 0, 10, 0, 0)


def test_a_moved_library_keeps_its_ids_and_options(collection, photos, tmp_path, described):
    collection.add(photos, group="file", exclude="7.*")
    ids = paths(collection).keys()
    described.clear()

    copy = shutil.copytree(photos, tmp_path / "disk/photos", copy_function=shutil.copyfile)
    assert (counts(collection.add(copy)), described) == ((0, 7, 0, 0, 0), [])
    assert_all_there(collection, copy, 7)

    renamed = copy.rename(tmp_path / "pictures")
    picture(renamed / "0.png", 50)
    (renamed / "1.png").unlink()
    assert (counts(collection.add(renamed)), described) == ((0, 1, 5, 0, 0), ["0.png"])
    assert paths(collection).keys() == ids
    assert counts(collection.add(renamed, prune=True)) == (0, 0, 6, 1, 0)
    assert_all_there(collection, renamed, 6)


def test_a_moved_manifest_is_followed_even_if_the_run_is_cut_short(
    collection, photos, tmp_path, described, monkeypatch
):
    write_manifest(photos / "list.jsonl", [{"image": f"{n}.png", "n": n} for n in range(8)])
    collection.add(photos / "list.jsonl")
    described.clear()
    moved = photos.rename(tmp_path / "moved")

    def three_then_stop(ids, size):
        yield list(ids)[:3]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(moves, "batched", three_then_stop)
        collection.add(moved / "list.jsonl")
    assert (counts(collection.add(moved / "list.jsonl", prune=True)), described) == ((0, 0, 8, 0, 0), [])
    assert_all_there(collection, moved, 8)


@pytest.mark.slow
def test_what_only_looks_like_a_move_is_none(collection, photos, tmp_path):
    collection.add(photos)
    before = paths(collection)
    assert collection.add(shutil.copytree(photos, tmp_path / "backup")).added == 8
    assert collection.add(photos).unchanged == 8

    shutil.rmtree(photos)  # Its disk is not mounted, and another has a folder of that name.
    for n in range(8):
        picture(tmp_path / f"other/photos/{n}.png", n and 100 + n)
    assert counts(collection.add(tmp_path / "other/photos", prune=True)) == (0, 0, 0, 0, 8)
    photos.mkdir()
    with pytest.raises(esmm.Error, match="--force"):
        collection.add(photos, prune=True)
    assert paths(collection).items() >= before.items()


def test_an_edit_that_keeps_the_size_is_described(collection, photos, described):
    (photos / "1.txt").write_text("a red door")
    collection.add(photos)
    described.clear()
    (photos / "1.txt").write_text("a red boat")
    (photos / "1.png").touch()
    assert (counts(collection.add(photos)), described) == ((0, 1, 7, 0, 0), ["1.txt"])


@pytest.mark.slow
def test_files_without_a_digest_are_known_by_name_and_stamp(collection, photos, tmp_path, described):
    """As format 1 stored them."""
    collection.add(photos)
    documents = [collection.get(id) for id in paths(collection)]
    for item in (item for document in documents for item in document.items):
        item.digest = None
    collection.drop()
    collection.add(documents)
    described.clear()
    (photos / "old").mkdir()
    (photos / "1.png").rename(photos / "old/1.png")
    assert (collection.add(photos).moved, described) == (1, [])


@pytest.mark.slow
def test_a_move_and_a_new_setting_in_one_run(collection, photos):
    collection.add(photos)
    (photos / "1.png").rename(photos / "one.png")
    report = collection.add(photos, descriptors={"image": "histogram"})
    assert (report.moved, report.updated, report.fitted) == (1, 7, True)
    assert_all_there(collection, photos, 8)
