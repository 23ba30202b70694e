"""Gives each check all of a batch's work of its kind, and puts the results back together, case by case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from offeval.answers.reasoning import split_reasoning
from offeval.checks.base import Check, Task, checks_of, with_settled_by
from offeval.core.batching import for_each_of, in_groups
from offeval.core.cases import Case
from offeval.core.errors import SetupError
from offeval.core.expectations import Combined, Expectation
from offeval.core.results import CaseResult, CheckResult, Status
from offeval.models.selection import Models


def prepare_checks(case: Case, models: Models, *, load_code: bool = True) -> None:
    """Raises SetupError if the case could not be scored for want of a model or an evaluator. It loads no model."""
    for check in checks_of(case):
        try:
            check.prepare(models, load_code=load_code)
        except SetupError as error:
            if any(getattr(check, choice, None) for choice in ("evaluator", "judge", "embedder")):
                raise SetupError(f"{case.place}: {error}") from error
            raise


def check_cases(cases: Sequence[Case], models: Models) -> list[CaseResult]:
    def score(tasks: list[Task[Check]]) -> list[CheckResult]:
        known = list(map(settled, tasks))
        if models.settings.fast:
            known = [None if result is None else with_settled_by(result) for result in known]
        waiting = [task for task, result in zip(tasks, known, strict=True) if result is None]
        scored = iter(in_groups(waiting, lambda task: task.check.type, lambda _, own: own[0].check.score(own, models)))
        return [next(scored) if result is None else result for result in known]

    answered = list(map(_without_reasoning, cases))
    checked = for_each_of([[Task(case, check) for check in checks_of(case)] for case in answered], score)
    return [
        CaseResult.of(case, [_assemble(expectation, results) for expectation in case.expectations])
        for case, results in zip(answered, map(iter, checked), strict=True)
    ]


def settled(task: Task[Check]) -> CheckResult | None:
    """The result of a task that takes no scoring."""
    if task.case.problem:
        return task.error(task.case.problem)
    if task.case.response is None:
        return task.error(f"{task.case.place}: has no response. Add one, or remove the case.")
    return task.check.settle(task)


def _without_reasoning(case: Case) -> Case:
    """Every check sees the answer alone."""
    answer, reasoning = split_reasoning(case.response or "")
    return case if case.response in (None, answer) else replace(case, response=answer, reasoning=reasoning)


def _assemble(expectation: Expectation, results: Iterator[CheckResult]) -> CheckResult:
    if not isinstance(expectation, Combined):
        return next(results)
    return combine(expectation, tuple(_assemble(child, results) for child in expectation.expectations))


def combine(expectation: Combined, children: tuple[CheckResult, ...]) -> CheckResult:
    scores = [child.score for child in children if child.score is not None]
    passes = sum(child.passed for child in children)
    every = expectation.operator == "and"
    status: Status = "pass" if passes >= (len(children) if every else 1) else "fail"
    score: float | None = None
    if len(scores) < len(children):
        status = "error"
    else:
        score = fmean(scores) if every else max(scores)
    count = f"{passes} of {len(children)} expectations passed, and {'all' if every else 'one'} must."
    causes = [child.reason for child in children if child.status == status != "pass"]
    summary = " ".join(dict.fromkeys(causes if status == "error" else [count, *causes]))
    return CheckResult(Combined.type, status, score, summary, checks=children)
