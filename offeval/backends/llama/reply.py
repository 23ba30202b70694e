"""One sampled reply in progress: free text, then the cue, then the choice."""

import ctypes
import re
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from offeval.backends.generation import Completion, Job
from offeval.backends.llama.context import BatchEntry, Context
from offeval.backends.llama.model import GgufModel
from offeval.core.errors import SetupError
from offeval.core.usage import Tokens

_CUE_TAIL_BYTES = 48
TOP_K = 40
_GROUPS = 256
_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.float32), ("p", np.float32)])
MAX_GUESSES = 4


class Sampler:
    def __init__(self, temperature: float, seed: int) -> None:
        self._chain = chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_k(TOP_K))
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_temp(temperature))
        # The largest 32-bit value asks llama.cpp for a random seed, and the remainder is never that.
        llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_dist(seed % llama.LLAMA_DEFAULT_SEED))
        weakref.finalize(self, llama.llama_sampler_free, chain).atexit = False

    def draw(self, logits: NDArray[np.float32]) -> int | None:
        """None if the logits are not numbers."""
        tokens = shortlist(logits)
        if not len(tokens):
            return None
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        array = llama.llama_token_data_array(
            candidates.ctypes.data_as(llama.llama_token_data_p), len(tokens), -1, False
        )
        llama.llama_sampler_apply(self._chain, ctypes.byref(array))
        return int(array.data[array.selected].id)


def shortlist(logits: NDArray[np.float32]) -> NDArray[np.intp]:
    """A few tokens that include the `TOP_K` likeliest. llama.cpp would copy and sort the whole vocabulary."""
    best_of_each = logits[: len(logits) // _GROUPS * _GROUPS].reshape(-1, _GROUPS).max(axis=0, initial=-np.inf)
    return np.flatnonzero(logits >= np.sort(best_of_each)[-TOP_K])


class Guesser:
    def __init__(self, prompt: Sequence[int]) -> None:
        # After one token alone, a guess is wrong too often to be worth its place in the pass.
        self._followers: dict[tuple[int, ...], int] = {
            (first, second): third for first, second, third in zip(prompt, prompt[1:], prompt[2:], strict=False)
        }

    def learn(self, before: Sequence[int], token: int) -> None:
        self._followers[tuple(before[-2:])] = token

    def guess(self, before: Sequence[int]) -> list[int]:
        """What last came after these tokens, and after that."""
        tokens = list(before)
        while len(tokens) < len(before) + MAX_GUESSES and tuple(tokens[-2:]) in self._followers:
            tokens.append(self._followers[tuple(tokens[-2:])])
        return tokens[len(before) :]


@dataclass(frozen=True, slots=True)
class TokenizedJob:
    job: Job
    prompt: list[int]
    openings: list[list[int]]
    cue: list[int]
    choices: list[int]
    guesser: Guesser | None

    @property
    def reply_tokens(self) -> int:
        """The most of the window that one reply can take."""
        return 1 + max(map(len, self.openings)) + self.job.max_tokens + len(self.cue)

    @property
    def reply_cells(self) -> int:
        """The most cache cells that one reply can take."""
        return self.reply_tokens + (MAX_GUESSES if self.guesser else 0)


class Reply:
    def __init__(self, model: GgufModel, work: TokenizedJob, number: int) -> None:
        self._model = model
        self._work = work
        self._seed = work.job.seeds[number]
        self._turn = number % len(work.openings)
        self._text = bytearray()
        self._complete = True
        self._choosing = work.job.max_tokens == 0
        self._pending: list[int] = []
        self._guesses: list[int] = []
        self._position = 0
        self.sequence = 0
        self.admitted = 0.0
        """When the engine took up its prompt, by `time.perf_counter`."""
        self._written: list[int] = []
        self.sample: Completion | None = None

    def start(self, sequence: int, position: int, first_token: int) -> None:
        self.sequence, self._position = sequence, position
        self._pending = [first_token, *self._work.openings[self._turn], *(self._work.cue if self._choosing else ())]

    @property
    def pending_count(self) -> int:
        return len(self._pending) + len(self._guesses)

    def take_entries(self) -> list[BatchEntry]:
        """The tokens that the model must read before this reply can go on, and then the guesses at what follows."""
        last = len(self._pending) - 1
        tokens = enumerate([*self._pending, *self._guesses])
        entries = [BatchEntry(token, self._position + i, (self.sequence,), i >= last) for i, token in tokens]
        self._position += len(self._pending)
        self._pending = []
        return entries

    def advance(self, context: Context, end: int) -> None:
        """Goes as far as the last batch allows. This reply's entries in it stop before index `end`."""
        unconfirmed = self._guesses
        while not self._pending and not self.sample:
            self._step(context, end - len(unconfirmed) - 1)
            while self._pending and self._pending[:1] == unconfirmed[:1]:
                del self._pending[0], unconfirmed[0]
                self._position += 1
        if self.sample or unconfirmed:
            context.cut(self.sequence, 0 if self.sample else self._position)
        guesser = self._work.guesser
        self._guesses = guesser.guess(self._written) if guesser and not self._choosing else []

    def _step(self, context: Context, index: int) -> None:
        if self._choosing:
            self._finish(self._weigh_choices(context, index))
            return
        job = self._work.job
        token = self._sampler.draw(context.logits(index))
        if token is None:
            raise self._invalid_numbers()
        if not self._model.ends_reply(token):
            self._text += self._model.piece(token)
            self._pending = [token]
            if self._work.guesser:
                self._work.guesser.learn(self._written, token)
            self._written.append(token)
            if job.own_cue and re.search(job.own_cue, self._text[-_CUE_TAIL_BYTES:].decode(errors="ignore")):
                self._choosing = True
                return
            if len(self._written) < job.max_tokens:
                return
            self._complete = False
        if job.choices:
            self._choosing = True
            self._pending += self._work.cue
        else:
            self._finish(())

    def _weigh_choices(self, context: Context, index: int) -> tuple[float, ...]:
        logits = context.logits(index)[self._work.choices].astype(np.float64)
        if not np.isfinite(logits).all():
            raise self._invalid_numbers()
        weights = np.exp(logits - logits.max())
        return tuple((weights / weights.sum()).tolist())

    def _finish(self, probabilities: tuple[float, ...]) -> None:
        text = self._work.job.openings[self._turn] + self._text.decode(errors="replace")
        tokens = Tokens(input=len(self._work.prompt), output=len(self._written))
        self.sample = Completion(text, self._complete, probabilities, time.perf_counter() - self.admitted, tokens)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._work.job.temperature, self._seed)

    def _invalid_numbers(self) -> SetupError:
        return SetupError(f"{self._model.path}: gives invalid numbers. Run `offeval models verify`.")
