"""Tells a model's format, hands it to that format's reader, and checks what comes back."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from esmm.documents import Location
from esmm.errors import InputError
from esmm.media.meshes.mesh import Array, Mesh, RefusalError, check_bytes, check_faces, check_size
from esmm.media.meshes.names import descriptive
from esmm.media.texts import decode

FORMATS = {  # how a file begins, and its reader, which gives None for a file that it leaves to trimesh
    "ply": (rb"ply\s", "plain.read_ply"),
    "glb": (rb"glTF", "gltf.read_gltf"),
    "gltf": (rb'\s*\{\s*"', "gltf.read_gltf"),
    "usdz": (rb"PK\x03\x04.{26}[^\0]*?\.usd", "usd.read_usd"),
    "usdc": (rb"PXR-USDC", "usd.read_usd"),
    "usda": (rb"#usda\s", "usd.read_usd"),
    "step": (rb"\s*ISO-10303-21;", "step.read_step"),
    "3mf": (rb"PK\x03\x04", "three_mf.read_3mf"),
    "fbx": (rb"Kaydara FBX|; FBX|.*FBXHeaderExtension", "with_assimp.read_whole"),
    "dae": (rb"\s*<.*?COLLADA", "with_assimp.read_collada"),
    "wrl": (rb"\s*#VRML|\x1f\x8b\x08", "vrml.read_vrml"),
    "off": (rb"(?:\s|#[^\n]*\n)*(?:ST)?C?N?OFF[\s\d]", "plain.read_off"),
    "stl": (rb"\s*solid[^\n]*\s+facet", "plain.read_stl"),
    "obj": (rb"(?:[^\0]*\n)?v[ \t]+[-+.\d]", "with_assimp.read_obj"),
    "xyz": (rb"(?!)", "plain.read_xyz"),
}
UNMARKED = ("obj", "stl", "off", "xyz")
"""Formats whose files need not show what they are, so that the ending must be believed."""
Z_UP = ("stl", "3mf", "xyz", "step")


def read_mesh(path: Location) -> Mesh:
    """The model with its scene's transforms applied. It has some extent, and only finite vertices."""
    try:
        kind = format_of(Path(path))
        module, function = FORMATS[kind][1].split(".")
        with np.errstate(all="ignore"):
            mesh = getattr(import_module(f"{__package__}.{module}"), function)(Path(path), kind)
            if mesh is None:
                if kind in ("fbx", "dae"):
                    raise RefusalError("the scene holds lines or loose points; export it without them")
                mesh = import_module(f"{__package__}.with_trimesh").read(Path(path), kind)
            return replace(cleaned(mesh), z_up=mesh.z_up or kind in Z_UP, names=descriptive(mesh.names))
    except Exception as error:  # on a damaged file, libraries raise errors of every kind
        raise InputError(path, reason(error)) from error


def format_of(path: Path) -> str:
    size = path.stat().st_size
    check_bytes(size)
    with path.open("rb") as file:
        start = file.read(4096)
    if not start.strip():
        raise RefusalError("the file is empty")
    if start.startswith(b"version https://git-lfs"):
        raise RefusalError("the file is a Git LFS pointer; run `git lfs pull`")
    if size == 84 + 50 * int.from_bytes(start[80:84], "little"):
        return "stl"
    if not start[:1].isascii():  # a byte-order mark
        start = decode(start).encode()
    for kind, (signature, _) in FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    ending = path.suffix.lower()[1:]
    if ending not in UNMARKED or (ending != "stl" and b"\0" in start):
        raise RefusalError("not a 3-D model in any known format, or its header is damaged")
    return ending


def cleaned(mesh: Mesh) -> Mesh:
    """Without vertices that are NaN or infinite, the faces that use them, and vertices that no face uses."""
    if not len(mesh.vertices):
        raise RefusalError("the model has no faces or points")
    check_size(len(mesh.faces), len(mesh.vertices))
    check_faces(mesh.faces, len(mesh.vertices))
    kept: Array = np.ones(len(mesh.vertices), bool)
    if not np.isfinite(mesh.vertices).all():
        kept = np.asarray(np.isfinite(mesh.vertices).all(axis=1))
        whole = np.asarray(kept[mesh.faces].all(axis=1))
        if not (whole if len(whole) else kept).any():
            raise RefusalError("the model's coordinates are NaN or infinite")
        mesh = mesh.with_faces(whole)
    if len(mesh.faces):
        kept[:] = False
        kept[mesh.faces] = True
    if not kept.all():
        mesh = mesh.with_vertices(kept)
    if not (mesh.vertices != mesh.vertices[0]).any():
        raise RefusalError("the model has no size: all its vertices lie at one point")
    return mesh


def reason(error: Exception) -> str:
    if isinstance(error, RefusalError):
        return str(error)
    if isinstance(error, OSError) and error.filename and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "there is not enough memory for the model"
    return f"the model is damaged or cut short ({' '.join(str(error).split())[:200] or type(error).__name__})"
