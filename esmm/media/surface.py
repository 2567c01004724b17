"""A mesh's geometry, laid out for arithmetic: a row a coordinate, in single precision, a block at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from esmm.media.meshes.mesh import Array, Mesh, bounds

BLOCK = 1 << 15
"""Triangles in one step: few enough to stay in the processor's cache."""


def cross(corners: Array) -> Array:
    """Normals as long as twice the area, (3, m), of triangles given as (3 coordinates, 3 corners, m)."""
    (ux, uy, uz), (vx, vy, vz) = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return np.stack([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx])


def unit(vectors: Array) -> Array:
    """Scale along the first axis to length 1. Zero stays zero."""
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(0) + 1e-36))


def centred(vertices: Array) -> Array:
    """(3, n) float32, in a box about the origin whose longest side is 1."""
    points = np.empty((3, len(vertices)), np.float32)
    low, high = bounds(vertices) / 2
    half_side = (high - low).max() or 1.0
    for axis, middle in enumerate(low + high):
        points[axis] = (vertices[:, axis] - middle) / half_side / 2
    return points


class Surface:
    """Triangles, weighed by area. The points of a cloud, or of a mesh with no area, weigh the same."""

    def __init__(self, mesh: Mesh) -> None:
        self.points, self.faces = centred(mesh.vertices), mesh.faces
        self.is_cloud = False
        self.is_cloud = not any(
            areas.sum() > 1e-7 * len(areas) / len(self.faces) for _, areas, _ in self.blocks()
        )

    def corners(self, points: Array) -> Iterator[Array]:
        """Blocks of (coordinates, 3 corners, m), from a value for each vertex. A cloud's three are the same."""
        if self.is_cloud:
            for start in range(0, points.shape[1], BLOCK):
                yield np.repeat(points[:, None, start : start + BLOCK], 3, axis=1)
        else:
            for start in range(0, len(self.faces), BLOCK):
                yield points.take(self.faces[start : start + BLOCK].T, axis=1)

    def blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """Corners, weights and unit normals."""
        if 0 < len(self.faces) <= BLOCK and not self.is_cloud:
            return iter(self.only_block)
        return map(self.measured, self.corners(self.points))

    @cached_property
    def only_block(self) -> list[tuple[Array, Array, Array]]:
        return list(map(self.measured, self.corners(self.points)))

    def measured(self, corners: Array) -> tuple[Array, Array, Array]:
        normals = cross(corners)
        areas = np.sqrt((normals * normals).sum(0))
        return corners, areas + np.float32(self.is_cloud), normals / (areas + 1e-30)
