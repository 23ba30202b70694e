"""The expectations that a panel of the judge's votes decides. They differ only in the question that is put."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from offeval.backends.generation import ModelError
from offeval.checks.base import Task
from offeval.checks.grounding import brief_for
from offeval.checks.readability import Readability
from offeval.checks.rules.base import reaches
from offeval.core.batching import in_groups
from offeval.core.expectations import PanelQuestion, Similarity
from offeval.core.results import CheckResult
from offeval.judges.base import Judge, judge_for
from offeval.judges.exam import Check, disqualification
from offeval.judges.requests import JudgeRequest
from offeval.judges.votes import Panel
from offeval.models.language import LanguageModel
from offeval.models.selection import Models

Judged = TypeVar("Judged", bound=Task[PanelQuestion | Similarity])


def check_by_panel(tasks: Sequence[Task[PanelQuestion]], models: Models) -> list[CheckResult]:
    """The tasks are all of one type, and have no reference."""

    def check(judge: Judge, group: list[Task[PanelQuestion]]) -> list[CheckResult]:
        return voted(judge, [(task, brief_for(task)) for task in group])

    return by_judge(tasks, tasks[0].expectation.type, models, check, exam=check)


def by_judge(
    tasks: Sequence[Judged],
    topic: str,
    models: Models,
    check: Callable[[Judge, list[Judged]], list[CheckResult]],
    *,
    exam: Check,
) -> list[CheckResult]:
    """Gives `check` each judge with its tasks, if that judge has passed the exam on `topic`."""

    def with_judge(model: LanguageModel | None, group: list[Judged]) -> list[CheckResult]:
        if model is None:
            return [task.error(models.missing("judge")) for task in group]
        judge = judge_for(model)
        if reason := disqualification(judge, topic, exam, models):
            return [task.error(reason, model=model.name) for task in group]
        return [replace(result, model=model.name) for result in check(judge, group)]

    return in_groups(tasks, lambda task: models.judge(task.expectation.judge), with_judge)


def voted(judge: Judge, questions: Sequence[tuple[Task[PanelQuestion], JudgeRequest]]) -> list[CheckResult]:
    """The score is the share of yes votes, and the status follows from the score."""

    def with_votes(votes: int, group: list[tuple[Task[PanelQuestion], JudgeRequest]]) -> list[CheckResult]:
        briefing = Briefing(judge, [brief for _, brief in group])
        legible = [brief for _, brief in group if not briefing.obstacle(brief)]
        panels = dict(zip(legible, judge.vote(list(map(briefing.shown, legible)), votes), strict=True))

        def result(task: Task[PanelQuestion], brief: JudgeRequest) -> CheckResult:
            panel = panels.get(brief) or ModelError(briefing.obstacle(brief) or "")
            if isinstance(panel, ModelError):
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


class Briefing:
    """Briefs as one judge will see them."""

    def __init__(self, judge: Judge, briefs: Sequence[JudgeRequest]) -> None:
        self._shown = {brief: judge.shown(brief) for brief in briefs}
        texts = (text for b in self._shown.values() for text in (b.standard, b.response, b.question, b.criteria))
        self._readability = Readability(judge.model, texts)

    def shown(self, brief: JudgeRequest) -> JudgeRequest:
        shown = self._shown[brief]
        # Beside a reference, the question is only background: one that cannot be read is left out.
        if brief.topic in ("adherence", "similarity") and self._readability.unreadable(shown.question):
            return replace(shown, question="")
        return shown

    def obstacle(self, brief: JudgeRequest) -> str | None:
        shown = self.shown(brief)
        obstacle = self._readability.unreadable(shown.standard, shown.response, shown.question, shown.criteria)
        # What is shown has lost its accents, so the user's own spelling is quoted if it can be.
        return obstacle and (self._readability.unreadable(brief.standard, brief.response) or obstacle)

    def obstacle_to_passing(self, brief: JudgeRequest) -> str | None:
        shown = self._shown[brief]
        return self._readability.unreadable_difference(shown.standard, shown.response)
