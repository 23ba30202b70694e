"""The expectations that a panel of the judge's votes decides. They differ only in the question that is put."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from offeval.backends.generation import Failure
from offeval.batching import in_groups
from offeval.checks.briefing import Briefing
from offeval.checks.contradiction import Pair, plain_conflict
from offeval.checks.exam import disqualification
from offeval.checks.standards import briefs_for
from offeval.checks.task import Task, best_of
from offeval.checks.veto import Vetoes
from offeval.expectations import PanelQuestion, Similarity
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Panel, vote
from offeval.matching.outcome import reaches
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

Judged = TypeVar("Judged", bound=Task[PanelQuestion | Similarity])


@dataclass(slots=True)
class _Trial:
    """A task, with one brief for each of its references."""

    task: Task[PanelQuestion]
    waiting: list[Brief]
    results: list[CheckResult] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        """No other reference could do better than a unanimous pass."""
        return bool(self.waiting) and not any(result.passed and result.score == 1 for result in self.results)


def check_by_panel(tasks: Sequence[Task[PanelQuestion]], toolkit: Toolkit) -> list[CheckResult]:
    """The tasks are all of one type."""
    return by_judge(tasks, tasks[0].expectation.type, toolkit, lambda judge, group: _check(judge, group, toolkit))


def by_judge(
    tasks: Sequence[Judged],
    topic: str,
    toolkit: Toolkit,
    check: Callable[[LanguageModel, list[Judged]], list[CheckResult]],
) -> list[CheckResult]:
    """Gives `check` each judge with its tasks, if that judge has passed the exam on `topic`."""

    def with_judge(judge: LanguageModel | None, group: list[Judged]) -> list[CheckResult]:
        if judge is None:
            return [task.error(toolkit.missing("judge")) for task in group]
        if reason := disqualification(judge, topic, lambda paper: _check(judge, paper, toolkit), toolkit):
            return [task.error(reason, model=judge.name) for task in group]
        return [replace(result, model=judge.name) for result in check(judge, group)]

    return in_groups(tasks, lambda task: toolkit.judge(task.expectation.judge), with_judge)


def _check(judge: LanguageModel, tasks: list[Task[PanelQuestion]], toolkit: Toolkit) -> list[CheckResult]:
    trials = [_Trial(task, briefs_for(task)) for task in tasks]
    if not judge.is_chat and any(brief.criteria for trial in trials for brief in trial.waiting):
        toolkit.notice(f"{judge.name} can apply `criteria` only as a further requirement, never to accept more.")
    while current := [trial for trial in trials if trial.is_open]:
        sittings = [(trial.task, trial.waiting.pop(0)) for trial in current]
        results = in_groups(
            sittings, lambda each: each[0].expectation.votes, lambda n, some: _sit(judge, some, n, toolkit)
        )
        for trial, result in zip(current, results, strict=True):
            trial.results.append(result)
    return [best_of(trial.results) for trial in trials]


def _sit(
    judge: LanguageModel, sittings: list[tuple[Task[PanelQuestion], Brief]], votes: int, toolkit: Toolkit
) -> list[CheckResult]:
    briefs = [brief for _, brief in sittings]
    briefing = Briefing(judge, briefs)
    legible = [brief for brief in briefs if not briefing.obstacle(brief)]
    # Vetoes are measured to help the starter judge. They would drag a stronger one down to their own level.
    vetoes = None if judge.is_chat else Vetoes(toolkit)
    shown = [briefing.shown(brief) for brief in legible]
    panels = dict(zip(legible, vote(judge, shown, votes, alone=not (vetoes and vetoes.can_read_all)), strict=True))

    results = []
    for task, brief in sittings:
        panel = panels.get(brief) or Failure(briefing.obstacle(brief) or "")
        result = task.error(panel.reason) if isinstance(panel, Failure) else _counted(task, brief, panel)
        if result.passed and brief.topic in ("adherence", "context_adherence"):
            obstacle = briefing.obstacle_to_passing(brief)
            result = task.error(obstacle, votes=result.votes) if obstacle else result
        results.append(replace(result, reference=brief.standard) if brief.topic == "adherence" else result)
    if vetoes is None:
        return results
    passes = {brief: panels[brief] for brief, result in zip(briefs, results, strict=True) if result.passed}
    found = vetoes.against({brief: panel for brief, panel in passes.items() if isinstance(panel, Panel)})
    return [found[b].applied_to(r) if r.passed and b in found else r for b, r in zip(briefs, results, strict=True)]


def _counted(task: Task[PanelQuestion], brief: Brief, panel: Panel) -> CheckResult:
    votes, threshold = len(panel.votes), task.expectation.threshold
    score = panel.yes / votes
    is_tie = 2 * panel.yes == votes
    passed = reaches(score, threshold) and not (is_tie and threshold >= 0.5)
    reason = f"{panel.yes} of {votes} {'votes' if votes > 1 else 'vote'} said yes{', a tie' * is_tie}"
    details: dict[str, object] = {"parts": panel.parts} if panel.parts > 1 else {}
    pair = Pair(brief.standard, brief.response, brief.question)
    if not passed and brief.topic == "adherence" and (conflict := plain_conflict(pair)):
        reason += f": {conflict}"
        details["kind"] = conflict.kind
    return task.verdict(passed, score, f"{reason}. Judge: {panel.explanation}", votes=panel.votes, details=details)
