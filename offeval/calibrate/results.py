"""How well each check agrees with the user's own labels, and which to use. Right and wrong are what a label says."""

from dataclasses import dataclass

from offeval.core.results import ModelUse, Status
from offeval.core.settings import Mode


@dataclass(frozen=True, slots=True)
class Estimate:
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Counts:
    """Labelled answers, by the status that `offeval run` gives them."""

    right_passed: int
    right_failed: int
    right_errors: int
    wrong_passed: int
    wrong_failed: int
    wrong_errors: int

    @property
    def errors(self) -> int:
        return self.right_errors + self.wrong_errors


@dataclass(frozen=True, slots=True)
class Agreement:
    """An error is a disagreement, so it counts in `false_pass` or `false_fail`, by its label."""

    counts: Counts
    balanced_accuracy: Estimate
    false_pass: Estimate
    """The share of the wrong answers that did not fail."""
    false_fail: Estimate
    """The share of the right answers that did not pass."""


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The agreement on all the labels at one threshold."""

    threshold: float
    agreement: Agreement


@dataclass(frozen=True, slots=True)
class HistogramBin:
    """How many answers scored from `low` up to `high`. For a check of votes, `low` equals `high`."""

    low: float
    high: float
    right: int
    wrong: int


@dataclass(frozen=True, slots=True)
class Disagreement:
    """A case whose status at the chosen threshold is not what its label says. Its texts are already redacted."""

    id: str
    place: str
    label: bool
    status: Status
    score: float | None
    question: str | None
    reference: str | None
    response: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class CalibratedCheck:
    name: str
    """For people: `cosine alone`, `similarity`, `adherence --fast`."""
    metric: str
    mode: Mode | None
    """Of similarity only."""
    votes: int | None
    fast: bool
    models: tuple[ModelUse, ...]
    threshold: float
    """The best on all the labels, unless the one in force does better than that choice did on held-out rows."""
    held_out: Agreement
    """What to expect on new cases: each row is judged at a threshold that was chosen without its fold."""
    fold_thresholds: tuple[float, ...]
    current: CurvePoint
    """At the threshold that is in force now."""
    curve: tuple[CurvePoint, ...]
    """At every threshold that was tried, in rising order."""
    reaches_limit: bool
    """Whether a threshold that is of any use keeps to `max_false_pass`. True if there is no limit."""
    histogram: tuple[HistogramBin, ...]
    """Errors have no score, and are left out."""
    always_failing: int
    """Cases that fail at even the lowest threshold, as those that score 0 do: an empty response, or a contradiction."""
    disagreements: tuple[Disagreement, ...]
    """The worst at `threshold`, worst first."""

    @property
    def chosen(self) -> CurvePoint:
        """Exactly what `offeval run` gives these cases at `threshold`. It flatters: it was fitted to them."""
        return next(point for point in self.curve if point.threshold == self.threshold)


@dataclass(frozen=True, slots=True)
class Calibration:
    source: str
    created: str
    """An ISO 8601 time."""
    right: int
    wrong: int
    groups: int
    """Sets of rows that share a question or a `group`."""
    folds: int
    max_false_pass: float | None
    """None if the aim is the best balanced accuracy."""
    checks: tuple[CalibratedCheck, ...]
    recommended: CalibratedCheck | None
    """One of `checks`, or None if the labels support no recommendation."""
    verdict: str
    """The recommendation, or why there is none, in a sentence or two."""
    too_few: bool
    notes: tuple[str, ...]
    """Cautions to show beside the verdict, such as that there are too few labels."""
