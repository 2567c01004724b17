from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from esmm.media import render as module
from esmm.media.meshes import Mesh
from esmm.media.meshes.mesh import assemble
from esmm.media.render import render, turntable
from tests.meshes import box, bumpy_ball

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
WALL = Mesh(CORNERS, np.array([[0, 1, 2], [0, 2, 3]]), uv=CORNERS[:, :2])


def front(mesh, azimuth=0):
    return np.asarray(render(mesh, azimuth=azimuth, elevation=0, size=64)).astype(int)


def strongest(picture, *places):
    return ["rgb"[picture[place].argmax()] for place in places]


def before(near, far):
    return assemble(
        [(replace(near, vertices=np.add(near.vertices, [0, 0, 0.1])), np.eye(4)), (far, np.eye(4))]
    )


def test_a_shaded_model_fills_a_white_frame_with_soft_edges():
    picture = render(box(), size=100)
    grey = np.asarray(picture.convert("L"))
    assert (picture.mode, picture.size) == ("RGB", (100, 100))
    assert grey[0].min() == grey[-1].min() == grey[:, 0].min() == 255
    assert max((grey < 255).any(axis=0).sum(), (grey < 255).any(axis=1).sum()) == pytest.approx(92, abs=2)
    assert grey[15, 50] > grey[60, 35] + 10 > grey[60, 80] + 20  # the top, the front and the side
    assert ((grey > 200) & (grey < 250)).sum() > 30


def test_winding_does_not_matter():
    ball = bumpy_ball()
    rewound = replace(ball, faces=np.random.default_rng(0).permuted(ball.faces, axis=1))
    assert abs(front(ball) - front(rewound)).mean() < 0.1


def test_the_nearer_face_hides_the_other():
    walls = before(WALL.painted([1, 0, 0, 1]), WALL.painted([0, 0, 1, 1]))
    assert strongest(front(walls), (32, 32)) + strongest(front(walls, 180), (32, 32)) == ["r", "b"]


def test_glass_shows_what_is_behind():
    red, green, blue = front(before(WALL.painted([1, 0, 0, 0.5]), WALL.painted([0, 0, 1, 1])))[32, 32]
    assert min(red, blue) > green + 60


def test_a_texture_is_upright_and_its_holes_are_open():
    texels = np.array([[[255, 0, 0, 255], [0, 255, 0, 255]], [[0, 0, 255, 255], [0, 0, 0, 0]]], np.uint8)
    picture = front(WALL.painted([1, 1, 1, 1], lambda: Image.fromarray(texels)))
    assert strongest(picture, (16, 16), (16, 48), (48, 16)) == ["r", "g", "b"]
    assert picture[48, 48].tolist() == [255, 255, 255]


@pytest.mark.parametrize("faces", [WALL.faces, WALL.faces[:0]], ids=["surface", "cloud"])
def test_vertex_colours(faces):
    colours = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 255, 0]], np.uint8)
    picture = front(Mesh(CORNERS, faces, colours))
    assert strongest(picture, (60, 3), (60, 60), (3, 60)) == ["r", "g", "b"]


def test_z_up_stands_like_y_up():
    ball = bumpy_ball()
    lying = Mesh(ball.vertices[:, [0, 2, 1]] * [1, -1, 1], ball.faces, z_up=True)
    assert abs(front(ball) - front(lying)).mean() < 0.1


def test_a_dense_mesh_is_thinned_without_holes(monkeypatch):
    ball = bumpy_ball(250)
    whole = front(ball)
    monkeypatch.setattr(module, "DETAILED_UP_TO", 1000)
    assert len(module.Renderer(ball, 64).mesh.faces) < len(ball.faces) / 2
    assert np.quantile(abs(front(ball) - whole), 0.97) < 12


def test_a_turntable_turns_once_and_stays_in_frame():
    frames = np.array(turntable(box(3, 1, 1), frames=4, size=48)).astype(int)
    assert frames.shape == (4, 48, 48, 3)
    assert abs(frames[0] - frames[2]).mean() < 0.5 < abs(frames[0] - frames[1]).mean()
    assert frames[:, :, [0, -1]].min() == 255
