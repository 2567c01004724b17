import numpy as np

from esmm.model.batch import Batch, Items
from esmm.model.fitting import fit
from esmm.model.space import as_batch
from tests.model.support import bags, blobs


def named(sounds, meshes):
    """A model of files that are each alone in a document, with their names."""
    rng, size = np.random.default_rng(0), len(sounds + meshes)
    items = {
        "audio": Items(rng.random((len(sounds), 9), np.float32), np.arange(len(sounds))),
        "mesh": Items(rng.random((len(meshes), 9), np.float32), np.arange(len(sounds), size)),
        "text": Items(bags(sounds + meshes), np.arange(size)),
    }
    return fit(Batch(size, items), scalings={"text": "idf"})


def test_names_link_only_if_they_share_a_word():
    assert named(["bark", "meow"], ["chair", "dog"]).link("audio", "mesh") == 0
    assert named(["dog bark", "meow"], ["chair", "dog"]).link("audio", "mesh") > 0.1


def test_many_names_do_not_link_by_an_accident_of_hashing():
    sounds, meshes = ([f"{kind}{a}{b}x" for a in "bcdfghjklm" for b in "bcdfghjklm"] for kind in ("qa", "zo"))
    assert named(sounds, meshes).link("audio", "mesh") == 0


def test_a_link_weakens_along_a_chain():
    arrays, _ = blobs(90, dict.fromkeys("abcde", 10))
    for name, kept in {"a": (0, 30), "b": (0, 60), "c": (30, 80), "d": (60, 80), "e": (80, 90)}.items():
        arrays[name][: kept[0]] = arrays[name][kept[1] :] = np.nan
    link = fit(as_batch(arrays)).link
    assert 1 == link("a", "a") > link("a", "b") > link("a", "c") > link("a", "d") > link("a", "e") == 0
    assert link("d", "a") == link("a", "d")
    assert link("a", "unknown") == 0
