"""What both encoder runtimes share: a tokenizer, a window, and batches of similar length."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, permutations
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer


@dataclass(frozen=True, slots=True)
class Tokens:
    """An input that is already tokenised."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...]
    """The span that each token belongs to."""

    def __len__(self) -> int:
        return len(self.ids)


EncoderRole = Literal["embedder", "verifier"]
Input = str | Tokens
"""A text for an embedder; tokens for the verifier."""
Outputs = list[NDArray[np.float32] | None]
TokenizedBatch = TypeVar("TokenizedBatch")
Answer = TypeVar("Answer")

# Mixed lengths, cases and scripts: a traced graph can freeze a shape, and a tokenizer can skip a step.
PROBES = (
    "Yes",
    "  The Café opens at 7:30, closes LATE, and costs €4.\n",
    "雨が降っています。 It is raining.",
    "A long answer goes on, clause after clause, well past the length of the others. " * 5,
    "Distant words are told apart less finely than near ones. " * 16,
)
_STATEMENTS = (
    "The ferry leaves the north pier at 6:45 and takes about two hours.",
    "No ferry sails before noon.",
    "Which enzyme breaks down starch? Amylase does, mostly in the mouth and the small intestine.",
    "Starch is digested by an enzyme.",
    "Ms Okafor, who founded the firm in 1987, still owns 40% of it!",
    "The founder sold all her shares",
)


class _Read(NamedTuple):
    position: int
    item: Input
    encoding: Encoding | Tokens


class Encoder(ABC):
    """Gives a vector for a text, or a row for each span of some tokens."""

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
        self.padding_id = padding_id
        self._read_ahead = read_ahead

    def fits(self, item: Input) -> bool:
        return len(self._tokenize([item])[0]) <= self.window

    def can_read(self, text: str) -> bool:
        pieces = self.tokenizer.encode(text, add_special_tokens=False).ids
        return not {self.tokenizer.token_to_id("[UNK]"), self.tokenizer.token_to_id("<unk>")} & set(pieces)

    def probes(self, task: EncoderRole) -> list[Input]:
        items: list[Input] = list(PROBES)
        if task == "verifier":
            pairs = self.tokenizer.encode_batch(list(permutations(_STATEMENTS, 2))[::3])
            items = [Tokens(tuple(pair.ids), tuple(part + 1 for part in pair.type_ids)) for pair in pairs]
        return [item for item in items if self.fits(item)]

    def run(self, items: Sequence[Input]) -> Outputs:
        """One row for each item, or None for an item beyond the window: nothing is ever truncated.

        Raises MemoryError only if a single item is too much.
        """
        rows: Outputs = [None] * len(items)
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
            return [(read.position, _own(row, read.item)) for read, row in zip(batch, outputs, strict=True)]
        self.batch_tokens = len(batch) * len(batch[-1].encoding) // 2
        self.notices.append("ran out of memory, and goes on with smaller batches")
        return [answer for smaller in self._batches(batch) for answer in self._answer(smaller)]

    def _each(self, work: Callable[[TokenizedBatch], Answer], batches: Iterable[TokenizedBatch]) -> Iterable[Answer]:
        return map(work, batches)

    @abstractmethod
    def _forward(self, items: list[Input], encodings: list[Encoding | Tokens]) -> NDArray[np.float32]: ...

    def _tokenize(self, items: Sequence[Input]) -> list[Encoding | Tokens]:
        encodings = iter(self.tokenizer.encode_batch_fast([item for item in items if isinstance(item, str)]))
        return [next(encodings) if isinstance(item, str) else item for item in items]

    def _tokenized(self, items: Sequence[Input]) -> Iterator[tuple[Sequence[int], list[Encoding | Tokens]]]:
        """Groups of items, by their positions, with their tokens."""
        if self._read_ahead is None or len(items) <= self._read_ahead:
            yield range(len(items)), self._tokenize(items)
            return
        order = sorted(range(len(items)), key=lambda index: len(items[index]))
        groups = [order[start : start + self._read_ahead] for start in range(0, len(order), self._read_ahead)]
        with ThreadPoolExecutor(1) as pool:  # the tokenizer lets go of the interpreter's lock
            yield from zip(groups, pool.map(self._tokenize, ([items[i] for i in g] for g in groups)), strict=True)


def _own(output: NDArray[np.float32], item: Input) -> NDArray[np.float32]:
    """Without the rows of spans that only others in its batch have."""
    return output if isinstance(item, str) else output[: max(item.type_ids) + 1]


def padded(encodings: Sequence[Encoding | Tokens], padding_id: int) -> dict[str, NDArray[np.int64]]:
    """A batch as a transformer takes it."""
    lengths = np.array([len(encoding) for encoding in encodings])
    filled = np.arange(lengths.max()) < lengths[:, None]
    ids, types = np.full(filled.shape, padding_id, np.int64), np.zeros(filled.shape, np.int64)
    ids[filled] = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
    types[filled] = np.fromiter(chain.from_iterable(encoding.type_ids for encoding in encodings), np.int64)
    return {"input_ids": ids, "attention_mask": filled.astype(np.int64), "token_type_ids": types}
