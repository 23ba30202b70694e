"""Runs many jobs on one GGUF model, in waves that share each pass over the weights.

A chat model reads the words that its prompts share once, forks each prompt for its replies, and decodes all the
replies of a wave together. T5 encodes a prompt once for all its replies. A model whose cache cannot fork reads the
whole prompt again for every reply.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from offeval.backends.generation import Job, Sample
from offeval.backends.llama.context import BATCH_TOKENS, Context, Entry
from offeval.backends.llama.model import GgufModel
from offeval.backends.llama.reply import Reply, TokenizedJob

MAX_WINDOW = 8192
MAX_REPLIES = 48
# llama.cpp's T5 decoder projects all encoded tokens again at every step, finished prompts included, so long
# encoder batches cost more than they share.
ENCODER_WAVE_TOKENS = 128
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

    def run(self, jobs: Sequence[Job]) -> list[list[Sample] | None]:
        """One sample for each seed of each job, or None for a job beyond the window: nothing is ever truncated."""
        planned = [
            (work, [Reply(self.model, work, number) for number in range(len(work.job.seeds))])
            if self._fits(work)
            else None
            for work in map(self._tokenize, jobs)
        ]
        forks = [fork for fork in planned if fork]
        shared = self._shared_prefix([work for work, _ in forks])
        try:
            for wave in self._waves(forks, len(shared)):
                if self.model.has_encoder:
                    self._encode_prompts(wave)
                else:
                    self._fork_prompts(wave, shared)
                self._decode([reply for _, replies in wave for reply in replies])
        except BaseException:
            self._reset()  # an interrupted wave must not leak into the next call's prompts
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
        return TokenizedJob(
            job,
            prompt=self.model.prompt_tokens(job.messages),
            openings=[self.model.tokenize(opening) if opening else [] for opening in job.openings],
            cue=cue,
            choices=[ending[len(cue)] for ending in endings],
        )

    def _fits(self, work: TokenizedJob) -> bool:
        sizes = (len(work.prompt), work.reply_cells)
        return (max(sizes) if self.model.has_encoder else sum(sizes)) <= self.window

    def _shared_prefix(self, works: Sequence[TokenizedJob]) -> list[int]:
        if self.model.has_encoder or not self.model.can_fork:
            return []
        # A prompt's last token is left to its replies, which need its logits.
        return _common_prefix([work.prompt[:-1] for work in works])

    def _waves(self, forks: Sequence[Fork], shared: int) -> Iterator[list[Fork]]:
        """Groups replies so that each group fits the cache and the sequence slots."""
        wave: list[Fork] = []
        replies = prompt_tokens = reply_cells = 0
        for work, waiting in forks:
            own_tokens = len(work.prompt) - shared
            fitting = (self._cells - len(work.prompt)) // work.reply_cells
            step = min(self._max_replies, fitting)
            for start in range(0, len(waiting), step):
                group = waiting[start : start + step]
                group_cells = len(group) * work.reply_cells
                if wave and (
                    replies + len(group) > self._max_replies
                    or shared + prompt_tokens + own_tokens + reply_cells + group_cells > self._cells
                    or (self.model.has_encoder and prompt_tokens + own_tokens > ENCODER_WAVE_TOKENS)
                ):
                    yield wave
                    wave = []
                    replies = prompt_tokens = reply_cells = 0
                wave.append((work, group))
                replies += len(group)
                prompt_tokens += own_tokens
                reply_cells += group_cells
        if wave:
            yield wave

    def _encode_prompts(self, wave: Sequence[Fork]) -> None:
        self._reset()
        entries: list[Entry] = []
        for (work, replies), sequences in zip(wave, _assign_sequences(wave), strict=True):
            entries += [Entry(token, position, sequences, True) for position, token in enumerate(work.prompt)]
            for reply, sequence in zip(replies, sequences, strict=True):
                reply.start(sequence, 0, self.model.decoder_start())
        self._context.encode(entries)

    def _fork_prompts(self, wave: Sequence[Fork], shared: list[int]) -> None:
        context = self._context
        self._keep_prefix(shared)
        assigned = _assign_sequences(wave)
        entries: list[Entry] = []
        for (work, _), (first, *_) in zip(wave, assigned, strict=True):
            if shared:
                context.fork(_PREFIX_SEQUENCE, first)
            entries += [Entry(work.prompt[i], i, (first,)) for i in range(len(shared), len(work.prompt) - 1)]
        context.prefill(entries)
        for (work, replies), sequences in zip(wave, assigned, strict=True):
            for reply, sequence in zip(replies, sequences, strict=True):
                if sequence != sequences[0]:
                    context.fork(sequences[0], sequence)
                reply.start(sequence, len(work.prompt) - 1, work.prompt[-1])

    def _keep_prefix(self, shared: list[int]) -> None:
        """Leaves exactly `shared` in the cache, reusing what an earlier wave left there."""
        kept = len(_common_prefix([self._prefix, shared]))
        if kept == 0 or not self._context.cut(_PREFIX_SEQUENCE, kept):
            self._reset()
            kept = 0
        self._context.prefill([Entry(shared[i], i, (_PREFIX_SEQUENCE,)) for i in range(kept, len(shared))])
        self._prefix = shared

    def _decode(self, replies: list[Reply]) -> None:
        while replies:
            entries: list[Entry] = []
            stepped: list[tuple[Reply, int]] = []
            for reply in replies:
                if len(entries) + reply.pending_count <= BATCH_TOKENS:
                    entries += reply.take_entries()
                    stepped.append((reply, len(entries) - 1))
            self._context.decode(entries)
            for reply, index in stepped:
                reply.advance(self._context, index)
                if reply.sample:
                    self._context.cut(reply.sequence, 0)
            replies = [reply for reply in replies if not reply.sample]


def _assign_sequences(wave: Sequence[Fork]) -> list[range]:
    ranges = []
    start = _PREFIX_SEQUENCE + 1
    for _, replies in wave:
        ranges.append(range(start, start + len(replies)))
        start += len(replies)
    return ranges


def _common_prefix(token_lists: Sequence[list[int]]) -> list[int]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*token_lists, strict=False))
    return [column[0] for column in columns]
