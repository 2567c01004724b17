"""A shape's own axes, by continuous PCA (Vranić, Saupe and Richter 2001).

The integrals are exact over each triangle, so they do not depend on the tessellation. Where PCA leaves a
choice, as on a cube or a bolt, higher moments make it, up to the shape's own symmetry. The axes' signs are free.
"""

from typing import NamedTuple

import numpy as np

from esmm.media.meshes.mesh import Array
from esmm.media.surface import Surface

TIE = 0.02
"""Variances that differ by less than this share count as equal."""
NOISE = 1e-4
"""What rounding in a saved file can do to a moment."""
HARMONICS = 32
SPREAD_WEIGHT = 2.0
"""How much the spread of the points counts, beside the directions of the faces, in aligning the axes."""
PLANES = ((0, 1), (1, 2), (0, 2))


class Pose(NamedTuple):
    centre: Array
    axes: Array
    """A unit vector a row, by falling spread."""
    spread: Array
    """The standard deviation along each axis."""

    def place(self, points: Array) -> Array:
        """(3, n) points in this frame, scaled to a root mean square radius of 1."""
        matrix = self.axes / np.linalg.norm(self.spread)
        placed: Array = matrix.astype(np.float32) @ points
        placed -= (matrix @ self.centre).astype(np.float32)[:, None]
        return placed


def find_pose(surface: Surface, *, squared: bool = True) -> Pose:
    """With `squared`, the principal axes are then turned towards the shape's flat sides."""
    centre, covariance, facing = moments(surface)
    variances, vectors = np.linalg.eigh(covariance)
    axes = vectors.T[::-1].copy()
    gaps = np.diff(variances) / variances[1:]
    if gaps.max() < 10 * NOISE:  # all three variances tie, so the farthest point gives the first axis
        gaps[0] = -1
        offsets = surface.points - centre.astype(np.float32)[:, None]
        farthest = offsets[:, np.einsum("cn,cn->n", offsets, offsets).argmax()].astype(float)
        axes = np.linalg.svd(farthest[None])[2]
    if gaps.min() < TIE:
        plane = [1, 2] if gaps[0] < gaps[1] else [0, 1]
        axes[plane] = break_tie(surface, centre, axes[plane])
    form = facing + SPREAD_WEIGHT * np.outer(covariance, covariance) / np.trace(covariance) ** 2
    if squared:
        maximise_quartic(axes, form)
    spread = np.sqrt(((axes @ covariance) * axes).sum(axis=1).clip(0))
    pairs = (axes[:, :, None] * axes[:, None]).reshape(3, 9)
    rank = spread * (1 + TIE / 2 * ((pairs @ form) * pairs).sum(axis=1))
    order = np.argsort(-rank * (1 - NOISE * np.arange(3)))  # axes that tie keep their order
    return Pose(centre, axes[order], spread[order])


def moments(surface: Surface) -> tuple[Array, Array, Array]:
    """The centre, the covariance, and the fourth moments of the normals as a 9 x 9 matrix."""
    total, first, second, fourth = 0.0, np.zeros(3), np.zeros((3, 3)), np.zeros((9, 9))
    origin = np.zeros(3, np.float32)
    for corners, weights, normals in surface.blocks():
        if not total:  # sums taken near the surface lose no digits when the centre is taken out
            origin = corners[:, 0] @ weights / (weights.sum() or 1)
        # Over a triangle, the mean of x xᵀ is a twelfth of its sum over the corners and the corners' sum.
        terms = np.empty((3, 4, len(weights)), np.float32)
        np.subtract(corners, origin[:, None, None], out=terms[:, :3])
        terms[:, 3] = terms[:, :3].sum(axis=1)
        weighted = terms * weights
        total += float(weights.sum())
        first += weighted[:, 3].sum(axis=1) / 3
        second += np.einsum("ak,bk->ab", weighted.reshape(3, -1), terms.reshape(3, -1)) / 12
        products = (normals[:, None] * normals).reshape(9, -1)
        fourth += (products * weights) @ products.T
    mean = first / total
    return mean + origin, second / total - np.outer(mean, mean) + 1e-14 * np.eye(3), fourth / total


def break_tie(surface: Surface, centre: Array, plane: Array) -> Array:
    """Turn two axes in their plane to the phase of the shape's strongest angular harmonic.

    With the plane's points as complex z, a triangle's mean of z^k is the sum of all products of k of its
    corners, divided by their number.
    """
    flat = plane.astype(np.float32) @ (surface.points - centre.astype(np.float32)[:, None])
    z = (flat[0] + 1j * flat[1]) / (np.hypot(*flat).max() or np.float32(1))
    orders = np.arange(1, HARMONICS + 1)
    sums, total = np.zeros(HARMONICS, complex), 0.0
    for [(a, b, c)], (_, weights, _) in zip(surface.corners(z[None]), surface.blocks(), strict=True):
        of_a = of_ab = of_abc = weights.astype(np.complex64)
        total += float(weights.sum())
        for order in orders:
            of_a = of_a * a
            of_ab = of_ab * b + of_a
            of_abc = of_abc * c + of_ab
            sums[order - 1] += of_abc.sum()
    means = 2 * sums / ((orders + 1) * (orders + 2) * total)
    best = abs(means).argmax()
    if abs(means[best]) > NOISE / 10:
        angles = (np.angle(-means[best]) + 2 * np.pi * np.arange(orders[best])) / orders[best]
        # A harmonic of order k leaves k angles, and the other harmonics choose among them.
        angle = angles[(np.exp(-1j * np.outer(angles, orders)) @ means).real.argmax()]
    else:  # round, or with many equal sides
        angle = np.angle(z[abs(z).argmax()])
    turned = (plane[0] + 1j * plane[1]) * np.exp(-1j * angle)
    return np.array([turned.real, turned.imag])


def maximise_quartic(axes: Array, form: Array) -> None:
    """Jacobi rotations, in place, that raise the sum of a quartic form over the three axes."""
    for _ in range(6):
        largest = 0.0
        for i, j in PLANES:
            z = axes[i] + 1j * axes[j]
            pair = (z[:, None] * z).ravel()
            harmonic = pair @ form @ pair
            if abs(harmonic) > TIE / 2:
                angle = np.arctan2(harmonic.imag, harmonic.real) / 4
                z *= np.exp(-1j * angle)
                axes[i], axes[j], largest = z.real, z.imag, max(largest, abs(angle))
        if largest < 2e-3:
            return
