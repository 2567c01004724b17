"""A 3-D model as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

Array: TypeAlias = NDArray[Any]
Texture: TypeAlias = Callable[[], Image | None]
"""Loads a small RGBA picture when it is first drawn, or gives None if that cannot be done."""

MAX_TRIANGLES = 20_000_000
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_BYTES = 4 << 30
"""Of a file, and of what it unpacks to."""
MAX_NODES = 500_000
"""Of a scene, with each use of a shared part counted."""
MAX_FLOAT32_OFFSET = 500
"""How many times its own size a model may lie from the origin before single precision distorts it."""
UNPAINTED = (176, 182, 192, 255)
WHITE = (255, 255, 255, 255)


@dataclass(frozen=True, slots=True, eq=False)
class Mesh:
    """Triangles, or a cloud of points. A point's colour is the product of face, vertex and texture colour."""

    vertices: Array
    """(n, 3) floats, with the scene's transforms applied."""
    faces: Array = field(default_factory=lambda: np.empty((0, 3), np.int32))
    """(m, 3) indices of vertices. Empty for a point cloud."""
    colours: Array | None = None
    """(n, 3) bytes: RGB of each vertex."""
    face_colours: Array | None = None
    """(m, 4) bytes: RGB and opacity of each face."""
    uv: Array | None = None
    """(n, 2): each vertex's place on its texture, from the bottom left."""
    textures: tuple[Texture, ...] = ()
    face_textures: Array | None = None
    """(m,) indices of textures, -1 for none."""
    z_up: bool = False
    """Otherwise y is up."""
    names: tuple[str, ...] = ()
    """What the file calls the model and its parts."""

    def moved(self, matrix: Array) -> "Mesh":
        """After a 4 x 4 transform."""
        if np.array_equal(matrix, np.eye(4)):
            return self
        return replace(self, vertices=self.vertices @ matrix[:3, :3].T + matrix[:3, 3])

    def painted(self, colour: Sequence[float] | Array | None, texture: Texture | None = None) -> "Mesh":
        """In one material. The colour is RGBA from 0 to 1."""
        mesh, count = self, len(self.faces)
        if colour is not None:
            mesh = replace(mesh, face_colours=np.broadcast_to(as_bytes(colour), (count, 4)))
        if texture is not None and self.uv is not None:
            mesh = replace(mesh, textures=(texture,), face_textures=np.zeros(count, np.int32))
        return mesh

    def with_faces(self, chosen: Array) -> "Mesh":
        return replace(
            self,
            faces=self.faces[chosen],
            face_colours=pick(self.face_colours, chosen),
            face_textures=pick(self.face_textures, chosen),
        )

    def with_vertices(self, kept: Array) -> "Mesh":
        """Keep the vertices of a mask, which must cover all that the faces use."""
        return replace(
            self,
            vertices=self.vertices[kept],
            faces=(np.cumsum(kept, dtype=np.int32) - 1)[self.faces],
            colours=pick(self.colours, kept),
            uv=pick(self.uv, kept),
        )


def pick(values: Array | None, chosen: Array) -> Array | None:
    return None if values is None else values[chosen]


def as_bytes(colours: Any) -> Array:
    """Colours from 0 to 1, as bytes."""
    return np.asarray(np.nan_to_num(np.clip(colours, 0, 1)) * 255 + 0.5).astype(np.uint8)


def srgb(linear: Any) -> Array:
    """Colours from 0 to 1 in linear light, as glTF and USD give them, encoded as pictures are."""
    linear = np.clip(linear, 0, 1)
    return np.asarray(np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055))


def bounds(vertices: Array) -> Array:
    """The least and the greatest of each coordinate, (2, 3). A column at a time is several times quicker."""
    return np.array([[column.min(), column.max()] for column in vertices.T], np.float64).T


def needs_doubles(mesh: Mesh) -> bool:
    """As a survey in map coordinates does."""
    low, high = bounds(mesh.vertices) if len(mesh.vertices) else np.zeros((2, 3))
    return bool(abs(low).max() > MAX_FLOAT32_OFFSET * (high - low).max())


class RefusalError(Exception):
    """Why a file cannot be used, in words for the user. No other reader would do better."""


def check_size(triangles: int, vertices: int = 0) -> None:
    if triangles > MAX_TRIANGLES:
        raise RefusalError(f"the model has {triangles:,} triangles; the limit is {MAX_TRIANGLES:,}")
    if vertices > MAX_VERTICES:
        raise RefusalError(f"the model has {vertices:,} vertices; the limit is {MAX_VERTICES:,}")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise RefusalError(f"the model takes {count / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30}")


def check_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise RefusalError(f"the scene has more than the limit of {MAX_NODES:,} nodes")


def check_faces(faces: Array, vertices: int) -> None:
    if faces.size and not 0 <= faces.min() <= faces.max() < vertices:
        raise RefusalError(
            f"the model is damaged (a face names a vertex beyond the {vertices:,} that it has)"
        )


def assemble(placed: Sequence[tuple[Mesh, Array]]) -> Mesh:
    """One mesh from a scene's parts and their transforms. Loose points count only if there is no surface."""
    placed = [(part, matrix) for part, matrix in placed if len(part.faces)] or placed
    check_size(sum(len(part.faces) for part, _ in placed), sum(len(part.vertices) for part, _ in placed))
    for part, _ in placed:
        check_faces(part.faces, len(part.vertices))
    parts = [part.moved(matrix) for part, matrix in placed]
    if len(parts) < 2:
        return parts[0] if parts else Mesh(np.empty((0, 3)))

    def joined(name: str, rows: str, blank: Callable[[Mesh], Array]) -> Array | None:
        if all(getattr(part, name) is None for part in parts):
            return None
        return np.concatenate(
            [
                np.tile(blank(part), (len(getattr(part, rows)), 1)) if values is None else values
                for part in parts
                for values in [getattr(part, name)]
            ]
        )

    textures = {texture: n for n, texture in enumerate(dict.fromkeys(t for p in parts for t in p.textures))}
    face_textures = [
        np.full(len(part.faces), -1, np.int32)
        if part.face_textures is None
        else np.array([*map(textures.get, part.textures), -1], np.int32)[part.face_textures]
        for part in (parts if textures else ())
    ]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])]).tolist()
    return Mesh(
        vertices=np.concatenate([part.vertices for part in parts]),
        faces=np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)]),
        colours=joined("colours", "vertices", lambda _: np.array(WHITE[:3], np.uint8)),
        face_colours=joined(
            "face_colours", "faces", lambda p: np.array(UNPAINTED if p.colours is None else WHITE, np.uint8)
        ),
        uv=joined("uv", "vertices", lambda _: np.zeros(2, np.float32)),
        textures=tuple(textures),
        face_textures=np.concatenate(face_textures) if textures else None,
    )
