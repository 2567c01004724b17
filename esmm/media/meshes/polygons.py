"""Polygons, cut into triangles."""

import numpy as np

from esmm.media.meshes.mesh import Array, check_faces, check_size


def triangulate(vertices: Array, corners: Array, sizes: Array) -> tuple[Array, Array]:
    """`corners` lists the polygons' vertices end to end. Gives each triangle's three places in it, and polygon."""
    check_faces(corners, len(vertices))
    counts = np.maximum(sizes - 2, 0)
    check_size(int(counts.sum()))
    polygon = np.repeat(np.arange(len(sizes)), counts)
    starts, first_triangle = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    second = (starts + 1 - first_triangle)[polygon] + np.arange(len(polygon))
    triangles = np.stack([starts[polygon], second, second + 1], axis=1)

    # A fan is right unless it folds over itself, as it can on a concave polygon.
    fanned = np.flatnonzero(counts[polygon] > 1)
    a, b, c = vertices[corners[triangles[fanned].T]]
    normals = np.cross(b - a, c - a)
    totals = np.zeros((len(sizes), 3))
    np.add.at(totals, polygon[fanned], normals)
    folded = np.einsum("tx,tx->t", normals, totals[polygon[fanned]]) < 0
    for concave in np.unique(polygon[fanned[folded]]):
        from mapbox_earcut import triangulate_float64

        outline = vertices[corners[starts[concave] :][: sizes[concave]]].astype(np.float64)
        flat = np.ascontiguousarray(np.delete(outline, abs(totals[concave]).argmax(), axis=1))
        ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
        if len(used := np.unique(ears)):
            # Corners that are in line when flattened get no ear, but on a bent polygon they hold some area.
            left = np.setdiff1d(np.arange(len(flat)), used)
            after = used[np.searchsorted(used, left) % len(used)]
            ears = np.vstack([ears, np.column_stack([(left - 1) % len(flat), left, after])])
        own = triangles[first_triangle[concave] :][: counts[concave]]
        own[:] = starts[concave]  # any that the ears leave over have no area
        own[: len(ears)] += ears[: len(own)]
    return triangles, polygon
