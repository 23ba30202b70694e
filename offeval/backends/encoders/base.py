"""What both encoder runtimes share: a tokenizer, a window, and batches of similar length."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

Task = Literal["embedder", "contradiction"]
Input = str | tuple[str, str]
"""A text for an embedder; a premise and a hypothesis for a contradiction model."""
Rows = list[NDArray[np.float32] | None]

# Mixed lengths, cases and scripts: a traced graph can freeze a shape, and a tokenizer can skip a step.
PROBES = (
    "Yes",
    "  The Café opens at 7:30, closes LATE, and costs €4.\n",
    "雨が降っています。 It is raining.",
    "A long answer goes on, clause after clause, well past the length of the others. " * 5,
)


class Encoder(ABC):
    """Gives a vector for a text, or the logits of contradiction and entailment and the rest for a pair."""

    has_used_half = False
    """Whether any answer so far was computed in half precision."""

    def __init__(
        self, tokenizer: Tokenizer, *, window: int, padding_id: int, batch_tokens: int, read_ahead: int | None = None
    ) -> None:
        """With `read_ahead`, items are tokenised that many at a time, while the model works on earlier ones."""
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self.tokenizer = tokenizer
        self.window = window
        self.batch_tokens = batch_tokens
        self.notices: list[str] = []
        """What the user has yet to be told."""
        self._padding_id = padding_id
        self._read_ahead = read_ahead

    def fits(self, item: Input) -> bool:
        return len(self._tokenize([item])[0]) <= self.window

    def can_read(self, text: str) -> bool:
        pieces = self.tokenizer.encode(text, add_special_tokens=False).ids
        return not {self.tokenizer.token_to_id("[UNK]"), self.tokenizer.token_to_id("<unk>")} & set(pieces)

    def probes(self, task: Task) -> list[Input]:
        items: list[Input] = [text if task == "embedder" else (text, PROBES[1]) for text in PROBES]
        return [item for item in items if self.fits(item)]

    def run(self, items: Sequence[Input]) -> Rows:
        """One row for each item, or None for an item beyond the window: nothing is ever truncated.

        Raises MemoryError only if a single item is too much.
        """
        rows: Rows = [None] * len(items)
        for indices, encodings in self._tokenized(items):
            lengths = [len(encoding) for encoding in encodings]
            # Sorted by length and filled to a budget of tokens, so that little of a batch is padding.
            waiting = sorted((i for i, length in enumerate(lengths) if length <= self.window), key=lengths.__getitem__)
            start = 0
            while start < len(waiting):
                end = start + 1
                while end < len(waiting) and (end + 1 - start) * lengths[waiting[end]] <= self.batch_tokens:
                    end += 1
                batch = waiting[start:end]
                try:
                    outputs = self._forward([items[indices[i]] for i in batch], [encodings[i] for i in batch])
                except MemoryError:
                    if len(batch) == 1:
                        raise
                    self.batch_tokens = len(batch) * lengths[batch[-1]] // 2
                    self.notices.append("ran out of memory, and goes on with smaller batches")
                    continue
                for i, row in zip(batch, outputs, strict=True):
                    rows[indices[i]] = row
                start = end
        return rows

    @abstractmethod
    def _forward(self, items: list[Input], encodings: list[Encoding]) -> NDArray[np.float32]: ...

    def _tokenize(self, items: Sequence[Input]) -> list[Encoding]:
        encodings: list[Encoding] = self.tokenizer.encode_batch_fast(list(items))
        return encodings

    def _tokenized(self, items: Sequence[Input]) -> Iterator[tuple[Sequence[int], list[Encoding]]]:
        """Groups of items, by their positions, with their tokens."""
        if self._read_ahead is None or len(items) <= self._read_ahead:
            yield range(len(items)), self._tokenize(items)
            return
        order = sorted(range(len(items)), key=lambda index: characters(items[index]))
        groups = [order[start : start + self._read_ahead] for start in range(0, len(order), self._read_ahead)]
        with ThreadPoolExecutor(1) as pool:  # the tokenizer lets go of the interpreter's lock
            yield from zip(groups, pool.map(self._tokenize, ([items[i] for i in g] for g in groups)), strict=True)

    def _padded(self, encodings: list[Encoding]) -> dict[str, NDArray[np.int64]]:
        """A batch as a transformer takes it."""
        lengths = np.array([len(encoding) for encoding in encodings])
        filled = np.arange(lengths.max()) < lengths[:, None]
        ids, types = np.full(filled.shape, self._padding_id, np.int64), np.zeros(filled.shape, np.int64)
        ids[filled] = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
        types[filled] = np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), np.int64)
        return {"input_ids": ids, "attention_mask": filled.astype(np.int64), "token_type_ids": types}


def characters(item: Input) -> int:
    return len(item) if isinstance(item, str) else sum(map(len, item))
