"""glTF 2.0 and its binary form, GLB. The names of fields are those of the Khronos specification."""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from esmm.media.meshes.companions import needed_companion, texture_bytes, texture_file
from esmm.media.meshes.mesh import (
    Array,
    Mesh,
    RefusalError,
    Texture,
    as_bytes,
    assemble,
    check_nodes,
    check_size,
    srgb,
)
from esmm.media.texts import decode

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
Json = dict[str, Any]


def read_gltf(path: Path, kind: str) -> Mesh:
    return parse_gltf(path.read_bytes(), path)


def parse_gltf(data: bytes, path: Path) -> Mesh:
    """`path` is where to look for the files that it names."""
    binary = memoryview(b"")
    if data.startswith(b"glTF"):
        (length,) = struct.unpack_from("<I", data, 12)
        data, binary = data[20 : 20 + length], memoryview(data)[28 + length :]
    header = json.loads(decode(data))
    if isinstance(header.get("accessors"), dict):
        raise RefusalError("esmm cannot read glTF 1; export the model as glTF 2")
    for extension in header.get("extensionsRequired", ()):
        if "meshopt" in extension:
            raise RefusalError(f"esmm cannot read glTF's {extension[:50]}; export the model without it")
    return Scene(header, Buffers(header, binary, path)).mesh()


class Buffers:
    """The arrays and pictures of a file."""

    def __init__(self, header: Json, binary: memoryview, path: Path) -> None:
        self.header, self.binary, self.path = header, binary, path
        self._buffers: dict[int, memoryview] = {}
        self._textures: dict[tuple[int, bool], Texture | None] = {}

    def view(self, index: int) -> memoryview:
        view = self.header["bufferViews"][index]
        data: memoryview = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) < view["byteLength"]:
            raise RefusalError("the model is cut short")
        return data

    def arrays(self, primitive: Json) -> dict[str, Array]:
        """The attributes that are drawn, and "indices" if it has them."""
        wanted = {"POSITION", "COLOR_0", "JOINTS_0", "WEIGHTS_0"}
        used = {n: i for n, i in primitive["attributes"].items() if n in wanted or n.startswith("TEXCOORD")}
        used |= {"indices": primitive["indices"]} if "indices" in primitive else {}
        unpacked = {}
        if draco := primitive.get("extensions", {}).get("KHR_draco_mesh_compression"):
            import DracoPy  # type: ignore[import-not-found]

            decoded = DracoPy.decode(bytes(self.view(draco["bufferView"])))
            by_id = {attribute["unique_id"]: attribute["data"] for attribute in decoded.attributes}
            unpacked = {name: by_id[id] for name, id in draco["attributes"].items()}
            unpacked |= {"indices": decoded.faces} if hasattr(decoded, "faces") else {}
        return {
            name: _scaled(unpacked[name], self.header["accessors"][i])
            if name in unpacked
            else self.accessor(i)
            for name, i in used.items()
        }

    def _buffer(self, index: int) -> memoryview:
        uri = self.header["buffers"][index].get("uri")
        if uri is None:
            return self.binary
        if index not in self._buffers:
            self._buffers[index] = memoryview(_embedded(uri) or needed_companion(self.path, uri).read_bytes())
        return self._buffers[index]

    def accessor(self, index: int) -> Array:
        """(count, width)."""
        accessor = self.header["accessors"][index]
        count, width = accessor["count"], WIDTHS[accessor["type"]]
        check_size(0, count)
        values = (
            self._rows(accessor, count, width) if "bufferView" in accessor else np.zeros((count, width), "f")
        )
        if sparse := accessor.get("sparse"):
            values = values.copy()
            changes = self._rows(
                sparse["values"] | {"componentType": accessor["componentType"]}, sparse["count"], width
            )
            values[self._rows(sparse["indices"], sparse["count"], 1)[:, 0]] = changes
        return _scaled(values, accessor)

    def _rows(self, place: Json, count: int, width: int) -> Array:
        kind = np.dtype(COMPONENTS[place["componentType"]])
        stride = self.header["bufferViews"][place["bufferView"]].get("byteStride") or width * kind.itemsize
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if min(count, stride, start) < 0 or start + (count - 1) * stride + width * kind.itemsize > len(data):
            raise RefusalError("the model is damaged (an array reaches beyond its buffer)")
        return np.ndarray((count, width), kind, data, start, (stride, kind.itemsize))

    def texture(self, index: int, opaque: bool) -> Texture | None:
        if (index, opaque) not in self._textures:
            self._textures[index, opaque] = self._texture(index, opaque)
        return self._textures[index, opaque]

    def _texture(self, index: int, opaque: bool) -> Texture | None:
        texture = self.header["textures"][index]
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
        if source is None:
            return None
        image = self.header["images"][source]
        if data := self.view(image["bufferView"]) if "bufferView" in image else _embedded(image["uri"]):
            return texture_bytes(data, opaque=opaque)
        return texture_file(self.path, image["uri"], opaque=opaque)


class Scene:
    def __init__(self, header: Json, buffers: Buffers) -> None:
        self.header, self.buffers = header, buffers
        self.nodes: list[Json] = header.get("nodes") or [
            {"mesh": n} for n in range(len(header.get("meshes", ())))
        ]

    def mesh(self) -> Mesh:
        parts: dict[tuple[int, int], Mesh] = {}
        placed, names, triangles, vertices = [], [], 0, 0
        visits = list(self._visits())
        world = dict(visits)
        for index, matrix in visits:
            node = self.nodes[index]
            if "mesh" not in node:
                continue
            names.append(self.header["meshes"][node["mesh"]].get("name") or "")
            for number, primitive in enumerate(self.header["meshes"][node["mesh"]]["primitives"]):
                if primitive.get("mode", TRIANGLES) not in (POINTS, TRIANGLES, STRIP, FAN):
                    continue
                if (node["mesh"], number) not in parts:
                    parts[node["mesh"], number] = self._part(primitive)
                part = parts[node["mesh"], number]
                if "skin" in node:  # its joints place a skinned mesh, and its own node does not
                    part, places = self._posed(part, primitive, node["skin"], world), [np.eye(4)]
                else:
                    places = [matrix @ instance for instance in self._instances(node)]
                placed += [(part, place) for place in places]
                triangles += len(places) * len(part.faces)
                vertices += len(places) * len(part.vertices)
                check_size(triangles, vertices)
                check_nodes(len(placed))
        return replace(assemble(placed), names=tuple(names))

    def _visits(self) -> Iterator[tuple[int, Array]]:
        """Each node of the scene, with its transform to the world."""
        if scenes := self.header.get("scenes"):
            roots = scenes[self.header.get("scene", 0)].get("nodes", [])
        else:
            children = {child for node in self.nodes for child in node.get("children", ())}
            roots = [index for index in range(len(self.nodes)) if index not in children]
        waiting, count = [(index, np.eye(4)) for index in reversed(roots)], len(roots)
        own = cache(lambda index: _transform(self.nodes[index]))
        while waiting:
            index, above = waiting.pop()
            matrix, below = above @ own(index), self.nodes[index].get("children", ())
            yield index, matrix
            check_nodes(count := count + len(below))
            waiting += [(child, matrix) for child in reversed(below)]

    def _instances(self, node: Json) -> list[Array]:
        attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        columns = {name.lower(): self.buffers.accessor(index) for name, index in attributes.items()}
        check_nodes(count := min(map(len, columns.values()), default=1))
        return [_transform({name: rows[n] for name, rows in columns.items()}) for n in range(count)]

    def _part(self, primitive: Json) -> Mesh:
        arrays = self.buffers.arrays(primitive)
        mesh = Mesh(np.asarray(arrays.get("POSITION", np.empty((0, 3))), np.float32).reshape(-1, 3))
        corners = arrays["indices"].ravel() if "indices" in arrays else np.arange(len(mesh.vertices))
        mesh = replace(mesh, faces=_faces(corners.astype(np.int32), primitive.get("mode", TRIANGLES)))
        arrays = {name: rows for name, rows in arrays.items() if len(rows) == len(mesh.vertices)}
        if "COLOR_0" in arrays:
            colours = arrays["COLOR_0"][:, [0, 1, 2]]
            mesh = replace(mesh, colours=as_bytes(srgb(_scaled(colours, {"normalized": True}))))
        if "material" not in primitive:
            return mesh
        material = self.header["materials"][primitive["material"]]
        metallic = material.get("pbrMetallicRoughness", {})
        glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        red, green, blue, alpha = glossy.get("diffuseFactor") or metallic.get("baseColorFactor") or [1] * 4
        opaque, texture = material.get("alphaMode", "OPAQUE") == "OPAQUE", None
        if use := glossy.get("diffuseTexture") or metallic.get("baseColorTexture"):
            mesh = replace(mesh, uv=_texture_coordinates(arrays, use))
            texture = self.buffers.texture(use["index"], opaque)
        return mesh.painted([*srgb([red, green, blue]), 1 if opaque else alpha], texture)

    def _posed(self, part: Mesh, primitive: Json, skin_index: int, world: dict[int, Array]) -> Mesh:
        """Each vertex is moved by the weighted mean of its joints' transforms."""
        arrays, skin = self.buffers.arrays(primitive), self.header["skins"][skin_index]
        if not {"JOINTS_0", "WEIGHTS_0"} <= arrays.keys() or not world.keys() >= set(skin["joints"]):
            return part
        joints = np.array([world[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            inverses = self.buffers.accessor(skin["inverseBindMatrices"])[: len(joints)]
            joints = joints @ inverses.reshape(-1, 4, 4).transpose(0, 2, 1)
        points = np.insert(part.vertices, 3, 1, axis=1)
        moved: Any = sum(
            weight[:, None] * np.einsum("vij,vj->vi", joints[joint.astype(np.intp)], points)
            for joint, weight in zip(arrays["JOINTS_0"].T, arrays["WEIGHTS_0"].T, strict=True)
        )
        return replace(part, vertices=moved[:, :3] / moved[:, 3:])


def _embedded(uri: str) -> bytes | None:
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def _scaled(values: Array, accessor: Json) -> Array:
    """In a normalised accessor, the greatest integer stands for 1."""
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.asarray(np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1))
    return values


def _faces(corners: Array, mode: int) -> Array:
    if mode == POINTS or len(corners) < 3:
        return np.empty((0, 3), np.int32)
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    first = corners[:-2] if mode == STRIP else np.full(len(corners) - 2, corners[0])
    return np.column_stack([first, corners[1:-1], corners[2:]])


def _texture_coordinates(arrays: dict[str, Array], use: Json) -> Array | None:
    change = use.get("extensions", {}).get("KHR_texture_transform", {})
    uv = arrays.get(f"TEXCOORD_{change.get('texCoord', use.get('texCoord', 0))}")
    if uv is None:
        return None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    u, v = ((uv * change.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)).T
    return np.column_stack([u, 1 - v]).astype(np.float32)  # glTF counts from the top


def _transform(node: Json) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    if "rotation" in node:
        x, y, z, w = node["rotation"] / (np.linalg.norm(node["rotation"]) or np.float64(1))
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
