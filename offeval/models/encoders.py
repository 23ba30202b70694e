"""The embedder, and what it shares with the verifier."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from offeval.backends.devices import expected_torch_gpu, torch_gpu
from offeval.backends.encoders.outputs import unit_rows
from offeval.backends.generation import ModelError
from offeval.core.batching import for_each_of
from offeval.core.errors import SetupError
from offeval.models.base import CachedModel, Local
from offeval.models.cache import key_of
from offeval.text.sentences import split_to_fit

if TYPE_CHECKING:
    from offeval.backends.encoders.base import Encoder, Input, Rows

# Part of every cache key: change it when the same text would get another answer.
_VECTOR = "vector/fp32/1"
_ONE_PART = np.float32(1).tobytes()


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

    def _run(self, items: Sequence["Input"]) -> "Rows":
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


@dataclass(frozen=True, slots=True)
class Embedding:
    vector: NDArray[np.float32]
    """Of unit length."""
    parts: int
    """How many windows the text took."""


class Embedder(CachedModel, ABC):
    def embed(self, texts: Sequence[str]) -> list[Embedding | ModelError]:
        answers = self._cached(_VECTOR, texts, str, self._compute)
        return [answer if isinstance(answer, ModelError) else _unpack(answer) for answer in answers]

    def vectors(self, texts: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        """For work that cannot go on without every one."""
        vectors = {}
        for text, embedding in zip(texts, self.embed(texts), strict=True):
            if isinstance(embedding, ModelError):
                raise SetupError(embedding.reason)
            vectors[text] = embedding.vector
        return vectors

    def vector_key(self, text: str) -> bytes:
        return self.key(_VECTOR, text)

    def cached_vectors(self, keys: Sequence[bytes]) -> dict[bytes, NDArray[np.float32]]:
        return {key: _unpack(entry).vector for key, entry in self._recall(keys).items()}

    @abstractmethod
    def _compute(self, texts: list[str]) -> Sequence[bytes | ModelError]: ...


class LocalEmbedder(LocalEncoder, Embedder):
    def key(self, kind: str, description: str) -> bytes:
        return super().key(kind, self._prompt + description)

    @cached_property
    def _prompt(self) -> str:
        return prompt_for(self.name, self.model.path)

    def _prompted(self, texts: list[str]) -> "Rows":
        return self._run([self._prompt + text for text in texts])

    def _fits(self, text: str) -> bool:
        return self._runtime().fits(self._prompt + text)

    def _compute(self, texts: list[str]) -> list[bytes]:
        rows = dict(zip(texts, self._prompted(texts), strict=True))
        entries = {}
        if whole := [text for text, row in rows.items() if row is not None]:
            vectors = unit_rows(self._finite(np.array([rows[text] for text in whole])))
            entries = {text: _ONE_PART + vector.tobytes() for text, vector in zip(whole, vectors, strict=True)}
        long = {text: split_to_fit(text, self._fits) for text, row in rows.items() if row is None}
        for (text, parts), own in zip(long.items(), for_each_of(list(long.values()), self._prompted), strict=True):
            entries[text] = pack(parts, self._finite(np.array(own)))
        return [entries[text] for text in texts]


def pack(parts: Sequence[str], vectors: NDArray[np.float32]) -> bytes:
    """A text's cache entry: the number of its parts, then the mean of their vectors, weighted by length."""
    weights = np.array([len(part) for part in parts], np.float32)
    vector = vectors[0] if len(parts) == 1 else weights @ unit_rows(vectors)
    return np.float32(len(parts)).tobytes() + unit_rows(vector).tobytes()


def _unpack(entry: bytes) -> Embedding:
    values = np.frombuffer(entry, np.float32)
    return Embedding(values[1:], int(values[0]))


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


# E5 names its prompt only on its card. Its instruct versions take none for this.
_E5 = re.compile(r"\be5-(?:small|base|large)\b(?!-instruct)", re.IGNORECASE)
_SIMILARITY_PROMPTS = ("sts", "sentence similarity", "sentence-similarity")


def prompt_for(name: str, folder: Path) -> str:
    """Empty if it has none, or has a default that sentence-transformers adds by itself."""
    settings = _read(folder / "config_sentence_transformers.json")
    if settings.get("default_prompt_name"):
        return ""
    prompts = {key.lower(): prompt for key, prompt in settings.get("prompts", {}).items()}
    if declared := next(filter(None, map(prompts.get, _SIMILARITY_PROMPTS)), None):
        return str(declared)
    card = folder / "README.md"
    titles = re.findall(rb"(?m)^#+ .*", card.read_bytes())[:1] if card.is_file() else []
    names = (
        name,
        str(_read(folder / "config.json").get("_name_or_path")),
        *(t.decode(errors="replace") for t in titles),
    )
    return "query: " if any(map(_E5.search, names)) else ""


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # loading the model says what is wrong with it
        return {}
