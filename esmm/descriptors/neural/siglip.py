"""SigLIP's two towers (Zhai et al. 2023; Tschannen et al. 2025) as ONNX graphs, from the hub's weights."""

from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from esmm.descriptors.neural.graph import RUNTIME, Graph
from esmm.documents import Floats

HEAD_WIDTH = 64


@dataclass(frozen=True)
class Weights:
    """Those of a safetensors file whose names begin with the prefix."""

    file: Any
    prefix: str

    def __truediv__(self, part: object) -> "Weights":
        return Weights(self.file, f"{self.prefix}.{part}")

    def __bool__(self) -> bool:
        return any(name.startswith(f"{self.prefix}.") for name in self.file.keys())  # noqa: SIM118 - no dict

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self.file.get_tensor(f"{self.prefix}.{name}"), np.float32)

    def pair(self, layer: str) -> tuple[Floats, Floats]:
        return self[f"{layer}.weight"], self[f"{layer}.bias"]


def build(graph: Graph, path: Path, tower: str) -> Graph:
    """Adds the tower, "pictures" or "texts", to an empty graph."""
    with safe_open(path, "numpy") as file:
        if tower == "pictures":
            _pictures(graph, Weights(file, "vision_model"))
        else:
            _texts(graph, Weights(file, "text_model"))
    return graph


def _pictures(graph: Graph, weights: Weights) -> None:
    """From pixels (1, 3, side, side) between -1 and 1. The side is any multiple of the patch's."""
    kernel, bias = weights.pair("embeddings.patch_embedding")
    patches = graph.op("Conv", graph.input(1, 3, None, None), kernel, bias, strides=kernel.shape[2:])
    positions = weights["embeddings.position_embedding.weight"]
    side = round(len(positions) ** 0.5)
    grid = graph.op(
        "Resize", positions.T.reshape(1, -1, side, side), "", "", graph.op("Shape", patches), mode="cubic"
    )
    x = graph.op("Reshape", graph.op("Add", patches, grid), [1, len(kernel), -1])
    x = graph.op("Transpose", x, perm=[0, 2, 1])
    for layer in _layers(weights):
        x = _layer(graph, layer, x)
    _pool(graph, weights / "head", _normalised(graph, weights, "post_layernorm", x))


def _texts(graph: Graph, weights: Weights) -> None:
    """From the rows of a text's tokens (1, tokens, width), padded to the full length."""
    positions = weights["embeddings.position_embedding.weight"]
    x = graph.op("Add", graph.input(1, *positions.shape), positions)
    *layers, last = _layers(weights)
    for layer in layers:
        x = _layer(graph, layer, x)
    x = _layer(graph, last, x, only_last_token=True)  # the vector is read from that token alone
    graph.dense(_normalised(graph, weights, "final_layer_norm", x), *weights.pair("head"))


def _layers(weights: Weights) -> list[Weights]:
    return list(takewhile(bool, (weights / "encoder.layers" / number for number in count())))


def _layer(graph: Graph, weights: Weights, x: str, *, only_last_token: bool = False) -> str:
    """x + attention(x), and then x + perceptron(x)."""
    inner, width = weights["mlp.fc1.weight"].shape
    normalised = graph.quantised(_normalised(graph, weights, "layer_norm1", x), width)
    query, key, value = (
        graph.integer_dense(normalised, *weights.pair(f"self_attn.{name}_proj")) for name in "qkv"
    )
    if only_last_token:
        x, query = (graph.op("Gather", rows, [-1], axis=1) for rows in (x, query))
    mixed = graph.op("MultiHeadAttention", query, key, value, num_heads=width // HEAD_WIDTH, domain=RUNTIME)
    mixed = graph.integer_dense(graph.quantised(mixed, width), *weights.pair("self_attn.out_proj"))
    x = graph.op("Add", x, mixed)

    normalised = graph.quantised(_normalised(graph, weights, "layer_norm2", x), width)
    hidden = graph.op("FastGelu", graph.integer_dense(normalised, *weights.pair("mlp.fc1")), domain=RUNTIME)
    return graph.op("Add", x, graph.integer_dense(graph.quantised(hidden, inner), *weights.pair("mlp.fc2")))


def _pool(graph: Graph, weights: Weights, x: str) -> str:
    """Attention from one learned query to all tokens.

    The query is fixed, so it is multiplied into the key weights here. Values are linear in the tokens, so each
    head averages the tokens first and projects once. Neither needs a dense layer over all tokens.
    """
    probe = weights["probe"].ravel()
    query, key, value = weights["attention.in_proj_weight"].reshape(3, -1, HEAD_WIDTH, len(probe))
    query_bias, _, value_bias = weights["attention.in_proj_bias"].reshape(3, -1, HEAD_WIDTH)
    scorers = np.einsum("hd,hdw->wh", query @ probe + query_bias, key) / HEAD_WIDTH**0.5
    shares = graph.op("Softmax", graph.op("MatMul", x, scorers), axis=1)
    means = graph.op("MatMul", graph.op("Transpose", shares, perm=[2, 0, 1]), x)  # (heads, 1, width)
    values = graph.op("Reshape", graph.op("MatMul", means, value.transpose(0, 2, 1)), [1, -1])
    x = graph.dense(graph.op("Add", values, value_bias.ravel()), *weights.pair("attention.out_proj"))

    hidden = graph.dense(_normalised(graph, weights, "layernorm", x), *weights.pair("mlp.fc1"))
    return graph.op(
        "Add", x, graph.dense(graph.op("FastGelu", hidden, domain=RUNTIME), *weights.pair("mlp.fc2"))
    )


def _normalised(graph: Graph, weights: Weights, layer: str, x: str) -> str:
    return graph.op("LayerNormalization", x, *weights.pair(layer), epsilon=1e-6)
