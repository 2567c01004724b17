"""3MF: a zip of XML models, whose objects may lie in several of them, as slicers write it."""

import re
import zipfile
from array import array
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from esmm.media.meshes.mesh import (
    UNPAINTED,
    Array,
    Mesh,
    RefusalError,
    assemble,
    check_bytes,
    check_nodes,
    check_size,
)

BLOCK = 1 << 18
RUN = re.compile(
    rb'(?:<vertex x="[^"<]++" y="[^"<]++" z="[^"<]++" ?/>\s*+)++|(?:<triangle v1="\d++" v2="\d++" v3="\d++" ?/>\s*+)++'
)
Attributes = dict[str, str]


@dataclass
class Object:
    attributes: Attributes
    coordinates: "array[float]" = field(default_factory=lambda: array("d"))
    corners: "array[int]" = field(default_factory=lambda: array("i"))
    paints: dict[int, tuple[str | None, str]] = field(default_factory=dict)
    """The palette and the place in it, for each triangle that has a colour of its own."""
    components: list[Attributes] = field(default_factory=list)


class Model:
    """One XML file. Its `build` lists the objects to print."""

    def __init__(self) -> None:
        self.build = self._object = Object({})
        self.objects: dict[str, Object] = {}
        self.palettes: dict[str | None, list[str]] = {}
        self.title = ""
        self._palette: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start

    def mesh(self, thing: Object) -> Mesh:
        mesh = Mesh(
            np.array(thing.coordinates).reshape(-1, 3), np.array(thing.corners, np.int32).reshape(-1, 3)
        )
        palette = thing.attributes.get("pid")
        if palette is None and not thing.paints:
            return mesh
        colours = np.full(
            (len(mesh.faces), 4), self._colour(palette, thing.attributes.get("pindex", "0")), np.uint8
        )
        for face, (own, place) in thing.paints.items():
            colours[face] = self._colour(own or palette, place)
        return replace(mesh, face_colours=colours)

    def _colour(self, palette: str | None, place: str) -> tuple[int, ...]:
        try:
            red, green, blue, alpha, *_ = bytes.fromhex(self.palettes[palette][int(place)][1:] + "ff")
        except (LookupError, ValueError):  # a texture, or a mixture of materials
            return UNPAINTED
        return red, green, blue, alpha or 255

    def _start(self, tag: str, attributes: Attributes) -> None:
        tag, thing = tag.rpartition(":")[2], self._object
        if tag == "triangle":
            if "p1" in attributes:
                thing.paints[len(thing.corners) // 3] = attributes.get("pid"), attributes["p1"]
            thing.corners.extend((int(attributes["v1"]), int(attributes["v2"]), int(attributes["v3"])))
        elif tag == "vertex":
            thing.coordinates.extend((float(attributes["x"]), float(attributes["y"]), float(attributes["z"])))
        elif tag == "vertex-run":
            thing.coordinates.extend(map(float, attributes["numbers"].split()))
        elif tag == "triangle-run":
            thing.corners.extend(map(int, attributes["numbers"].split()))
        elif tag == "object":
            self._object = self.objects[attributes["id"]] = Object(attributes)
        elif tag in ("component", "item"):
            plain = {name.rpartition(":")[2]: value for name, value in attributes.items()}
            (thing if tag == "component" else self.build).components.append(plain)
        elif tag in ("basematerials", "colorgroup"):
            self._palette = self.palettes[attributes["id"]] = []
        elif tag in ("base", "color"):
            self._palette.append(attributes.get("displaycolor") or attributes.get("color", ""))
        elif tag == "metadata" and attributes.get("name") == "Title" and not self.title:
            self.parser.CharacterDataHandler, self.parser.EndElementHandler = (
                self._add_to_title,
                self._end_title,
            )

    def _add_to_title(self, text: str) -> None:
        self.title += text

    def _end_title(self, tag: str) -> None:
        self.parser.CharacterDataHandler = self.parser.EndElementHandler = None


def read_3mf(path: Path, kind: str) -> Mesh:
    models = _models(path)
    # Only the root model may have a build, but some programs repeat one in each file.
    root = models.get("3d/3dmodel.model") or next((m for m in models.values() if m.build.components), Model())
    meshes: dict[int, Mesh] = {}
    placed, names, waiting, count = [], [], [(root, root.build, np.eye(4))], 0
    while waiting:
        model, thing, matrix = waiting.pop()
        if thing.corners:
            if id(thing) not in meshes:
                meshes[id(thing)] = model.mesh(thing)
            placed.append((meshes[id(thing)], matrix))
        names.append(thing.attributes.get("name", ""))
        check_nodes(count := count + len(thing.components))
        for component in reversed(thing.components):
            holder = models.get(_part_name(component["path"])) if "path" in component else model
            if holder is None or component["objectid"] not in holder.objects:
                raise RefusalError("the model is damaged (it uses an object that it does not hold)")
            waiting.append((holder, holder.objects[component["objectid"]], matrix @ _transform(component)))
    return replace(assemble(placed), names=(root.title,) if root.title.strip() else tuple(names))


def _models(path: Path) -> dict[str, Model]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        models = {name: Model() for name in archive.namelist() if name.lower().endswith(".model")}
        triangles = 0
        for name in models:  # counting is many times quicker than parsing
            with archive.open(name) as file:
                while block := file.read(BLOCK):
                    check_size(triangles := triangles + block.count(b"<triangle "))
        for name, model in models.items():
            with archive.open(name) as file:
                while block := file.read(BLOCK):
                    model.parser.Parse(RUN.sub(_as_one_element, block), False)
            model.parser.Parse(b"", True)
    return {_part_name(name): model for name, model in models.items()}


def _as_one_element(run: re.Match[bytes]) -> bytes:
    """Plain vertices or triangles that follow each other, joined to spare a call to Python for each."""
    numbers = b" ".join(run[0].split(b'"')[1::2])
    return b'%s-run numbers="%s"/>' % (run[0].partition(b" ")[0], numbers)


def _part_name(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()


def _transform(component: Attributes) -> Array:
    matrix = np.eye(4)
    if "transform" in component:
        matrix[:3] = np.array(component["transform"].split(), float).reshape(4, 3).T
    return matrix
