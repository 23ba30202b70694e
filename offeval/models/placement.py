"""Which device a local model is meant to run on, and what the user is told when it cannot."""

from collections.abc import Callable
from dataclasses import dataclass

from offeval.backends.devices import Gpu, expected_torch_gpu, present_gpu, torch_gpu_problem
from offeval.core.errors import SetupError
from offeval.core.settings import Device
from offeval.models.catalog import Role
from offeval.models.store import LocalModel

# Starting torch takes seconds, which a GPU wins back only on this many cases.
GPU_FROM_CASES = 200
GPU_BUILD = "`make install-gpu` installs a GPU build (docs/how-to/gpu.md)"


@dataclass(frozen=True, slots=True)
class Placement:
    use_gpu: bool
    """If there is one that the model's library can use."""
    required: str | None
    """The GPU that the user named. The model then runs there or not at all."""
    notice: Callable[[str], None]


def place(model: LocalModel, device: Device, cases: int, notice: Callable[[str], None]) -> Placement:
    """Imports no torch, since the cache may hold every answer."""
    if device == "auto":
        return Placement(model.export is None or cases >= GPU_FROM_CASES, None, notice)
    if device == "cpu":
        return Placement(False, None, notice)
    if model.role == "judge":
        from offeval.backends.llama.model import offload_device

        available = offload_device()
    else:
        available = expected_torch_gpu()
    if available != device:
        raise refusal(model, device)
    return Placement(True, device, notice)


def refusal(model: LocalModel, device: str) -> SetupError:
    gpu = present_gpu()
    if gpu is None or gpu.device != device:
        return SetupError(f"{model.name} cannot run on {device}: this machine has no such device. Use --device auto.")
    return SetupError(f"{model.name} cannot run on {device}: {gpu_problem(model.role, gpu)}. {GPU_BUILD}.")


def gpu_problem(role: Role, gpu: Gpu) -> str:
    """Why the library for this role does not use a GPU that is present."""
    if role == "judge":
        return "llama-cpp-python was not built for it"
    return torch_gpu_problem(gpu) or "torch cannot start it"


def idle_gpu_notice(model: LocalModel, gpu: Gpu) -> str:
    others = " Or save time with --fast, or with a judge server (docs/how-to/hosted-judge.md)."
    return (
        f"{model.name} runs on the CPU although there is a GPU ({gpu.name}): {gpu_problem(model.role, gpu)}. "
        f"{GPU_BUILD}.{others if model.role == 'judge' else ''}"
    )
