"""What `offeval calibrate` does: scores labelled answers by each check, and sets the statuses beside the labels."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from offeval.calibrate.advice import advise, does_as_well
from offeval.calibrate.agreement import (
    FOLDS,
    LabelledSample,
    ThresholdStatuses,
    agreement,
    best_position,
    cross_validated,
    disagreeing,
)
from offeval.calibrate.results import CalibratedCheck, Calibration, CurvePoint, Disagreement, HistogramBin
from offeval.calibrate.sweep import ThresholdRuns, sweep, thresholds_to_try
from offeval.checks.base import checks_of
from offeval.core.cases import Suite
from offeval.core.errors import InputError, SetupError
from offeval.core.results import CaseResult, CheckResult
from offeval.core.settings import Mode, Settings
from offeval.inputs.formats.registry import name_of
from offeval.inputs.labels import Labels
from offeval.models.selection import Models
from offeval.pipeline.flow import Progress

WORST_OF_EACH_KIND = 10
_BINS = 20
_NAMES = {"embedding": "cosine alone", "auto": "similarity", "llm": "similarity by the judge"}


@dataclass(frozen=True, slots=True)
class Candidate:
    """A check to compare with the labels."""

    metric: str
    mode: Mode | None = None

    def name(self, settings: Settings) -> str:
        return _NAMES[self.mode] if self.mode else f"{self.metric}{' --fast' * self.is_fast(settings)}"

    def is_fast(self, settings: Settings) -> bool:
        return settings.fast and self.metric == "adherence"


def candidates(settings: Settings, mode: Mode | None) -> list[Candidate]:
    """The cheapest first. Without `mode`, similarity is tried with and without the verifier."""
    modes: Sequence[Mode] = [mode] if mode else list(dict.fromkeys(("embedding", "auto", settings.mode)))
    similar = [Candidate("similarity", each) for each in modes if "similarity" in settings.metrics]
    return similar + [Candidate(metric) for metric in settings.metrics if metric != "similarity"]


def calibrate(
    suite: Suite,
    labels: Labels,
    wanted: Sequence[Candidate],
    settings: Settings,
    limit: float | None,
    notice: Callable[[str], None],
    progress: Progress,
) -> Calibration:
    """`limit` is the largest share of wrong answers that may pass."""
    if len(set(labels.is_right)) < 2:
        kind = "right" if any(labels.is_right) else "wrong"
        raise InputError(
            f"{suite.source}: has too few labels: every answer is labelled {kind}. A threshold parts right answers "
            "from wrong ones, so add some of the other kind."
        )
    lacking = _lacking(wanted, suite, settings, notice)
    if len(lacking) == len(wanted):
        raise SetupError(" ".join(dict.fromkeys(lacking.values())))
    sample = LabelledSample(np.array(labels.is_right), np.array(labels.groups))
    checks = []
    for candidate in wanted:
        if candidate not in lacking:
            notice(f"Scoring by {candidate.name(settings)}.")
            runs = ThresholdRuns(suite, candidate.metric, candidate.mode, settings, notice, progress)
            checks.append(_calibrated(candidate, runs, sample, settings, limit))
    right, groups = sum(labels.is_right), max(labels.groups) + 1
    unadvised = Calibration(
        source=name_of(Path(suite.source)),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        right=right,
        wrong=len(labels.is_right) - right,
        groups=groups,
        folds=min(FOLDS, groups),
        max_false_pass=limit,
        checks=tuple(checks),
        recommended=None,
        verdict="",
        too_few=False,
        notes=tuple(f"Not compared: {each.name(settings)}. {why}" for each, why in lacking.items()),
    )
    return advise(unadvised)


def _lacking(
    wanted: Sequence[Candidate], suite: Suite, settings: Settings, notice: Callable[[str], None]
) -> dict[Candidate, str]:
    """Why each check that cannot run cannot. A model that is named and missing raises, before any work is done."""
    checks: dict[str, Any] = {check.type: check for check in checks_of(suite.examples[0])}
    lacking: dict[Candidate, str] = {}
    with contextlib.closing(Models(settings, notice)) as models:
        for each in wanted:
            check = replace(checks[each.metric], mode=each.mode) if each.mode else checks[each.metric]
            needed = check.models_needed(models)
            if each.mode == "auto":  # a judge that stands in for the embedder is another check
                needed["embedder"] = models.embedder()
            if missing := [role for role, model in needed.items() if model is None]:
                lacking[each] = models.missing(missing[-1])
    return lacking


def _calibrated(
    candidate: Candidate, runs: ThresholdRuns, sample: LabelledSample, settings: Settings, limit: float | None
) -> CalibratedCheck:
    in_force = runs.check_of(runs.suite.examples[0])
    is_fast = candidate.is_fast(settings)
    votes = None if is_fast else getattr(in_force, "votes", None)
    statuses = sweep(runs, thresholds_to_try(votes, in_force.threshold))
    curve = tuple(
        CurvePoint(threshold, agreement(statuses, sample, at)) for at, threshold in enumerate(statuses.thresholds)
    )
    best = best_position(statuses, sample, limit)
    held_out, fold_thresholds = cross_validated(statuses, sample, limit)
    now = statuses.thresholds.index(in_force.threshold)
    # A threshold that an earlier calibration chose from these labels would flatter itself.
    was_fitted = now == best and candidate.metric in settings.thresholds
    if not was_fitted and does_as_well(curve[now].agreement, held_out, limit):
        best, held_out, fold_thresholds = now, curve[now].agreement, (in_force.threshold,) * len(fold_thresholds)
    fitted = curve[best].agreement
    disagreements = _worst(runs, statuses, sample, best)
    return CalibratedCheck(
        name=candidate.name(settings),
        metric=candidate.metric,
        mode=candidate.mode,
        votes=votes,
        fast=is_fast,
        models=tuple(runs.models.values()),
        threshold=statuses.thresholds[best],
        held_out=held_out,
        fold_thresholds=fold_thresholds,
        current=curve[now],
        curve=curve,
        reaches_limit=limit is None or (fitted.false_pass.value <= limit and fitted.balanced_accuracy.value > 0.5),
        histogram=_histogram(statuses, sample, votes),
        always_failing=int((statuses.fails_from == 0).sum()),
        disagreements=disagreements,
    )


def _histogram(statuses: ThresholdStatuses, sample: LabelledSample, votes: int | None) -> tuple[HistogramBin, ...]:
    if votes is None:
        bounds = [(step / _BINS, (step + 1) / _BINS) for step in range(_BINS)]
    else:
        bounds = [(yes / votes, yes / votes) for yes in range(votes + 1)]
    edges = [low - 1e-9 for low, _ in bounds] + [2.0]
    scored = ~np.isnan(statuses.scores)
    right, wrong = (
        np.histogram(statuses.scores[scored & side], edges)[0] for side in (sample.is_right, ~sample.is_right)
    )
    return tuple(
        HistogramBin(low, high, int(r), int(w)) for (low, high), r, w in zip(bounds, right, wrong, strict=True)
    )


def _worst(
    runs: ThresholdRuns, statuses: ThresholdStatuses, sample: LabelledSample, at: int
) -> tuple[Disagreement, ...]:
    """Wrong answers that pass, right ones that fail, then errors. They are run again for their reasons at `at`."""
    threshold = statuses.thresholds[at]
    order = np.argsort(-np.abs(statuses.scores - threshold), kind="stable")
    order = order[disagreeing(statuses, sample, at)[order]]
    passed, failed = at < statuses.passes_before[order], at >= statuses.fails_from[order]
    rows = [int(row) for kind in (passed, failed, ~passed & ~failed) for row in order[kind][:WORST_OF_EACH_KIND]]
    thresholds = dict.fromkeys(rows, threshold)
    places = {row: case.place for row, case in enumerate(runs.suite.read()) if row in thresholds}
    found: dict[int, Disagreement] = {}

    def take(row: int, result: CaseResult, check: CheckResult) -> None:
        texts = (result.question, check.reference, result.response, check.reason)
        found[row] = Disagreement(result.id, places[row], bool(sample.is_right[row]), check.status, check.score, *texts)

    runs.run(thresholds, take)
    return tuple(found[row] for row in rows)
