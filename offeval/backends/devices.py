"""Which processor the models run on."""

import ctypes
import importlib.util
import os
import platform
import runpy
import sys
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

_NAME_BYTES = 256


@dataclass(frozen=True, slots=True)
class Gpu:
    device: Literal["cuda", "mps"]
    name: str
    cuda: int | None = None
    """The newest major version of CUDA that its driver can run."""


@cache
def compute_threads() -> int:
    """Physical cores that this process may use: hyperthreads slow matrix arithmetic down."""
    import psutil  # only a run that loads a model waits for it

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(limit):  # as Ray sets it for a worker
        usable = min(usable, int(limit))
    return min(usable, psutil.cpu_count(logical=False) or usable)


@cache
def present_gpu() -> Gpu | None:
    """This process's first GPU, whether or not any library here can use it. Only its driver is asked."""
    if sys.platform == "darwin":
        return Gpu("mps", "Apple silicon") if platform.machine() == "arm64" else None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    card, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(_NAME_BYTES)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(card), 0):  # each returns 0 for success
        return None
    driver.cuDeviceGetName(name, _NAME_BYTES, card)
    driver.cuDriverGetVersion(ctypes.byref(version))
    return Gpu("cuda", name.value.decode(errors="replace"), version.value // 1000)


@cache
def torch_cuda_version() -> str | None:
    """The CUDA that torch was built for. torch takes seconds to import, so only the file that says so is read."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    version: str | None = runpy.run_path(str(Path(spec.origin).with_name("version.py"))).get("cuda")
    return version


def torch_gpu_problem(gpu: Gpu) -> str | None:
    """Why torch cannot use this GPU, as far as that can be told without importing torch."""
    if gpu.cuda is None:
        return None
    if (built_for := torch_cuda_version()) is None:
        return "torch was built without CUDA"
    if int(built_for.partition(".")[0]) > gpu.cuda:
        return f"torch was built for CUDA {built_for}, and the driver is for CUDA {gpu.cuda}"
    return None


def expected_torch_gpu() -> str | None:
    """The GPU that torch should be able to use, found without importing torch."""
    gpu = present_gpu()
    return gpu.device if gpu and not torch_gpu_problem(gpu) else None


@cache
def torch_gpu() -> str | None:
    """The GPU that torch can use, if any."""
    if expected_torch_gpu() is None:
        return None
    import torch

    if not torch.cuda.is_available():
        return "mps" if torch.backends.mps.is_available() else None
    # torch calls a card available even if this build has no code for it.
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        if "out of memory" not in str(error):  # a full card is reported as a model is loaded
            return None
    return "cuda"
