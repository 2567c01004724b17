import contextlib
import random
import re
import zipfile

import numpy as np
import pytest

from esmm.errors import InputError
from esmm.media.meshes import read_mesh
from tests.meshes import area


def model(resources="", build=""):
    return f"""<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
        xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06">
        <resources>{resources}</resources><build>{build}</build></model>"""


def triangle(side, paint="", own=""):
    corners = "".join(f'<vertex x="{x}" y="{y}" z="0"/>' for x, y in [(0, 0), (side, 0), (0, side)])
    faces = f'<triangle v1="0" v2="1" v3="2"/><triangle v1="0" v2="2" v3="1" {own}/>'
    return f'<object id="1" {paint}><mesh><vertices>{corners}</vertices><triangles>{faces}</triangles></mesh></object>'


def read(folder, root, **others):
    with zipfile.ZipFile(folder / "a.3mf", "w") as archive:
        for name, text in {**others, "3dmodel": root}.items():
            archive.writestr(f"3D/{name}.model", text)
    return read_mesh(folder / "a.3mf")


ITEMS = '<item p:path="/3D/a.model" objectid="1"/><item p:path="/3D/B.model" objectid="1" transform="1 0 0 0 1 0 0 0 1 0 0 30"/>'  # noqa: E501
PALETTES = '<basematerials id="7"><base displaycolor="#FF0000"/></basematerials>'
PALETTES += '<m:colorgroup id="8"><m:color color="#000000"/><m:color color="#00FF0080"/></m:colorgroup>'
PAINTED = model(PALETTES + triangle(1, 'pid="7" pindex="0"', 'pid="8" p1="1"'), '<item objectid="1"/>')


def test_build_items_in_other_files_may_share_an_id(tmp_path):
    mesh = read(tmp_path, model(build=ITEMS), a=model(triangle(1)), b=model(triangle(2)))
    assert area(mesh) == 5
    assert np.ptp(mesh.vertices, axis=0).tolist() == [2, 2, 30]
    with pytest.raises(InputError, match="an object that it does not hold"):
        read(tmp_path, model(build=ITEMS), a=model(triangle(1)))


def test_colours_of_objects_and_of_triangles(tmp_path):
    assert read(tmp_path, PAINTED).face_colours.tolist() == [[255, 0, 0, 255], [0, 255, 0, 128]]


def test_an_object_that_holds_itself_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("esmm.media.meshes.mesh.MAX_NODES", 100)
    endless = '<object id="1"><components><component objectid="1"/></components></object>'
    with pytest.raises(InputError, match="limit of 100 nodes"):
        read(tmp_path, model(endless, '<item objectid="1"/>'))


def test_fuzzed_3mf_gives_a_mesh_or_a_message(tmp_path):
    chance, meshes = random.Random(0), 0
    for _ in range(200):
        pieces = re.split(r'("[^"]*")', PAINTED)
        pieces[chance.randrange(1, len(pieces), 2)] = (
            f'"{chance.choice(["", "-1", "9", "1e99", "nan", "#f"])}"'
        )
        with contextlib.suppress(InputError):
            mesh = read(tmp_path, "".join(pieces))
            assert np.isfinite(mesh.vertices[mesh.faces]).all()
            meshes += 1
    assert 20 < meshes < 180
