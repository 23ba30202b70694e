"""What both encoder runtimes share: a tokenizer, a window, and batches of similar length."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

Task = Literal["embedder", "contradiction"]
Input = str | tuple[str, str]
"""A text for an embedder; a premise and a hypothesis for a contradiction model."""
Rows = list[NDArray[np.float32] | None]
Batch = TypeVar("Batch")
Answer = TypeVar("Answer")

# Mixed lengths, cases and scripts: a traced graph can freeze a shape, and a tokenizer can skip a step.
PROBES = (
    "Yes",
    "  The Café opens at 7:30, closes LATE, and costs €4.\n",
    "雨が降っています。 It is raining.",
    "A long answer goes on, clause after clause, well past the length of the others. " * 5,
    "Distant words are told apart less finely than near ones. " * 16,
)


class _Read(NamedTuple):
    position: int
    item: Input
    encoding: Encoding


class Encoder(ABC):
    """Gives a vector for a text, or the logits of contradiction and entailment and the rest for a pair."""

    precision = "fp32"
    """The roughest in which any answer so far was computed."""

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
            fitting = [_Read(i, items[i], e) for i, e in zip(indices, encodings, strict=True) if len(e) <= self.window]
            fitting.sort(key=lambda read: len(read.encoding))
            for answered in self._each(self._answer, self._batches(fitting)):
                for index, row in answered:
                    rows[index] = row
        return rows

    def _batches(self, by_length: list[_Read]) -> Iterator[list[_Read]]:
        """Each is filled to a budget of tokens, so that little of it is padding."""
        batch: list[_Read] = []
        for read in by_length:
            length = len(read.encoding)
            # Padding moves the last bit of a sum, and rounding to integers would make that a difference in the answer.
            needs_own = self.precision == "int8" and batch and length > len(batch[0].encoding)
            if batch and (needs_own or (len(batch) + 1) * length > self.batch_tokens):
                yield batch
                batch = []
            batch.append(read)
        if batch:
            yield batch

    def _answer(self, batch: list[_Read]) -> list[tuple[int, NDArray[np.float32]]]:
        try:
            outputs = self._forward([read.item for read in batch], [read.encoding for read in batch])
        except MemoryError:
            if len(batch) == 1:
                raise
        else:
            return [(read.position, row) for read, row in zip(batch, outputs, strict=True)]
        self.batch_tokens = len(batch) * len(batch[-1].encoding) // 2
        self.notices.append("ran out of memory, and goes on with smaller batches")
        return [answer for smaller in self._batches(batch) for answer in self._answer(smaller)]

    def _each(self, work: Callable[[Batch], Answer], batches: Iterable[Batch]) -> Iterable[Answer]:
        return map(work, batches)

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
