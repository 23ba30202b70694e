"""The CPU path: an encoder's ONNX export, run without importing torch."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from offeval.backends.devices import compute_threads
from offeval.backends.encoders import GRAPH_FILE, SHAPE_FILE, TOKENIZER_FILE
from offeval.backends.encoders.base import Answer, Encoder, Input, TokenizedBatch, Tokens, padded

_BATCH_TOKENS = 192  # small batches stay in the processor's cache


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised as well as logged
    # Each core takes batches of its own, and so never waits for another between steps.
    options.intra_op_num_threads = 1
    return options


class OnnxEncoder(Encoder):
    def __init__(self, export: Path) -> None:
        shape = json.loads((export / SHAPE_FILE).read_bytes())
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # done at export
        with ThreadPoolExecutor(1) as pool:  # a large vocabulary takes as long to load as the weights
            session = pool.submit(onnxruntime.InferenceSession, export / GRAPH_FILE, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(export / TOKENIZER_FILE))
        super().__init__(tokenizer, window=shape["window"], padding_id=shape["padding_id"], batch_tokens=_BATCH_TOKENS)
        self.precision = shape.get("precision", "fp32")
        self._session = session.result()
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]

    def _forward(self, items: list[Input], encodings: list[Encoding | Tokens]) -> NDArray[np.float32]:
        inputs = padded(encodings, self.padding_id)
        outputs: NDArray[np.float32] = self._session.run(None, {name: inputs[name] for name in self._input_names})[0]
        return outputs

    def _each(self, work: Callable[[TokenizedBatch], Answer], batches: Iterable[TokenizedBatch]) -> Iterable[Answer]:
        with ThreadPoolExecutor(compute_threads()) as pool:
            return list(pool.map(work, reversed(list(batches))))  # the longest first, so that the cores end together
