"""Universal Scene Description, as text, binary or a USDZ package. It needs the `cad` extra."""

import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from esmm.media.meshes.companions import may_open, texture_bytes, texture_file
from esmm.media.meshes.mesh import (
    Array,
    Mesh,
    RefusalError,
    Texture,
    as_bytes,
    assemble,
    check_bytes,
    check_nodes,
    check_size,
    srgb,
)
from esmm.media.meshes.opening import require, scratch
from esmm.media.meshes.polygons import triangulate

Ar, Sdf, Tf, Usd, UsdGeom, UsdShade = (
    require(f"pxr.{name}", "USD") for name in ("Ar", "Sdf", "Tf", "Usd", "UsdGeom", "UsdShade")
)
START = Usd.TimeCode.EarliestTime()
"""An animation is read at its first frame."""


def read_usd(path: Path, kind: str) -> Mesh:
    if kind == "usdz":
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
    try:
        if path.suffix.lower() in (f".{kind}", ".usd" if kind != "usdz" else ".usdz"):
            return Stage(path.resolve()).mesh()
        with scratch(kind) as copy:
            return Stage(shutil.copyfile(path, copy).resolve()).mesh()
    except Tf.ErrorException as error:
        raise ValueError(error.args[0].commentary.replace(str(path), path.name)) from None


class Stage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.layers = self._checked_layers()  # USD forgets a layer that nothing holds
        self.stage = Usd.Stage.Open(self.layers[str(path)])
        self.transforms = UsdGeom.XformCache(START)
        self.textures: dict[tuple[str, bool], Texture | None] = {}
        self.visited = 0

    def mesh(self) -> Mesh:
        placed, triangles, parts = [], 0, cache(self._parts)
        for prim, matrix in self._placed(self.stage.GetPseudoRoot(), np.eye(4)):
            for part in parts(prim):
                placed.append((part, matrix))
                check_size(triangles := triangles + len(part.faces))
        return replace(
            assemble(placed),
            z_up=UsdGeom.GetStageUpAxis(self.stage) == "Z",
            names=tuple(
                prim.GetName()
                for prim in self.stage.GetPseudoRoot().GetChildren()
                if prim.IsA(UsdGeom.Xformable)
            ),
        )

    def _checked_layers(self) -> dict[str, Any]:
        """The file and all that it includes. Each name is checked before USD may follow it."""
        layers, waiting = {}, [str(self.path)]
        while waiting:
            if (name := waiting.pop()) in layers:
                continue
            layer = layers[name] = Sdf.Layer.FindOrOpen(name)
            if layer is None:
                raise RefusalError(f"the model needs {Path(name).name[:100]!r}, which is missing or damaged")
            layer.Reload()  # if USD still held it, and the file has changed since
            for written in filter(None, layer.GetCompositionAssetDependencies()):
                if "`" in written or not may_open(
                    self.path, self._outer(written, Path(self._outer(name)).parent)
                ):
                    raise RefusalError(f"the model needs {written[:100]!r}, which is not in its folder")
                waiting.append(layer.ComputeAbsolutePath(written))
        return layers

    def _placed(self, root: Any, above: Array) -> Iterator[tuple[Any, Array]]:
        """Each shape that a render would show, with its transform."""
        prims = iter(Usd.PrimRange(root, Usd.TraverseInstanceProxies()))
        for prim in prims:
            self._count(1)
            if prim.HasAuthoredMetadata("clips"):  # they name further files
                raise RefusalError("the model is animated by value clips; export one frame")
            if (shown := UsdGeom.Imageable(prim)) and (
                shown.GetVisibilityAttr().Get(START) == "invisible"
                or shown.GetPurposeAttr().Get() in ("guide", "proxy")
            ):
                prims.PruneChildren()
            elif instancer := UsdGeom.PointInstancer(prim):
                prims.PruneChildren()
                yield from self._instances(instancer, above @ self._to_world(prim))
            elif prim.IsA(UsdGeom.Gprim):
                yield prim, above @ self._to_world(prim)

    def _instances(self, instancer: Any, matrix: Array) -> Iterator[tuple[Any, Array]]:
        prototypes = [self.stage.GetPrimAtPath(path) for path in instancer.GetPrototypesRel().GetTargets()]
        indices = instancer.GetProtoIndicesAttr().Get(START) or ()
        self._count(len(indices))
        places = instancer.ComputeInstanceTransformsAtTime(
            START, START, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        shown = instancer.ComputeMaskAtTime(START) or [True] * len(indices)
        for index, place, visible in zip(indices, places, shown, strict=True):
            if visible:
                from_world = np.linalg.pinv(self._to_world(prototypes[index].GetParent()))
                yield from self._placed(prototypes[index], matrix @ np.array(place).T @ from_world)

    def _parts(self, prim: Any) -> list[Mesh]:
        """A mesh for each of a shape's materials."""
        if solid := _solid(prim):
            return [self._painted(solid, prim)]
        if not (prim.IsA(UsdGeom.Mesh) or prim.IsA(UsdGeom.Points)):
            return []
        points = _values(prim, "points", np.float32).reshape(-1, 3)
        if not len(sizes := _values(prim, "faceVertexCounts", np.intp)):
            return [Mesh(points)]
        corners = _values(prim, "faceVertexIndices", np.int32)
        if sizes.min() < 0 or sizes.sum() != len(corners):
            raise RefusalError("the model is damaged (its faces and their corners disagree)")
        triangles, polygon = triangulate(points, corners, sizes)

        def at_corners(primvar: Any) -> Array | None:
            if not primvar or not len(values := np.array(primvar.ComputeFlattened(START) or ())):
                return None
            owners = {
                "constant": 0 * corners,
                "uniform": np.repeat(np.arange(len(sizes)), sizes),
                "faceVarying": np.arange(len(corners)),
            }
            rows = owners.get(primvar.GetInterpolation(), corners)
            return values[rows] if rows.max() < len(values) else None

        # Texture coordinates and colours may differ between the faces at a point, so each corner is a vertex.
        primvars = UsdGeom.PrimvarsAPI(prim)
        pairs = [one for one in primvars.GetPrimvars() if one.GetTypeName() in ("texCoord2f[]", "float2[]")]
        uv = at_corners(min(pairs, key=lambda one: one.GetPrimvarName() != "st", default=None))
        colours = at_corners(primvars.FindPrimvarWithInheritance("displayColor"))
        mesh = Mesh(
            points[corners], triangles, uv=uv, colours=None if colours is None else as_bytes(srgb(colours))
        )

        subsets = [subset.GetPrim() for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()]
        owner = np.zeros(len(sizes), np.intp)
        for number, subset in enumerate(subsets, 1):
            owner[_values(subset, "indices", np.intp)] = number
        parts = []
        for number in np.unique(owner[polygon]):
            part = mesh.with_faces(owner[polygon] == number)
            used = np.bincount(part.faces.ravel(), minlength=len(corners)) > 0
            parts.append(self._painted(part.with_vertices(used), [prim, *subsets][number]))
        return parts

    def _painted(self, mesh: Mesh, prim: Any) -> Mesh:
        """In the colour or the texture of its UsdPreviewSurface."""
        material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
        shader = material.ComputeSurfaceSource()[0] if material else None
        if not shader or (colour := _source(shader, "diffuseColor")) is None:
            return mesh
        mesh, given = replace(mesh, colours=None), _source(shader, "opacity")
        opacity = given.Get(START) if given and given.Get(START) is not None else 1
        if (value := colour.Get(START)) is not None:
            return mesh.painted([*srgb(value), opacity])
        file = _source(UsdShade.Shader(colour.GetPrim()), "file")
        asset = file.Get(START) if file else None
        if not asset:
            return mesh
        if (key := (asset.resolvedPath or asset.path, not given)) not in self.textures:
            self.textures[key] = self._texture(*key)
        return mesh.painted([1, 1, 1, opacity], self.textures[key]) if self.textures[key] else mesh

    def _texture(self, name: str, opaque: bool) -> Texture | None:
        if not Ar.IsPackageRelativePath(name):
            return texture_file(self.path, name, opaque=opaque)
        package, member = Ar.SplitPackageRelativePathOuter(name)
        if not may_open(self.path, Path(package)):
            return None
        with zipfile.ZipFile(package) as archive:  # now, since the package may be a scratch copy
            data = archive.read(member) if member in archive.namelist() else b""
        return texture_bytes(data, opaque=opaque)

    def _to_world(self, prim: Any) -> Array:
        return np.array(self.transforms.GetLocalToWorldTransform(prim)).T

    def _count(self, nodes: int) -> None:
        self.visited += nodes
        check_nodes(self.visited)

    @staticmethod
    def _outer(name: str, folder: Path = Path()) -> Path:
        """The file on disk: for `a.usdz[b.usdc]`, the package."""
        return folder / str(Ar.SplitPackageRelativePathOuter(name)[0])


def _values(prim: Any, name: str, kind: type) -> Array:
    return np.array(prim.GetAttribute(name).Get(START) or (), kind)


def _source(shader: Any, name: str) -> Any:
    """The attribute that gives a shader's input its value: its own, or another shader's output."""
    given = shader.GetInput(name)
    return next(iter(given.GetValueProducingAttributes()), None) if given else None


def _solid(prim: Any) -> Mesh | None:
    """The shapes that USD gives by their measures."""
    kind = prim.GetTypeName()
    if kind not in ("Cube", "Sphere", "Cylinder", "Cone", "Capsule"):
        return None
    from trimesh import creation

    size, radius, height, axis = (prim.GetAttribute(name) for name in ("size", "radius", "height", "axis"))
    if kind == "Cube":
        shape = creation.box([size.Get(START)] * 3)
    elif kind == "Sphere":
        shape = creation.icosphere(radius=radius.Get(START))
    else:
        shape = getattr(creation, kind.lower())(radius=radius.Get(START), height=height.Get(START))
    vertices = shape.vertices - shape.bounds.mean(axis=0)
    return Mesh(np.roll(vertices, "ZXY".index(axis.Get()) if axis else 0, axis=1), np.array(shape.faces))
