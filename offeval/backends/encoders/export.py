"""Exports an encoder to ONNX, and keeps the export only if it gives what sentence-transformers gives."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from offeval.backends.encoders.base import PROBES, Task
from offeval.backends.encoders.onnx import GRAPH_FILE, SHAPE_FILE, TOKENIZER_FILE, OnnxEncoder, session_options
from offeval.backends.encoders.pytorch import TorchEncoder

_RELATIVE_TOLERANCE = 1e-3


class _Graph(torch.nn.Module):
    def __init__(self, encoder: TorchEncoder, input_names: list[str]) -> None:
        super().__init__()
        self._model = encoder.model
        self._label_order = encoder.label_order
        self._input_names = input_names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        inputs = dict(zip(self._input_names, tensors, strict=True))
        output: torch.Tensor
        if self._label_order:
            output = self._model.model(**inputs).logits[:, self._label_order]
        else:
            output = self._model(inputs)["sentence_embedding"]
        return output


def export_onnx(folder: Path, task: Task, target: Path) -> str | None:
    """Writes the export to the new folder `target`, or returns the reason why this model has none."""
    # Tracing follows the plain attention code; the fused kinds branch on the data.
    encoder = TorchEncoder(folder, task, "cpu", attn_implementation="eager")
    probes = encoder.probes(task)
    expected = encoder.by_library(probes)
    target.mkdir()
    try:
        _write(encoder, target)
        difference = np.linalg.norm(np.array(OnnxEncoder(target).run(probes)) - expected, axis=1)
        if not (difference <= _RELATIVE_TOLERANCE * np.linalg.norm(expected, axis=1)).all():
            raise ValueError("the export's output differs from the model's")
    except Exception as error:  # exporters raise anything; the model still runs without an export
        shutil.rmtree(target)
        return str(error).partition("\n")[0] or type(error).__name__
    return None


def _write(encoder: TorchEncoder, target: Path) -> None:
    example = encoder.model.tokenizer(list(PROBES[:2]), padding=True, return_tensors="pt")
    names = list(example)
    traced = target / "traced"
    traced.mkdir()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Graph(encoder, names).eval(),
            tuple(example.values()),
            str(traced / GRAPH_FILE),
            input_names=names,
            output_names=["output"],
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names} | {"output": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    # Optimise once, now. The extended level holds for any processor, and weights in their own file are mapped
    # into memory instead of parsed.
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target / GRAPH_FILE)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights.bin")
    onnxruntime.InferenceSession(traced / GRAPH_FILE, options, ["CPUExecutionProvider"])
    shutil.rmtree(traced)

    encoder.tokenizer.save(str(target / TOKENIZER_FILE), pretty=False)
    shape = {"window": encoder.window, "padding_id": encoder.model.tokenizer.pad_token_id}
    (target / SHAPE_FILE).write_text(json.dumps(shape), encoding="utf-8")
