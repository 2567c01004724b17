"""Mesh descriptors against a plain trimesh recipe: quality on the Princeton Shape Benchmark, and CPU time.

`python -m benchmarks.meshes large` instead times a scan of 10 million triangles in four formats, with its memory.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import DATA
from benchmarks.retrieval import leave_one_out
from benchmarks.timing import race
from esmm.descriptors.dsr import Dsr
from esmm.descriptors.shape import Shape
from esmm.media.meshes import Mesh, read_mesh
from esmm.media.render import render, turntable
from tests.meshes import bumpy_ball, save

Method = Callable[[Path], object]


def recipe(path: Path, samples: int, side: int = 32) -> np.ndarray:
    """Points sampled from the surface, posed by PCA; the low Fourier magnitudes of their six depth maps."""
    import trimesh

    points = trimesh.sample.sample_surface(trimesh.load_mesh(path, process=False), samples, seed=0)[0]
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1]
    points /= np.linalg.norm(points, axis=1).max()
    cells = ((points + 1) / 2 * side).astype(int).clip(0, side - 1)
    maps = np.zeros((3, 2, side * side))
    for axis in range(3):
        pixel = cells[:, axis - 2] * side + cells[:, axis - 1]
        np.maximum.at(maps[axis, 0], pixel, 1 + points[:, axis])
        np.maximum.at(maps[axis, 1], pixel, 1 - points[:, axis])
    return np.sqrt(abs(np.fft.rfft2(maps.reshape(6, side, side)))[:, np.r_[:6, -5:0], :6]).ravel()


METHODS: dict[str, Method] = {
    "recipe, 20,000 points": partial(recipe, samples=20_000),
    "recipe, 5,000 points": partial(recipe, samples=5_000),
    "shape": lambda path: Shape().describe(read_mesh(path)),
    "dsr": lambda path: Dsr().describe(read_mesh(path)),
}
DRAWINGS: dict[str, Method] = {
    "render": lambda path: render(read_mesh(path)),
    "turntable": lambda path: turntable(read_mesh(path)),
}


def alone(name: str, path: Path) -> None:
    """Run in a new process, so that the peak of memory is this method's."""
    if name.startswith("recipe"):
        import trimesh  # noqa: F401 - importing is not timed
    with threadpool_limits(1):
        start = time.process_time()
        (METHODS | DRAWINGS)[name](path)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"  {name:22} {seconds:8.1f} s {peak:5.1f} GiB", flush=True)


def write_scan(triangles: int, path: Path) -> None:
    mesh: Mesh = bumpy_ball(round((triangles / 4) ** 0.5))
    save(mesh, path)


def apart(function: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def small() -> None:
    rows = [json.loads(line) for line in (DATA / "psb/manifest.jsonl").read_text().splitlines()]
    rows = [row for row in rows if row["split"] == "test"]
    paths = [DATA / "psb" / row["mesh"] for row in rows]
    print("psb, test split")
    for name, method in METHODS.items():
        print(f"  {name:22} {leave_one_out(list(map(method, paths)), [row['label'] for row in rows])}")
    race(METHODS, paths[::6])
    race(DRAWINGS, paths[::30], rounds=1)


def large(folder: Path) -> None:
    for ending in ("ply", "stl", "glb", "obj"):
        path = folder / f"scan.{ending}"
        apart(write_scan, 10_000_000, path)
        print(f"10 million triangles, {ending}, {path.stat().st_size / 1e6:.0f} MB", flush=True)
        for name in ["recipe, 20,000 points", "shape", *(DRAWINGS if ending == "ply" else ())]:
            apart(alone, name, path)
        path.unlink()


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        large(Path(scratch)) if "large" in sys.argv else small()
