"""Exports an encoder to ONNX, and keeps the export only if it gives what torch gives."""

import ctypes
import gc
import json
import shutil
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from safetensors.torch import load_file

from offeval.backends.encoders import GRAPH_FILE, SHAPE_FILE, SPAN_SCORES, TOKENIZER_FILE, WEIGHTS_FILE
from offeval.backends.encoders.base import PROBES, EncoderRole, Tokens, padded
from offeval.backends.encoders.onnx import OnnxEncoder, session_options
from offeval.backends.encoders.pytorch import TorchEmbedder, TorchEncoder, TorchVerifier
from offeval.backends.encoders.quantize import quantize

_RELATIVE_TOLERANCE = 1e-3
_MEAN_INT8_LOGIT_ERROR = 0.3
_WORD_TABLE = "deberta.embeddings.word_embeddings.weight"
_DIFFERS = "the export's output differs from the model's"


class _Embedding(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self._model = model
        self._input_names = input_names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self._model(dict(zip(self._input_names, tensors, strict=True)))["sentence_embedding"]
        return output


def export_onnx(folder: Path, task: EncoderRole, target: Path) -> str | None:
    """Writes the export to the new folder `target`, or returns the reason why this model has none."""
    _release_memory()
    # Tracing follows the plain attention code; the fused kinds branch on the data.
    encoder = (
        TorchEmbedder(folder, "cpu", attn_implementation="eager")
        if task == "embedder"
        else TorchVerifier(folder, "cpu")
    )
    target.mkdir()
    try:
        if isinstance(encoder, TorchEmbedder):
            _export_embedder(encoder, target)
        else:
            _export_verifier(encoder, folder, target)
    except OSError:  # such as a full disk, which is worth another try
        raise
    except Exception as error:  # exporters raise anything; the model still runs without an export
        shutil.rmtree(target)
        return str(error).partition("\n")[0] or type(error).__name__
    return None


def _export_embedder(encoder: TorchEmbedder, target: Path) -> None:
    """In full precision: integers would move its cosines beyond the tolerance."""
    probes = encoder.probes("embedder")
    expected = encoder.by_library(probes).numpy()
    example = encoder.model.tokenizer(list(PROBES[:2]), padding=True, return_tensors="pt")
    _trace(_Embedding(encoder.model, list(example)), example, target)
    _finish(encoder, "fp32", target)
    difference = np.linalg.norm(np.array(OnnxEncoder(target).run(probes)) - expected, axis=1)
    if not (difference <= _RELATIVE_TOLERANCE * np.linalg.norm(expected, axis=1)).all():
        raise ValueError(_DIFFERS)


def _export_verifier(encoder: TorchVerifier, folder: Path, target: Path) -> None:
    """In 8-bit integers, which its verdicts are measured to bear."""
    # Mapped afresh, the table of words no longer keeps every page that was read from the checkpoint in memory.
    table = load_file(folder / "model.safetensors")[_WORD_TABLE]
    words = encoder.model.base.get_parameter(_WORD_TABLE)
    words.data = table
    probes = encoder.probes("verifier")
    tuning, checking = probes[::2], probes[1::2]
    expected: Any = np.concatenate(encoder.run(checking))  # type: ignore[arg-type]
    quantize(encoder.model.base.deberta.encoder, lambda: [encoder.run([probe]) for probe in tuning])
    example = padded([probe for probe in probes[:2] if isinstance(probe, Tokens)], encoder.padding_id)
    # The exporter holds three copies of all that it is given, so it is given one word.
    words.data, example["input_ids"] = table[:1].clone(), np.zeros_like(example["input_ids"])
    _release_memory()
    _trace(encoder.model, {name: torch.from_numpy(array) for name, array in example.items()}, target)
    del encoder.model  # the export and its check each need as much memory again
    _release_memory()
    _replace_weights(target / "traced" / GRAPH_FILE, f"base.{_WORD_TABLE}", table)
    del table
    _release_memory()
    _finish(encoder, "int8", target)
    difference = np.concatenate(OnnxEncoder(target).run(checking)) - expected  # type: ignore[arg-type]
    if not np.abs(difference[:, :SPAN_SCORES]).mean() <= _MEAN_INT8_LOGIT_ERROR:
        raise ValueError(_DIFFERS)


def _release_memory() -> None:
    """glibc keeps the gigabyte of layers that were let go, and cannot fit the exporter's large blocks into it."""
    gc.collect()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _trace(network: torch.nn.Module, example: Mapping[str, torch.Tensor], target: Path) -> None:
    (target / "traced").mkdir()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            str(target / "traced" / GRAPH_FILE),
            input_names=list(example),
            output_names=["output"],
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in example} | {"output": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )


def _replace_weights(graph: Path, name: str, weights: torch.Tensor) -> None:
    model = onnx.load(graph)
    (initializer,) = (each for each in model.graph.initializer if each.name == name)
    initializer.CopyFrom(onnx.numpy_helper.from_array(weights.numpy(), name))
    onnx.save(model, graph, save_as_external_data=True, location=WEIGHTS_FILE)


def _finish(encoder: TorchEncoder, precision: str, target: Path) -> None:
    # Optimise once, now. The extended level holds for any processor, and weights in their own file are mapped
    # into memory instead of parsed.
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target / GRAPH_FILE)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", WEIGHTS_FILE)
    onnxruntime.InferenceSession(target / "traced" / GRAPH_FILE, options, ["CPUExecutionProvider"])
    shutil.rmtree(target / "traced")

    encoder.tokenizer.save(str(target / TOKENIZER_FILE), pretty=False)
    shape = {"window": encoder.window, "padding_id": encoder.padding_id, "precision": precision}
    (target / SHAPE_FILE).write_text(json.dumps(shape), encoding="utf-8")
