"""Decides whether answers that were computed in half precision can stand."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from offeval.backends.encoders import SPAN_SCORES
from offeval.backends.encoders.base import EncoderRole, Input, Outputs
from offeval.backends.encoders.outputs import unit_rows

TOLERANCE = 0.005
"""How far a cosine, or a probability, may be from its value in full precision."""
SAMPLE_SIZE = 8


def inaccuracy(
    task: EncoderRole, items: Sequence[Input], rows: Outputs, in_full_precision: Callable[[list[Input]], Outputs]
) -> str | None:
    """Every row must be finite, and a sample from the shortest item to the longest must match full precision."""
    answered = sorted((i for i, row in enumerate(rows) if row is not None), key=lambda i: len(items[i]))
    if not answered:
        return None
    if not np.isfinite(_stacked([rows[i] for i in answered])).all():
        return "gave invalid numbers"
    sample = [answered[place] for place in np.unique(np.linspace(0, len(answered) - 1, SAMPLE_SIZE).astype(int))]
    exact = _stacked(in_full_precision([items[i] for i in sample]))
    if not largest_error(task, _stacked([rows[i] for i in sample]), exact) <= TOLERANCE:
        return f"could be off by more than {TOLERANCE}"
    return None


def largest_error(task: EncoderRole, rough: NDArray[np.float32], exact: NDArray[np.float32]) -> float:
    """The most that a cosine of two rows can be off, or a probability that the verifier gives."""
    if task == "embedder":  # a cosine moves by no more than its two unit vectors do
        return 2 * float(np.linalg.norm(unit_rows(rough) - unit_rows(exact), axis=1).max())
    return float(np.abs(np.tanh(rough / 2) - np.tanh(exact / 2))[:, :SPAN_SCORES].max()) / 2


def _stacked(rows: Outputs) -> NDArray[np.float32]:
    return np.vstack([row for row in rows if row is not None])
