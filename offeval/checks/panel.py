"""The expectations that a panel of the judge's votes decides. They differ only in the question that is put."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from offeval.backends.generation import Failure
from offeval.batching import in_groups
from offeval.checks.briefing import Briefing
from offeval.checks.causes import causes, with_fault
from offeval.checks.exam import disqualification, passes_screen_exam
from offeval.checks.faults import Fault
from offeval.checks.screen import screen
from offeval.checks.standards import briefs_for
from offeval.checks.task import Task, best_of, with_settler
from offeval.checks.veto import vetoes
from offeval.expectations import Adherence, PanelQuestion, Similarity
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
    topic = tasks[0].expectation.type

    def check(judge: LanguageModel, group: list[Task[PanelQuestion]]) -> list[CheckResult]:
        is_fast = toolkit.settings.fast and topic == Adherence.type
        results = _check(judge, group, toolkit, screened=is_fast and _may_screen(judge, toolkit))
        if toolkit.settings.fast:
            results = list(map(with_settler, results))
        return _explained(group, results, toolkit) if topic == Adherence.type else results

    return by_judge(tasks, topic, toolkit, check)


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


def _may_screen(judge: LanguageModel, toolkit: Toolkit) -> bool:
    if judge.use.sha256 is None:
        toolkit.notice(f"--fast has no screen for {judge.name}, which is hosted. Every case goes to the panel.")
        return False
    # A chat judge may need its reasoning. T5's one-pass answers are already part of its adherence exam.
    if judge.is_chat and not passes_screen_exam(
        judge, lambda paper: _check(judge, paper, toolkit, screened=True), toolkit
    ):
        toolkit.notice(f"{judge.name} fails its exam without reasoning, so --fast sends every case to the panel.")
        return False
    return True


def _check(
    judge: LanguageModel, tasks: list[Task[PanelQuestion]], toolkit: Toolkit, *, screened: bool = False
) -> list[CheckResult]:
    trials = [_Trial(task, briefs_for(task)) for task in tasks]
    if not judge.is_chat and any(brief.criteria for trial in trials for brief in trial.waiting):
        toolkit.notice(f"{judge.name} can apply `criteria` only as a further requirement, never to accept more.")
    while current := [trial for trial in trials if trial.is_open]:
        sittings = [(trial.task, trial.waiting.pop(0)) for trial in current]
        settled = screen(judge, sittings, toolkit) if screened else [None] * len(sittings)
        doubtful = [sitting for sitting, result in zip(sittings, settled, strict=True) if result is None]
        voted = iter(
            in_groups(doubtful, lambda each: each[0].expectation.votes, lambda n, some: _sit(judge, some, n, toolkit))
        )
        for trial, result in zip(current, settled, strict=True):
            trial.results.append(next(voted) if result is None else result)
    return [best_of(trial.results) for trial in trials]


def _sit(
    judge: LanguageModel, sittings: list[tuple[Task[PanelQuestion], Brief]], votes: int, toolkit: Toolkit
) -> list[CheckResult]:
    briefs = [brief for _, brief in sittings]
    briefing = Briefing(judge, briefs)
    legible = [brief for brief in briefs if not briefing.obstacle(brief)]
    alone = judge.is_chat or not (toolkit.entailment() and toolkit.aligner())
    panels = dict(zip(legible, vote(judge, list(map(briefing.shown, legible)), votes, alone=alone), strict=True))

    results = []
    for task, brief in sittings:
        panel = panels.get(brief) or Failure(briefing.obstacle(brief) or "")
        result = task.error(panel.reason) if isinstance(panel, Failure) else _counted(task, panel)
        if result.passed and brief.topic in ("adherence", "context_adherence"):
            obstacle = briefing.obstacle_to_passing(brief)
            result = task.error(obstacle, votes=result.votes) if obstacle else result
        results.append(replace(result, reference=brief.standard) if brief.topic == "adherence" else result)
    # Vetoes are measured to help the starter judge. They would drag a stronger one down to their own level.
    if judge.is_chat:
        return results
    passes = {brief: panels[brief] for brief, result in zip(briefs, results, strict=True) if result.passed}
    found = vetoes(
        judge, {b: panel for b, panel in passes.items() if isinstance(panel, Panel)}, briefing.shown, toolkit
    )
    return [found[b].applied_to(r) if r.passed and b in found else r for b, r in zip(briefs, results, strict=True)]


def _counted(task: Task[PanelQuestion], panel: Panel) -> CheckResult:
    votes, threshold = len(panel.votes), task.expectation.threshold
    score = panel.yes / votes
    is_tie = 2 * panel.yes == votes
    passed = reaches(score, threshold) and not (is_tie and threshold >= 0.5)
    reason = f"{panel.yes} of {votes} {'votes' if votes > 1 else 'vote'} said yes{', a tie' * is_tie}"
    details = {"parts": panel.parts} if panel.parts > 1 else {}
    return task.verdict(passed, score, f"{reason}. Judge: {panel.explanation}", votes=panel.votes, details=details)


def _explained(tasks: list[Task[PanelQuestion]], results: list[CheckResult], toolkit: Toolkit) -> list[CheckResult]:
    briefs = {
        index: next(brief for brief in briefs_for(task) if brief.standard == result.reference)
        for index, (task, result) in enumerate(zip(tasks, results, strict=True))
        if result.status == "fail" and "kind" not in result.details
    }

    def find(was_voted: bool, indices: list[int]) -> list[Fault]:
        # Reading a failure takes a fraction of the time of its votes, but as long as its screening.
        return causes([briefs[i] for i in indices], toolkit.entailment() if was_voted else None, toolkit.aligner())

    faults = dict(zip(briefs, in_groups(list(briefs), lambda index: bool(results[index].votes), find), strict=True))
    return [with_fault(result, faults[index]) if index in faults else result for index, result in enumerate(results)]
