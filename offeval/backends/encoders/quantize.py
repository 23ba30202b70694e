"""Rewrites an exported graph to multiply its matrices in 8-bit integers, which takes about half the time.

ONNX Runtime's own quantiser gives one scale to a whole batch, so that an answer depends on its neighbours and a few
huge channels drown the rest. Here each token has its own scale, and those channels stay in full precision.
"""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from offeval.backends.encoders import WEIGHTS_FILE
from offeval.backends.encoders.onnx import session_options

_EXACT_CHANNELS = 16
_LEVELS = 127

Feed = Mapping[str, NDArray[np.int64]]


class _Split(NamedTuple):
    """A tensor of activations, by the names of its pieces in the graph."""

    integers: str
    scale: str
    exact: str
    exact_channels: NDArray[np.intp]


def quantize(source: Path, target: Path, examples: Iterable[Feed]) -> None:
    """`examples` show which channels are huge. Any text does, since they belong to the model."""
    model = onnx.load(source, load_external_data=False)
    matrices = {tensor.name: tensor for tensor in model.graph.initializer if len(tensor.dims) == 2}
    products = {n.output[0]: n for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in matrices}
    peaks = _channel_peaks(source, list(dict.fromkeys(node.input[0] for node in products.values())), examples)

    graph = _Graph()
    splits: dict[str, _Split] = {}
    for node in model.graph.node:
        if node.output[0] not in products:
            graph.nodes.append(node)
            continue
        activations, name = node.input
        if activations not in splits:  # the queries, keys and values share theirs
            splits[activations] = graph.split(activations, peaks[activations])
        graph.multiply(splits[activations], numpy_helper.to_array(matrices[name], str(source.parent)), node.output[0])

    needed = {name for node in graph.nodes for name in node.input}
    constants = [*graph.constants, *(tensor for tensor in model.graph.initializer if tensor.name in needed)]
    rewritten = helper.make_graph(graph.nodes, model.graph.name, model.graph.input, model.graph.output, constants)
    model = helper.make_model(rewritten, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.load_external_data_for_model(model, str(source.parent))
    onnx.save(model, target, save_as_external_data=True, location=WEIGHTS_FILE)
    shutil.copymode(target, target.with_name(WEIGHTS_FILE))  # onnx hides it from the others who share a store


def _channel_peaks(source: Path, names: list[str], examples: Iterable[Feed]) -> dict[str, NDArray[np.float32]]:
    """For each channel of each named tensor, the sum of its fourth powers, which its largest values decide."""
    watched = onnx.load(source, load_external_data=False)
    watched.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    copy = source.with_name("watched.onnx")  # beside the weights that it refers to
    onnx.save(watched, copy)
    session = onnxruntime.InferenceSession(copy, session_options(), ["CPUExecutionProvider"])
    copy.unlink()
    peaks: dict[str, Any] = dict.fromkeys(names, 0)
    for feed in examples:
        for name, values in zip(names, session.run(names, feed), strict=True):
            peaks[name] += np.square(np.square(values)).reshape(-1, values.shape[-1]).sum(axis=0)
    return peaks


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._step = self._constant(np.float32(1 / _LEVELS))
        self._zero = self._constant(np.uint8(_LEVELS + 1))
        self._least_scale = self._constant(np.float32(1e-9))

    def split(self, activations: str, peaks: NDArray[np.float32]) -> _Split:
        channels = np.sort(np.argsort(-peaks)[:_EXACT_CHANNELS])
        is_ordinary = np.ones_like(peaks)
        is_ordinary[channels] = 0
        ordinary = self._add("Mul", activations, self._constant(is_ordinary))
        scale = self._add("Max", self._add("ReduceMax", self._add("Abs", ordinary), axes=[-1]), self._least_scale)
        integers = self._add("QuantizeLinear", self._add("Div", ordinary, scale), self._step, self._zero)
        return _Split(integers, scale, self._add("Gather", activations, self._constant(channels), axis=-1), channels)

    def multiply(self, split: _Split, weights: NDArray[np.float32], output: str) -> None:
        ordinary = weights.copy()
        ordinary[split.exact_channels] = 0
        # AVX2 adds each two neighbouring products in 16 bits, so their weights together must fit a byte as well.
        reach = np.maximum(np.abs(ordinary).max(axis=0), np.abs(ordinary[0::2] + ordinary[1::2]).max(axis=0))
        steps = np.where(reach, reach, 1) / _LEVELS
        integers = self._constant(np.rint(ordinary / steps).astype(np.int8))
        factors = (split.integers, integers, self._step, self._constant(steps), self._zero)
        rough = self._add("Mul", self._add("MatMulIntegerToFloat", *factors, domain="com.microsoft"), split.scale)
        exact = self._add("MatMul", split.exact, self._constant(weights[split.exact_channels]))
        self.nodes.append(helper.make_node("Add", [rough, exact], [output]))

    def _add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        output = f"int8/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"int8/constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
