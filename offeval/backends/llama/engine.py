"""Runs many jobs on one GGUF model, so that they share each pass over the weights.

A chat model reads the words that its prompts share once, forks each prompt for its replies, and takes on more prompts
as replies end. T5 encodes a wave of prompts once for all their replies. A model whose cache cannot fork reads the
whole prompt again for every reply.
"""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, islice, takewhile

from offeval.backends.generation import Adapter, Completion, Job
from offeval.backends.llama.context import BATCH_TOKENS, BatchEntry, Context
from offeval.backends.llama.handles import in_use
from offeval.backends.llama.model import GgufModel
from offeval.backends.llama.reply import Guesser, Reply, TokenizedJob
from offeval.core.batching import in_groups

MAX_WINDOW = 8192
MAX_REPLIES = 96
# llama.cpp's T5 decoder projects all encoded tokens again at every step, finished prompts included, so long
# encoder batches cost more than they share.
ENCODER_WAVE_TOKENS = 256
_PREFIX_SEQUENCE = 0

Fork = tuple[TokenizedJob, list[Reply]]
"""A prompt and the replies that branch from it."""


class Engine:
    def __init__(self, model: GgufModel) -> None:
        self.model = model
        self.window = min(model.trained_window, BATCH_TOKENS if model.has_encoder else MAX_WINDOW)
        self._max_replies = MAX_REPLIES if model.can_fork else 1
        self._cells = MAX_WINDOW // 2 if model.has_encoder else MAX_WINDOW
        self._prefix: list[int] = []
        self._adapter: Adapter | None = None
        if model.device != "cpu":
            self._reset()  # a card with no room for the cache fails now, while the CPU can still be chosen

    def run(self, jobs: Sequence[Job]) -> list[list[Completion] | None]:
        """One sample for each seed of each job, or None for a job beyond the window: nothing is ever truncated."""
        with in_use():
            return in_groups(jobs, lambda job: job.adapter, self._run)

    def _run(self, adapter: Adapter | None, jobs: list[Job]) -> list[list[Completion] | None]:
        if adapter != self._adapter:
            self._reset()
            self._context.adapt(adapter.path if adapter else None)
            self._adapter = adapter
        planned = [
            (work, [Reply(self.model, work, number) for number in range(len(work.job.seeds))])
            if self._fits(work)
            else None
            for work in map(self._tokenize, jobs)
        ]
        forks = [fork for fork in planned if fork]
        shared = self._shared_prefix([work for work, _ in forks])
        try:
            self._generate(deque(self._in_fitting_groups(forks)), shared)
        except BaseException:
            if "_context" in vars(self):  # interrupted replies must not leak into the next call's prompts
                self._reset()
            raise
        return [[reply.sample for reply in fork[1] if reply.sample] if fork else None for fork in planned]

    @cached_property
    def _context(self) -> Context:
        return Context(self.model, cells=self._cells, sequences=self._max_replies + 1)

    def _reset(self) -> None:
        self._context.clear()
        self._prefix = []

    def _tokenize(self, job: Job) -> TokenizedJob:
        # Tokenizers join a space to the next word in different ways, so the cue is whatever the choices share.
        endings = [self.model.tokenize(job.cue + choice) for choice in job.choices]
        cue = _common_prefix(endings)
        prompt = self.model.prompt_tokens(job.messages)
        return TokenizedJob(
            job,
            prompt=prompt,
            openings=[self.model.tokenize(opening) if opening else [] for opening in job.openings],
            cue=cue,
            choices=[ending[len(cue)] for ending in endings],
            # A T5 pass costs much whatever it holds. A chat model's is already full, with other replies.
            guesser=Guesser(prompt) if self.model.has_encoder and job.max_tokens else None,
        )

    def _fits(self, work: TokenizedJob) -> bool:
        sizes = (len(work.prompt), work.reply_tokens)
        return (max(sizes) if self.model.has_encoder else sum(sizes)) <= self.window

    def _shared_prefix(self, works: Sequence[TokenizedJob]) -> list[int]:
        if self.model.has_encoder or not self.model.can_fork:
            return []
        # A prompt's last token is left to its replies, which need its logits.
        return _common_prefix([work.prompt[:-1] for work in works])

    def _in_fitting_groups(self, forks: Sequence[Fork]) -> Iterator[Fork]:
        """Splits the replies to a prompt, if they are too many for the cache or the sequence slots."""
        for work, replies in forks:
            step = min(self._max_replies, (self._cells - len(work.prompt)) // work.reply_cells)
            yield from ((work, replies[start : start + step]) for start in range(0, len(replies), step))

    def _generate(self, waiting: deque[Fork], shared: list[int]) -> None:
        running: list[Fork] = []
        while waiting or running:
            admitted: list[Fork] = []
            is_closed = self.model.has_encoder and running  # encoding more would replace the prompts in use
            while waiting and not is_closed and self._has_room([*running, *admitted, waiting[0]], len(shared)):
                admitted.append(waiting.popleft())
                for reply in admitted[-1][1]:
                    reply.admitted = time.perf_counter()
            if admitted and self.model.has_encoder:
                self._encode_prompts(admitted)
            elif admitted:
                if not running:
                    self._keep_prefix(shared)
                self._fork_prompts(admitted, running)
            running += admitted
            self._step([reply for _, replies in running for reply in replies])
            running = [(work, left) for work, replies in running if (left := [r for r in replies if not r.sample])]

    def _has_room(self, forks: Sequence[Fork], shared: int) -> bool:
        prompt_tokens = sum(len(work.prompt) - shared for work, _ in forks)
        reply_cells = sum(work.reply_cells * len(replies) for work, replies in forks)
        return len(forks) == 1 or (
            sum(len(replies) for _, replies in forks) <= self._max_replies
            and shared + prompt_tokens + reply_cells <= self._cells
            and not (self.model.has_encoder and prompt_tokens > ENCODER_WAVE_TOKENS)
        )

    def _encode_prompts(self, wave: Sequence[Fork]) -> None:
        self._reset()
        entries: list[BatchEntry] = []
        for (work, replies), sequences in zip(wave, _assign_sequences(wave, running=()), strict=True):
            entries += [BatchEntry(token, position, sequences, True) for position, token in enumerate(work.prompt)]
            for reply, sequence in zip(replies, sequences, strict=True):
                reply.start(sequence, 0, self.model.decoder_start())
        self._context.encode(entries)

    def _fork_prompts(self, forks: Sequence[Fork], running: Sequence[Fork]) -> None:
        context, shared = self._context, len(self._prefix)
        assigned = _assign_sequences(forks, running)
        entries: list[BatchEntry] = []
        for (work, _), (first, *_) in zip(forks, assigned, strict=True):
            if shared:
                context.fork(_PREFIX_SEQUENCE, first)
            entries += [BatchEntry(work.prompt[i], i, (first,)) for i in range(shared, len(work.prompt) - 1)]
        context.prefill(entries)
        for (work, replies), sequences in zip(forks, assigned, strict=True):
            for reply, sequence in zip(replies, sequences, strict=True):
                if sequence != sequences[0]:
                    context.fork(sequences[0], sequence)
                reply.start(sequence, len(work.prompt) - 1, work.prompt[-1])

    def _keep_prefix(self, shared: list[int]) -> None:
        """Leaves exactly `shared` in the cache, reusing what an earlier call left there."""
        kept = len(_common_prefix([self._prefix, shared]))
        if kept == 0 or not self._context.cut(_PREFIX_SEQUENCE, kept):
            self._reset()
            kept = 0
        self._context.prefill([BatchEntry(shared[i], i, (_PREFIX_SEQUENCE,)) for i in range(kept, len(shared))])
        self._prefix = shared

    def _step(self, replies: list[Reply]) -> None:
        """One pass over the model."""
        entries: list[BatchEntry] = []
        stepped: list[tuple[Reply, int]] = []
        for reply in replies if self.model.has_encoder else _most_alike(replies):
            if len(entries) + reply.pending_count <= BATCH_TOKENS:
                entries += reply.take_entries()
                stepped.append((reply, len(entries)))
        self._context.decode(entries)
        for reply, end in stepped:
            reply.advance(self._context, end)


def _most_alike(replies: list[Reply]) -> list[Reply]:
    """Flash attention keeps each reply to its own cells only if all in the pass bring as many tokens."""
    tokens: Counter[int] = Counter()
    for reply in replies:
        tokens[reply.pending_count] += reply.pending_count
    ((length, _),) = tokens.most_common(1)
    return [reply for reply in replies if reply.pending_count == length]


def _assign_sequences(forks: Sequence[Fork], running: Sequence[Fork]) -> list[list[int]]:
    taken = {_PREFIX_SEQUENCE, *(reply.sequence for _, replies in running for reply in replies)}
    free = (sequence for sequence in count() if sequence not in taken)
    return [list(islice(free, len(replies))) for _, replies in forks]


def _common_prefix(token_lists: Sequence[list[int]]) -> list[int]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*token_lists, strict=False))
    return [column[0] for column in columns]
