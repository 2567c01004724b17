"""The default model as esmm runs it, against the same model in float32.

python -m benchmarks.neural speed        also against torch, so it needs the neural extra
python -m benchmarks.neural flickr|trio|psb [COUNT]
"""

import functools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.retrieval import leave_one_out, ranking_scores
from esmm.descriptors.neural import DEFAULT_MODEL, VIEWS, NeuralImage, siglip, with_onnx
from esmm.descriptors.neural.graph import Graph
from esmm.descriptors.neural.hub import model_folder
from esmm.descriptors.neural.towers import mean_direction
from esmm.media.meshes import read_mesh
from esmm.media.pictures import read_picture
from esmm.media.render import renders
from tests.data import manifest


class FloatGraph(Graph):
    """The same graph with no quantisation."""

    def quantised(self, x, width):
        return x

    integer_dense = Graph.dense


@functools.cache
def float32_tower(name):
    folder = model_folder(DEFAULT_MODEL)
    with tempfile.TemporaryDirectory() as scratch:
        graph = Path(scratch, "graph.onnx")
        siglip.build(FloatGraph(), folder / "model.safetensors", name).save(graph)
        return with_onnx.Pictures(graph) if name == "pictures" else with_onnx.Texts(graph, folder)


def float32_pictures():
    """A function from an RGB picture to its vector, in ONNX Runtime and float32, as photo servers run it."""
    return functools.partial(of_picture, float32_tower("pictures"))


def towers(runtime=with_onnx):
    return runtime.load_picture_tower(DEFAULT_MODEL), runtime.load_text_tower(DEFAULT_MODEL)


def contenders():
    return {"float32": (float32_tower("pictures"), float32_tower("texts")), "esmm": towers()}


def of_picture(tower, picture):
    return mean_direction(list(tower.embed([picture])))


def of_photo(tower, path):
    return of_picture(tower, read_picture(Path(path), NeuralImage.side))


def of_mesh(tower, path):
    return mean_direction(list(tower.embed_views(renders(read_mesh(path), VIEWS, tower.view_side))))


def of_text(tower, text):
    return mean_direction(list(tower.embed(tower.windows(text))))


def speed(count=8):
    """CPU time an item on one thread, reading included. The ways take turns, and each keeps its best round."""
    from esmm.descriptors.neural import with_torch

    ways = {**contenders(), "torch": towers(with_torch)}
    photos = manifest("flickr")[:count]
    for title, describe, half, items in (
        ("pictures", of_photo, 0, [row["image"] for row in photos]),
        ("meshes", of_mesh, 0, [row["mesh"] for row in manifest("psb")[::100][: count // 2]]),
        ("texts", of_text, 1, [row["captions"][1] for row in photos]),
    ):
        best = dict.fromkeys(ways, np.inf)
        for name in [*ways] * 2:
            start = time.process_time()
            for item in items:
                describe(ways[name][half], item)
            best[name] = min(best[name], (time.process_time() - start) / len(items))
        print(
            title,
            *(f"{name} {1000 * t:.0f} ms ({t / best['esmm']:.2f})" for name, t in best.items()),
            sep="  ",
        )


def flickr(count=1000):
    """Each photo's second caption searches the photos."""
    rows = manifest("flickr")[:count]
    found = {
        name: (
            np.array([of_photo(pictures, row["image"]) for row in rows]),
            np.array([of_text(texts, row["captions"][1]) for row in rows]),
        )
        for name, (pictures, texts) in contenders().items()
    }
    found["esmm's texts, float32 photos"] = found["float32"][0], found["esmm"][1]
    for name, (photos, captions) in found.items():
        scores = ranking_scores(-captions @ photos.T, np.eye(len(rows), dtype=bool))
        print(f"{name}: first {scores.nearest_neighbour:.3f}  MRR {scores.mean_average_precision:.3f}")
    agreement("photos", found["float32"][0], found["esmm"][0])
    agreement("captions", found["float32"][1], found["esmm"][1])


def trio(count=None):
    by_class([row for row in manifest("trio") if "image" in row], "image", of_photo, count)


def psb(count=None):
    by_class([row for row in manifest("psb") if row["split"] == "test"], "mesh", of_mesh, count)


def by_class(rows, modality, describe, count):
    """Each item searches the others, and so does each class's name. A subset takes up to 6 of each class."""
    if count:
        classes = np.random.default_rng(0).permutation(sorted({row["label"] for row in rows}))
        rows = [row for label in classes for row in [row for row in rows if row["label"] == label][:6]][
            :count
        ]
    labels, found = np.array([row["label"] for row in rows]), []
    names = np.unique(labels)
    print(f"{len(rows)} items of {len(names)} classes")
    for name, (pictures, texts) in contenders().items():
        vectors = np.array([describe(pictures, row[modality]) for row in rows])
        queries = np.array([of_text(texts, label.replace("_", " ")) for label in names])
        named = ranking_scores(-queries @ vectors.T, names[:, None] == labels).mean_average_precision
        print(f"{name}: {leave_one_out(vectors, labels)}  mAP by name {named:.3f}", flush=True)
        found.append(vectors)
    agreement(modality, *found)


def agreement(title, exact, ours):
    cosines = (exact * ours).sum(axis=1)
    print(f"{title}: cosine with float32 {cosines.mean():.4f}, at least {cosines.min():.4f}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    {part.__name__: part for part in (speed, flickr, trio, psb)}[sys.argv[1]](*map(int, sys.argv[2:]))
