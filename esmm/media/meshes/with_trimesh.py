"""Reading through trimesh, for the OBJ, PLY and STL files that the quicker readers leave.

It is lenient and keeps double precision, but takes a second to import.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from esmm.media.meshes.companions import needed_companion, texture_image
from esmm.media.meshes.mesh import Mesh, assemble
from esmm.media.meshes.opening import open_utf8

logging.getLogger("trimesh").addHandler(logging.NullHandler())  # or a missing texture prints a traceback


class Companions(trimesh.resolvers.FilePathResolver):
    def get(self, name: str) -> bytes:
        return needed_companion(Path(self.file_path), name).read_bytes()


def read(path: Path, kind: str) -> Mesh:
    with open_utf8(path) as file:
        scene = trimesh.load_scene(file, file_type=kind, resolver=Companions(str(path)), process=False)
    parts = [
        part for part in scene.geometry.values() if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)
    ]
    mesh = assemble([(converted(part), np.eye(4)) for part in parts])
    return replace(mesh, names=tuple(name for name in scene.geometry if name != path.name))


def converted(geometry: Any) -> Mesh:
    mesh, visual = Mesh(np.asarray(geometry.vertices).reshape(-1, 3)), geometry.visual
    if isinstance(geometry, trimesh.Trimesh):
        mesh = replace(mesh, faces=np.asarray(geometry.faces).reshape(-1, 3))
    if visual.kind == "vertex" and len(visual.vertex_colors) == len(mesh.vertices):
        return replace(mesh, colours=np.asarray(visual.vertex_colors)[:, :3])
    if visual.kind == "face":
        return replace(mesh, face_colours=np.asarray(visual.face_colors))
    if visual.kind != "texture":
        return mesh
    if visual.uv is not None and len(visual.uv) == len(mesh.vertices):
        mesh = replace(mesh, uv=np.asarray(visual.uv, np.float32)[:, :2])
    if (colours := visual.vertex_attributes.get("color")) is not None:
        mesh = replace(mesh, colours=trimesh.visual.color.to_rgba(colours)[:, :3])
    picture = getattr(visual.material, "image", None)
    if picture is None or not picture.format:  # trimesh makes up a grey picture where there is none
        return mesh
    return mesh.painted(np.ones(4), texture_image(picture))
