"""Running the default model without torch, on a tiny model of the same design with random weights."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from sentencepiece import SentencePieceTrainer

from benchmarks.neural import FloatGraph
from esmm.descriptors.neural import DEFAULT_MODEL, NeuralImage, NeuralText, hub, siglip, with_onnx
from esmm.descriptors.neural.graph import ROTATION, Graph
from esmm.descriptors.neural.towers import mean_direction
from esmm.errors import Error
from tests.drawings import scene

WIDTH = 64


def write_weights(folder, seed=0):
    pairs = {"vision_model.embeddings.patch_embedding": (WIDTH, 3, 16, 16), "text_model.head": (WIDTH, WIDTH)}
    pairs |= {"vision_model.post_layernorm": (WIDTH,), "text_model.final_layer_norm": (WIDTH,)}
    layer = dict.fromkeys(["mlp.fc1", "mlp.fc2", "attention.out_proj"], (WIDTH, WIDTH))
    layer |= {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
    layer |= dict.fromkeys(["layer_norm1", "layer_norm2", "layernorm"], (WIDTH,))
    for place in ("vision_model.head", "vision_model.encoder.layers.0", "text_model.encoder.layers.0"):
        pairs |= {f"{place}.{name}": shape for name, shape in layer.items()}
    shapes = {
        "vision_model.embeddings.position_embedding.weight": (196, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.position_embedding.weight": (64, WIDTH),
        "text_model.embeddings.token_embedding.weight": (30, WIDTH),
    }
    for name, shape in pairs.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(seed)
    weights = {name: random.normal("norm" in name, 0.1, shape).astype("f") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("ESMM_HOME", str(tmp_path))
    monkeypatch.delenv("ESMM_DEVICE", raising=False)
    folder = tmp_path / "model"
    folder.mkdir()
    write_weights(folder)
    config = {"model_type": "siglip", "text_config": {"vocab_size": 256_000}, "vision_config": {}}
    (folder / "config.json").write_text(json.dumps(config))
    with (folder / "tokenizer.model").open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
            model_writer=file,
            model_type="char",
            vocab_size=30,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            minloglevel=2,
        )
    return folder


def test_integers_stay_near_floats(model, tmp_path):
    siglip.build(FloatGraph(), model / "model.safetensors", "pictures").save(tmp_path / "floats.onnx")
    exact = mean_direction(list(with_onnx.Pictures(tmp_path / "floats.onnx").embed([scene()])))
    assert NeuralImage(str(model)).describe(scene()) @ exact > 0.9999


def test_the_largest_products_do_not_saturate(tmp_path):
    """A processor without VNNI would clip them, if the weights had all 8 bits."""
    row = np.tile(np.ones(len(ROTATION), "f") @ ROTATION.T, 2)  # the rotation makes every channel the largest
    graph, weight = Graph(), np.array([row, -row])
    graph.integer_dense(graph.quantised(graph.input(1, 2, WIDTH), WIDTH), weight, np.zeros(2, "f"))
    graph.save(tmp_path / "graph.onnx")
    (found,) = with_onnx._session(tmp_path / "graph.onnx").run(None, {"input": np.array([[row, 0 * row]])})
    np.testing.assert_allclose(found[0], [[WIDTH, -WIDTH], [0, 0]], rtol=1e-5)


def test_a_vector_is_the_same_alone_or_in_a_batch(model):
    for descriptor, contents in (
        (NeuralImage(str(model)), [scene(0), scene(1)]),
        (NeuralText(str(model)), ["", "the lazy dog " * 30, "a fox"]),
    ):
        assert np.array_equal(descriptor.describe_many(contents), list(map(descriptor.describe, contents)))
        assert not descriptor.threaded


def test_commands_that_start_together_build_one_graph_and_need_no_torch(model, tmp_path):
    program = (
        "import sys; from esmm.descriptors.neural import NeuralText;"
        "print(NeuralText(sys.argv[1]).describe('a fox').tolist(), 'torch' in sys.modules, 'onnx' in sys.modules)"
    )
    commands = [
        subprocess.Popen(
            [sys.executable, "-c", program, model],
            env=os.environ | {"OMP_NUM_THREADS": threads},
            stdout=subprocess.PIPE,
            text=True,
        )
        for threads in "12"
    ]
    vectors, torch, built = zip(
        *(command.communicate()[0].rsplit(maxsplit=2) for command in commands), strict=True
    )
    assert vectors[0] == vectors[1]
    assert (torch, sorted(built)) == (("False", "False"), ["False", "True"])


def test_a_graph_is_built_again_after_a_kill_or_for_other_weights(model, tmp_path):
    def vector():
        return next(with_onnx.load_picture_tower(str(model)).embed([scene()]))

    first = vector()
    (graph,) = tmp_path.rglob("graph.onnx")
    graph.write_bytes(b"half")
    graph.parent.rename(graph.parent.with_suffix(".partial"))
    assert np.array_equal(vector(), first)
    write_weights(model, seed=1)
    assert not np.allclose(vector(), first)


def test_damaged_weights_are_one_clear_error(model):
    (model / "model.safetensors").write_bytes(b"version https://git-lfs")
    with pytest.raises(Error, match=f"^cannot load the model {model}: [^\n]*$"):
        NeuralImage(str(model)).prepare()


def test_without_the_hub_one_line_says_how_to_go_on(model, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(Error, match=r"^[^\n]*--preset classic[^\n]*$") as caught:
        hub.model_folder(DEFAULT_MODEL)
    advised = tmp_path / str(caught.value).rpartition(" into ")[2]
    advised.mkdir(parents=True)
    for name in hub.DEFAULT_FILES:
        (model / name).rename(advised / name)
    assert len(next(with_onnx.load_text_tower(DEFAULT_MODEL).embed([[3]]))) == WIDTH
