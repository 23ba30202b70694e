"""A judge or an embedder on the server that the `openai:` block names."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from offeval.answers.reasoning import split_reasoning
from offeval.backends.endpoint import DEFAULT_CONCURRENCY, Endpoint, concurrently, key_for
from offeval.backends.generation import Failure, Job, Sample
from offeval.errors import RequestError, SetupError, UnreachableError
from offeval.results import ModelUse
from offeval.settings import Settings
from offeval.store.cache import Cache
from offeval.text.sentences import split_to_fit
from offeval.toolkit.base import CachedModel
from offeval.toolkit.encoders import Embedder, pack
from offeval.toolkit.language import Answer, LanguageModel

Value = TypeVar("Value")

# A server does not say how much it can read, and some cut a longer text without a word. These fit small ones.
_JUDGE_WINDOW = 4096
_EMBEDDED_BYTES = 2000
_TEXTS_PER_REQUEST = 64
_SPARE_REQUESTS = 2


class _Hosted(CachedModel):
    role = ""

    def __init__(self, name: str, settings: Settings, cache: Cache) -> None:
        assert settings.openai is not None
        connection = settings.openai.connection
        super().__init__(ModelUse(name, self.role, None, connection.base_url), f"{connection.base_url} {name}", cache)
        self._endpoint = Endpoint(connection, key_for(connection), offline=settings.offline)
        self._threads = settings.concurrency or DEFAULT_CONCURRENCY

    def _or_failure(self, request: Callable[[], Value]) -> Value | Failure:
        try:
            return request()
        except UnreachableError as error:
            raise SetupError(f"{error} Check the `openai:` block in offeval.yaml, or run with --offline.") from error
        except RequestError as error:
            too_long = error.status == 400 and re.search("context (length|size|window)", str(error)) is not None
            return Failure(f"The {self.role} {self.name} failed: {error}", too_long)


class HostedJudge(_Hosted, LanguageModel):
    role = "judge"
    _temperature_is_fixed = False

    @property
    def is_chat(self) -> bool:
        return True

    @property
    def window(self) -> int:
        return _JUDGE_WINDOW

    def _compute(self, jobs: list[Job]) -> Sequence[Answer]:
        return concurrently(lambda job: self._or_failure(lambda: self._collect(job)), jobs, self._threads)

    def _collect(self, job: Job) -> list[Sample]:
        """Asks until there is a usable sample for every seed. A server may ignore `n`, or give no verdict."""
        samples: list[Sample] = []
        for attempt in range(len(job.seeds) + _SPARE_REQUESTS):
            replies = self._ask(job, len(job.seeds) - len(samples), (job.seeds[len(samples)] + attempt) % 2**31)
            samples += filter(None, (_with_choice(job, reply) for reply in replies))
            if len(samples) == len(job.seeds):
                return samples
        raise RequestError(f"only {len(samples)} of {len(job.seeds)} votes ended in a verdict. Try a stronger model.")

    def _ask(self, job: Job, count: int, seed: int) -> list[Sample]:
        # No token can be reserved for the verdict here, and reasoning models spend many unseen: allow plenty.
        sampling = {"n": count, "seed": seed, "max_tokens": 4 * job.max_tokens + 1000}
        temperature = None if self._temperature_is_fixed else job.temperature
        try:
            return self._endpoint.chat(self.name, job.messages, timeout=None, temperature=temperature, **sampling)
        except RequestError as error:
            if temperature is None or error.status != 400 or "temperature" not in str(error):
                raise
        self._temperature_is_fixed = True  # OpenAI's reasoning models accept only their own
        return self._ask(job, count, seed)


def _with_choice(job: Job, reply: Sample) -> Sample | None:
    """The choice must end the reply: one that is quoted from the response along the way does not count."""
    words = [choice.strip().lower() for choice in job.choices]
    cue = re.escape(job.cue.strip(" \n:"))
    text = split_reasoning(reply.text).answer
    ending = re.search(rf"{cue}[\s:*]*({'|'.join(map(re.escape, words))})[\s.!*]*\Z", text, re.IGNORECASE)
    if not (ending and reply.complete):
        return None
    chosen = words.index(ending[1].lower())
    return Sample(
        text[: ending.start()].rstrip("*#"), True, tuple(float(index == chosen) for index in range(len(words)))
    )


class HostedEmbedder(_Hosted, Embedder):
    role = "embedder"

    def _compute(self, texts: list[str]) -> list[bytes | Failure]:
        groups = [texts[start : start + _TEXTS_PER_REQUEST] for start in range(0, len(texts), _TEXTS_PER_REQUEST)]
        answers = concurrently(lambda group: self._or_failure(lambda: self._embed(group)), groups, self._threads)
        return [
            entry
            for group, answer in zip(groups, answers, strict=True)
            for entry in ([answer] * len(group) if isinstance(answer, Failure) else answer)
        ]

    def _embed(self, texts: list[str]) -> list[bytes]:
        split = [split_to_fit(text, lambda part: len(part.encode()) <= _EMBEDDED_BYTES) for text in texts]
        parts = [part for own in split for part in own]
        rows: list[list[float]] = []
        for start in range(0, len(parts), _TEXTS_PER_REQUEST):
            rows += self._endpoint.embed(self.name, parts[start : start + _TEXTS_PER_REQUEST])
        if len({len(row) for row in rows}) != 1 or not np.isfinite(rows).all() or not np.any(rows, axis=1).all():
            raise RequestError("its vectors are not usable. Check that the model is an embedder.")
        vectors = np.split(np.array(rows, np.float32), np.cumsum([len(own) for own in split])[:-1])
        return [pack(own, rows_of_text) for own, rows_of_text in zip(split, vectors, strict=True)]
