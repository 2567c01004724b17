"""Builds an ONNX graph from NumPy weights, with dense layers that multiply 8-bit integers."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from esmm.documents import Floats

RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
WEIGHT_LIMIT = 64
"""Processors without VNNI add pairs of products in 16 bits, and 2 x 255 x 64 just fits. All use the same limit,
so that a collection's vectors do not depend on the machine."""
HADAMARD = np.array([[(-1) ** (row & column).bit_count() for column in range(32)] for row in range(32)])
SIGNS = np.array([(-1) ** int(bit) for bit in f"{0x9E3779B9:b}"])
"""Any irregular ones do. Without them, the mean of a block would pile up in its first channel."""
ROTATION = (SIGNS[:, None] * HADAMARD / np.sqrt(len(HADAMARD))).astype(np.float32)


class Graph:
    """A value is known by its name. The graph gives what its last operator gives."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, *shape: int | None) -> str:
        self._inputs.append(helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, shape))
        return "input"

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Adds an operator, whose inputs are names or constants, and returns the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [f"{kind}{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def dense(self, x: str, weight: Floats, bias: Floats) -> str:
        """x @ weight.T + bias, in floats."""
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def quantised(self, x: str, width: int) -> tuple[str, str]:
        """Bytes around 128 for x (1, tokens, width), and a scale for each token.

        A few channels of a transformer are far larger than the rest, and would leave the rest few levels.
        Rotating blocks of channels by a Hadamard matrix spreads them out (Ashkboos et al. 2024, QuaRot).
        """
        blocks = self.op("MatMul", self.op("Reshape", x, [-1, len(ROTATION)]), ROTATION)
        x = self.op("Reshape", blocks, [1, -1, width])
        highest, lowest = self.op("ReduceMax", x, [-1]), self.op("ReduceMin", x, [-1])
        largest = self.op("Max", highest, self.op("Neg", lowest), np.float32(1e-20))
        scales = self.op("Div", largest, np.float32(127))
        flat = self.op("Reshape", scales, [-1])
        zeros = self.op("Expand", np.uint8(128), self.op("Shape", flat))
        return self.op("QuantizeLinear", x, flat, zeros, axis=1), scales

    def integer_dense(self, quantised: tuple[str, str], weight: Floats, bias: Floats) -> str:
        """x @ weight.T + bias, for a quantised x. The weights get the same rotation, which cancels it."""
        x, token_scales = quantised
        weight = (weight.reshape(-1, len(ROTATION)) @ ROTATION).reshape(weight.shape)
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-20) / WEIGHT_LIMIT
        integers = np.rint(weight.T / scales).astype(np.int8)
        product = self.op(
            "MatMulIntegerToFloat", x, integers, np.float32(1), scales, np.uint8(128), domain=RUNTIME
        )
        return self.op("Add", self.op("Mul", product, token_scales), bias)

    def save(self, path: Path) -> None:
        """Writes the graph, and its weights beside it, through to the disk."""
        result = helper.make_tensor_value_info(self._nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "esmm", self._inputs, [result], self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        weights = path.with_suffix(".weights")
        onnx.save_model(model, path, save_as_external_data=True, location=weights.name)
        weights.chmod(path.stat().st_mode)  # onnx makes it private to this user
        for written in (path, weights):
            with written.open("r+b") as file:
                os.fsync(file)

    def _constant(self, value: ArrayLike) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)
