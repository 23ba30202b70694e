"""Similarity as the judge alone rates it."""

from collections.abc import Sequence
from functools import partial

from offeval.backends.generation import ModelError
from offeval.checks.adherence import by_votes
from offeval.checks.base import Task, best_of
from offeval.checks.rules.base import reaches
from offeval.checks.voted import Briefing, by_judge
from offeval.core.expectations import Similarity
from offeval.core.results import CheckResult
from offeval.judges.base import Judge
from offeval.judges.requests import JudgeRequest
from offeval.judges.votes import Rating
from offeval.models.selection import Models


def check_by_rating(tasks: Sequence[Task[Similarity]], models: Models) -> list[CheckResult]:
    if any(task.expectation.mode == "auto" for task in tasks):
        models.notice(f"The judge rates similarity. {models.missing('embedder')}")
    return by_judge(tasks, "adherence", models, _check, exam=partial(by_votes, models=models))


def _check(judge: Judge, tasks: list[Task[Similarity]]) -> list[CheckResult]:
    groups = [
        [
            JudgeRequest("similarity", task.response, reference, task.case.question or "")
            for reference in task.references
        ]
        for task in tasks
    ]
    briefs = [brief for group in groups for brief in group]
    briefing = Briefing(judge, briefs)
    legible = [brief for brief in briefs if not briefing.obstacle(brief)]
    ratings = dict(zip(legible, judge.rate([briefing.shown(brief) for brief in legible]), strict=True))

    def result(task: Task[Similarity], brief: JudgeRequest) -> CheckResult:
        rating = ratings.get(brief) or ModelError(briefing.obstacle(brief) or "")
        if isinstance(rating, ModelError):
            return task.error(rating.reason, reference=brief.standard)
        passed = reaches(rating.value, task.expectation.threshold)
        if passed and (obstacle := briefing.obstacle_to_passing(brief)):
            return task.error(obstacle, reference=brief.standard)
        details = {"mode": "llm"} | ({"parts": rating.parts} if rating.parts > 1 else {})
        return task.verdict(
            passed, rating.value, _reason(task, rating, passed), reference=brief.standard, details=details
        )

    return [best_of([result(task, brief) for brief in group]) for task, group in zip(tasks, groups, strict=True)]


def _reason(task: Task[Similarity], rating: Rating, passed: bool) -> str:
    reason = f"The judge's rating {'reaches' if passed else 'is below'} the threshold."
    if task.expectation.mode == "auto":
        reason = f"No embedder is available, so mode llm was used. {reason}"
    if rating.explanation:
        return f"{reason} {rating.explanation}"
    if rating.parts > 1 and not passed:
        return f'{reason} It doubts most: "{rating.part.standard}" beside "{rating.part.response}"'
    return reason
