"""Reads VRML 1.0 and VRML 97, plain or gzipped. Nodes that name a URL (Inline, EXTERNPROTO) are left empty."""

import gzip
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from esmm.media.meshes.companions import texture_file
from esmm.media.meshes.mesh import (
    Array,
    Mesh,
    RefusalError,
    as_bytes,
    assemble,
    check_nodes,
    check_size,
)
from esmm.media.meshes.opening import open_utf8
from esmm.media.meshes.polygons import triangulate
from esmm.media.meshes.vrml_shapes import SHAPES, Fields, number, rows, transform
from esmm.media.meshes.vrml_syntax import Is, Node, Parser

MAX_UNPACKED = 1 << 30
GEOMETRY = {"IndexedFaceSet", "PointSet", *SHAPES}
STATE_OF_VRML_1 = {
    "Coordinate3": "coord",
    "Material": "material",
    "MaterialBinding": "binding",
    "Texture2": "texture",
    "TextureCoordinate2": "texCoord",
}
MOVES_OF_VRML_1 = ("Transform", "Translation", "Rotation", "Scale")


def read_vrml(path: Path, kind: str) -> Mesh:
    with open_utf8(path) as source:
        text = source.read()
    if text.startswith(b"\x1f\x8b"):
        with gzip.open(path) as file:
            text = file.read(MAX_UNPACKED + 1)
        if len(text) > MAX_UNPACKED:
            raise RefusalError(f"the model unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB")
    return parse_vrml(text, path)


def parse_vrml(text: bytes, path: Path) -> Mesh:
    text = text.lstrip()
    if not text.startswith(b"#VRML"):
        raise RefusalError("the file is gzipped, and is not VRML; unpack it")
    scene = Scene(path, old=text.startswith(b"#VRML V1"))
    scene.visit(Parser(text).scene(), State(), {})
    return replace(assemble(scene.placed), names=tuple(scene.titles))


@dataclass
class State:
    """What a node inherits: from its parents, and in VRML 1.0 from the nodes before it too."""

    matrix: Array = field(default_factory=lambda: np.eye(4))
    properties: dict[str, Fields] = field(default_factory=dict)


class Scene:
    def __init__(self, path: Path, *, old: bool) -> None:
        self.old = old
        self.texture = cache(partial(texture_file, path))
        self.placed: list[tuple[Mesh, Array]] = []
        self.titles: list[str] = []
        self.visited = self.triangles = self.vertices = 0

    def opened(self, node: Any, arguments: Fields) -> tuple[str, Fields, Fields]:
        """A node's kind and fields with PROTOs expanded, and the arguments that its own nodes see."""
        check_nodes(self.visited)
        self.visited += 1
        if isinstance(node, tuple):  # handed to a PROTO, with the arguments of the place that it came from
            return self.opened(*node)
        if not isinstance(node, Node):
            return ("Group", {"children": node}, arguments) if isinstance(node, list) else ("", {}, {})
        fields = {
            name: arguments.get(value.name) if isinstance(value, Is) else value
            for name, value in node.fields.items()
        }
        if node.prototype is None:
            return node.kind, fields, arguments
        given = {name: (value, arguments) if has_nodes(value) else value for name, value in fields.items()}
        return self.opened(node.prototype.fields[""], node.prototype.fields | given)

    def visit(self, node: Any, state: State, arguments: Fields) -> None:
        kind, fields, arguments = self.opened(node, arguments)
        children = fields.get("children")
        if kind == "WorldInfo":
            self.titles.append(str(fields.get("title", "")))
        elif kind == "Shape":
            self.shape(fields, state, arguments)
        elif kind in GEOMETRY:
            self.place(kind, fields, state.properties, state.matrix)
        elif self.old and kind in STATE_OF_VRML_1:
            state.properties = state.properties | {STATE_OF_VRML_1[kind]: fields}
        elif self.old and kind in MOVES_OF_VRML_1:
            state.matrix = state.matrix @ transform(fields)
        elif kind == "MatrixTransform":
            state.matrix = state.matrix @ rows(fields, "matrix", np.eye(4), 4).T
        elif kind == "Transform":
            state = State(state.matrix @ transform(fields))
        elif kind == "LOD":
            children = listed(fields.get("level", children))[:1]
        elif kind == "Switch":
            choice = int(number(fields, "whichChild" if self.old else "whichChoice", -1))
            options = listed(fields.get("choice", children))
            children = options if choice == -3 else options[choice : choice + 1] if choice >= 0 else []
        inner = state if kind in ("Group", "Switch", "TransformSeparator") else replace(state)
        matrix = state.matrix
        for child in listed(children):
            self.visit(child, inner, arguments)
        if kind == "TransformSeparator":
            state.matrix = matrix

    def shape(self, shape: Fields, state: State, arguments: Fields) -> None:
        kind, geometry, inner = self.opened(shape.get("geometry"), arguments)
        _, appearance, outer = self.opened(shape.get("appearance"), arguments)
        if kind in GEOMETRY:
            properties = {
                name: self.opened(geometry.get(name), inner)[1] for name in ("coord", "color", "texCoord")
            }
            properties |= {
                name: self.opened(appearance.get(name), outer)[1] for name in ("material", "texture")
            }
            self.place(kind, geometry, properties, state.matrix)

    def place(self, kind: str, fields: Fields, properties: dict[str, Fields], matrix: Array) -> None:
        material, picture = properties.get("material", {}), properties.get("texture", {})
        palette = rows(properties.get("color", {}), "color", (), 3)
        per_vertex = bool(fields.get("colorPerVertex", True))
        binding = str(properties.get("binding", {}).get("value"))
        if binding.startswith("PER_"):
            palette, per_vertex = rows(material, "diffuseColor", (), 3), "VERTEX" in binding
        if kind in SHAPES:
            mesh = face_set(*SHAPES[kind](fields), {}, palette[:0], False, palette[:0])
        else:
            points = rows(properties.get("coord", {}), "point", (), 3)
            if kind == "PointSet":
                mesh = Mesh(points, colours=as_bytes(palette) if len(palette) == len(points) else None)
            else:
                uv = rows(properties.get("texCoord", {}), "point", (), 2)
                mesh = face_set(points, indices(fields, "coordIndex"), fields, palette, per_vertex, uv)
        names = listed(picture.get("url", picture.get("filename")))
        texture = next(filter(None, (self.texture(str(name)) for name in names)), None)
        opacity = 1 - number(material, "transparency", 0) if np.size(material.get("transparency", ())) else 1
        if texture and mesh.uv is not None:
            mesh = mesh.painted([1, 1, 1, opacity], texture)
        elif mesh.colours is None and mesh.face_colours is None:
            for colour in rows(material, "diffuseColor", (), 3)[:1]:
                mesh = mesh.painted([*colour, opacity])
        self.triangles += len(mesh.faces)
        self.vertices += len(mesh.vertices)
        check_size(self.triangles, self.vertices)
        self.placed.append((mesh, matrix))


def has_nodes(value: Any) -> bool:
    return any(isinstance(each, Node) for each in listed(value))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def indices(fields: Fields, *names: str) -> Array:
    name = next((name for name in names if name in fields), "")
    return rows(fields, name, (), 1)[:, 0].astype(np.intp)


def face_set(
    points: Array, index: Array, fields: Fields, palette: Array, per_vertex: bool, uv: Array
) -> Mesh:
    """Colours and texture coordinates have indices of their own, so each corner becomes a vertex."""
    places = np.flatnonzero(index >= 0)
    sizes = np.diff(np.flatnonzero(np.append(index, -1) < 0), prepend=-1) - 1
    corners = index[places]
    triangles, polygon = triangulate(points, corners, sizes)

    def at_corners(values: Array, own: Array) -> Array | None:
        chosen = own[places] if len(places) and len(own) > places[-1] else corners
        return values.take(chosen, axis=0, mode="clip") if len(values) else None

    colour_index = indices(fields, "colorIndex", "materialIndex")
    colours = at_corners(as_bytes(palette), colour_index) if per_vertex else None
    corner_uv = at_corners(uv, indices(fields, "texCoordIndex", "textureCoordIndex"))
    if colours is None and corner_uv is None:
        used, corners = np.unique(
            corners, return_inverse=True
        )  # face sets often share one long list of points
        mesh = Mesh(points[used], corners[triangles])
    else:
        mesh = Mesh(points[corners], triangles, colours, uv=corner_uv)
    if len(palette) and not per_vertex:
        chosen = colour_index.take(polygon, mode="clip") if len(colour_index) else polygon
        opaque = np.insert(as_bytes(palette), 3, 255, axis=1)
        mesh = replace(mesh, face_colours=opaque.take(chosen, axis=0, mode="clip"))
    return mesh
