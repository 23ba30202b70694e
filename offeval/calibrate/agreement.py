"""Chooses a threshold from labels, and estimates how it would do on cases that it was not chosen on."""

from dataclasses import dataclass
from itertools import groupby
from math import hypot

import numpy as np
from numpy.typing import NDArray

from offeval.calibrate.results import Agreement, Counts, Estimate
from offeval.core.statistics import wilson_interval

FOLDS = 5
# Until this many disagreements show otherwise, the rows of a group are taken to stand or fall together.
_PRIOR_DISAGREEMENTS = 10

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class ThresholdStatuses:
    """Each row's status at each of a rising list of thresholds: it passes, then may be an error, and then fails."""

    thresholds: tuple[float, ...]
    passes_before: Integers
    """The position of the first threshold at which the row does not pass."""
    fails_from: Integers
    scores: NDArray[np.float64]
    """NaN for a row that has no score."""


@dataclass(frozen=True, slots=True)
class LabelledSample:
    """The labelled rows."""

    is_right: Flags
    groups: Integers

    def folds(self) -> Integers:
        """Each row's fold. Whole groups are dealt out, so that each fold gets its share of both labels."""
        right, wrong = (np.bincount(self.groups, weights=rows) for rows in (self.is_right, ~self.is_right))
        order = np.lexsort((np.random.default_rng(0).random(len(right)), right, wrong))
        return (np.argsort(order) % FOLDS)[self.groups]


def disagreeing(statuses: ThresholdStatuses, sample: LabelledSample, at: int | Integers) -> Flags:
    """`at` is the position of one threshold, or of each row's own."""
    return np.where(sample.is_right, at >= statuses.passes_before, at < statuses.fails_from)


def agreement(statuses: ThresholdStatuses, sample: LabelledSample, at: int | Integers) -> Agreement:
    passed, failed = at < statuses.passes_before, at >= statuses.fails_from
    sides = (sample.is_right, ~sample.is_right)
    counts = Counts(*(int((side & rows).sum()) for side in sides for rows in (passed, failed, ~passed & ~failed)))
    missed = disagreeing(statuses, sample, at)
    false_fail, false_pass = (_rate(missed[side], sample.groups[side]) for side in sides)
    # Newcombe's way to join two intervals: unlike a bootstrap, it leaves doubt when no row disagrees.
    value = 1 - (false_pass.value + false_fail.value) / 2
    below = hypot(false_pass.high - false_pass.value, false_fail.high - false_fail.value) / 2
    above = hypot(false_pass.value - false_pass.low, false_fail.value - false_fail.low) / 2
    return Agreement(counts, Estimate(value, value - below, value + above), false_pass, false_fail)


def _rate(missed: Flags, groups: Integers) -> Estimate:
    """Wilson's interval, on as many independent rows as these are worth: answers to one question fail together."""
    rows, rate = len(missed), float(missed.mean())
    sizes = np.bincount(groups)
    spread = float(((np.bincount(groups, weights=missed) - rate * sizes) ** 2).sum())
    prior_spread = _PRIOR_DISAGREEMENTS * float((sizes**2).sum()) / rows
    worth = rows / max(1.0, (spread + prior_spread) / (rows * rate * (1 - rate) + _PRIOR_DISAGREEMENTS))
    low, high = wilson_interval(rate * worth, worth)  # type: ignore[arg-type]
    return Estimate(rate, min(low, rate), max(high, rate))


def best_position(
    statuses: ThresholdStatuses, sample: LabelledSample, limit: float | None, rows: Flags | None = None
) -> int:
    """The threshold with the best balanced accuracy on these rows, among those that keep to the limit on false passes.

    If none of any use does, it is the useful one that comes nearest.
    """
    right, wrong = (side if rows is None else side & rows for side in (sample.is_right, ~sample.is_right))
    count = len(statuses.thresholds)
    false_fail = _share_reached(statuses.passes_before[right], count)
    false_pass = 1 - _share_reached(statuses.fails_from[wrong], count)
    merit = np.round(1 - false_fail - false_pass, 9)
    if limit is not None and (merit > 0).any():
        allowed = max(limit, false_pass[merit > 0].min())
        merit[false_pass > allowed + 1e-12] = -np.inf
    # The middle of the widest run of equals is farthest from the scores on both sides of it.
    runs = [list(run) for is_best, run in groupby(range(count), lambda at: merit[at] == merit.max()) if is_best]
    widest = max(reversed(runs), key=len)
    return widest[len(widest) // 2]


def _share_reached(positions: Integers, count: int) -> NDArray[np.float64]:
    """For each threshold, the share of these positions that are at it or before it."""
    reached = np.bincount(positions, minlength=count)[:count].cumsum()
    return np.asarray(reached / max(1, len(positions)), np.float64)


def cross_validated(
    statuses: ThresholdStatuses, sample: LabelledSample, limit: float | None
) -> tuple[Agreement, tuple[float, ...]]:
    """The agreement of each fold at the threshold that the other folds choose, and those thresholds."""
    folds = sample.folds()
    chosen = np.array([best_position(statuses, sample, limit, folds != fold) for fold in range(folds.max() + 1)])
    return agreement(statuses, sample, chosen[folds]), tuple(statuses.thresholds[at] for at in chosen)
