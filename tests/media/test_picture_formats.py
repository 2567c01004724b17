import base64
import gzip
import io
import random

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from PIL import ExifTags, Image, TiffImagePlugin

import esmm
from esmm.media import picture_formats
from esmm.media.pictures import read_picture
from tests.videos import difference, still

SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" viewBox="0 0 40 20">{}</svg>'
LINEAR = ((np.asarray(still(1), np.float32) / 255 + 0.055) / 1.055) ** 2.4


def jpeg(picture, **options):
    picture.save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


def write_dng(path, orientation=1):
    """still(1) as a sensor with red, green, green and blue filters sees it."""
    light = np.kron(LINEAR, np.ones((2, 2, 1)))
    filters = np.tile([[0, 1], [1, 2]], (64, 96))
    mosaic = (np.take_along_axis(light, filters[..., None], 2)[..., 0] * 65535).astype(np.uint16)
    from_xyz = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057]
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    values = {271: (2, "Acme"), 272: (2, "Acme One"), 274: (3, orientation), 33421: (3, (2, 2))}
    values |= {
        33422: (1, b"\0\1\1\2"),
        50706: (1, b"\1\4\0\0"),
        50721: (10, tuple(from_xyz)),
        50728: (5, (1, 1, 1)),
    }
    for tag, (kind, value) in values.items():
        tags.tagtype[tag] = kind
        tags[tag] = value
    Image.fromarray(mosaic).save(buffer := io.BytesIO(), "TIFF", tiffinfo=tags)
    grey, filtered = b"\x06\x01\x03\0\1\0\0\0\1\0", b"\x06\x01\x03\0\1\0\0\0\x23\x80"
    path.write_bytes(buffer.getvalue().replace(grey, filtered))
    return path


def write_exr(path, channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(path))
    return path


@pytest.mark.parametrize("ending", ["svg", "svgz"])
def test_an_svg_is_drawn_at_the_wanted_size(tmp_path, ending):
    data = SVG.format('<title>Red flag</title><rect width="20" height="20" fill="red"/>').encode()
    (tmp_path / f"a.{ending}").write_bytes(gzip.compress(data) if ending == "svgz" else data)
    picture = read_picture(tmp_path / f"a.{ending}", 200)
    assert (picture.size, picture.info["title"], picture.info["facts"]) == ((200, 100), "Red flag", {})
    assert [picture.getpixel((x, 50)) for x in (50, 150)] == [(255, 0, 0), (255, 255, 255)]


def test_an_svg_shows_and_tells_its_words_in_any_font(tmp_path):
    (tmp_path / "no ending").write_text(SVG.format('<text y="15" font-family="Unheard Of">Exit</text>'))
    picture = read_picture(tmp_path / "no ending", 200)
    assert (picture.info["title"], np.min(picture)) == ("Exit", 0)


def test_an_svg_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("private.png", "#private.png"):
        Image.new("RGB", (8, 8), "red").save(name)
    private, image = tmp_path / "private.png", '<image width="40" height="20" {}="{}"/>'

    def data_url(kind, data):
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

    def shows_red(body):
        (tmp_path / "a.svg").write_text(SVG.format(body))
        return read_picture(tmp_path / "a.svg", 40).getpixel((20, 10)) == (255, 0, 0)

    assert shows_red(image.format("href", data_url("png", private.read_bytes())))
    inner = data_url("svg+xml", SVG.format(image.format("href", private)).encode())
    for link in (private, "private.png", "#private.png", private.as_uri(), inner):
        assert not shows_red(image.format("href", link) + image.format("xlink:href", link))
        assert not shows_red(
            f'<filter id="f"><feImage href="{link}"/></filter><rect width="40" height="20" filter="url(#f)"/>'
        )

    (tmp_path / "words").write_text("private words")
    entity = f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{tmp_path / "words"}">]>'
    (tmp_path / "a.svg").write_text(entity + SVG.format("<title>&e;</title>"))
    with pytest.raises(esmm.InputError, match="not defined"):
        read_picture(tmp_path / "a.svg", 40)


@pytest.mark.parametrize(("orientation", "turn"), [(1, 0), (6, 90), (8, -90)])
def test_a_camera_raw_is_developed(tmp_path, orientation, turn):
    picture = read_picture(write_dng(tmp_path / "a.dng", orientation), 96)
    assert difference(picture.rotate(turn, expand=True), still(1)) < 15
    assert picture.info["facts"] == {
        "camera": "Acme One",
        "width": 2 * picture.width,
        "height": 2 * picture.height,
    }


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_jpeg_xl(tmp_path, monkeypatch, kind):
    pixels = np.asarray(still(1)).astype(kind) * (np.iinfo(kind).max // 255)
    (tmp_path / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1))
    assert difference(read_picture(tmp_path / "a.jxl", 96), still(1)) == 0
    monkeypatch.setattr(picture_formats, "MAX_PIXELS", 1000)
    with pytest.raises(esmm.InputError, match="more than the limit"):
        read_picture(tmp_path / "a.jxl", 96)


@pytest.mark.parametrize("layer", ["RGB", "diffuse"])
def test_an_exr_holds_linear_light(tmp_path, layer):
    picture = read_picture(write_exr(tmp_path / "a.exr", {layer: LINEAR.astype(np.float16)}), 96)
    assert difference(picture, still(1)) < 1


def test_an_exr_in_any_unit_shows_its_shades(tmp_path):
    depth = LINEAR[..., 0] * 5000
    depth[0, :2] = np.inf, np.nan
    assert np.std(read_picture(write_exr(tmp_path / "a.exr", {"Z": depth}), 96)) > 40


@pytest.mark.parametrize("trailer", [b"", b"\0\0\0\x18ftypmp42\xff\x12" + bytes(range(256)) * 9])
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(tmp_path, trailer):
    whole = jpeg(still(1, (400, 80)))
    (tmp_path / "a.jpg").write_bytes(whole[:-2] + trailer)
    assert difference(read_picture(tmp_path / "a.jpg", 400), Image.open(io.BytesIO(whole))) == 0
    (tmp_path / "a.jpg").write_bytes(whole[:-300])
    with pytest.raises(esmm.InputError, match="cut short"):
        read_picture(tmp_path / "a.jpg", 400)


def test_a_photo_says_what_it_is(tmp_path):
    exif = Image.Exif()
    exif.update({271: "NIKON CORPORATION", 272: "NIKON D750\0", 274: 6})
    exif[ExifTags.IFD.Exif] = {36867: "2021:05:03 14:02:11"}
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33, 51, 36), 3: "E", 4: (151, 12, 0)}
    (tmp_path / "a.jpg").write_bytes(jpeg(still(1, (600, 599)), exif=exif))
    assert read_picture(tmp_path / "a.jpg", 32).info["facts"] == {
        "width": 599,
        "height": 600,
        "camera": "NIKON D750",
        "taken": "2021-05-03T14:02:11",
        "latitude": -33.86,
        "longitude": 151.2,
    }
    exif[ExifTags.IFD.Exif], exif[ExifTags.IFD.GPSInfo] = {36867: "0000:00:00 00:00:00"}, {1: "N"}
    (tmp_path / "a.jpg").write_bytes(jpeg(still(1), exif=exif))
    assert read_picture(tmp_path / "a.jpg", 32).info["facts"].keys() == {"width", "height", "camera"}


def test_a_file_that_is_cut_short_gives_a_picture_or_a_reason(tmp_path):
    files = {
        "svg": SVG.format('<rect width="20" height="20"/>').encode(),
        "dng": write_dng(tmp_path / "a.dng").read_bytes(),
        "exr": write_exr(tmp_path / "a.exr", {"RGB": LINEAR}).read_bytes(),
        "jxl": imagecodecs.jpegxl_encode(np.asarray(still(1)), effort=1),
    }
    chance = random.Random(0)
    for ending, content in files.items():
        for _ in range(8):
            (path := tmp_path / f"bad.{ending}").write_bytes(content[: chance.randrange(1, len(content))])
            try:
                assert read_picture(path, 32).mode == "RGB"
            except esmm.InputError as error:
                assert error.source == str(path)
