"""Finds the status that the pipeline gives each case at every threshold, without running it at each.

A check's evidence does not depend on its threshold, and a higher threshold can only turn a pass into an error or a
fail, and an error into a fail. So one run at the lowest threshold, where every would-be pass meets the verifier,
settles most cases. The rest are run again, from the cache, until their two turning points are known.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offeval.calibrate.agreement import ThresholdStatuses
from offeval.core.cases import Case, Suite
from offeval.core.expectations import Combined
from offeval.core.results import CaseResult, CheckResult, ModelUse, reaches
from offeval.core.settings import Mode, Settings
from offeval.corrections.store import Corrections
from offeval.pipeline.flow import Progress, execute


class ThresholdRuns:
    """Runs chosen rows of a dataset through the pipeline, by one check, each at a threshold of its own."""

    def __init__(
        self,
        suite: Suite,
        metric: str,
        mode: Mode | None,
        settings: Settings,
        notice: Callable[[str], None],
        progress: Progress,
    ) -> None:
        self.suite = suite
        self.models: dict[str, ModelUse] = {}
        self._metric = metric
        self._mode = {"mode": mode} if mode else {}
        self._settings, self._notice, self._progress = settings, notice, progress

    def check_of(self, case: Case) -> Any:
        return next(leaf for leaf in case.leaves if leaf.type == self._metric)

    def run(self, thresholds: Mapping[int, float], take: Callable[[int, CaseResult, CheckResult], None]) -> None:
        """`thresholds` and `take` go by row number, from 0."""
        if not thresholds:
            return
        rows = iter(sorted(thresholds))

        def read() -> Iterator[Case]:
            return (self._at(case, thresholds[row]) for row, case in enumerate(self.suite.read()) if row in thresholds)

        def keep(results: Sequence[CaseResult]) -> None:
            for result in results:
                take(next(rows), result, result.checks[0].checks[0])

        suite = replace(self.suite, size=len(thresholds), read=read, examples=(self._at(self.suite.examples[0], 1),))
        none = Corrections()  # it is the models' own verdicts that are measured
        outcome, _ = execute(
            [suite], self._settings, self._notice, save=False, keep=keep, progress=self._progress, corrections=none
        )
        self.models = {model.name: model for model in outcome.models} | self.models

    def _at(self, case: Case, threshold: float) -> Case:
        leaf = replace(self.check_of(case), threshold=threshold, **self._mode)
        # Inside `combined`, a failure is not looked up among the other references, which changes no status.
        return replace(case, expectations=(Combined(operator="and", expectations=(leaf,)),))


def sweep(runs: ThresholdRuns, thresholds: tuple[float, ...]) -> ThresholdStatuses:
    # Above its best reference's score, a case fails, unless another of its references is an error there.
    has_several = [len(getattr(runs.check_of(case), "references", ())) > 1 for case in runs.suite.read()]
    size = len(has_several)
    passes_before = np.zeros(size, np.int64)
    undecided_from = np.zeros(size, np.int64)
    fails_from = np.full(size, len(thresholds), np.int64)
    scores = np.full(size, np.nan)
    positions = undecided_from.copy()

    def take(row: int, _: CaseResult, check: CheckResult) -> None:
        at = positions[row]
        if check.score is not None and (at == 0 or check.passed):
            scores[row] = check.score
        if check.passed:
            undecided_from[row] = passes_before[row] = max(at + 1, _first_not_passed(check, thresholds))
            fails_from[row] = max(fails_from[row], passes_before[row]) if has_several[row] else passes_before[row]
        elif check.status == "error":
            undecided_from[row] = at + 1
        else:
            fails_from[row] = at

    while (rows := np.flatnonzero(undecided_from < fails_from)).size:
        # Most cases fail as soon as they stop passing, and most errors are errors at every threshold.
        is_new, never_failed = undecided_from == passes_before, fails_from == len(thresholds)
        middle = (undecided_from + fails_from) // 2
        positions = np.select([is_new, never_failed], [undecided_from, fails_from - 1], middle)
        runs.run({int(row): thresholds[positions[row]] for row in rows}, take)
    return ThresholdStatuses(thresholds, passes_before, fails_from, scores)


def _first_not_passed(check: CheckResult, thresholds: Sequence[float]) -> int:
    score = check.score or 0.0
    is_tie = bool(check.votes) and score == 0.5
    return bisect_left(thresholds, True, key=lambda each: not reaches(score, each) or (is_tie and each >= 0.5))


def thresholds_to_try(votes: int | None, current: float) -> tuple[float, ...]:
    """Every hundredth, or one threshold for each number of yes votes that could be asked for."""
    if votes is None:
        return tuple(sorted({current, *(step / 100 for step in range(1, 101))}))
    by_yes_votes = {yes: 100 * yes // votes / 100 for yes in range(1, votes + 1)}
    by_yes_votes[votes // 2 + 1] = 0.5
    if votes % 2 == 0:
        by_yes_votes[votes // 2] = 0.49  # a tie fails at 0.5
    # The threshold in force stands for its own number of votes, so that no change is advised that changes nothing.
    needed = next(yes for yes in range(votes + 1) if reaches(yes / votes, current))
    by_yes_votes[needed + (2 * needed == votes and current >= 0.5)] = current
    return tuple(sorted(set(by_yes_votes.values())))
