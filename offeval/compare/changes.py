"""Which cases got worse or better, allowing for answers that vary from one attempt to the next.

With one attempt in each run, a case is worse exactly when it passed and no longer does.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from offeval.core.statistics import SIGNIFICANCE
from offeval.history.scorecards import ScoredCase

Both = tuple[ScoredCase, ScoredCase]

# A gate looks at every flaky case on every run, so it takes strong evidence. Less will do for a fall that is large, or
# for a case that had never failed.
_STRICT, _LENIENT = 0.01, 0.1


class Attempts(NamedTuple):
    passes: int
    total: int


class Changes(NamedTuple):
    """Each holds the positions of cases in the later run."""

    regressed: set[int]
    fixed: set[int]
    notes: list[str]


def changes_in(both: Sequence[Both]) -> Changes:
    regressed, fixed, unclear = set(), set(), []
    for old, new in both:
        if _fell(_passes(old), _passes(new)):
            regressed.add(new.position)
        elif _fell(_failures(old), _failures(new)):
            fixed.add(new.position)
        elif old.is_flaky or new.is_flaky:
            unclear.append((old, new))
    notes = []
    shift = _shift(unclear)
    is_shared = NormalDist().cdf(-abs(shift)) < _STRICT
    fallen = [new for old, new in unclear if new.pass_rate < old.pass_rate]
    if is_shared and shift > 0:
        fixed.update(new.position for old, new in unclear if new.pass_rate > old.pass_rate)
    if fallen:
        why = "by no more than chance explains"
        if is_shared and shift < 0:
            regressed.update(new.position for new in fallen)
            why = "each by little, but together by more than chance explains"
        notes.append(f"Cases that passed less often, {why}: {len(fallen):,}, such as `{fallen[0].id}`.")
    return Changes(regressed, fixed, notes)


def exceeds_variation(both: Sequence[Both]) -> bool:
    """Whether the pass rates moved by more than the attempts at each case differ among themselves."""
    return 2 * NormalDist().cdf(-abs(_shift(both))) < SIGNIFICANCE


def _passes(case: ScoredCase) -> Attempts:
    return Attempts(case.passes, case.attempts)


def _failures(case: ScoredCase) -> Attempts:
    return Attempts(case.attempts - case.passes, case.attempts)


def _fell(before: Attempts, after: Attempts) -> bool:
    fall = before.passes * after.total - after.passes * before.total  # whole numbers, so that a half is exactly a half
    if fall <= 0:
        return False
    is_large, was_steady = 2 * fall > before.total * after.total, before.passes == before.total
    return (is_large and was_steady) or _chance_of(before, after) <= (_LENIENT if is_large or was_steady else _STRICT)


def _chance_of(before: Attempts, after: Attempts) -> float:
    """That so few of the passes would be in the later run, had nothing changed: Fisher's exact test, one-sided."""
    passes = before.passes + after.passes
    ways = sum(math.comb(after.total, n) * math.comb(before.total, passes - n) for n in range(after.passes + 1))
    return ways / math.comb(before.total + after.total, passes)


def _shift(both: Sequence[Both]) -> float:
    """In standard deviations, negative for a fall: the Cochran-Mantel-Haenszel statistic, with a stratum for each case.

    Unlike a count of rises and falls, it has no bias where one run made more attempts than the other.
    """
    excess = variance = 0.0
    for old, new in both:
        total = old.attempts + new.attempts
        rate = (old.passes + new.passes) / total
        excess += new.passes - new.attempts * rate
        variance += old.attempts * new.attempts * rate * (1 - rate) / (total - 1)
    return math.copysign(max(0.0, abs(excess) - 0.5), excess) / math.sqrt(variance) if variance else 0.0
