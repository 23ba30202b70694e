"""Similarity as the judge alone rates it."""

from collections.abc import Sequence
from functools import partial

from offeval.backends.generation import Failure
from offeval.checks.adherence import by_votes
from offeval.checks.briefing import Briefing
from offeval.checks.panel import by_judge
from offeval.checks.task import Task, best_of
from offeval.expectations import Similarity
from offeval.judging.briefs import Brief
from offeval.judging.hearing import Rating
from offeval.judging.judges import Judge
from offeval.matching.outcome import reaches
from offeval.results import CheckResult
from offeval.toolkit.toolkit import Toolkit


def check_by_rating(tasks: Sequence[Task[Similarity]], toolkit: Toolkit) -> list[CheckResult]:
    if any(task.expectation.mode == "auto" for task in tasks):
        toolkit.notice(f"The judge rates similarity. {toolkit.missing('embedder')}")
    return by_judge(tasks, "adherence", toolkit, _check, exam=partial(by_votes, toolkit=toolkit))


def _check(judge: Judge, tasks: list[Task[Similarity]]) -> list[CheckResult]:
    groups = [
        [Brief("similarity", task.response, reference, task.case.question or "") for reference in task.references]
        for task in tasks
    ]
    briefs = [brief for group in groups for brief in group]
    briefing = Briefing(judge, briefs)
    legible = [brief for brief in briefs if not briefing.obstacle(brief)]
    ratings = dict(zip(legible, judge.rate([briefing.shown(brief) for brief in legible]), strict=True))

    def result(task: Task[Similarity], brief: Brief) -> CheckResult:
        rating = ratings.get(brief) or Failure(briefing.obstacle(brief) or "")
        if isinstance(rating, Failure):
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
