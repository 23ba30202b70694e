"""What both encoder runtimes share: a tokenizer, a window, and batches of similar length."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

Task = Literal["embedder", "contradiction"]
Input = str | tuple[str, str]
"""A text for an embedder; a premise and a hypothesis for a contradiction model."""


class Encoder(ABC):
    """Gives a vector for a text, or the logits of contradiction and entailment and the rest for a pair."""

    def __init__(self, tokenizer: Tokenizer, *, window: int, device: str, batch_tokens: int) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self.tokenizer = tokenizer
        self.window = window
        self.device = device
        self._batch_tokens = batch_tokens

    def fits(self, item: Input) -> bool:
        return len(self._tokenize([item])[0]) <= self.window

    def can_read(self, text: str) -> bool:
        pieces = self.tokenizer.encode(text, add_special_tokens=False).ids
        return not {self.tokenizer.token_to_id("[UNK]"), self.tokenizer.token_to_id("<unk>")} & set(pieces)

    def run(self, items: Sequence[Input]) -> list[NDArray[np.float32] | None]:
        """One row for each item, or None for an item beyond the window: nothing is ever truncated."""
        encodings = self._tokenize(items)
        rows: list[NDArray[np.float32] | None] = [None] * len(items)
        for batch in self._batches([len(encoding) for encoding in encodings]):
            outputs = self._forward([items[i] for i in batch], [encodings[i] for i in batch])
            for index, row in zip(batch, outputs, strict=True):
                rows[index] = row
        return rows

    @abstractmethod
    def _forward(self, items: list[Input], encodings: list[Encoding]) -> NDArray[np.float32]: ...

    def _tokenize(self, items: Sequence[Input]) -> list[Encoding]:
        encodings: list[Encoding] = self.tokenizer.encode_batch_fast(list(items))
        return encodings

    def _batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Sorted by length and filled to a budget of tokens, so that little of a batch is padding."""
        batch: list[int] = []
        for index in sorted((i for i, n in enumerate(lengths) if n <= self.window), key=lengths.__getitem__):
            if batch and (len(batch) + 1) * lengths[index] > self._batch_tokens:
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch
