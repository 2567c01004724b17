"""Which files of a folder belong together."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.sources.helpers import clean, paths, read, tree, zipped

XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 exif:DateTimeOriginal="2021-05-03T14:02:11"><dc:subject><rdf:Bag><rdf:li>Leuchtturm Süd</rdf:li>
<rdf:li>sea</rdf:li></rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""
TAKEOUT = {
    "title": "IMG_1.jpg",
    "description": "a windmill",
    "people": [{"name": "Ada"}],
    "photoTakenTime": {"timestamp": "86400"},
    "geoData": {"latitude": 52.1, "longitude": 4.3},
}
LONG = "a_photo_with_a_name_that_is_much_too_long_for_takeout"


def picture(seed, size=(160, 120)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)).resize(size)


def names(document):
    return [path.rpartition("/")[2] for path in paths(document)]


def test_two_photos_of_one_stem_are_two_and_one_saved_twice_is_one(tmp_path):
    picture(1).save(tmp_path / "a.jpg", quality=40)
    picture(1, (640, 480)).save(tmp_path / "a.png")
    picture(2).save(tmp_path / "a.webp")
    tree(tmp_path, ["a.wav", "a.psd"])
    found = {id: names(document) for id, document in clean(tmp_path, name="s").items()}
    assert found == {"s/a": ["a.jpg", "a.png", "a.psd", "a.wav"], "s/a.webp": ["a.webp"]}


def test_a_preview_joins_the_one_model_in_the_folder_of_its_name(tmp_path):
    tree(
        tmp_path,
        [
            "chair.png",
            "chair/scene.glb",
            "chair/readme.txt",
            "chair/LICENSE.txt",
            "set.png",
            "set/a.stl",
            "set/b.stl",
        ],
    )
    tree(tmp_path, {"lamp.jpg": "", "lamp.zip": zipped({"lamp.stl": ""})})
    found = {id: names(document) for id, document in clean(tmp_path, name="s").items()}
    assert (found["s/chair/scene"], found["s/lamp.zip/lamp"]) == (
        ["scene.glb", "chair.png"],
        ["lamp.stl", "lamp.jpg"],
    )
    assert found.keys() & {"s/chair", "s/chair/LICENSE", "s/lamp", "s/set"} == {"s/set"}


def test_files_that_a_model_uses_are_not_left_out(tmp_path):
    files = {
        "a.gltf": '{"buffers": [{"uri": "a0.bin"}]}',
        "a0.bin": "",
        "b.obj": "",
        "b.mtl": "",
        "c.mtl": "",
    }
    assert read(tree(tmp_path, files))[0].left_out == {str(tmp_path / "c.mtl"): "no model uses it"}


@pytest.mark.parametrize("sidecar", ["IMG_1.xmp", "IMG_1.JPG.xmp", "img_1.XMP"])
def test_xmp_gives_words_and_a_date(tmp_path, sidecar):
    source, documents, _ = read(tree(tmp_path, {"IMG_1.JPG": "", sidecar: XMP, "gone.xmp": XMP}))
    (photo,) = documents.values()
    assert (photo.text, photo.meta["taken"]) == ("Leuchtturm Süd, sea", "2021-05-03T14:02:11")
    assert source.left_out == {str(tmp_path / "gone.xmp"): "there is no file of its name beside it"}
    source, alone, _ = read(tmp_path / "IMG_1.JPG")
    assert (alone[photo.id].text, source.left_out) == (photo.text, {})


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("IMG_1.jpg", "IMG_1.jpg.json"),
        ("IMG_1.jpg", "IMG_1.jpg.supplemental-metadata.json"),
        ("IMG_1(2).jpg", "IMG_1.jpg(2).json"),
        ("IMG_1(2).jpg", "IMG_1.jpg.supplemental-metadata(2).json"),
        ("IMG_1-edited.jpg", "IMG_1.jpg.json"),
        ("PXL_20240817_202602411.jpg", "PXL_20240817_202602411.jpg.supplemental-metada.json"),
        (f"{LONG[:47]}.jpg", f"{LONG[:46]}.json"),
    ],
)
def test_takeout_gives_words_and_a_date_but_no_place(tmp_path, photo, sidecar):
    source, documents, _ = read(tree(tmp_path, {photo: "", sidecar: json.dumps(TAKEOUT)}))
    (found,) = documents.values()
    assert (found.text, found.meta["taken"], source.left_out) == (
        "a windmill, Ada",
        "1970-01-02T00:00:00Z",
        {},
    )
    assert "52.1" not in str(found.meta)


def test_other_json_is_left_out_and_a_damaged_sidecar_is_reported(tmp_path):
    tree(tmp_path, {"a.jpg": "", "a.json": '{"description": "x"}', "b.jpg": "", "b.xmp": XMP[:-9]})
    source, documents, (error,) = read(tmp_path, name="s")
    assert ([one.text for one in documents.values()], source.skipped) == (["", ""], {".json": 1})
    assert (str(error), source.whole) == (f"{tmp_path}/b.xmp: the sidecar is damaged", True)


def test_subtitles_join_their_video(tmp_path):
    tree(tmp_path, ["a.mp4", "a.en.srt", "a.vtt", "a.2.mp4", "a.2.srt", "b.srt"])
    source, documents, _ = read(tmp_path, name="s")
    assert [names(one) for one in documents.values()] == [
        ["a.2.mp4", "a.2.srt"],
        ["a.mp4", "a.en.srt", "a.vtt"],
    ]
    assert (documents["s/a"].modalities, source.skipped) == (["video"], {".srt": 1})
    tree(tmp_path, {"m.csv": "id,video\n1,a.mp4"})
    assert paths(clean(tmp_path / "m.csv")["1"]) == paths(documents["s/a"])
