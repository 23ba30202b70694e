"""Exports an encoder to ONNX, and keeps the export only if it gives what sentence-transformers gives."""

import json
import shutil
import warnings
from itertools import permutations
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from offeval.backends.encoders import GRAPH_FILE, SHAPE_FILE, TOKENIZER_FILE, WEIGHTS_FILE, deberta
from offeval.backends.encoders.base import PROBES, Input, Task
from offeval.backends.encoders.onnx import OnnxEncoder, session_options
from offeval.backends.encoders.pytorch import TorchEncoder
from offeval.backends.encoders.quantize import quantize

_RELATIVE_TOLERANCE = 1e-3
_MEAN_INT8_LOGIT_ERROR = 0.15
_STATEMENTS = (
    "The ferry leaves the north pier at 6:45 and takes about two hours.",
    "No ferry sails before noon.",
    "Which enzyme breaks down starch? Amylase does, mostly in the mouth and the small intestine.",
    "Starch is digested by an enzyme.",
    "Ms Okafor, who founded the firm in 1987, still owns 40% of it!",
    "The founder sold all her shares",
)


class _Graph(torch.nn.Module):
    def __init__(self, encoder: TorchEncoder, input_names: list[str]) -> None:
        super().__init__()
        self._model = encoder.model
        self._label_order = encoder.label_order
        self._input_names = input_names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        inputs = dict(zip(self._input_names, tensors, strict=True))
        output: torch.Tensor
        if not self._label_order:
            output = self._model(inputs)["sentence_embedding"]
            return output
        classifier = self._model.model
        output = deberta.logits(classifier, **inputs) if deberta.is_deberta(classifier) else classifier(**inputs).logits
        return output[:, self._label_order]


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
    # Integers would move an embedder's cosines beyond the tolerance. DeBERTa's verdicts are measured to bear them.
    if task == "contradiction" and deberta.is_deberta(encoder.model.model):
        _use_integers(target)
    return None


def _use_integers(export: Path) -> None:
    """Replaces the export with one in 8-bit integers, if that answers alike on pairs that it was not tuned to."""
    rough = export.with_name(f"{export.name}-int8")
    rough.mkdir()
    try:
        answers_alike = _write_integers(export, rough) <= _MEAN_INT8_LOGIT_ERROR
    except OSError:  # such as a full disk, which is worth another try
        raise
    except Exception:  # the runtimes raise anything; the export in full precision is sound
        answers_alike = False
    if answers_alike:
        shutil.rmtree(export)
        rough.rename(export)
    else:
        shutil.rmtree(rough)


def _write_integers(export: Path, rough: Path) -> float:
    """Returns the mean error of its logits."""
    exact = OnnxEncoder(export)
    pairs: list[Input] = list(permutations(_STATEMENTS, 2))
    tuning, checking = pairs[::3], pairs[1::3]
    shutil.copy(export / TOKENIZER_FILE, rough)
    shape = json.loads((export / SHAPE_FILE).read_bytes()) | {"precision": "int8"}
    (rough / SHAPE_FILE).write_text(json.dumps(shape), encoding="utf-8")
    examples = (exact.feed([encoding]) for encoding in exact.tokenizer.encode_batch(tuning))
    quantize(export / GRAPH_FILE, rough / GRAPH_FILE, examples)
    return float(np.abs(np.array(OnnxEncoder(rough).run(checking)) - np.array(exact.run(checking))).mean())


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
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", WEIGHTS_FILE)
    onnxruntime.InferenceSession(traced / GRAPH_FILE, options, ["CPUExecutionProvider"])
    shutil.rmtree(traced)

    encoder.tokenizer.save(str(target / TOKENIZER_FILE), pretty=False)
    shape = {"window": encoder.window, "padding_id": encoder.model.tokenizer.pad_token_id, "precision": "fp32"}
    (target / SHAPE_FILE).write_text(json.dumps(shape), encoding="utf-8")
