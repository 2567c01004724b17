import gzip
import json
import random
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from esmm.descriptors.shape import Shape
from esmm.errors import InputError
from esmm.media.meshes import Mesh, read_mesh
from esmm.media.meshes import mesh as limits
from esmm.media.meshes.names import descriptive
from esmm.media.render import render
from tests.data import DATA, manifest, needs_data
from tests.meshes import area, box, bumpy_ball, save, write

ENDINGS = ["obj", "ply", "stl", "off", "glb", "3mf"]
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n"
SAMPLES = DATA / "formats/mesh"


def reason(path):
    with pytest.raises(InputError) as caught:
        read_mesh(path)
    assert caught.value.source == str(path)
    assert "\n" not in str(caught.value)
    return caught.value.reason


def colour(mesh):
    red, green, blue = np.asarray(render(mesh, azimuth=0, elevation=0, size=32))[24, 8].tolist()
    return "red" if red > 2 * max(green, blue) else "grey"


@needs_data
def test_every_sample_reads_as_expected():
    rows = [row for row in manifest("formats") if "mesh" in row]
    assert len(rows) > 50
    for row in rows:
        mesh, expected = read_mesh(row["mesh"]), row.get("expected", {})
        vector = Shape().describe(mesh)
        assert np.isfinite(vector).all(), row["id"]
        assert len(mesh.faces) == expected.get("triangles", len(mesh.faces)) > 0, row["id"]
        assert len(mesh.vertices) == expected.get("vertices", len(mesh.vertices)), row["id"]
        if "same_shape_as" in expected:
            other = Shape().describe(read_mesh(DATA / "formats" / expected["same_shape_as"]))
            assert np.linalg.norm(vector - other) < 0.02, row["id"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", ["model.{}", "MODÈLE 椅子.{}", "misnamed.fbx"])
def test_round_trip_under_any_name(tmp_path, ending, name):
    path = save(box(1, 2, 3), tmp_path / f"saved.{ending}").rename(tmp_path / name.format(ending.upper()))
    mesh = read_mesh(path)
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([1, 2, 3])
    assert area(mesh) == pytest.approx(22)
    assert mesh.z_up == (ending in ("stl", "3mf"))


@pytest.mark.parametrize("ending", ["obj", "ply", "glb", "xyz"])
def test_point_clouds(tmp_path, ending):
    points = np.random.default_rng(0).random((50, 3))
    mesh = read_mesh(save(Mesh(points, colours=np.full((50, 3), 99, np.uint8)), tmp_path / f"a.{ending}"))
    assert mesh.faces.shape == (0, 3)
    np.testing.assert_allclose(mesh.vertices, points, atol=1e-6)


@pytest.mark.parametrize("ending", ["obj", "ply", "glb"])
def test_vertex_colours(tmp_path, ending):
    red = replace(box(), colours=np.tile(np.uint8([200, 0, 0]), (8, 1)))
    assert colour(read_mesh(save(red, tmp_path / f"a.{ending}"))) == "red"


@pytest.mark.parametrize("ending", ["glb", "3mf"])
def test_a_scene_keeps_its_transforms(tmp_path, ending):
    scene, shift = trimesh.Scene(), trimesh.transformations.translation_matrix([5, 0, 0])
    scene.add_geometry(trimesh.creation.box(), node_name="first", transform=shift)
    scene.add_geometry(trimesh.creation.box(), transform=np.diag([1.0, 3, 1, 1]))
    scene.export(tmp_path / f"a.{ending}")
    assert np.ptp(read_mesh(tmp_path / f"a.{ending}").vertices, axis=0) == pytest.approx([6, 3, 1])


def test_a_3mf_whose_parts_lie_in_other_files(tmp_path):
    with zipfile.ZipFile(save(box(1, 2, 3), tmp_path / "part.3mf")) as source:
        members = {name: source.read(name) for name in source.namelist()}
    members["3D/Objects/part.model"] = members["3D/3dmodel.model"]
    members["3D/3dmodel.model"] = """<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
        xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06" unit="millimeter">
        <metadata name="Title">Brick</metadata><resources>
        <object id="2" type="model"><components><component p:path="/3D/Objects/part.model" objectid="1"
        transform="2 0 0 0 1 0 0 0 1 0 0 0"/></components></object></resources>
        <build><item objectid="2"/></build></model>"""
    with zipfile.ZipFile(tmp_path / "a.3mf", "w") as target:
        for name, data in members.items():
            target.writestr(name, data)
    mesh = read_mesh(tmp_path / "a.3mf")
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([2, 2, 3])
    assert mesh.names == ("brick",)


@needs_data
def test_collada_with_lines(tmp_path):
    text = (SAMPLES / "interchange/duck_triangulate.dae").read_text()
    start = text.index("<input", text.index("<triangles"))
    lines = f'<lines count="1">{text[start : text.index("<p>", start)]}<p>0 0 0 1 1 1</p></lines>'
    assert (
        len(read_mesh(write(tmp_path / "a.dae", text.replace("<triangles", lines + "<triangles"))).faces)
        == 4212
    )


@needs_data
def test_fbx_that_says_z_is_up(tmp_path):
    path = SAMPLES / "interchange/cubes_with_mirroring_and_pivot.fbx"
    text = path.read_text()
    for name, old, new in [("UpAxis", 1, 2), ("FrontAxis", 2, 1), ("FrontAxisSign", 1, -1)]:
        text = text.replace(f'"{name}", "int", "Integer", "",{old}', f'"{name}", "int", "Integer", "",{new}')
    before, after = read_mesh(path), read_mesh(write(tmp_path / "a.fbx", text))
    assert np.ptp(after.vertices, axis=0)[2 if after.z_up else 1] == pytest.approx(
        np.ptp(before.vertices[:, 2])
    )


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE + "f 1 2 3\nl 1 2\np 1\n",
        "\ufeff" + (TRIANGLE + "f 1 2 3").replace("\n", "\r\n"),
        (TRIANGLE + "l 1 2\nf -3 -2 -1\n").replace("\n", "\r"),
        "mtllib gone.mtl\nusemtl a\n" + TRIANGLE + "v 50 50 50\nf 1 2 \\\n 3\n",
        TRIANGLE + "v nan 0 0\nf 1 2 3\nf 1 2 4\n",
        TRIANGLE + "f 1 2 3\nf 1 2\n",
        "v 500000.1 5000000.1 0\nv 500001.1 5000000.1 0\nv 500000.1 5000001.1 0\nf 1 2 3\n",
        "".join(f"  {line}\n" for line in [*TRIANGLE.splitlines(), "f 1 2 3"]),
        TRIANGLE + "f 1 2 3 # the only face\n",
    ],
    ids=["lines", "windows", "old mac", "untidy", "nan", "two corners", "map", "indented", "remark"],
)
def test_obj_as_people_save_it(tmp_path, text):
    mesh = read_mesh(write(tmp_path / "a.obj", text))
    assert area(mesh) == pytest.approx(0.5)
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([1, 1, 0])


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("stl", lambda data: data + bytes(37)),
        ("stl", lambda data: data[:80] + bytes(4) + data[84:]),
        ("stl", lambda data: b"solid " + data[6:] + b"\n"),
        ("stl_ascii", lambda data: b"\xef\xbb\xbf" + data.upper().replace(b"\n", b"\r\n")),
        ("stl_ascii", lambda data: data[: data.rindex(b"endsolid")]),
        ("stl_ascii", lambda data: data.replace(b".", b",")),
    ],
    ids=["padded", "no count", "binary that says solid", "windows", "no end", "decimal commas"],
)
def test_stl_as_people_save_it(tmp_path, kind, change):
    data = save(box(), tmp_path / "a.stl", file_type=kind).read_bytes()
    assert area(read_mesh(write(tmp_path / "a.stl", change(data)))) == pytest.approx(6)


def test_the_title_of_a_3mf(tmp_path):
    with (
        zipfile.ZipFile(save(box(), tmp_path / "a.3mf")) as old,
        zipfile.ZipFile(tmp_path / "b.3mf", "w") as new,
    ):
        title = b'<metadata name="Title">Nuts &amp; bolts</metadata><resources'
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<resources", title))
    assert read_mesh(tmp_path / "b.3mf").names == ("nuts bolts",)


L_SHAPE = ["2 0 0", "2 1 0", "1 1 0", "1 2 0", "0 2 0", "0 0 0"]
PLY_HEADER = "ply\nformat ascii 1.0\nelement vertex 6\n" + "".join(f"property float {a}\n" for a in "xyz")
PLY_HEADER += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"


@pytest.mark.parametrize(
    "text",
    [
        "OFF\n6 1 0\n" + "\n".join(L_SHAPE) + "\n6 0 1 2 3 4 5 255 0 0\n",
        "OFF6 2 0 # as in ModelNet\n" + "\n".join(L_SHAPE) + "\n\n3 1 2 0\n5 2 3 4 5 0 # last",
        PLY_HEADER + "\n".join(L_SHAPE) + "\n6 0 1 2 3 4 5\n",
        "".join(f"v {point}\n" for point in L_SHAPE) + "f 1 2 3 4 5 6\n",
    ],
    ids=["off", "ragged off", "ply", "obj"],
)
def test_concave_polygons(tmp_path, text):
    assert area(read_mesh(write(tmp_path / "a.obj", text))) == pytest.approx(3)


def test_a_survey_in_map_coordinates_keeps_its_detail(tmp_path):
    points = np.array([point.split() for point in L_SHAPE], float) / 10 + [5e5, 5e6, 0]
    header = PLY_HEADER.replace("float", "double").replace("ascii", "binary_little_endian")
    data = header.encode() + points.astype("<f8").tobytes() + struct.pack("<B3i", 3, 0, 4, 5)
    assert area(read_mesh(write(tmp_path / "a.ply", data))) == pytest.approx(0.02)
    text = trimesh.Trimesh(points, [[0, 4, 5]]).export(file_type="stl_ascii")
    assert area(read_mesh(write(tmp_path / "a.stl", text))) == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("point", "gap"), [("1.5", " "), ("1.5", ","), ("1.5", ", "), ("1.5", ";"), ("1,5", "\t"), ("1,5", ";")]
)
def test_xyz_in_any_locale(tmp_path, point, gap):
    lines = ["X Y Z", "2", gap.join([point, "-2", "3", "255"]), gap.join(["4", "5", point]), "7 8"]
    assert read_mesh(write(tmp_path / "a.xyz", "\n".join(lines))).vertices.tolist() == [
        [1.5, -2, 3],
        [4, 5, 1.5],
    ]


def test_names_in_an_old_encoding(tmp_path):
    text = ("o fenêtre\n" + TRIANGLE + "f 1 2 3\n").encode("latin-1")
    assert read_mesh(write(tmp_path / "a.obj", text)).names == ("fenêtre",)


@needs_data
def test_fbx_with_names_in_an_old_encoding_says_so(tmp_path):
    data = next(SAMPLES.rglob("cubes_with_mirroring_and_pivot.fbx")).read_bytes()
    assert "not in UTF-8" in reason(write(tmp_path / "a.fbx", data.replace(b"Cube", b"C\xe9be")))


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_the_parts_of_a_quantised_gltf_keep_their_places(tmp_path, start):
    corners = (np.eye(3, 4) * 32767).astype("<i2").tobytes()
    header = {
        "asset": {"version": "2.0"},
        "extensionsRequired": ["KHR_mesh_quantization"],
        "buffers": [{"uri": write(tmp_path / "a.bin", corners).name, "byteLength": 24}],
        "bufferViews": [{"buffer": 0, "byteLength": 24, "byteStride": 8}],
        "accessors": [
            {"bufferView": 0, "componentType": 5122, "normalized": True, "count": 3, "type": "VEC3"}
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": [{"mesh": 0}, {"mesh": 0, "translation": [4, 0, 0]}],
        "scenes": [{"nodes": [0, 1]}],
    }
    mesh = read_mesh(write(tmp_path / "a.gltf", start + json.dumps(header)))
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([5, 1, 1])


def textured(folder, library, picture):
    write(folder / "a.mtl", f"newmtl m\nKd 0.5 0.5 0.5\nmap_Kd {picture}\n")
    return read_mesh(
        write(folder / "b.obj", f"mtllib {library}\nusemtl m\n{TRIANGLE}f 1/1 2/2 3/3\nf 1/1 2/2\nl 1 2")
    )


@pytest.mark.parametrize(
    ("named", "lies", "expected"),
    [
        ("red wood.png", "model/red wood.png", "red"),
        ("maps\\red.png", "model/maps/red.png", "red"),
        ("C:\\Users\\me\\red.png", "model/red.png", "red"),
        ("../textures/red.png", "textures/red.png", "red"),
        ("../private.png", "private.png", "grey"),
        ("{root}/private.png", "private.png", "grey"),
        ("file://{root}/private.png", "private.png", "grey"),
        ("link.png", "private.png", "grey"),
    ],
)
def test_textures_come_only_from_the_models_folder(tmp_path, named, lies, expected):
    (tmp_path / "model/maps").mkdir(parents=True)
    (tmp_path / "textures").mkdir()
    (tmp_path / "model/link.png").symlink_to(tmp_path / "private.png")
    Image.new("RGB", (4, 4), "red").save(tmp_path / lies)
    assert colour(textured(tmp_path / "model", "a.mtl", named.format(root=tmp_path))) == expected


def test_materials_come_only_from_the_models_folder(tmp_path):
    private = write(tmp_path / "private.mtl", "newmtl m\nKd 1 0 0\n")
    assert colour(textured(tmp_path / "model", private, "none")) == "grey"
    assert colour(textured(tmp_path, private, "none")) == "red"


def test_a_damaged_texture_costs_only_the_colour(tmp_path):
    write(tmp_path / "red.png", b"\x89PNG\r\n\x1a\nbroken")
    assert colour(textured(tmp_path, "a.mtl", "red.png")) == "grey"


def gltf(folder, **changes):
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": "my%20data.bin", "byteLength": 36}],
    }
    return write(folder / "a.gltf", json.dumps(header | changes))


def test_gltf_buffers_come_only_from_the_models_folder(tmp_path):
    write(tmp_path / "my data.bin", np.eye(3, dtype="<f4").tobytes())
    assert len(read_mesh(gltf(tmp_path)).faces) == 1
    outside = gltf(tmp_path / "model", buffers=[{"uri": "../my data.bin", "byteLength": 36}])
    assert "not in its folder" in reason(outside)
    assert "meshopt" in reason(gltf(tmp_path, extensionsRequired=["EXT_meshopt_compression"]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "", "empty"),
        ("a.obj", "# nothing\n", "no faces or points"),
        ("a.obj", b"d\x86\x03\x00 compiled code", "not a 3-D model"),
        ("a.obj", TRIANGLE + "f 1 2 9\n", "damaged"),
        ("a.obj", "v nan 0 0\nv 0 inf 0\nv 1 1 1\nf 1 2 3\n", "NaN"),
        ("a.obj", "v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n", "no size"),
        ("a.glb", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.fbx", "<html>Not found</html>", "not a 3-D model"),
        ("a.stl", "<html>Not found</html>", "not an STL file"),
        ("a.stl", bytes(80) + struct.pack("<I", 10) + bytes(120), "cut short (2 of 10"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n", "cut short"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 -1\n", "damaged"),
        ("a.off", "OFF\n3 900000000 0\n", "the limit is 20,000,000"),
        ("a.ply", PLY_HEADER.replace("face 1", "face 900000000"), "the limit is 20,000,000"),
        ("a.ply", PLY_HEADER + "\n".join(L_SHAPE[:5]), "cut short"),
        ("a.ply", PLY_HEADER + "\n".join(L_SHAPE) + "\n", "cut short"),
        ("a.ply", PLY_HEADER + "\n".join(L_SHAPE) + "\n4 0 1 2 9999999\n", "damaged"),
        ("a.gltf", '{"asset": {"version": "1.0"}, "accessors": {}}', "glTF 1"),
        ("a.wrz", gzip.compress(b"something else"), "not VRML"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    assert cause in reason(write(tmp_path / name, content))


def test_a_missing_file(tmp_path):
    assert "no such file" in reason(tmp_path / "gone.obj")


@pytest.mark.parametrize("ending", ENDINGS)
def test_limits(tmp_path, monkeypatch, ending):
    path = save(box(), tmp_path / f"a.{ending}")
    monkeypatch.setattr(limits, "MAX_TRIANGLES", 11)
    assert "12 triangles; the limit is 11" in reason(path)
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    assert "GiB" in reason(path)


@pytest.mark.parametrize("ending", ["ply", "stl", "off", "glb", "3mf"])
@pytest.mark.parametrize("kept", [0.2, 0.9])
def test_half_a_model_is_not_taken_for_the_whole(tmp_path, ending, kept):
    data = save(bumpy_ball(), tmp_path / f"a.{ending}").read_bytes()
    assert "cut short" in reason(write(tmp_path / f"a.{ending}", data[: int(kept * len(data))]))


def test_fuzzed_off_gives_a_mesh_or_a_message(tmp_path):
    words = ("COFF \n 6 2 0 \n " + " 1 0 0 1 \n ".join(L_SHAPE) + " 0 0 1 1 \n 3 1 2 0 \n 5 2 3 4 5 0").split(
        " "
    )
    chance, outcomes = random.Random(0), set()
    for _ in range(400):
        changed = words.copy()
        for _ in range(chance.randint(1, 3)):
            changed[chance.randrange(len(words))] = chance.choice(
                ["", "\n", "#", "-1", "7", "1e99", "nan", "x"]
            )
        try:
            mesh = read_mesh(write(tmp_path / "a.off", " ".join(changed)))
        except InputError:
            outcomes.add("refused")
        else:
            assert np.isfinite(mesh.vertices[mesh.faces]).all()
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_only_telling_names_are_kept():
    assert descriptive(["Cube.001", "polySurface12", "C:\\me\\TeaPot_v2.stl", "椅子"]) == ("tea pot", "椅子")
    assert descriptive(["leg", "seat", "back", "screw"]) == ()


@pytest.mark.parametrize(("faces", "expected"), [(1, "grey"), (2, "red")])
def test_a_textured_ply_keeps_its_shape_even_where_the_texture_is_lost(tmp_path, faces, expected):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    header = PLY_HEADER.replace("element vertex", "comment TextureFile red.png\nelement vertex")
    header = header.replace("face 1", f"face {faces}").replace(
        "end_", "property list uchar float texcoord\nend_"
    )
    mesh = read_mesh(
        write(tmp_path / "a.ply", header + "\n".join(L_SHAPE) + "\n3 5 0 4 6 0 0 1 0 0 1" * faces)
    )
    assert (len(mesh.faces), colour(mesh)) == (faces, expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", ["obj", "off", "stl_ascii"])
def test_text_formats_as_windows_saves_them(tmp_path, kind, encoding):
    text = trimesh.creation.box().export(file_type=kind).replace("\n", "\r\n")
    assert area(read_mesh(write(tmp_path / f"a.{kind[:3]}", text.encode(encoding)))) == pytest.approx(6)


@pytest.mark.parametrize("face", ["1// 2// 3// 4// 5//", "-5 -4 -3 -2 -1"])
def test_a_bent_polygon_keeps_all_its_triangles(tmp_path, face):
    text = f"v -1 0 1\nv 1 0 1\nv 1 0 -1\nv -1 0 -1\nv 0 1 -1\nf {face}\nv 9 9 9\n"
    assert area(read_mesh(write(tmp_path / "a.obj", text))) == pytest.approx(4.65, abs=0.01)
