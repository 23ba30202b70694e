"""What changed between two runs, and whether it is more than noise."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from offeval.compare.changes import Both, changes_in, exceeds_variation
from offeval.compare.corrected import with_later_corrections
from offeval.compare.pairing import PairedCase, pair_up
from offeval.core.errors import InputError
from offeval.core.statistics import PairedChange, pass_rate_change, score_change
from offeval.corrections.store import Corrections
from offeval.history.runs import Record
from offeval.history.scorecards import ModelId, Scorecard, ScoredCase
from offeval.history.upgrade import current_role

# Batching and hardware move a cosine by up to this much.
SCORE_TOLERANCE = 0.005


@dataclass(frozen=True, slots=True)
class RunComparison:
    before: Scorecard
    after: Scorecard
    regressed: Sequence[PairedCase]
    """Passed before, and now fail or cannot be scored. With repeats: pass clearly less often."""
    fixed: Sequence[PairedCase]
    new: Sequence[PairedCase]
    removed: Sequence[PairedCase]
    pass_rate: PairedChange
    """Over the cases that are in both runs, each with the share of its attempts that passed. An error is not a pass."""
    score: PairedChange | None
    """Over the cases that have a score in both runs, if any has."""
    notes: tuple[str, ...]
    """Sentences on whatever makes the two less comparable: other models, settings, questions or references."""

    @property
    def verdict(self) -> Literal["worse", "better", "same"]:
        """The pass rate decides, and the score where that has not clearly moved. `same` is within noise."""
        for moved in (self.pass_rate, self.score):
            if moved and moved.significant:
                return "worse" if moved.change < 0 else "better"
        return "same"

    @property
    def headline(self) -> str:
        if self.verdict == "same":
            return "No significant change."
        kind, way = ("regression", "fell") if self.verdict == "worse" else ("improvement", "rose")
        return f"Significant {kind}: the {'pass rate' if self.pass_rate.significant else 'mean score'} {way}."

    @property
    def groups(self) -> dict[str, Sequence[PairedCase]]:
        return {"regressed": self.regressed, "fixed": self.fixed, "new": self.new, "removed": self.removed}

    def records(self, pairs: Sequence[PairedCase]) -> list[tuple[Record | None, Record | None]]:
        """The whole results of these pairs, before and after. It reads both runs. A baseline has none to give."""
        before = records_of(self.before, [pair.before for pair in pairs])
        return list(zip(before, records_of(self.after, [pair.after for pair in pairs]), strict=True))


def compare(before: Scorecard, after: Scorecard, corrections: Corrections | None = None) -> RunComparison:
    pairs, corrected = with_later_corrections(pair_up(before.cases, after.cases), corrections or Corrections())
    both = in_both(pairs, before, after)
    changes = changes_in(both)
    rate = pass_rate_change([old.pass_rate for old, _ in both], [new.pass_rate for _, new in both])
    score = _score_change(both)
    steady = [(old, new) for old, new in both if not (old.is_flaky or new.is_flaky)]
    if len(steady) < len(both) and not exceeds_variation(both):
        # Which attempts at a flaky case happen to pass moves its score as well as its rate.
        rate, steady_score = replace(rate, significant=False), _score_change(steady)
        if score and not (steady_score and steady_score.significant and steady_score.change * score.change > 0):
            score = replace(score, significant=False)
    return RunComparison(
        before,
        after,
        regressed=[PairedCase(old, new) for old, new in both if new.position in changes.regressed],
        fixed=[PairedCase(old, new) for old, new in both if new.position in changes.fixed],
        new=[pair for pair in pairs if pair.before is None],
        removed=[pair for pair in pairs if pair.after is None],
        pass_rate=rate,
        score=score,
        notes=(*scoring_notes(before, after), *case_notes(both), *corrected, *changes.notes),
    )


def _score_change(both: Iterable[Both]) -> PairedChange | None:
    scores = [(old.score, new.score) for old, new in both if old.score is not None and new.score is not None]
    before, after = [old for old, _ in scores], [new for _, new in scores]
    return score_change(before, after, tolerance=SCORE_TOLERANCE) if scores else None


def in_both(pairs: Iterable[PairedCase], before: Scorecard, after: Scorecard) -> list[tuple[ScoredCase, ScoredCase]]:
    if both := [(old, new) for old, new in pairs if old and new]:
        return both
    raise InputError(
        f"{before.name} and {after.name} have no case in common. Cases are paired by id: give both the same ids."
    )


def records_of(card: Scorecard, cases: Sequence[ScoredCase | None]) -> list[Record | None]:
    wanted = {case.position for case in cases if case}
    records = islice(card.run.records(), max(wanted) + 1) if card.run and wanted else ()
    found = {position: record for position, record in enumerate(records) if position in wanted}
    return [found.get(case.position) if case else None for case in cases]


def scoring_notes(before: Scorecard, after: Scorecard) -> Iterator[str]:
    for name in dict.fromkeys(card.name for card in (before, after) if card.lacks_models):
        yield f"{name} does not say which models and settings scored it, so they may differ."
    if has_other_models(before.models, after.models):
        yield f"Scored by different models: {describe(before.models)} before, and {describe(after.models)} after."
    if before.checks.keys() != after.checks.keys():
        yield f"Scored by different checks: {_some(before.checks)} before, and {_some(after.checks)} after."
    for kind in sorted(before.checks.keys() & after.checks.keys()):
        for name, old in before.checks[kind].items():
            if (new := after.checks[kind].get(name, old)) != old:
                yield f"Scored with different settings: {kind} {name} {_some(old)} before, and {_some(new)} after."


def case_notes(both: Sequence[tuple[ScoredCase, ScoredCase]]) -> Iterator[str]:
    questions = [new for old, new in both if old.question != new.question]
    references = [new for old, new in both if old.reference and new.reference not in ("", old.reference)]
    errors = [new for old, new in both if "error" in (old.status, new.status)]
    for cases, what in (
        (questions, "Cases whose question changed"),
        (references, "Cases scored against a different reference"),
        (errors, "Cases with an error in either run, which is no pass and has no score"),
    ):
        if cases:
            yield f"{what}: {len(cases):,}, such as `{cases[0].id}`."


def missing_from(ours: Iterable[ModelId], theirs: Sequence[ModelId]) -> list[ModelId]:
    return [model for model in ours if not any(map(model.is_same, theirs))]


def has_other_models(before: Sequence[ModelId], after: Sequence[ModelId]) -> bool:
    """Whether a model took another's place. One that a run merely had no use for is no difference."""
    gone, new = (
        {current_role(model.role) for model in missing_from(ours, theirs)}
        for ours, theirs in ((before, after), (after, before))
    )
    return bool(gone & new or (gone - {"verifier"} and new - {"verifier"}))


def describe(models: Iterable[ModelId]) -> str:
    """With the start of each hash, since two models may share a name."""
    names = [f"{each.name} ({each.sha256[:8]})" if each.sha256 else each.name for each in models]
    return " + ".join(names) or "no model"


def _some(values: Iterable[str]) -> str:
    listed = list(values)
    return ", ".join(listed[:8]) + (f" and {len(listed) - 8:,} more" if len(listed) > 8 else "")
