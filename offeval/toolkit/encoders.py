"""The embedder and the contradiction model."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offeval.backends.devices import torch_gpu
from offeval.backends.generation import Failure
from offeval.errors import SetupError
from offeval.text.sentences import split_to_fit
from offeval.toolkit.base import CachedModel, Local

if TYPE_CHECKING:
    from offeval.backends.encoders.base import Encoder

# Part of every cache key: change one when the same text would get another answer.
_VECTOR = "vector/fp32/1"
_RELATION = "relation/fp32/1"


class _LocalEncoder(Local["Encoder"]):
    def _load(self) -> tuple["Encoder", str]:
        device = (self._use_gpu and torch_gpu()) or "cpu"
        assert self.model.role != "judge"
        try:
            if device == "cpu" and self.model.export:
                from offeval.backends.encoders.onnx import OnnxEncoder

                return OnnxEncoder(self.model.export), device
            from offeval.backends.encoders.pytorch import TorchEncoder

            return TorchEncoder(self.model.path, self.model.role, device), device
        except Exception as error:  # the runtimes raise many kinds for a file that they cannot load
            cause = str(error).partition("\n")[0]
            raise SetupError(f"{self.model.path}: cannot be loaded ({cause}). {self.model.repair}") from error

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
    def embed(self, texts: Sequence[str]) -> list[Embedding | Failure]:
        answers = self._cached(_VECTOR, texts, str, self._compute)
        return [answer if isinstance(answer, Failure) else _unpack(answer) for answer in answers]

    def vector_key(self, text: str) -> bytes:
        return self.key(_VECTOR, text)

    def cached_vectors(self, keys: Sequence[bytes]) -> dict[bytes, NDArray[np.float32]]:
        return {key: _unpack(entry).vector for key, entry in self.cache.get(keys).items()}

    @abstractmethod
    def _compute(self, texts: list[str]) -> Sequence[bytes | Failure]: ...


class LocalEmbedder(_LocalEncoder, Embedder):
    def _compute(self, texts: list[str]) -> list[bytes]:
        encoder = self._runtime()
        entries = []
        for text, vector in zip(texts, encoder.run(texts), strict=True):
            parts = [text] if vector is not None else split_to_fit(text, encoder.fits)
            vectors = [vector] if vector is not None else encoder.run(parts)
            entries.append(pack(parts, self._finite(np.array(vectors))))
        return entries


def pack(parts: Sequence[str], vectors: NDArray[np.float32]) -> bytes:
    """A text's cache entry: the number of its parts, then the mean of their vectors, weighted by length."""
    vector = vectors[0] if len(parts) == 1 else sum(len(p) * _unit(v) for p, v in zip(parts, vectors, strict=True))
    return np.float32(len(parts)).tobytes() + _unit(np.asarray(vector, np.float32)).tobytes()


def _unpack(entry: bytes) -> Embedding:
    values = np.frombuffer(entry, np.float32)
    return Embedding(values[1:], int(values[0]))


def _unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    return vector / (np.linalg.norm(vector) or np.float32(1))


@dataclass(frozen=True, slots=True)
class Relation:
    """The probabilities that a premise contradicts and that it entails a hypothesis."""

    contradiction: float
    entailment: float


class Entailment(_LocalEncoder):
    def relate(self, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """For each premise and hypothesis."""
        return [Relation(*answer) for answer in self._cached_json(_RELATION, pairs, json.dumps, self._compute)]

    def _compute(self, pairs: list[tuple[str, str]]) -> list[tuple[float, float]]:
        answers = []
        for pair, logits in zip(pairs, self._runtime().run(pairs), strict=True):
            if logits is None:
                answers.append(self._in_halves(*pair))
            else:
                weights = np.exp(self._finite(logits) - logits.max())
                answers.append((float(weights[0] / weights.sum()), float(weights[1] / weights.sum())))
        return answers

    def _in_halves(self, premise: str, hypothesis: str) -> tuple[float, float]:
        """For a pair beyond the window. Any part can contradict; all of the hypothesis must be entailed."""
        longer = max(premise, hypothesis, key=len)
        parts = split_to_fit(longer, lambda part: len(part) < len(longer))
        pairs = [(part, hypothesis) if longer is premise else (premise, part) for part in parts]
        contradictions, entailments = zip(*self._compute(pairs), strict=True)
        return max(contradictions), max(entailments) if longer is premise else min(entailments)
