"""Reading through Assimp: OBJ, FBX and COLLADA."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import assimp_py
import numpy as np

from esmm.media.meshes.companions import companion, texture_file
from esmm.media.meshes.mesh import (
    Mesh,
    RefusalError,
    Texture,
    as_bytes,
    assemble,
    check_nodes,
    check_size,
    needs_doubles,
)
from esmm.media.meshes.opening import open_utf8, scratch
from esmm.media.meshes.polygons import triangulate
from esmm.media.texts import decode

BLOCK = 1 << 22
MAX_MATERIAL_BYTES = 1 << 24
# The binding rejects a whole scene for one line or point in it, so they are taken out first.
OBJ_EXTRAS = re.compile(rb"\n(?:[lp][ \t].*|mtllib(.*)|f[ \t]++\S++[ \t]*+[^\s\\]*+[ \t]*+(?!.))")
# Assimp skips a line that is indented, and gives up at a comment after a face.
OBJ_INDENT = re.compile(rb"\n[ \t]++(?=[a-z])")
OBJ_REMARK = re.compile(rb"(\nf[ \t][^#\n]*+)#.*")
OBJ_VERTEX = re.compile(rb"\nv[ \t]++(\S++)[ \t]++(\S++)[ \t]++(\S++)")
OBJ_POLYGON = re.compile(rb"\nf((?:[ \t]++\S++){5,})")
COLLADA_LINES = re.compile(rb"<(lines|linestrips)\b[^<>]*(?<!/)>.*?(?:</\1>|\Z)", re.DOTALL)


def read_obj(path: Path, kind: str) -> Mesh | None:
    libraries: set[bytes] = set()
    faces = 0
    with scratch(kind) as copy:
        with open_utf8(path) as source, copy.open("wb") as target:
            target.write(b"mtllib model.mtl\n")
            while block := source.read(BLOCK) + source.readline():
                pieces = OBJ_EXTRAS.split(tidied(block))
                libraries.update(filter(None, pieces[1::2]))
                block = b"".join(pieces[::2]).replace(b"mtllib", b"______")
                faces += block.count(b"\nf ")
                check_size(faces)
                target.write(block)
            target.write(b"\n")
        names = [decode(name) for line in sorted(libraries) for name in (line, *line.split())]
        found = dict.fromkeys(filter(None, map(partial(companion, path), [*names[:100], f"{path.stem}.mtl"])))
        materials = [file.read_bytes() for file in found if file.stat().st_size < MAX_MATERIAL_BYTES]
        materials.append(b"# Assimp refuses a file that is very short.\n")
        copy.with_suffix(".mtl").write_bytes(b"".join(map(tidied, materials)))
        mesh = load(copy, path)
        if mesh is not None and len(mesh.faces) != faces and OBJ_POLYGON.search(text := copy.read_bytes()):
            with suppress(ValueError):  # on numbers that only Assimp can read
                copy.write_bytes(with_polygons_cut(text))
                mesh = load(copy, path)
    return None if mesh is None or needs_doubles(mesh) else mesh


def with_polygons_cut(text: bytes) -> bytes:
    """Assimp loses triangles of some polygons that have over four corners, and which ones depends on its version."""
    text = text.replace(b"\\\n", b" ")  # a line that is continued
    points = list(OBJ_VERTEX.finditer(text))
    vertices = np.array([[float(n.replace(b",", b".")) for n in point.groups()] for point in points])
    offsets = [point.start() for point in points]
    polygons = list(OBJ_POLYGON.finditer(text))
    words = [polygon[1].split() for polygon in polygons]
    sizes, corners = (
        np.array(list(map(len, words))),
        np.array([word for row in words for word in row], object),
    )
    numbers = np.array([int(word.partition(b"/")[0]) for word in corners])
    # A negative number counts back from the last vertex before its face.
    before = np.repeat(np.searchsorted(offsets, [polygon.start() for polygon in polygons]), sizes)
    triangles, _ = triangulate(vertices, np.where(numbers < 0, before + numbers, numbers - 1), sizes)
    lines = (b"\nf " + b" ".join(triangle) for triangle in corners[triangles])
    return OBJ_POLYGON.sub(lambda polygon: b"".join(islice(lines, len(polygon[1].split()) - 2)), text)


def tidied(lines: bytes) -> bytes:
    """In UTF-8, which the binding needs, with a plain line break before each line."""
    lines = lines if lines.isascii() else decode(lines).encode()
    lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines
    lines = OBJ_INDENT.sub(b"\n", b"\n" + lines)
    return OBJ_REMARK.sub(rb"\1", lines) if b"#" in lines else lines


def read_collada(path: Path, kind: str) -> Mesh | None:
    with scratch(kind) as copy:
        copy.write_bytes(COLLADA_LINES.sub(b"", path.read_bytes()))
        return load(copy, path)


def read_whole(path: Path, kind: str) -> Mesh | None:
    if path.suffix.lower() == f".{kind}":
        return load(path, path)
    with scratch(kind) as copy:
        return load(shutil.copyfile(path, copy), path)


def load(file: Path, original: Path) -> Mesh | None:
    """None if it holds loose points or lines, or is an OBJ file that Assimp cannot parse."""
    try:
        scene: Any = assimp_py.import_file(str(file), assimp_py.Process_Triangulate)
    except UnicodeDecodeError:
        raise RefusalError("the names in the model are not in UTF-8; export it again, or as glTF") from None
    except ValueError:
        return None
    except RuntimeError as error:
        if file.suffix == ".obj":
            return None
        raise ValueError(str(error).partition("': ")[2].replace(str(file), original.name)) from None
    if not all(part.indices for part in scene.meshes):
        return None
    texture = cache(partial(texture_file, original))
    parts = [converted(part, scene.materials[part.material_index], texture) for part in scene.meshes]
    placed, names, waiting, visited = [], [], [(scene.root_node, np.eye(4))], 0
    while waiting:
        node, above = waiting.pop()
        check_nodes(visited := visited + 1)
        matrix = above @ np.array(node.transformation)
        placed += [(parts[index], matrix) for index in node.mesh_indices or ()]
        names += [node.name] if node.mesh_indices else []
        waiting += [(child, matrix) for child in reversed(node.children or ())]
    return replace(assemble(placed), names=tuple(names))


def converted(part: Any, material: dict[str, Any], texture: Callable[[str], Texture | None]) -> Mesh:
    def rows(values: Any) -> Any:
        return np.array(values).reshape(part.num_vertices, -1)

    mesh = Mesh(rows(part.vertices), np.array(part.indices, np.int32).reshape(-1, 3))
    if part.colors:
        mesh = replace(mesh, colours=as_bytes(rows(part.colors[0])[:, :3]))
    opacity = material.get("OPACITY") or 1  # exporters disagree on whether 0 is clear or solid
    pictures = material["TEXTURES"].get(assimp_py.TextureType_DIFFUSE)
    if part.texcoords and pictures and (picture := texture(pictures[0])):
        uv = rows(part.texcoords[0])
        return replace(mesh, uv=uv[:, [0, min(1, uv.shape[1] - 1)]]).painted([1, 1, 1, opacity], picture)
    colour = material.get("COLOR_DIFFUSE", [0.6] * 3)[:3]
    unset = max(abs(channel - 0.6) for channel in colour) < 1e-6  # Assimp's own default
    return mesh if part.colors or (unset and opacity == 1) else mesh.painted([*colour, opacity])
