"""The expectations that a panel of the judge's votes decides. They differ only in the question that is put."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from offeval.backends.generation import Failure
from offeval.batching import in_groups
from offeval.checks.briefing import Briefing
from offeval.checks.exam import Check, disqualification
from offeval.checks.standards import brief_for
from offeval.checks.task import Task
from offeval.expectations import PanelQuestion, Similarity
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Panel
from offeval.judging.judges import Judge, judge_for
from offeval.matching.outcome import reaches
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

Judged = TypeVar("Judged", bound=Task[PanelQuestion | Similarity])


def check_by_panel(tasks: Sequence[Task[PanelQuestion]], toolkit: Toolkit) -> list[CheckResult]:
    """The tasks are all of one type, and have no reference."""

    def check(judge: Judge, group: list[Task[PanelQuestion]]) -> list[CheckResult]:
        return voted(judge, [(task, brief_for(task)) for task in group])

    return by_judge(tasks, tasks[0].expectation.type, toolkit, check, exam=check)


def by_judge(
    tasks: Sequence[Judged],
    topic: str,
    toolkit: Toolkit,
    check: Callable[[Judge, list[Judged]], list[CheckResult]],
    *,
    exam: Check,
) -> list[CheckResult]:
    """Gives `check` each judge with its tasks, if that judge has passed the exam on `topic`."""

    def with_judge(model: LanguageModel | None, group: list[Judged]) -> list[CheckResult]:
        if model is None:
            return [task.error(toolkit.missing("judge")) for task in group]
        judge = judge_for(model)
        if reason := disqualification(judge, topic, exam, toolkit):
            return [task.error(reason, model=model.name) for task in group]
        return [replace(result, model=model.name) for result in check(judge, group)]

    return in_groups(tasks, lambda task: toolkit.judge(task.expectation.judge), with_judge)


def voted(judge: Judge, questions: Sequence[tuple[Task[PanelQuestion], Brief]]) -> list[CheckResult]:
    """The score is the share of yes votes, and the status follows from the score."""

    def with_votes(votes: int, group: list[tuple[Task[PanelQuestion], Brief]]) -> list[CheckResult]:
        briefing = Briefing(judge, [brief for _, brief in group])
        legible = [brief for _, brief in group if not briefing.obstacle(brief)]
        panels = dict(zip(legible, judge.vote(list(map(briefing.shown, legible)), votes), strict=True))

        def result(task: Task[PanelQuestion], brief: Brief) -> CheckResult:
            panel = panels.get(brief) or Failure(briefing.obstacle(brief) or "")
            if isinstance(panel, Failure):
                return task.error(panel.reason)
            counted = _counted(task, panel)
            is_compared = brief.topic in ("adherence", "context_adherence")
            obstacle = briefing.obstacle_to_passing(brief) if counted.passed and is_compared else None
            return task.error(obstacle, votes=panel.votes) if obstacle else counted

        return [result(task, brief) for task, brief in group]

    return in_groups(questions, lambda each: each[0].expectation.votes, with_votes)


def _counted(task: Task[PanelQuestion], panel: Panel) -> CheckResult:
    votes, threshold = len(panel.votes), task.expectation.threshold
    score = panel.yes / votes
    is_tie = 2 * panel.yes == votes
    passed = reaches(score, threshold) and not (is_tie and threshold >= 0.5)
    reason = f"{panel.yes} of {votes} {'votes' if votes > 1 else 'vote'} said yes{', a tie' * is_tie}"
    details = ({"parts": panel.parts} if panel.parts > 1 else {}) | ({"quoted": True} if panel.quotes else {})
    return task.verdict(passed, score, f"{reason}. Judge: {panel.explanation}", votes=panel.votes, details=details)
