"""Which processor the models run on."""

import ctypes
import os
import platform
import sys
from functools import cache


@cache
def compute_threads() -> int:
    """Physical cores that this process may use: hyperthreads slow matrix arithmetic down."""
    import psutil  # only a run that loads a model waits for it

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, psutil.cpu_count(logical=False) or usable)


@cache
def torch_gpu() -> str | None:
    """The GPU that torch can use, if any. torch is slow to import, so it is asked only where one may exist."""
    if sys.platform == "darwin":
        if platform.machine() != "arm64":
            return None
    elif not _has_cuda_driver():
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
