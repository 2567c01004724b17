"""Pictures of a mesh, drawn in NumPy with no display or GPU.

A camera in mild perspective, lights that move with it, a darkening of creases taken from the depth buffer,
and four samples a pixel, on white. The model fills the frame. Both sides of a face are lit alike.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from esmm.media.meshes.mesh import UNPAINTED, Array, Mesh
from esmm.media.paint import Paint, smooth_normals
from esmm.media.raster import Fragments, fragments
from esmm.media.surface import centred, cross, unit

AZIMUTH, ELEVATION = 35.0, 20.0
DISTANCE = 4.5
"""Of the camera, in radii of the model."""
FILL = 0.92
SAMPLES = 2
"""Along each side of a pixel."""
AMBIENT = 0.36
LIGHTS = unit(np.array([[-0.45, 0.75, 0.55], [0.8, 0.1, 0.45], [0, 0, 1]], np.float32).T).T
POWERS = np.array([0.54, 0.14, 0.16], np.float32)
SHEEN = unit(LIGHTS[0] + LIGHTS[2])
DITHER = np.array([-1, 160, 210, 100])
"""The opacity above which each of a pixel's samples is covered. Glass covers one in four."""
SMOOTH_UP_TO = 150_000
DETAILED_UP_TO = 400_000
"""Triangles or points. More than this are thinned out to what the picture can show."""
NOTHING = np.iinfo(np.int64).max


def render(
    mesh: Mesh, *, azimuth: float = AZIMUTH, elevation: float = ELEVATION, size: int = 224
) -> Image.Image:
    """A square RGB picture. Azimuth 0 is the front, 90 the right; elevation 90 is the top; in degrees."""
    return renders(mesh, [(azimuth, elevation)], size)[0]


def renders(mesh: Mesh, angles: Iterable[tuple[float, float]], size: int = 224) -> list[Image.Image]:
    """What `render` gives for each (azimuth, elevation), with the common work done once."""
    renderer = Renderer(mesh, size)
    cameras = [camera(*angle) for angle in angles]
    return [renderer.draw(view, renderer.frame([view])) for view in cameras]


def turntable(mesh: Mesh, frames: int = 12, size: int = 224) -> list[Image.Image]:
    """One turn about the upright axis, in a frame that holds still."""
    renderer = Renderer(mesh, size)
    cameras = [camera(AZIMUTH + 360 * step / frames, ELEVATION) for step in range(frames)]
    frame = renderer.frame(cameras)
    return [renderer.draw(view, frame) for view in cameras]


def camera(azimuth: float, elevation: float) -> Array:
    """Rows: right, up, and towards the camera."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    back = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return np.array([right, np.cross(back, right), back], np.float32)


class Renderer:
    """A mesh made ready to draw: upright, in the unit ball, with its normals and paint."""

    def __init__(self, mesh: Mesh, size: int) -> None:
        self.size = size * SAMPLES
        self.mesh, self.planes, self.normals = prepared(mesh, size)
        self.points = np.ascontiguousarray(self.mesh.vertices.T)
        self.corners = np.ascontiguousarray(self.mesh.faces.T, np.intp)
        self.offsets = (self.planes * self.points[:, self.corners[0]]).sum(0)
        self.paint = Paint(self.mesh)

    def project(self, view: Array) -> tuple[Array, Array, Array]:
        """Right, down and nearness (1 at the centre), all of which vary linearly across a face's picture."""
        x, y, z = view @ self.points
        nearness = DISTANCE / (DISTANCE - z)
        return x * nearness, -y * nearness, nearness

    def frame(self, views: Sequence[Array]) -> tuple[float, float, float]:
        """The centre and scale at which all these views fit."""
        boxes = np.array([[x.min(), y.min(), x.max(), y.max()] for x, y, _ in map(self.project, views)])
        low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        x, y = ((low + high) / 2).tolist()
        return x, y, FILL * self.size / max(float((high - low).max()), 0.1)

    def draw(self, view: Array, frame: tuple[float, float, float]) -> Image.Image:
        x, y, nearness = self.project(view)
        middle = (self.size - 1) / 2
        x, y = (x - frame[0]) * frame[2] + middle, (y - frame[1]) * frame[2] + middle
        if len(self.mesh.faces):
            seen, colour = self.surface(view, *(values[self.corners] for values in (x, y, nearness)))
        else:
            seen, colour = self.cloud(x, y, nearness)
        colour *= self.ambient_occlusion(seen)[:, None]
        canvas = np.full(self.size**2, 0xFFFFFFFF, np.uint32)
        canvas[seen.pixel] = colour.clip(0, 255).astype(np.uint8).view(np.uint32)[:, 0]
        picture = Image.frombuffer("RGBX", (self.size, self.size), canvas.tobytes(), "raw", "RGBX", 0, 1)
        return picture.reduce(SAMPLES).convert("RGB")

    def nearest(self, batches: Iterable[Fragments]) -> Fragments:
        """The z-buffer. Depth and face share one integer, so that one minimum settles both."""
        keys = np.full(self.size**2, NOTHING)
        for pixel, nearness, face in batches:
            np.minimum.at(keys, pixel, (((2 - nearness) * 2**17).astype(np.int64) << 32) + face)
        pixel = np.flatnonzero(keys != NOTHING)
        keys = keys[pixel]
        return Fragments(pixel, 2 - (keys >> 32).astype(np.float32) / 2**17, keys & 0xFFFFFFFF)

    def surface(self, view: Array, x: Array, y: Array, nearness: Array) -> tuple[Fragments, Array]:
        # A corner's barycentric weight is linear in the pixel, up to a factor that all three share.
        following, last = [1, 2, 0], [2, 0, 1]
        from_x, from_y = x[following], y[following]
        per_x, per_y = (from_y - y[last]) * nearness, (x[last] - from_x) * nearness

        def weights(pixel: Array, face: Array) -> Array:
            row = pixel // self.size
            column = (pixel - row * self.size).astype(np.float32)
            areas = (column - from_x.take(face, axis=1)) * per_x.take(face, axis=1)
            areas += (row.astype(np.float32) - from_y.take(face, axis=1)) * per_y.take(face, axis=1)
            areas = abs(areas) + 1e-12
            return np.asarray(areas / areas.sum(0))

        def opaque(batch: Fragments) -> Fragments:
            doubtful = np.flatnonzero(self.paint.see_through[batch.face])
            if len(doubtful):
                pixel, face = batch.pixel[doubtful], batch.face[doubtful]
                opacity = self.paint.at(face, weights(pixel, face))[:, 3]
                sample = pixel // self.size % 2 * 2 + pixel % 2
                batch.depth[doubtful[(opacity <= DITHER[sample]) | (opacity < 8)]] = 0
                return Fragments(*(values[batch.depth > 0] for values in batch))
            return batch

        seen = self.nearest(map(opaque, fragments(x, y, nearness, self.size)))
        blend = weights(seen.pixel, seen.face)
        away = DISTANCE * view[2] @ self.planes < self.offsets
        normals = np.tensordot(view, self.normals, 1) * np.where(away, np.float32(-1), np.float32(1))
        light, sheen = ((values.take(seen.face, axis=1) * blend).sum(0) for values in lighting(normals))
        return seen, self.paint.at(seen.face, blend) * light[:, None] + sheen[:, None]

    def cloud(self, x: Array, y: Array, nearness: Array) -> tuple[Fragments, Array]:
        """Points as discs that just about close the surface. Depth alone shades them."""
        radius = float(np.clip(1.1 * self.size / np.sqrt(len(x)), 1.5, self.size / 50))
        steps = np.arange(-int(radius), int(radius) + 1)
        row, column = np.rint(y).astype(np.intp), np.rint(x).astype(np.intp)
        points = np.arange(len(x))
        seen = self.nearest(
            Fragments(
                (row + down).clip(0, self.size - 1) * self.size + (column + right).clip(0, self.size - 1),
                nearness,
                points,
            )
            for down in steps
            for right in steps[steps**2 + down**2 <= radius**2]
        )
        colour = np.full((len(seen.face), 4), UNPAINTED, np.float32)
        if self.mesh.colours is not None:
            colour[:, :3] = self.mesh.colours[seen.face]
        return seen, colour * (0.9 + 1.2 * (seen.depth - 1)).clip(0.5, 1)[:, None]

    def ambient_occlusion(self, seen: Fragments) -> Array:
        """Below 1 where the surroundings are nearer (Luft, Colditz and Deussen's unsharp-masked depth)."""
        level = ((seen.depth - 0.8) * 500).clip(1, 255)
        layers = np.zeros(self.size**2, "<u4")
        layers[seen.pixel] = level.astype(np.uint32) + 0xFF00  # red is depth, green is coverage
        picture = Image.frombuffer("RGBX", (self.size, self.size), layers.tobytes(), "raw", "RGBX", 0, 1)
        blurred = picture.reduce(SAMPLES).filter(ImageFilter.BoxBlur(self.size / 90))
        around = np.asarray(blurred.resize(picture.size, Image.Resampling.NEAREST)).reshape(-1, 4)
        depth, coverage = around.take(seen.pixel, axis=0).T[:2].astype(np.float32)
        behind = (depth * 255 / np.maximum(coverage, 1) - level - 1).clip(0)
        return np.asarray(0.96 - 0.45 * behind / (behind + 12))


def lighting(normals: Array) -> tuple[Array, Array]:
    """The factor on the colour, and the white added to it, for normals in the camera's frame."""
    diffuse = np.tensordot(POWERS, np.tensordot(LIGHTS, normals, 1).clip(0), 1)
    glint = np.tensordot(SHEEN, normals, 1).clip(0.2)
    return AMBIENT + diffuse, 6 * diffuse + 14 * glint**16


def prepared(mesh: Mesh, size: int) -> tuple[Mesh, Array, Array]:
    """The mesh upright in the unit ball, with no more detail than shows, and normals of faces and corners."""
    mesh = replace(mesh, vertices=in_unit_ball(mesh))
    if not len(mesh.faces):
        step = len(mesh.vertices) // DETAILED_UP_TO + 1
        return (
            mesh.with_vertices(np.arange(len(mesh.vertices)) % step == 0),
            np.empty((3, 0)),
            np.empty((3, 3, 0)),
        )
    merged = None
    if len(mesh.faces) > DETAILED_UP_TO:
        merged = clustered(mesh.vertices, min(max(size * 5 // 4, 160), 400))
        a, b, c = merged[mesh.faces].T
        mesh = mesh.with_faces(np.flatnonzero((a != b) & (b != c) & (a != c)))
    corners = np.ascontiguousarray(mesh.vertices.take(mesh.faces.T, axis=0).transpose(2, 0, 1))
    normals = unit(cross(corners))
    if merged is not None:
        used = np.zeros(len(mesh.vertices), bool)
        used[merged] = True
        mesh = replace(mesh, faces=merged[mesh.faces]).with_vertices(used)
    if len(mesh.faces) <= SMOOTH_UP_TO and merged is None:
        return mesh, normals, smooth_normals(corners, normals)
    return mesh, normals, np.broadcast_to(normals[:, None], corners.shape)


def in_unit_ball(mesh: Mesh) -> Array:
    points = centred(mesh.vertices)
    if mesh.z_up:
        points[1], points[2] = points[2], -points[1]
    points /= np.sqrt(np.einsum("cn,cn->n", points, points).max()) or 1
    return points.T


def clustered(vertices: Array, cells: int) -> Array:
    """For each vertex, the one that stands for all in its cell of a grid (Rossignac and Borrel)."""
    cell = np.zeros(len(vertices), np.int32)
    for column in vertices.T:
        cell = cell * cells + ((column + 1) * (cells / 2.001)).astype(np.int32)
    chosen = np.zeros(cells**3, np.int32)
    chosen[cell] = np.arange(len(vertices), dtype=np.int32)
    return chosen[cell]
