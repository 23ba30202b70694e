"""The installed libraries, the processors that they can use, and the disk."""

import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal

from offeval import __version__
from offeval.backends.devices import compute_threads, present_gpu, torch_gpu
from offeval.core.files import RUNS_FOLDER, cache_folder, models_folder
from offeval.core.settings import Settings
from offeval.doctor.diagnosis import Diagnosis
from offeval.models.catalog import Role
from offeval.models.placement import GPU_BUILD, GPU_FROM_CASES, gpu_problem

LOW_DISK_BYTES = 500_000_000
_ASK_LLAMA = "from offeval.backends.llama.model import offload_device; print(offload_device() or 'cpu')"
_REBUILD_LLAMA = "pip install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"


def examine_packages() -> Iterator[Diagnosis]:
    yield Diagnosis("ok", f"offeval {__version__}, Python {platform.python_version()}, {platform.platform()}")
    lines = (line for found in metadata.distributions(name="offeval") for line in found.requires or ())
    required = dict.fromkeys(re.split(r"[^\w.-]", line)[0] for line in lines if ";" not in line)
    if missing := [name for name in required if not any(metadata.distributions(name=name))]:
        yield Diagnosis("problem", f"Some packages are missing. Run `pip install {' '.join(missing)}`.")


def examine_devices(settings: Settings) -> Iterator[Diagnosis]:
    gpu = present_gpu()
    cores = f"{compute_threads()} core{'s' * (compute_threads() > 1)}"
    yield Diagnosis("ok", f"CPU: {cores}. GPU: {gpu.name if gpu else 'none'}")
    wanted = settings.device
    if wanted in ("cuda", "mps") and (gpu is None or gpu.device != wanted):
        yield Diagnosis("problem", f"The settings ask for {wanted}, and there is no such device. Set `device: auto`.")

    usable: dict[Role, str] = {}
    # In another process, because a build for another processor ends the one that starts it.
    llama = subprocess.run([sys.executable, "-P", "-c", _ASK_LLAMA], capture_output=True, text=True, errors="replace")
    if llama.returncode:
        yield Diagnosis("problem", f"No judge can run: {_llama_fault(llama)}. Run `{_REBUILD_LLAMA}`, or use a bundle.")
    else:
        usable["judge"] = llama.stdout.split()[-1]
    usable["embedder"] = (wanted != "cpu" and torch_gpu()) or "cpu"

    for role, device in usable.items():
        subject = "The judge runs" if role == "judge" else "The embedder and the verifier run"
        if wanted == "cpu" or (device == "cpu" and gpu is None):
            yield Diagnosis("ok", f"{subject} on the CPU")
        elif gpu and device == "cpu":
            level: Literal["note", "problem"] = "problem" if wanted == gpu.device else "note"
            yield Diagnosis(level, f"{subject} only on the CPU: {gpu_problem(role, gpu)}. {GPU_BUILD}.")
        else:
            when = f", from {GPU_FROM_CASES} cases" if wanted == "auto" and role != "judge" else ""
            yield Diagnosis("ok", f"{subject} on {device}{when}")


def _llama_fault(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode == -signal.SIGILL:
        return "llama-cpp-python was compiled for another processor"
    lines = done.stderr.strip().splitlines()
    return f"llama-cpp-python does not start ({lines[-1] if lines else f'status {done.returncode}'})"


def examine_disk() -> Iterator[Diagnosis]:
    yield _examine_folder("Models", models_folder(), "set OFFEVAL_MODELS to another folder", runs_write=False)
    yield _examine_folder("Cache", cache_folder(), "set OFFEVAL_CACHE to another folder", runs_write=True)
    yield _examine_folder("Runs", RUNS_FOLDER.absolute(), "work in another folder", runs_write=True)


def _examine_folder(purpose: str, folder: Path, move: str, *, runs_write: bool) -> Diagnosis:
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    where = f"{purpose}: {folder}"
    if not os.path.isdir(nearest):  # noqa: PTH112  (Path.is_dir raises where permission is lacking)
        return Diagnosis("problem", f"{where} cannot be used, as {nearest} is not a folder. Remove that, or {move}.")
    if not os.access(nearest, os.R_OK | os.X_OK):
        return Diagnosis("problem", f"{where} cannot be read. Change its permissions, or {move}.")
    level: Literal["note", "problem"] = "problem" if runs_write else "note"
    if not os.access(nearest, os.W_OK):
        return Diagnosis(level, f"{where} cannot be written to. Change its permissions, or {move}.")
    free = shutil.disk_usage(nearest).free
    if free < LOW_DISK_BYTES:
        return Diagnosis(level, f"{where} has only {free / 1e6:,.0f} MB free. Free some space, or {move}.")
    return Diagnosis("ok", f"{where} ({free / 1e9:,.1f} GB free)")
