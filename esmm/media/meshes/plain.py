"""The formats that hold one mesh and no scene: PLY, STL, OFF and XYZ."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyvista_miniply
import pyvista_stl

from esmm.media.meshes.mesh import Array, Mesh, RefusalError, as_bytes, check_size, needs_doubles
from esmm.media.meshes.opening import open_text, open_utf8
from esmm.media.meshes.polygons import triangulate
from esmm.media.texts import decode

HEADER = 1 << 16
STL_TEXT = re.compile(rb"\W*solid([^\r\n\0]*)\s+facet\b", re.IGNORECASE)
STL_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
OFF_KEYWORD = re.compile(r"^\W*(?:ST)?(C?)(N?)OFF")
OFF_ROWS = 200_000
XYZ_SPACED = re.compile(r"\s*" + r"[\s;]+".join([r"([-+.\d][^\s;,]*+(?:,\d[^\s;,]*+)?+)"] * 3) + "(?!,)")
"""Between blanks or semicolons, a comma is a decimal one."""
XYZ_COMMAS = re.compile(r"\s*" + r"[\s,]+".join([r"([-+.\d][^\s,]*+)"] * 3))
PLY_PAINT = re.compile(rb"(?:float|double|short)\d* red|TextureFile|element face.*\bred\b", re.DOTALL)
"""Kinds of colour that miniply does not give."""


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER)


def read_ply(path: Path, kind: str) -> Mesh | None:
    header = head(path).partition(b"end_header")[0]
    counts = {name: int(count) for name, count in re.findall(rb"element\s+(\w+)\s+(\d+)", header)}
    faces, points = counts.get(b"face", 0), counts.get(b"vertex", 0)
    check_size(faces, points)
    if path.stat().st_size < len(header) + 3 * (faces + points):
        raise RefusalError("the model is cut short")
    mesh = with_miniply(path, faces)
    if mesh is None and b"format ascii" in header:
        with path.open("rb") as file:
            if sum(1 for _ in file) <= header.count(b"\n") + faces + points:
                raise RefusalError("the model is cut short")
    if mesh is not None and (PLY_PAINT.search(header) or needs_doubles(mesh)):
        from esmm.media.meshes import with_trimesh

        with suppress(ValueError, TypeError):  # on binary polygons of mixed sizes, or one textured face
            return with_trimesh.read(path, kind)
    return mesh


def with_miniply(path: Path, faces: int) -> Mesh | None:
    """None where it stops short, which it does without saying why."""
    try:
        vertices, triangles, _, _, colours = pyvista_miniply.read(str(path), False, False, True)
    except RuntimeError:
        return None
    if vertices is None:
        return None
    mesh = Mesh(vertices, colours=colours[:, :3] if colours is not None and len(colours) else None)
    mesh = mesh if triangles is None else replace(mesh, faces=triangles)
    return mesh if len(mesh.faces) >= faces else None


def read_stl(path: Path, kind: str) -> Mesh | None:
    start, size = head(path), path.stat().st_size
    if size != 84 + 50 * int.from_bytes(start[80:84], "little"):
        with open_utf8(path) as file:
            text = STL_TEXT.match(file.read(HEADER))
    else:
        text = None
    names = (decode(text[1]),) if text else ()
    if not text:
        if size < 84 or b"\0" not in start:
            raise RefusalError("not an STL file, or it is cut short")
        declared = int.from_bytes(start[80:84], "little")
        count = declared or (size - 84) // 50
        if size < 84 + 50 * count:
            raise RefusalError(f"the model is cut short ({(size - 84) // 50:,} of {count:,} triangles)")
        check_size(count)
        if size != 84 + 50 * declared:  # padded, or its count was never filled in
            return loose_triangles(np.fromfile(path, STL_RECORD, count, offset=84)["corners"].reshape(-1, 3))
    if text and re.search(rb"\d,\d", text.string[text.end() :]):  # decimal commas, at which pyvista-stl stops
        return replace(text_stl(path), names=names)
    try:
        mesh = Mesh(*pyvista_stl.read(path))
    except RuntimeError:
        return None
    if not len(mesh.faces):
        return None
    return replace(text_stl(path) if text and needs_doubles(mesh) else mesh, names=names)


def text_stl(path: Path) -> Mesh:
    with open_text(path) as file:
        lines = (line.replace(",", ".") for line in file if line.lstrip()[:6].lower() == "vertex")
        return loose_triangles(table(lines, range(1, 4)))


def loose_triangles(corners: Array) -> Mesh:
    return Mesh(corners, np.arange(len(corners) // 3 * 3, dtype=np.int32).reshape(-1, 3))


def read_xyz(path: Path, kind: str) -> Mesh:
    """A point a line. Lines that do not begin with three numbers are headings."""
    with open_text(path) as file:
        points = (XYZ_SPACED.match(line) or XYZ_COMMAS.match(line) for line in file)
        return Mesh(table((" ".join(point.groups()).replace(",", ".") for point in points if point), None))


def read_off(path: Path, kind: str) -> Mesh:
    """Geomview's format. Assimp drops its polygons of over nine sides, and trimesh its colours."""
    with open_text(path) as file:
        lines = (line for line in file if line.lstrip()[:1] not in "#")
        first = next(lines, "").partition("#")[0]
        keyword = OFF_KEYWORD.match(first)
        points, polygons = map(int, (OFF_KEYWORD.sub("", first).split() or next(lines, "").split())[:2])
        check_size(polygons, points)
        coloured, skip = (bool(keyword[1]), 3 * len(keyword[2])) if keyword else (False, 0)
        rows = table(islice(lines, points), [0, 1, 2, *(range(3 + skip, 6 + skip) if coloured else ())])
        mesh = Mesh(rows[:, :3], colours=off_colours(rows[:, 3:]) if coloured else None)
        pieces = []
        while polygons > 0 and (block := list(islice(lines, min(polygons, OFF_ROWS)))):
            pieces.append(off_faces(mesh.vertices, block))
            polygons -= len(block)
    if len(rows) < points or polygons:
        raise RefusalError("the model is cut short")
    if pieces:
        faces, colours = zip(*pieces, strict=True)
        mesh = replace(mesh, faces=np.concatenate(faces))
        if all(colour is not None for colour in colours):
            opaque = np.insert(off_colours(np.concatenate(colours)), 3, 255, axis=1)
            mesh = replace(mesh, face_colours=opaque)
    return mesh


def off_faces(vertices: Array, lines: list[str]) -> tuple[Array, Array | None]:
    """A line is a count, that many vertices, and perhaps a colour."""
    try:
        rows = table(lines, None)
        numbers, lengths = rows.ravel(), np.full(len(rows), rows.shape[1])
    except ValueError:  # polygons of different sizes
        words = [line.partition("#")[0].split() for line in lines]
        numbers, lengths = np.array([w for row in words for w in row], float), np.array(list(map(len, words)))
    starts = np.cumsum(lengths) - lengths
    if not ((numbers[starts] >= 0) & (numbers[starts] < lengths)).all():
        raise RefusalError("the model is damaged (a face lists fewer vertices than it says)")
    sizes = numbers[starts].astype(np.intp)
    places = np.repeat(starts + 1 - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    corners = numbers[places].astype(np.int32)
    triangles, polygon = triangulate(vertices, corners, sizes)
    coloured = (lengths >= sizes + 4).all()
    return corners[triangles], numbers[(starts + sizes)[polygon, None] + [1, 2, 3]] if coloured else None


def off_colours(values: Array) -> Array:
    return as_bytes(values / 255 if values.max(initial=0) > 1 else values)


def table(lines: Iterable[str], columns: Iterable[int] | None) -> Array:
    with warnings.catch_warnings(action="ignore"):  # of an empty table
        return np.loadtxt(lines, usecols=None if columns is None else list(columns), ndmin=2)
