"""`esmm duplicates`."""

import json
import shutil
import zipfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageDraw

import esmm
from esmm.media.sounds import RATE
from esmm.search.duplicates.candidates import sketch_of_thumbnail
from esmm.search.duplicates.comparing import same_mesh, same_picture, same_sound
from tests.formats.restoring import restore
from tests.samples import clustered, picture, vector
from tests.sounds import noise, tone, write_sound
from tests.videos import shots, still, write_pdf, write_video


def test_resized_reencoded_and_turned_files_are_grouped(run, collection, demo_files, tmp_path):
    for n in range(12):
        picture(tmp_path / f"photo{n}.png", n, size=400)
    with Image.open(tmp_path / "photo3.png") as photo:
        photo.resize((200, 200)).save(tmp_path / "small.jpg", quality=85)
        photo.save(tmp_path / "again.webp")
    for kind in ("ball", "bell", "box", "ring"):
        shutil.copy(demo_files / f"things/{kind}-01.obj", tmp_path / f"{kind}.obj")
    bell = trimesh.load_mesh(tmp_path / "bell.obj")
    bell.apply_transform(trimesh.transformations.rotation_matrix(1.0, [1, 2, 3])).apply_scale(25)
    bell.export(tmp_path / "turned.stl")
    (tmp_path / "tie.obj").symlink_to("bell.obj")
    collection.add(tmp_path, source_name="s")
    groups = json.loads(run("duplicates", collection.name, "--json").stdout)["groups"]
    assert [(group["modality"], [copy["id"] for copy in group["copies"]]) for group in groups] == [
        ("image", ["s/photo3", "s/again", "s/small"]),
        ("mesh", ["s/bell", "s/tie", "s/turned"]),
    ]
    assert [[copy["variant"] for copy in group["copies"]] for group in groups] == [[1, 2, 3], [1, 1, 2]]
    assert {group["match"] for group in groups} == {"altered"}
    listed = run("duplicates", collection.name).stdout
    assert "turned.stl\n" in listed
    assert "tie.obj (link)\n" in listed
    (tmp_path / "turned.stl").unlink()
    (tmp_path / "tie.obj").unlink()
    result = run("duplicates", collection.name)
    assert "mesh: identical" in result.stdout and "tie.obj (missing)\n" in result.stdout
    assert "turned.stl" not in result.stdout and "turned.stl" in result.stderr


def test_copies_within_a_document_are_grouped_unless_they_share_a_stem(collection, tmp_path):
    for n, name in enumerate(["a", "b", "c"]):
        picture(tmp_path / f"{name}.png", n)
    shutil.copy(tmp_path / "b.png", tmp_path / "d.png")
    with Image.open(tmp_path / "c.png") as photo:
        photo.save(tmp_path / "c.bmp")
    collection.add(tmp_path, group="folder")
    (group,) = collection.duplicates()
    assert [copy.path for copy in group.copies] == [str(tmp_path / "b.png"), str(tmp_path / "d.png")]
    assert group.match == "identical"
    picture(tmp_path / "d.png", 9)  # edited, and not indexed again
    assert collection.duplicates() == []


def test_every_planted_copy_is_found_among_many_vectors(collection):
    documents, rng = clustered(3000, {"a": 32}), np.random.default_rng(1)
    copies = [
        esmm.Document(
            f"e{n}", vectors={"a": vector(documents[n], "a") + rng.normal(size=32) * 0.02 * (n % 2)}
        )
        for n in range(200)
    ]
    collection.add(documents + copies)
    found = {tuple(copy.id for copy in group.copies) for group in collection.duplicates()}
    assert found == {(f"d{n}", f"e{n}") for n in range(200)}
    assert [group.match for group in collection.duplicates(tolerance=0)] == ["identical"] * 100


def ids(groups):
    return [[copy.id for copy in group.copies] for group in groups]


def test_sparse_drawings_that_differ_in_a_detail_are_no_copies(collection, tmp_path):
    for digit in range(10):
        card = Image.new("RGB", (400, 600), "white")
        pen = ImageDraw.Draw(card)
        pen.ellipse((50, 150, 350, 450), outline="black", width=2)
        pen.text((20, 20), str(digit), fill="black", font_size=50)
        card.save(tmp_path / f"card{digit}.png")
    card.resize((133, 200), Image.Resampling.LANCZOS).save(tmp_path / "small.jpg", quality=75)
    card.resize((600, 400), Image.Resampling.LANCZOS).save(tmp_path / "stretched.png")
    collection.add(tmp_path, source_name="s")
    assert ids(collection.duplicates()) == [["s/card9", "s/small"]]


def test_a_copy_of_a_documents_second_picture_is_found(collection, tmp_path):
    files = [tmp_path / f"{n}.png" for n in range(8)]
    for n, file in enumerate(files):
        picture(file, n, size=400)
    copy = tmp_path / "copy.jpg"
    with Image.open(files[1]) as photo:
        photo.resize((200, 200)).save(copy, quality=80)
    singles = [esmm.Document(file.stem, image=file) for file in [copy, *files[2:]]]
    collection.add([esmm.Document("album", image=files[:2]), *singles])
    [group] = collection.duplicates()
    assert [each.path for each in group.copies] == [str(files[1]), str(copy)]


def test_texts_are_copies_only_with_the_same_words_in_the_same_order(collection):
    texts = ["Paris to Rome", "Rome to Paris", "safe", "not safe", "pay 100", "pay -100", "safe"]
    texts += ["caf\u00e9 au lait", "cafe\u0301  au\r\nlait\n"]
    collection.add(esmm.Document(n, text=text) for n, text in enumerate(texts))
    groups = collection.duplicates()
    assert (ids(groups), [group.match for group in groups]) == (
        [["2", "6"], ["7", "8"]],
        ["identical", "altered"],
    )


def receipt(path, total, scale=1):
    page = Image.new("RGB", (600, 1200), "white")
    pen = ImageDraw.Draw(page)
    pen.rectangle((0, 0, 600, 150), fill="navy")
    pen.text((50, 400), f"Paid {total} EUR", fill="black", font_size=16)
    page.resize((600 // scale, 1200 // scale), Image.Resampling.LANCZOS).save(path)
    return path


def test_a_copy_too_small_to_tell_two_pictures_apart_does_not_join_them(collection, tmp_path):
    receipt(tmp_path / "a.png", 130)
    receipt(tmp_path / "b.png", 180)
    receipt(tmp_path / "c.jpg", 180)
    receipt(tmp_path / "d.jpg", 130, scale=6)
    collection.add(tmp_path, source_name="s")
    assert ids(collection.duplicates()) in ([["s/a", "s/d"], ["s/b", "s/c"]], [["s/b", "s/c", "s/d"]])


def test_transparency_counts(tmp_path):
    def texture(name, colour, dot):
        tile = Image.new("RGBA", (16, 16), colour)
        tile.putpixel((3, 3), dot)
        tile.save(tmp_path / f"{name}.png")
        return tmp_path / f"{name}.png"

    clear, white = (255, 255, 255, 0), (255, 255, 255, 255)
    files = [texture("blank", clear, clear), texture("dot", clear, white), texture("white", white, white)]
    files.append(texture("faint", clear, (255, 255, 255, 20)))
    assert not any(same_picture(a, b) for a, b in combinations(files, 2))
    assert same_picture(files[1], texture("dot on clear black", (0, 0, 0, 0), white))


def test_sounds_are_copies_only_if_all_of_the_waveform_is(tmp_path):
    melody = np.concatenate([tone(200 + 13 * n) for n in range(25)])
    original = write_sound(tmp_path / "a.wav", melody)
    delayed = np.concatenate([np.zeros(999), 0.3 * melody])
    assert same_sound(original, write_sound(tmp_path / "b.mp3", delayed, codec="mp3"))
    assert not same_sound(original, write_sound(tmp_path / "cut.wav", melody[: 23 * RATE]))
    melody[22 * RATE : 23 * RATE] = tone(500)
    assert not same_sound(original, write_sound(tmp_path / "edited.wav", melody))
    assert not same_sound(*(write_sound(tmp_path / f"{seed}.wav", noise(seed=seed)) for seed in (1, 2)))


def test_a_mirrored_dented_or_repainted_mesh_is_no_copy(tmp_path):
    points = np.random.default_rng(0).normal(size=(200, 3))
    hull = trimesh.PointCloud(points).convex_hull

    def saved(name, vertices=hull.vertices, colour=None):
        trimesh.Trimesh(vertices, hull.faces, face_colors=colour).export(tmp_path / name)
        return tmp_path / name

    red, dented = saved("red.ply", colour=(255, 0, 0, 255)), hull.vertices.copy()
    dented[0] *= 0.97
    assert same_mesh(red, saved("moved.stl", hull.vertices * 3 + 5)) == (1, 0)
    assert not same_mesh(red, saved("mirrored.stl", hull.vertices * [-1, 1, 1]))
    assert not same_mesh(red, saved("dented.stl", dented))
    assert not same_mesh(red, saved("blue.ply", colour=(0, 0, 255, 255)))


@pytest.mark.parametrize(
    "shape", [trimesh.creation.box, trimesh.creation.icosphere, trimesh.creation.capsule]
)
def test_a_symmetric_mesh_is_known_in_any_pose_and_order_until_one_vertex_moves(tmp_path, shape):
    mesh, files = shape(), [tmp_path / name for name in ("a.obj", "b.stl", "c.stl")]
    mesh.export(files[0])
    turned = trimesh.Trimesh(mesh.vertices * 7, np.random.default_rng(0).permutation(mesh.faces))
    turned.apply_transform(trimesh.transformations.rotation_matrix(1.0, [1, 2, 3])).export(files[1])
    turned.vertices[5] *= 1.01
    turned.export(files[2])
    assert same_mesh(files[0], files[1])
    assert not same_mesh(files[0], files[2])


def test_videos_animations_and_pdfs_are_compared_whole(collection, tmp_path):
    frames, song = shots(1, 1, 1), np.concatenate([tone(hertz, rate=48000) for hertz in (300, 400, 500)])
    write_video(tmp_path / "film.mp4", frames, sound=song)
    write_video(
        tmp_path / "film small.mkv", [(at, each.resize((72, 48))) for at, each in frames], sound=song / 2
    )
    write_video(tmp_path / "film dubbed.mp4", frames, sound=song[::-1].copy())
    write_video(tmp_path / "film with a flash.mp4", [*frames[:15], (1.5, still(9)), *frames[16:]], sound=song)
    for name, last in [("loop.png", 1), ("loop again.webp", 1), ("loop other.png", 2)]:
        still(20).save(tmp_path / name, append_images=[still(20 + last)], duration=500, quality=95)
    for name, total, title in [("bill", 130, "a"), ("bill again", 130, "b"), ("bill other", 180, "a")]:
        write_pdf(
            tmp_path / f"{name}.pdf", [("Dear customer", None), (f"Pay {total} EUR", None)], Title=title
        )
    assert not collection.add(tmp_path, source_name="s", group="file").failed
    found = {
        (group.modality, group.match, *sorted(Path(copy.path).stem for copy in group.copies))
        for group in collection.duplicates()
    }
    assert found == {
        ("video", "altered", "film", "film small"),
        ("video", "altered", "loop", "loop again"),
        ("pdf", "altered", "bill", "bill again"),
    }


def test_members_of_an_archive_are_compared_like_other_files(run, collection, tmp_path):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        for n in range(2):
            archive.write(picture(tmp_path / f"{n}.png", n, size=200), f"packed{n}.png")
    with Image.open(tmp_path / "1.png") as photo:
        photo.save(tmp_path / "1.jpg", quality=90)
    (tmp_path / "1.png").unlink()
    collection.add(tmp_path)
    found = {
        group.match: sorted(Path(copy.path).name for copy in group.copies)
        for group in collection.duplicates()
    }
    assert found == {"identical": ["0.png", "packed0.png"], "altered": ["1.jpg", "packed1.png"]}
    assert "missing" not in run("duplicates", collection.name).stdout


def test_files_of_format_1_that_have_gone_are_not_taken_for_copies(run, collection):
    restore(collection, "default")
    groups = collection.duplicates()
    assert groups and all(len({copy.path for copy in group.copies}) == 1 for group in groups)
    assert "red.png (missing) (one file, in 2 documents)" in run("duplicates", collection.name).stdout


def test_a_chain_of_small_changes_is_not_one_group(collection):
    angles = np.arange(60) * 0.015
    collection.add(
        esmm.Document(f"{n:02}", vectors={"a": [np.cos(angle), np.sin(angle)]})
        for n, angle in enumerate(angles)
    )
    assert max(map(len, ids(collection.duplicates()))) == 3


@pytest.mark.parametrize(
    "thumbnail", ["data:image/jpeg;base64,", "data:image/jpeg;base64,/9j/4A", "data:image/é"]
)
def test_a_damaged_thumbnail_has_no_sketch(thumbnail):
    assert sketch_of_thumbnail(thumbnail) is None
