"""Intervals and tests. SciPy takes a second to import, so only the functions that need it load it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05


@dataclass(frozen=True, slots=True)
class PairedChange:
    """How a mean moved between two runs, over the cases that have a value in both."""

    cases: int
    before: float
    after: float
    change: float
    interval: tuple[float, float] | None
    """The paired t interval of `change`, at `CONFIDENCE`. One case has none."""
    p_value: float | None
    """Two-sided."""
    test: str
    significant: bool


def wilson_interval(passed: float, total: int) -> tuple[float, float]:
    """Where the true pass rate lies, at `CONFIDENCE`."""
    if not total:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (passed + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(passed * (total - passed) / total + z**2 / 4) / (total + z**2)
    return 0.0 if passed == 0 else centre - margin, 1.0 if passed == total else centre + margin


def interval_over_cases(passed: int, attempts: int, cases: int) -> tuple[float, float]:
    """Attempts at one case are not independent, so the interval is as wide as the number of cases makes it."""
    return wilson_interval(passed * cases / max(attempts, 1), cases)


def pass_rate_change(before: Sequence[float], after: Sequence[float]) -> PairedChange:
    """Each value is the share of a case's attempts that passed."""
    if not {*before, *after} <= {0, 1}:
        return score_change(before, after, tolerance=0)
    differences = [new - old for old, new in zip(before, after, strict=True)]
    interval, _ = _t_test(differences)
    p_value = _sign_test(differences)  # on passes and failures, this is McNemar's exact test
    means = fmean(before), fmean(after), fmean(differences)
    return PairedChange(len(before), *means, interval, p_value, "exact McNemar test", p_value < SIGNIFICANCE)


def score_change(before: Sequence[float], after: Sequence[float], *, tolerance: float) -> PairedChange:
    """A change within `tolerance` is not significant, however steady it is."""
    differences = [new - old for old, new in zip(before, after, strict=True)]
    interval, p_value = _t_test(differences)
    change = fmean(differences)
    # Scores are often just 0 or 1. The t test alone would then be certain of two failures among two cases.
    significant = (
        p_value is not None and max(p_value, _sign_test(differences)) < SIGNIFICANCE and abs(change) > tolerance
    )
    means = fmean(before), fmean(after), change
    return PairedChange(len(before), *means, interval, p_value, "paired t test", significant)


def _sign_test(differences: Sequence[float]) -> float:
    rises, falls = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    if rises == falls:
        return 1.0
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(rises, falls), rises + falls, 0.5)))


def _t_test(differences: Sequence[float]) -> tuple[tuple[float, float] | None, float | None]:
    count, mean = len(differences), fmean(differences)
    if count < 2:
        return None, None
    error = math.sqrt(math.fsum((each - mean) ** 2 for each in differences) / (count - 1) / count)
    if not error:
        return (mean, mean), 0.0 if mean else 1.0
    from scipy.special import stdtr, stdtrit  # a fraction of the time that scipy.stats takes to import

    margin = error * float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    p_value = 2 * float(stdtr(count - 1, -abs(mean) / error))
    return (max(-1.0, mean - margin), min(1.0, mean + margin)), p_value


def chance(odds: float) -> float:
    """The probability that has these log-odds."""
    return 0.5 + 0.5 * math.tanh(odds / 2)
