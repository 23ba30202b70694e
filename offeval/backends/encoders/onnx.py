"""The CPU path: an encoder's ONNX export, run without importing torch."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from offeval.backends.devices import compute_threads
from offeval.backends.encoders.base import Encoder, Input

GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
SHAPE_FILE = "shape.json"
_TOKENS_PER_THREAD = 192  # small batches stay in the processor's cache


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised as well as logged
    options.intra_op_num_threads = compute_threads()
    # Idle threads that spin would take cores from the next model.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


class OnnxEncoder(Encoder):
    def __init__(self, export: Path) -> None:
        shape = json.loads((export / SHAPE_FILE).read_bytes())
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # done at export
        with ThreadPoolExecutor(1) as pool:  # a large vocabulary takes as long to load as the weights
            session = pool.submit(onnxruntime.InferenceSession, export / GRAPH_FILE, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(export / TOKENIZER_FILE))
        batch_tokens = _TOKENS_PER_THREAD * compute_threads()
        super().__init__(tokenizer, window=shape["window"], padding_id=shape["padding_id"], batch_tokens=batch_tokens)
        self._session = session.result()
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]

    def _forward(self, items: list[Input], encodings: list[Encoding]) -> NDArray[np.float32]:
        inputs = self._padded(encodings)
        outputs: NDArray[np.float32] = self._session.run(None, {name: inputs[name] for name in self._input_names})[0]
        return outputs
