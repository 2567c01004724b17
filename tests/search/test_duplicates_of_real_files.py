"""Copies planted among the data sets' files. Run with `-s` for the figures."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import esmm
from esmm.media.sounds import RATE, read_mono
from tests.data import manifest, needs_data
from tests.sounds import write_sound

pytestmark = [pytest.mark.slow, needs_data]
PLANTED = 30


def pictures(file, stem):
    with Image.open(file) as photo:
        photo.resize((photo.width // 2, photo.height // 2)).save(f"{stem}.png")
        photo.save(f"{stem}.jpg", quality=75)
        photo.save(f"{stem}.webp")
    return [f"{stem}.png", f"{stem}.jpg", f"{stem}.webp"]


def sounds(file, stem):
    samples = np.concatenate(list(read_mono(Path(file), 2 * RATE)))
    write_sound(f"{stem}.mp3", samples, 2 * RATE, codec="mp3")
    write_sound(f"{stem}.wav", samples * 0.4, 2 * RATE, codec="pcm_s16le")
    return [f"{stem}.mp3", f"{stem}.wav"]


def meshes(file, stem):
    mesh = trimesh.load_mesh(file)
    mesh.apply_transform(trimesh.transformations.rotation_matrix(1.0, [1, 2, 3])).apply_scale(25)
    mesh.export(f"{stem}.stl")
    return [f"{stem}.stl"]


@pytest.mark.parametrize(
    ("name", "modality", "copy", "count"),
    [("corel5k", "image", pictures, 500), ("esc10", "audio", sounds, 400), ("psb", "mesh", meshes, 150)],
)
def test_planted_copies_are_found_and_nothing_else(collection, tmp_path, name, modality, copy, count):
    files = [row[modality] for row in manifest(name) if row.get("split") != "test"][:count]
    documents = [esmm.Document(str(n), **{modality: file}) for n, file in enumerate(files)]
    for n in np.random.default_rng(1).choice(count, PLANTED, replace=False):
        copies = copy(files[n], tmp_path / str(n))
        documents += [esmm.Document(f"{n}/{at}", **{modality: file}) for at, file in enumerate(copies)]
    collection.add(documents)
    found, others = 0, []
    for group in collection.duplicates():
        originals = Counter(each.id.partition("/")[0] for each in group.copies)
        found += originals.total() - len(originals)
        if len(originals) > 1:
            others.append([files[int(n)] for n in originals])
    planted = len(documents) - count
    print(f"{name}: {found} of {planted} copies among {count} files; other groups: {others}")
    assert found >= 0.95 * planted
    assert not others


CLIPART = Path("/usr/share/openclipart/png")


@pytest.mark.skipif(not CLIPART.is_dir(), reason="needs Debian's openclipart-png")
def test_of_playing_cards_stars_and_icons_only_those_with_the_same_pixels_are_grouped(collection):
    folders = ["recreation/games/cards", "shapes/stars", "computer/icons/flat-theme"]
    collection.add([CLIPART / folder for folder in folders], group="file")
    groups = collection.duplicates()
    assert sum(group.match == "altered" for group in groups) > 20
    for group in groups:
        first, *others = (
            np.asarray(Image.open(copy.path).convert("RGBA").convert("RGBa"), int) for copy in group.copies
        )
        assert all(np.abs(first - other).max() <= 2 for other in others), group
