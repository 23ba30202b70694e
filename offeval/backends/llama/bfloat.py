"""A copy of a small model's weights in bfloat16, for processors that multiply those natively.

There llama.cpp goes through a batch much sooner than in Q8_0. The copy is twice the size, so a large model, which
waits for memory more than for arithmetic, would not gain.
"""

import ctypes
from pathlib import Path

import llama_cpp as llama

from offeval.backends.llama.model import last_error, offload_device
from offeval.core.errors import SetupError


def is_native() -> bool:
    """Whether this build of llama.cpp has the instructions."""
    offload_device()  # starts llama.cpp
    return b"AVX512_BF16 = 1" in llama.llama_print_system_info()


def write_copy(source: Path, target: Path) -> None:
    parameters = llama.llama_model_quantize_default_params()
    parameters.ftype = llama.LLAMA_FTYPE_MOSTLY_BF16
    parameters.allow_requantize = parameters.pure = True
    if llama.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(parameters)):
        raise SetupError(f"{target}: could not be written ({last_error()}). Free some disk space and try again.")


def quickest_file(original: Path, copy: Path | None, *, use_gpu: bool) -> Path:
    return copy if copy and is_native() and not (use_gpu and offload_device()) else original
