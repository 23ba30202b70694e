"""A judge or an embedder on the server that the `openai:` block names."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from offeval.answers.reasoning import split_reasoning
from offeval.backends.endpoint import DEFAULT_CONCURRENCY, Endpoint, generous_count, key_for
from offeval.backends.generation import Completion, Job, ModelError
from offeval.core.errors import OutOfTokensError, RequestError, SetupError, TooLongError, UnreachableError
from offeval.core.results import ModelUse
from offeval.core.settings import Settings
from offeval.core.threads import concurrently
from offeval.models.base import CachedModel
from offeval.models.cache import Cache
from offeval.models.embedder import Embedder, pack
from offeval.models.language import Answer, LanguageModel
from offeval.text.sentences import split_to_fit

Value = TypeVar("Value")

# A server does not say how much it can read, and some cut a longer text without a word. These fit small ones.
_JUDGE_WINDOW = 4096
_EMBEDDER_WINDOW = 512
_SMALLEST_PART = 16
_TEXTS_PER_REQUEST = 64
_SPARE_REQUESTS = 2
_MOST_REPLY_TOKENS = 32_000


class _Hosted(CachedModel, ABC):
    role = ""

    def __init__(self, name: str, settings: Settings, cache: Cache) -> None:
        assert settings.openai is not None
        self._block = settings.openai
        connection = self._block.connection
        identity = f"{connection.base_url} {name} {self.window}"
        super().__init__(ModelUse(name, self.role, None, connection.base_url), identity, cache)
        self._endpoint = Endpoint(connection, key_for(connection), offline=settings.offline)
        self._threads = settings.concurrency or DEFAULT_CONCURRENCY

    @property
    @abstractmethod
    def window(self) -> int:
        """In tokens."""

    def _or_failure(self, request: Callable[[], Value]) -> Value | ModelError:
        try:
            return request()
        except UnreachableError as error:
            raise SetupError(f"{error} Check the `openai:` block in offeval.yaml, or run with --offline.") from error
        except RequestError as error:
            return ModelError(f"The {self.role} {self.name} failed: {error}", isinstance(error, TooLongError))


class HostedJudge(_Hosted, LanguageModel):
    role = "judge"
    _tokens_needed = 0
    """The largest limit that a reply of this judge has had to be given."""

    @property
    def is_chat(self) -> bool:
        return True

    @property
    def window(self) -> int:
        return self._block.judge_window or _JUDGE_WINDOW

    def _compute(self, jobs: list[Job]) -> Sequence[Answer]:
        return concurrently(lambda job: self._or_failure(lambda: self._collect(job)), jobs, self._threads)

    def _collect(self, job: Job) -> list[Completion]:
        """Asks until there is a usable sample for every seed. A server may ignore `n`, or give no verdict."""
        if sum(generous_count(message.content) for message in job.messages) + job.max_tokens > self.window:
            raise TooLongError(
                f"the text does not fit its window of {self.window:,} tokens. If it can read more, set "
                "`openai.judgeWindow` in offeval.yaml."
            )
        # No token can be reserved for the verdict here, and reasoning models spend many unseen.
        limit = self._block.judge_max_tokens or max(4 * job.max_tokens + 1000, self._tokens_needed)
        most = self._block.judge_max_tokens or _MOST_REPLY_TOKENS
        samples: list[Completion] = []
        for attempt in range(len(job.seeds) + _SPARE_REQUESTS):
            seed = (job.seeds[len(samples)] + attempt) % 2**31
            replies = self._ask(job, len(job.seeds) - len(samples), seed, limit)
            samples += filter(None, (_with_choice(job, reply) for reply in replies))
            if len(samples) == len(job.seeds):
                self._tokens_needed = max(self._tokens_needed, limit)
                return samples
            advice = "Try a stronger model."
            if not replies or not all(reply.complete for reply in replies):
                advice = f"It was stopped at {limit:,} tokens. Raise `openai.judgeMaxTokens` in offeval.yaml."
                if limit == most:
                    break
                limit = min(4 * limit, most)
        raise RequestError(f"only {len(samples)} of {len(job.seeds)} votes ended in a verdict. {advice}")

    def _ask(self, job: Job, count: int, seed: int, limit: int) -> list[Completion]:
        try:
            return self._endpoint.chat(
                self.name,
                job.messages,
                window=self.window,
                n=count,
                seed=seed,
                max_tokens=limit,
                temperature=job.temperature,
            )
        except OutOfTokensError:
            return []


def _with_choice(job: Job, reply: Completion) -> Completion | None:
    """The choice must end the reply: one that is quoted from the response along the way does not count."""
    words = [choice.strip().lower() for choice in job.choices]
    cue = re.escape(job.cue.strip(" \n:"))
    text = split_reasoning(reply.text).answer
    ending = re.search(rf"{cue}[\s:*]*({'|'.join(map(re.escape, words))})[\s.!*]*\Z", text, re.IGNORECASE)
    if not (ending and reply.complete):
        return None
    chosen = words.index(ending[1].lower())
    return Completion(
        text[: ending.start()].rstrip("*#"), True, tuple(float(index == chosen) for index in range(len(words)))
    )


class HostedEmbedder(_Hosted, Embedder):
    role = "embedder"

    @property
    def window(self) -> int:
        return self._block.embedding_window or _EMBEDDER_WINDOW

    def _compute(self, texts: list[str]) -> list[bytes | ModelError]:
        groups = [texts[start : start + _TEXTS_PER_REQUEST] for start in range(0, len(texts), _TEXTS_PER_REQUEST)]

        def embed(group: list[str]) -> list[bytes | ModelError]:
            answer = self._or_failure(lambda: self._embed_apart_if_refused(group))
            return [answer] * len(group) if isinstance(answer, ModelError) else answer

        return [entry for entries in concurrently(embed, groups, self._threads) for entry in entries]

    def _embed_apart_if_refused(self, texts: list[str]) -> list[bytes | ModelError]:
        """A server refuses a whole request for one text in it."""
        try:
            return [*self._embed(texts, self.window)]
        except RequestError as error:
            if not (isinstance(error, TooLongError) or error.status in (400, 422)):
                raise
        return [self._or_failure(partial(self._embed_alone, text, self.window)) for text in texts]

    def _embed_alone(self, text: str, window: int) -> bytes:
        try:
            return self._embed([text], window)[0]
        except TooLongError:
            if (smaller := min(window, generous_count(text)) // 2) < _SMALLEST_PART:
                raise
        return self._embed_alone(text, smaller)

    def _embed(self, texts: list[str], window: int) -> list[bytes]:
        split = [split_to_fit(text, lambda part: generous_count(part) < window) for text in texts]
        parts = [part for own in split for part in own]
        rows: list[list[float]] = []
        for start in range(0, len(parts), _TEXTS_PER_REQUEST):
            rows += self._endpoint.embed(self.name, parts[start : start + _TEXTS_PER_REQUEST])
        if len({len(row) for row in rows}) != 1 or not np.isfinite(rows).all() or not np.any(rows, axis=1).all():
            raise RequestError("its vectors are not usable. Check that the model is an embedder.")
        vectors = np.split(np.array(rows, np.float32), np.cumsum([len(own) for own in split])[:-1])
        return [pack(own, rows_of_text) for own, rows_of_text in zip(split, vectors, strict=True)]
