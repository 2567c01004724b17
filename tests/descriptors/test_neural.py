import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageDraw

from benchmarks.retrieval import vector_of
from esmm.descriptors import neural
from esmm.descriptors.neural import DEFAULT_MODEL, NeuralImage, NeuralMesh, NeuralText
from esmm.descriptors.neural.hub import model_folder
from esmm.descriptors.neural.towers import mean_direction
from esmm.errors import Error
from esmm.media.meshes import read_mesh
from esmm.media.render import renders
from tests.data import manifest, needs_data
from tests.drawings import scene

needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="the neural extra is not installed")


real = pytest.mark.slow


def with_torch(test):
    return real(needs_extra(test))


def refused(descriptor, message):
    """As a plain Error, which stops a run. An InputError would be blamed on each file in turn."""
    with pytest.raises(Error, match=message) as caught:
        descriptor.prepare()
    assert caught.type is Error
    assert "\n" not in str(caught.value)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "dinov2"}))
    refused(NeuralImage(str(tmp_path)), "scripts/install neural")


def test_making_the_descriptors_loads_nothing():
    program = (
        "import sys; from esmm.descriptors.neural import *;"
        "print(*{kind().joint for kind in (NeuralImage, NeuralMesh, NeuralText)}); print(*sys.modules)"
    )
    joint, loaded = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert joint == DEFAULT_MODEL
    assert {"torch", "transformers", "onnxruntime", "huggingface_hub", "trimesh"}.isdisjoint(loaded.split())


def test_only_a_model_of_pictures_and_words_is_joint(tmp_path):
    with pytest.raises(Error, match="no readable config"):
        _ = NeuralImage(str(tmp_path)).joint
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "dinov2"}))
    assert NeuralImage(str(tmp_path)).joint is None
    (tmp_path / "config.json").write_text(json.dumps({"text_config": {}, "vision_config": {}}))
    assert NeuralImage(str(tmp_path)).joint == str(tmp_path)


def furniture(folder):
    """Files of three models, by name."""

    def box(size, centre):
        return trimesh.creation.box(size).apply_translation(centre)

    def legs(x, z):
        return [box((0.1, 1, 0.1), (x * side, -0.5, z * end)) for side in (-1, 1) for end in (-1, 1)]

    models = {
        "chair": [box((1, 0.1, 1), (0, 0, 0)), box((1, 1.1, 0.1), (0, 0.55, -0.45)), *legs(0.45, 0.45)],
        "table": [box((2.4, 0.1, 1.3), (0, 0, 0)), *legs(1.05, 0.5)],
        "ring": [trimesh.creation.torus(1, 0.15)],
    }
    for name, parts in models.items():
        trimesh.util.concatenate(parts).export(folder / f"{name}.ply")
    return {name: folder / f"{name}.ply" for name in models}


@with_torch
def test_processors_with_and_without_bfloat16_agree(monkeypatch):
    import torch

    from esmm.descriptors.neural.with_torch import Pictures, Texts

    picture, found = Image.radial_gradient("L").convert("RGB"), []
    for capable in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", {"avx512_bf16": capable}.copy)
        texts = Texts(DEFAULT_MODEL)
        rows = [*Pictures(DEFAULT_MODEL).embed([picture]), *texts.embed(texts.windows("a ring"))]
        found.append([mean_direction([row]) for row in rows])
    assert np.linalg.norm(np.subtract(*found), axis=1).max() < NeuralImage.tolerance / 2


@with_torch
def test_both_towers_agree_with_transformers(tmp_path):
    import torch
    import transformers

    folder = model_folder(DEFAULT_MODEL)
    model, processor = (
        kind.from_pretrained(folder) for kind in (transformers.AutoModel, transformers.AutoProcessor)
    )
    pictures = [scene(), scene(1).resize((90, 700)), Image.new("RGB", (1, 1), "white")]
    texts = ["a chair", "zwei hunde im schnee, 2024!", "桌子 🪑", "<b>x</b> ½ naïve", ""]
    mesh = read_mesh(furniture(tmp_path)["chair"])
    with torch.inference_mode():
        views = processor(images=renders(mesh, neural.VIEWS, 160), do_resize=False, return_tensors="pt")
        tokens = processor.tokenizer(
            texts, padding="max_length", max_length=64, return_tensors="pt"
        ).input_ids
        expected = [
            *(
                [row]
                for row in model.get_image_features(
                    **processor(images=pictures, return_tensors="pt")
                ).pooler_output.numpy()
            ),
            model.get_image_features(**views, interpolate_pos_encoding=True).pooler_output.numpy(),
            *([row] for row in model.get_text_features(tokens).pooler_output.numpy()),
        ]
    found = [
        *NeuralImage().describe_many(pictures),
        NeuralMesh().describe(mesh),
        *NeuralText().describe_many(texts),
    ]
    cosines = np.array([mean_direction(rows) @ vector for rows, vector in zip(expected, found, strict=True)])
    assert cosines[:4].min() > 0.99
    assert cosines[4:].min() > 0.999


@with_torch
def test_batches_as_on_a_gpu_change_no_vector(tmp_path):
    pictures = NeuralImage(tiny_classifier(tmp_path))
    texts = NeuralText("sentence-transformers/all-MiniLM-L6-v2")
    for descriptor, tower, contents in (
        (pictures, neural.picture_tower, [scene(seed) for seed in range(3)]),
        (texts, neural.text_tower, ["a dog", "a long tale " * 300, "a tax return for the year"]),
    ):
        alone = [descriptor.describe(content) for content in contents]
        tower(descriptor.model).batch = 2
        np.testing.assert_allclose(descriptor.describe_many(contents), alone, atol=0.01)


@real
def test_words_in_any_language_and_a_drawing_find_models(tmp_path):
    files = furniture(tmp_path)
    models = np.array([vector_of(NeuralMesh(), path) for path in files.values()])
    assert np.linalg.norm(models, axis=1) == pytest.approx(1, abs=1e-5)

    def found(query):
        return list(files)[np.argmax(models @ query)]

    for words, name in {
        "A CHAIR": "chair",
        "table": "table",
        "a ring": "ring",
        "ein Stuhl": "chair",
        "桌子": "table",
    }.items():
        assert found(NeuralText().describe(words)) == name, words
    drawing = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(drawing).ellipse((40, 70, 260, 230), outline="goldenrod", width=22)
    assert found(NeuralImage().describe(drawing)) == "ring"


@real
@needs_data
def test_photos_find_models():
    kinds = ["guitar", "motorcycle", "dog", "helicopter", "piano"]
    rows = manifest("trio")

    def examples(descriptor):
        modality = descriptor.modality
        paths = [
            next(row[modality] for row in rows if row["label"] == kind and modality in row) for kind in kinds
        ]
        return np.array([vector_of(descriptor, path) for path in paths])

    assert (examples(NeuralImage()) @ examples(NeuralMesh()).T).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


@real
def test_a_long_text_counts_beyond_its_first_window():
    describe = NeuralText().describe
    opening = "The parcel left our warehouse on time and the invoice is attached. " * 6
    zebras, violins = (describe(opening + ending * 15) for ending in ("a zebra grazing ", "an old violin "))
    assert (zebras - violins) @ (describe("zebra") - describe("violin")) > 0.02
    assert np.isfinite([describe(""), describe("\ud800 \0")]).all()


@real
def test_a_downloaded_model_loads_quietly_without_the_network():
    NeuralImage().prepare()
    program = "from esmm.descriptors.neural import *; NeuralImage().prepare(); NeuralText().prepare()"
    with socket.create_server(("127.0.0.1", 0)) as hub:
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        result = subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, text=True
        )
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@with_torch
def test_models_of_one_modality(tmp_path):
    dino, minilm = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"
    assert NeuralImage(dino).joint is NeuralText(minilm).joint is None
    first, copy, other = map(NeuralImage(dino).describe, (scene(), scene().resize((300, 225)), scene(1)))
    assert first @ copy > 0.95 > first @ other
    assert vector_of(NeuralMesh(dino), furniture(tmp_path)["ring"]).shape == (384,)
    puppy, dog, tax = map(NeuralText(minilm).describe, ("a puppy", "a young dog", "a tax return"))
    assert puppy @ dog > 0.6 > 0.3 > puppy @ tax
    refused(NeuralText(dino), "does not take words")
    refused(NeuralImage(minilm), "does not take pictures")


def tiny_classifier(folder):
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.set_seed(0)
    transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).save_pretrained(folder)
    transformers.ViTImageProcessorPil().save_pretrained(folder)
    return str(folder)


@with_torch
def test_a_folder_gives_the_same_vector_each_time_it_loads(tmp_path):
    folder = tiny_classifier(tmp_path)  # it has no pooler, which transformers would fill at random
    first, second = (NeuralImage(name).describe(scene()) for name in (folder, folder + "/"))
    assert np.array_equal(first, second)


@with_torch
def test_a_model_that_cannot_be_used_is_one_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    refused(NeuralImage("nobody/no-model"), "cannot download the model nobody/no-model")
    refused(NeuralImage(str(tmp_path / "none")), "does not exist")
    descriptor = NeuralImage(tiny_classifier(tmp_path))
    config = json.loads(Path(tmp_path, "config.json").read_text())

    Path(tmp_path, "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    refused(descriptor, "lacks the weights")

    Path(tmp_path, "own.py").write_text("raise SystemExit('this code must not run')")
    own_code = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    Path(tmp_path, "config.json").write_text(json.dumps(own_code))
    refused(descriptor, "cannot load the model")

    Path(tmp_path, "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    refused(descriptor, "no safetensors weights")
