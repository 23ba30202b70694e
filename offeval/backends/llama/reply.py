"""One sampled reply in progress: free text, then the cue, then the choice."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offeval.backends.generation import Job, Sample
from offeval.backends.llama.context import Context, Entry
from offeval.backends.llama.guessing import MAX_GUESSES, Guesser
from offeval.backends.llama.model import GgufModel
from offeval.backends.llama.sampling import Sampler
from offeval.errors import SetupError

_CUE_TAIL_BYTES = 48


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
        self._written: list[int] = []
        self.sample: Sample | None = None

    def start(self, sequence: int, position: int, first_token: int) -> None:
        self.sequence, self._position = sequence, position
        self._pending = [first_token, *self._work.openings[self._turn], *(self._work.cue if self._choosing else ())]

    @property
    def pending_count(self) -> int:
        return len(self._pending) + len(self._guesses)

    def take_entries(self) -> list[Entry]:
        """The tokens that the model must read before this reply can go on, and then the guesses at what follows."""
        last = len(self._pending) - 1
        tokens = enumerate([*self._pending, *self._guesses])
        entries = [Entry(token, self._position + i, (self.sequence,), i >= last) for i, token in tokens]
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
        self.sample = Sample(text, self._complete, probabilities)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._work.job.temperature, self._seed)

    def _invalid_numbers(self) -> SetupError:
        return SetupError(f"{self._model.path}: gives invalid numbers. Run `offeval models verify`.")
