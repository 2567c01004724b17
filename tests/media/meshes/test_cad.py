"""STEP and USD, which the `cad` extra reads."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from esmm.errors import InputError
from esmm.media.meshes import read_mesh
from tests.meshes import area, write

needs_extra = pytest.mark.skipif(
    not (find_spec("pxr") and find_spec("cascadio")), reason="needs the cad extra"
)

BALL = """ISO-10303-21;
HEADER; FILE_DESCRIPTION((''),'2;1'); FILE_NAME('','',(''),(''),'','',''); FILE_SCHEMA(('AUTOMOTIVE_DESIGN')); ENDSEC;
DATA;
#1=APPLICATION_CONTEXT(''); #2=PRODUCT_CONTEXT('',#1,'mechanical'); #3=PRODUCT('Marble','Marble','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3); #5=PRODUCT_DEFINITION_CONTEXT('part definition',#1,'design');
#6=PRODUCT_DEFINITION('','',#4,#5); #7=PRODUCT_DEFINITION_SHAPE('','',#6); #8=SHAPE_DEFINITION_REPRESENTATION(#7,#9);
#9=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#10),#20); #10=MANIFOLD_SOLID_BREP('',#11); #11=CLOSED_SHELL('',(#12));
#12=ADVANCED_FACE('',(#13),#17,.T.); #13=FACE_BOUND('',#14,.T.); #14=VERTEX_LOOP('',#15); #15=VERTEX_POINT('',#16);
#16=CARTESIAN_POINT('',(0.,0.,0.)); #17=SPHERICAL_SURFACE('',#18,1000.); #18=AXIS2_PLACEMENT_3D('',#19,$,$);
#19=CARTESIAN_POINT('',(0.,0.,1000.));
#20=(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#21,#22)) REPRESENTATION_CONTEXT('',''));
#21=(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.)); #22=(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.));
ENDSEC;
END-ISO-10303-21;
"""
TILES = """#usda 1.0
(upAxis = "Z"
defaultPrim = "FloorTile")
def Xform "FloorTile" {
    def Mesh "Mesh" (prepend apiSchemas = ["MaterialBindingAPI"]) {
        point3f[] points = [(0,0,0), (1,0,0), (1,1,0), (0,1,0), (0,0,1)]
        int[] faceVertexCounts = [4, 3]
        int[] faceVertexIndices = [0, 1, 2, 3, 0, 1, 4]
        texCoord2f[] primvars:st = [(0,0), (1,0), (1,1), (0,1), (0,0)] (interpolation = "vertex")
        rel material:binding = </FloorTile/Grey>
        def GeomSubset "Side" (prepend apiSchemas = ["MaterialBindingAPI"]) {
            uniform token familyName = "materialBind"
            int[] indices = [1]
            rel material:binding = </FloorTile/Red>
        }
    }
    def Material "Grey" {
        token outputs:surface.connect = </FloorTile/Grey/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor = (0.2, 0.2, 0.2)
            token outputs:surface
        }
    }
    def Material "Red" {
        token outputs:surface.connect = </FloorTile/Red/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor.connect = </FloorTile/Red/Picture.outputs:rgb>
            token outputs:surface
        }
        def Shader "Picture" {
            asset inputs:file = @./red.png@
            float3 outputs:rgb
        }
    }
    def Cube "Hidden" {
        token visibility = "invisible"
    }
}
"""


def test_without_the_extra_the_file_fails_and_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(InputError, match="scripts/install cad"):
        read_mesh(write(tmp_path / "a.step", BALL))


@needs_extra
def test_step_surfaces_become_triangles(tmp_path):
    mesh = read_mesh(write(tmp_path / "a.stp", BALL))
    assert area(mesh) == pytest.approx(4 * np.pi, rel=0.02)
    assert mesh.vertices.max(axis=0) == pytest.approx([1, 1, 2], abs=0.02)
    assert (mesh.z_up, mesh.names) == (True, ("marble",))


@needs_extra
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.step", BALL[:900], "cut short"),
        ("a.step", BALL.replace("#9=", "#9=(("), "damaged|no faces"),
        (
            "a.step",
            BALL.replace("#1=", "#30=DOCUMENT_FILE('b.step','','',#31,'','');#1="),
            "names other files",
        ),
        ("a.usda", TILES[:400], "damaged"),
        ("a.usda", TILES.replace("[4, 3]", "[4, 4]"), "damaged"),
    ],
    ids=range(5),
)
def test_bad_files_name_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_mesh(write(tmp_path / name, text))


@needs_extra
@pytest.mark.parametrize("name", ["a.usda", "a.usdc", "a.usdz", "a.usdz.obj"])
def test_usd_keeps_its_materials(tmp_path, name):
    from pxr import Sdf, UsdUtils

    Image.new("RGB", (2, 2), "red").save(tmp_path / "red.png")
    source = str(write(tmp_path / "source.usda", TILES))
    if "usdz" in name:
        UsdUtils.CreateNewUsdzPackage(source, str(tmp_path / "a.usdz"))
        (tmp_path / "a.usdz").rename(tmp_path / name)
        (tmp_path / "red.png").unlink()
    else:
        Sdf.Layer.FindOrOpen(source).Export(str(tmp_path / name))
    mesh = read_mesh(tmp_path / name)
    assert (area(mesh), mesh.z_up, mesh.names) == (1.5, True, ("floor tile",))
    assert mesh.face_colours[:, 0].tolist() == [124, 124, 255]
    assert mesh.face_textures.tolist() == [-1, -1, 0]
    assert mesh.textures[0]().getpixel((0, 0)) == (255, 0, 0, 255)


def scene(reference):
    return f"""#usda 1.0
def "Copy" (references = @{reference}@
instanceable = true) {{
    double3 xformOp:translate = (10, 0, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
}}
def PointInstancer "Posts" {{
    rel prototypes = </Posts/Post>
    int[] protoIndices = [0, 0]
    point3f[] positions = [(0, 0, 0), (0, 0, 7)]
    def Cylinder "Post" {{
        uniform token axis = "Y"
        double height = 6
    }}
}}
"""


@needs_extra
def test_usd_references_instances_and_solids(tmp_path):
    write(tmp_path / "parts/tile.usda", TILES)
    vertices = read_mesh(write(tmp_path / "a.usd", scene("./parts/tile.usda"))).vertices
    assert [*vertices.min(axis=0), *vertices.max(axis=0)] == pytest.approx([-1, -3, -1, 11, 3, 8])


@needs_extra
@pytest.mark.parametrize(
    "reference", ["../private.usda", "{root}/private.usda", "link.usda", "near.usda", "gone.usda"]
)
def test_usd_layers_come_only_from_the_models_folder(tmp_path, reference):
    write(tmp_path / "private.usda", TILES)
    write(tmp_path / "model/near.usda", scene("../private.usda"))
    (tmp_path / "model/link.usda").symlink_to(tmp_path / "private.usda")
    with pytest.raises(InputError, match="not in its folder"):
        read_mesh(write(tmp_path / "model/a.usda", scene(reference.format(root=tmp_path))))


@needs_extra
def test_a_changed_usd_file_is_read_afresh(tmp_path):
    assert area(read_mesh(write(tmp_path / "a.usda", TILES))) == 1.5
    assert area(read_mesh(write(tmp_path / "a.usda", TILES.replace("(0,0,1)", "(0,0,3)")))) == 2.5
