import base64
import contextlib
import copy
import io
import json
import random

import numpy as np
import pytest
import trimesh
from PIL import Image

from esmm.errors import InputError
from esmm.media.meshes import read_mesh
from tests.meshes import area, write

SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
TYPES = {"uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


def uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def square(*arrays, attributes=None, mode=6, **parts):
    """A fan over accessor 0. The arrays are the next accessors, and buffer views of the same numbers."""
    arrays = [SQUARE, *arrays]
    primitive = {"attributes": {"POSITION": 0, **(attributes or {})}, "mode": mode}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(len(parts.get("nodes", [0]))))}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive | ({"material": 0} if "materials" in parts else {})]}],
        "buffers": [{"uri": uri(rows.tobytes()), "byteLength": rows.nbytes} for rows in arrays],
        "bufferViews": [{"buffer": n, "byteLength": rows.nbytes} for n, rows in enumerate(arrays)],
        "accessors": [
            {
                "bufferView": n,
                "componentType": TYPES[rows.dtype.name],
                "count": len(rows),
                "type": {1: "SCALAR", 16: "MAT4"}.get(rows.shape[1], f"VEC{rows.shape[1]}"),
            }
            for n, rows in enumerate(arrays)
        ],
    } | parts


@pytest.fixture
def read(tmp_path):
    return lambda header: read_mesh(write(tmp_path / "a.gltf", json.dumps(header)))


def test_fans_and_strips(read):
    assert read(square(mode=6)).faces.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert read(square(mode=5)).faces.tolist() == [[0, 1, 2], [1, 2, 3]]


def sparse():
    header = square(np.uint16([[2]]), np.float32([[1, 1, 5]]))
    indices = {"bufferView": 1, "componentType": 5123}
    header["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": {"bufferView": 2}}
    return header


def test_a_sparse_accessor_changes_its_rows(read):
    assert read(sparse()).vertices[:, 2].tolist() == [0, 0, 5, 0]


def test_colours_are_linear(read):
    floats = square(np.full((4, 3), 0.2, "f"), attributes={"COLOR_0": 1})
    integers = square(np.full((4, 4), 13107, np.uint16), attributes={"COLOR_0": 1})
    integers["accessors"][1]["normalized"] = True
    material = square(materials=[{"pbrMetallicRoughness": {"baseColorFactor": [0.2, 0.2, 0.2, 0.5]}}])
    assert read(floats).colours.tolist() == read(integers).colours.tolist() == [[124] * 3] * 4
    assert read(material).face_colours.tolist() == [[124, 124, 124, 255]] * 2


def textured(**transform):
    picture = io.BytesIO()
    Image.new("RGB", (2, 2), "red").save(picture, "PNG")
    use = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": transform}}
    return square(
        SQUARE[:, :2],
        attributes={"TEXCOORD_1": 1},
        materials=[{"pbrMetallicRoughness": {"baseColorTexture": use}}],
        textures=[{"source": 0}],
        images=[{"uri": uri(picture.getvalue())}],
    )


def test_a_texture_has_its_own_transform(read):
    mesh = read(textured(scale=[16, 2], offset=[1, 0]))
    assert mesh.uv.tolist() == [[1, 1], [17, 1], [17, -1], [1, -1]]
    assert mesh.textures[0]().getpixel((0, 0)) == (255, 0, 0, 255)
    assert read(textured(rotation=np.pi / 2)).uv[1] == pytest.approx([0, 2])


def skinned():
    """The upper edge follows a joint that has moved up by 2 since it was bound."""
    bound = np.float32([np.eye(4), np.eye(4)])
    bound[1, 3, 1] = -1
    return square(
        np.uint8([[0] * 4] * 2 + [[1] * 4] * 2),
        np.full((4, 4), 0.25, "f"),
        bound.reshape(2, 16),
        attributes={"JOINTS_0": 1, "WEIGHTS_0": 2},
        nodes=[{"mesh": 0, "skin": 0, "translation": [9, 0, 0]}, {}, {"translation": [0, 3, 0]}],
        skins=[{"joints": [1, 2], "inverseBindMatrices": 3}],
    )


def test_joints_place_a_skinned_mesh_and_its_node_does_not(read):
    assert read(skinned()).vertices.max(axis=0).tolist() == [1, 3, 0]


def instanced():
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}
    node = {"mesh": 0, "extensions": instancing, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [1, 2, 1]}
    return square(np.float32([[0, 0, 0], [5, 0, 0]]), nodes=[node])


def test_instances_of_a_turned_and_scaled_node(read):
    vertices = read(instanced()).vertices
    assert [*vertices.min(axis=0), *vertices.max(axis=0)] == pytest.approx([-2, 0, 0, 0, 6, 0], abs=1e-6)


def test_draco(tmp_path):
    trimesh.creation.box((1, 2, 3)).export(tmp_path / "a.glb", extension_draco=True)
    assert b"KHR_draco" in (tmp_path / "a.glb").read_bytes()
    assert area(read_mesh(tmp_path / "a.glb")) == pytest.approx(22, rel=0.01)


def test_a_node_that_holds_itself_is_refused(read, monkeypatch):
    monkeypatch.setattr("esmm.media.meshes.mesh.MAX_NODES", 100)
    with pytest.raises(InputError, match="limit of 100 nodes"):
        read(square(nodes=[{"mesh": 0, "children": [0]}]))


def test_fuzzed_gltf_gives_a_mesh_or_a_message(read):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    chance, meshes = random.Random(0), 0
    for header in [sparse(), textured(), skinned(), instanced()] * 150:
        header = copy.deepcopy(header)
        holder, key = chance.choice(list(places(header)))
        holder[key] = chance.choice([-1, 0, 1, 3, 10**12, 0.5, None, "x", [], {}])
        with contextlib.suppress(InputError):
            mesh = read(header)
            assert np.isfinite(mesh.vertices[mesh.faces]).all()
            assert all(rows is None or len(rows) == len(mesh.vertices) for rows in (mesh.uv, mesh.colours))
            meshes += 1
    assert 50 < meshes < 550
