"""A language model, as a judge or as the model under test."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from offeval.backends.generation import Adapter, Completion, Job, ModelError
from offeval.models.base import CachedModel, Local
from offeval.models.catalog import adapter_of

if TYPE_CHECKING:
    from offeval.backends.llama.engine import Engine

# Part of every cache key: change it when the same job would be answered differently.
_SAMPLES = "samples/2"

Answer = list[Completion] | ModelError


class LanguageModel(CachedModel, ABC):
    @property
    def adapter(self) -> Adapter | None:
        """The one that trains it to judge adherence, if offeval has one for this model."""
        return None

    @property
    @abstractmethod
    def is_chat(self) -> bool: ...

    @property
    @abstractmethod
    def window(self) -> int:
        """In tokens."""

    def run(self, jobs: Sequence[Job]) -> list[Answer]:
        """One sample for each seed of each job."""

        def compute(missing: list[Job]) -> list[object]:
            return [_storable(answer) for answer in self._compute(missing)]

        return [self._restored(answer) for answer in self._cached_json(_SAMPLES, jobs, _described, compute)]

    def run_anew(self, jobs: list[Job]) -> list[Answer]:
        """Like `run`, but with no cache, and so with the time and the tokens that each sample took."""
        answers = self._uncached(lambda: list(self._compute(jobs)))
        return [self._restored(None) if answer is None else answer for answer in answers]

    @abstractmethod
    def _compute(self, jobs: list[Job]) -> Sequence[Answer | None]:
        """None for a job beyond the window. That is a fact about the job, and is cached like an answer."""

    def _restored(self, stored: list[tuple[str, bool, list[float]]] | ModelError | None) -> Answer:
        if stored is None:
            return ModelError(
                f"The text does not fit the {self.window:,} tokens of {self.name}'s window.", too_long=True
            )
        if isinstance(stored, ModelError):
            return stored
        return [Completion(text, complete, tuple(probabilities)) for text, complete, probabilities in stored]


def _described(job: Job) -> str:
    """All that decides its answer."""
    messages = [(message.role, message.content) for message in job.messages]
    sampling = (job.seeds, job.max_tokens, job.temperature, job.openings, job.cue, job.own_cue, job.choices)
    return json.dumps([messages, *sampling, job.adapter and job.adapter.sha256])


def _storable(answer: Answer | None) -> object:
    return [(s.text, s.complete, s.probabilities) for s in answer] if isinstance(answer, list) else answer


class LocalLanguageModel(Local["Engine"], LanguageModel):
    @property
    def adapter(self) -> Adapter | None:
        return adapter_of(self.model.entry)

    @property
    def is_chat(self) -> bool:
        return self._shape[0]

    @property
    def window(self) -> int:
        return self._shape[1]

    @cached_property
    def _shape(self) -> tuple[bool, int]:
        def compute(_: list[str]) -> list[tuple[bool, int]]:
            return [(not self._runtime().model.has_encoder, self._runtime().window)]

        is_chat, window = self._cached_json("shape/1", [""], str, compute)[0]
        return is_chat, window

    def _compute(self, jobs: list[Job]) -> Sequence[Answer | None]:
        return self._runtime().run(jobs)

    def _load(self, *, use_gpu: bool) -> tuple["Engine", str]:
        from offeval.backends.llama.bfloat import quickest_file
        from offeval.backends.llama.engine import Engine
        from offeval.backends.llama.model import GgufModel

        model = GgufModel(quickest_file(self.model.path, self.model.bfloat_copy, use_gpu=use_gpu), use_gpu=use_gpu)
        return Engine(model), model.device

    def _can_read(self, character: str) -> bool:
        return self._runtime().model.can_read(character)
