"""Holds a run against a baseline. It counts the cases that are worse, so that one new failure in five is caught."""

import contextlib
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from offeval.checks.base import checks_of
from offeval.compare.baselines import find_baseline, read_baseline
from offeval.compare.changes import changes_in
from offeval.compare.comparison import case_notes, describe, has_other_models, missing_from, scoring_notes
from offeval.compare.corrected import with_later_corrections
from offeval.compare.pairing import PairedCase, pair_up
from offeval.core.cases import Suite
from offeval.core.errors import InputError
from offeval.core.pseudonyms import identity, is_number, same_name
from offeval.core.results import Summary
from offeval.core.settings import Settings
from offeval.corrections.store import Corrections
from offeval.history.runs import Run
from offeval.history.scorecards import ModelId, Scorecard, ScoredCase, scorecard_of
from offeval.history.upgrade import predates_verifier
from offeval.pipeline.flow import BatchRunner


@dataclass(frozen=True, slots=True)
class Gate:
    baseline: Scorecard
    run: Scorecard
    worse: Sequence[PairedCase]
    """The failures and errors that the baseline does not record, and its passes that are gone."""
    fixed: int
    known: int
    """The failures and errors that the baseline does record, or that chance explains in a repeated case."""
    max_regression: float
    """The share of the baseline's cases that may be worse."""
    notes: tuple[str, ...]
    refusal: str | None
    """Why the two cannot be compared, if they cannot."""

    @property
    def allowed(self) -> int:
        return int(self.max_regression * len(self.baseline.cases) + 1e-9)

    @property
    def held(self) -> bool:
        return self.refusal is None and len(self.worse) <= self.allowed

    def exit_code(self, summary: Summary, fail_under: float | None) -> int:
        """The baseline excuses failures. It excuses no error, and no pass rate below `fail_under`."""
        own = summary.exit_code(fail_under)
        if self.refusal or own == 2:
            return 2
        return 1 if not self.held or (fail_under is not None and own) else 0


def load_baseline(name: str | None, suites: Sequence[Suite], settings: Settings) -> Scorecard:
    """Finds what is wrong with the baseline before the run, which may take hours."""
    baseline = _selected(read_baseline(find_baseline(name)), settings)
    checks = (check for suite in suites for case in suite.examples for check in checks_of(case))
    # They are chosen as the run will choose them, and the run itself gives the notices.
    with contextlib.closing(BatchRunner(suites, settings, lambda _: None, Corrections()).models) as models:
        uses = {model.use for check in checks for model in check.models_needed(models).values() if model}
    planned = sorted((ModelId(use.role, use.name, use.sha256) for use in uses), key=str)
    _require_same_models(baseline, planned, whole=not settings.tags)
    return baseline


def _selected(baseline: Scorecard, settings: Settings) -> Scorecard:
    """A case that `--tags` leaves out has not been removed."""
    wanted = {identity(tag.casefold()): tag for tag in settings.tags}

    def is_selected(case: ScoredCase) -> bool:
        return settings.selects([wanted.get(identity(tag), tag) for tag in case.tags])  # a tag may be a pseudonym

    if cases := list(filter(is_selected, baseline.cases)):
        return replace(baseline, cases=cases)
    raise InputError(f"{baseline.path}: has no case with any of these tags. Set a baseline from a run that has some.")


def check_gate(baseline: Scorecard, saved: Run, max_regression: float, corrections: Corrections | None = None) -> Gate:
    run = scorecard_of(saved)
    pairs, corrected = with_later_corrections(pair_up(baseline.cases, run.cases), corrections or Corrections())
    pairs = list(map(_without_false_excuse, pairs))
    both = [(old, new) for old, new in pairs if old and new]
    changes = changes_in(both)
    worse = [pair for pair in pairs if _is_worse(pair, changes.regressed)]
    changed = changes.fixed | {new.position for _, new in worse if new}
    refusal = None
    if has_other_models(baseline.models, run.models):
        refusal = _other_models(baseline, run.models)
    elif not both:
        refusal = f"{baseline.path}: has no case in common with this run. Name another baseline, or set a new one."
    return Gate(
        baseline,
        run,
        worse=worse,
        fixed=len(changes.fixed),
        known=sum(new.status != "pass" and new.position not in changed for _, new in both),
        max_regression=max_regression,
        notes=(*scoring_notes(baseline, run), *case_notes(both), *corrected, *changes.notes),
        refusal=refusal,
    )


def _require_same_models(baseline: Scorecard, planned: Sequence[ModelId], *, whole: bool) -> None:
    """`planned` is every model that the run may use. A `whole` run that lacks one would be held to less."""
    # A right answer that failed then would be excused now for going wrong.
    if predates_verifier([model.role for model in baseline.models], baseline.checks):
        raise InputError(
            f"{baseline.path}: was scored by offeval 0.3 or earlier, whose verdicts differ too much to gate on. Run "
            "without --baseline, and then `offeval baseline set`."
        )
    if has_other_models(baseline.models, planned) or (whole and missing_from(baseline.models, planned)):
        raise InputError(_other_models(baseline, planned))


def _without_false_excuse(pair: PairedCase) -> PairedCase:
    """A row's number, or an id in another file, is too little to say that a failure is the one already known."""
    old, new = pair
    if old and new and old.status == new.status != "pass":
        is_named = same_name(old.suite, new.suite) and not is_number(new.id)
        if not is_named and (old.question or old.reference) != (new.question or new.reference):
            return PairedCase(None, new)
    return pair


def _is_worse(pair: PairedCase, regressed: Set[int]) -> bool:
    old, new = pair
    if not (old and new):
        return pair.case.status != "pass" if new else pair.case.passes > 0
    # A failure excuses no error. Nor does an error excuse a failure, unless other attempts show how often it passed.
    is_unrecorded = new.status not in ("pass", old.status) and (new.status == "error" or not old.passes)
    return is_unrecorded or new.position in regressed


def _other_models(baseline: Scorecard, models: Sequence[ModelId]) -> str:
    return (
        f"{baseline.path}: was scored by other models: {describe(baseline.models)}, where this run has "
        f"{describe(models)}. Use the same models and checks, or run without --baseline and then "
        "`offeval baseline set`."
    )
