"""The embedder: a cached unit vector for a text of any length, from a local model or a hosted one."""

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

from offeval.backends.encoders.outputs import unit_rows
from offeval.backends.generation import ModelError
from offeval.core.batching import for_each_of
from offeval.core.errors import SetupError
from offeval.models.base import CachedModel
from offeval.models.encoders import LocalEncoder
from offeval.text.sentences import split_to_fit

if TYPE_CHECKING:
    from offeval.backends.encoders.base import Outputs

# Part of every cache key: change it when the same text would get another answer.
_VECTOR = "vector/fp32/1"
_ONE_PART = np.float32(1).tobytes()
# E5 names its prompt only on its card. Its instruct versions take none for this.
_E5 = re.compile(r"\be5-(?:small|base|large)\b(?!-instruct)", re.IGNORECASE)
_SIMILARITY_PROMPTS = ("sts", "sentence similarity", "sentence-similarity")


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
        return similarity_prompt(self.name, self.model.path)

    def _prompted(self, texts: list[str]) -> "Outputs":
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


def similarity_prompt(name: str, folder: Path) -> str:
    """What a model wants before each text. Empty if it has none, or has a default that its library adds by itself."""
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
