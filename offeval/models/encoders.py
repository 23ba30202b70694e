"""What a local embedder and the verifier share: the choice of runtime, and a cache that knows its precision."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offeval.backends.devices import expected_torch_gpu, torch_gpu
from offeval.core.errors import SetupError
from offeval.models.base import Local
from offeval.models.cache import key_of

if TYPE_CHECKING:
    from offeval.backends.encoders.base import Encoder, Input, Outputs


def _rough_key(precision: str, key: bytes) -> bytes:
    return key if precision == "fp32" else key_of(precision, key.hex())


class LocalEncoder(Local["Encoder"]):
    """Answers in less than full precision have keys of their own. Only a run that would compute such accepts them."""

    @cached_property
    def _expects_gpu(self) -> bool:
        return bool(self._placement.use_gpu and expected_torch_gpu())

    @cached_property
    def _cpu_precision(self) -> str:
        return self.model.export_precision or "fp32"

    def _recall(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self.cache.get(keys)

        def add(precision: str) -> None:
            missing = {_rough_key(precision, key): key for key in keys if key not in found}
            found.update({missing[key]: answer for key, answer in self.cache.get(list(missing)).items()})

        if len(found) < len(keys) and self._expects_gpu:
            add("fp16")
        if len(found) < len(keys) and self._cpu_precision != "fp32" and self._runs_on_cpu():
            add(self._cpu_precision)
        return found

    def _runs_on_cpu(self) -> bool:
        """A GPU that was expected may prove unusable. Finding that out imports torch, so it is asked last."""
        return not self._expects_gpu or self.use.device == "cpu" or not torch_gpu()

    def _remember(self, answers: dict[bytes, bytes]) -> None:
        precision = self._runtime().precision
        self.cache.put({_rough_key(precision, key): answer for key, answer in answers.items()})

    def _load(self, *, use_gpu: bool) -> tuple["Encoder", str]:
        device = (use_gpu and torch_gpu()) or "cpu"
        assert self.model.role in ("embedder", "verifier")
        export_fault = None
        if device == "cpu" and self.model.export:
            try:
                from offeval.backends.encoders.onnx import OnnxEncoder

                return OnnxEncoder(self.model.export), device
            except Exception as error:  # an export that came from another machine may be too new for this runtime
                export_fault = _first_line(error)
        try:
            from offeval.backends.encoders.pytorch import load_encoder

            encoder = load_encoder(self.model.path, self.model.role, device, half=device != "cpu")
            if device != "cpu":  # a card that this build of torch does not know fails only when it is given work
                encoder.run(encoder.probes(self.model.role))
        except Exception as error:  # the runtimes raise many kinds for a file that they cannot load
            raise SetupError(
                f"{self.model.path}: cannot be loaded ({_first_line(error)}). {self.model.repair}"
            ) from error
        if export_fault:
            self._placement.notice(
                f"The ONNX export of {self.name} cannot be loaded ({export_fault}), so it starts slowly. "
                f"`offeval models add {self.model.path} --name {self.name} --force` makes a new one."
            )
        return encoder, device

    def _run(self, items: Sequence["Input"]) -> "Outputs":
        encoder = self._runtime()
        try:
            rows = encoder.run(items)
        except MemoryError as error:
            way_out = "" if self.use.device == "cpu" else ", or use --device cpu"
            raise SetupError(
                f"{self.name} ran out of memory on {self.use.device}, even with one text at a time. Free some{way_out}."
            ) from error
        for event in dict.fromkeys(encoder.notices):
            self._placement.notice(f"{self.name} {event}.")
        encoder.notices.clear()
        return rows

    def _can_read(self, character: str) -> bool:
        return self._runtime().can_read(character)

    def _finite(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        if not np.isfinite(values).all():
            raise SetupError(f"{self.model.path}: gives invalid numbers. {self.model.repair}")
        return values


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
