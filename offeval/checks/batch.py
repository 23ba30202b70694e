"""Gives each check all of a batch's work of its kind, and puts the results back together, case by case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from offeval.answers.reasoning import split_reasoning
from offeval.checks.base import Task, with_settler
from offeval.core.batching import for_each_of, in_groups
from offeval.core.cases import Case
from offeval.core.errors import SetupError
from offeval.core.expectations import (
    Adherence,
    Combined,
    ContextAdherence,
    Custom,
    Expectation,
    InstructionAdherence,
    Leaf,
    Similarity,
    TextRule,
    Voted,
)
from offeval.core.results import CaseResult, CheckResult, Status
from offeval.models.catalog import Role
from offeval.models.selection import Models

MAX_TEXT_CHARACTERS = 200_000

# Checks are imported where they are first needed, so that a run waits only for the libraries that it uses.


def require_models(case: Case, models: Models, *, load_code: bool = True) -> None:
    """Raises SetupError if the case could not be scored for want of a model or an evaluator. It loads no model."""
    for leaf in case.leaves:
        missing: Role | None = None
        try:
            if isinstance(leaf, Custom):
                from offeval.checks.custom import find_evaluator, registered_as

                (find_evaluator if load_code else registered_as)(leaf.evaluator, models.settings)
            elif isinstance(leaf, Similarity) and leaf.mode != "llm":
                if not models.embedder(leaf.embedder) and (leaf.mode == "embedding" or not models.judge(leaf.judge)):
                    missing = "embedder"
            elif isinstance(leaf, Similarity | Voted):
                if needs_judge(leaf, models) and not models.judge(leaf.judge):
                    missing = "judge"
                elif needs_verifier(leaf, models) and not models.verifier():
                    missing = "verifier"
        except SetupError as error:
            is_own = any(getattr(leaf, field, None) for field in ("evaluator", "judge", "embedder"))
            raise SetupError(f"{case.place}: {error}" if is_own else str(error)) from error
        if missing:
            raise SetupError(models.missing(missing))


def needs_judge(leaf: Similarity | Voted, models: Models) -> bool:
    return not (isinstance(leaf, Adherence) and models.settings.fast) or leaf.has_own_demands


def needs_verifier(leaf: Similarity | Voted, models: Models) -> bool:
    """Whether adherence rests on its findings. A chat judge votes unaided."""
    if not isinstance(leaf, Adherence):
        return False
    return not needs_judge(leaf, models) or bool((judge := models.judge(leaf.judge)) and judge.adapter)


def check_cases(cases: Sequence[Case], models: Models) -> list[CaseResult]:
    def check_kind(kind: type | None, tasks: list[Task[Any]]) -> Sequence[CheckResult]:
        if kind is None:
            results = [result for result in map(settled, tasks) if result is not None]
            return list(map(with_settler, results)) if models.settings.fast else results
        if kind is Similarity:
            from offeval.checks.similarity import check_similarity

            return check_similarity(tasks, models)
        if kind is Adherence:
            from offeval.checks.adherence import check_adherence

            return check_adherence(tasks, models)
        if issubclass(kind, Voted):
            from offeval.checks.voted import check_by_panel

            return check_by_panel(tasks, models)
        if kind is Custom:
            from offeval.checks.custom import check_custom

            return check_custom(tasks, models.settings)
        from offeval.checks.rules.regex import check_rules

        return check_rules(tasks)

    def check(tasks: list[Task[Leaf]]) -> list[CheckResult]:
        return in_groups(tasks, _kind, check_kind)

    answered = list(map(without_reasoning, cases))
    checked = for_each_of([[Task(case, leaf) for leaf in case.leaves] for case in answered], check)
    return [
        CaseResult.of(case, [_assemble(expectation, results) for expectation in case.expectations])
        for case, results in zip(answered, map(iter, checked), strict=True)
    ]


def without_reasoning(case: Case) -> Case:
    """Every check sees the answer alone."""
    answer, reasoning = split_reasoning(case.response or "")
    return case if case.response in (None, answer) else replace(case, response=answer, reasoning=reasoning)


def _kind(task: Task[Leaf]) -> Any:
    return type(task.expectation) if settled(task) is None else None


def settled(task: Task[Leaf]) -> CheckResult | None:
    """The result of a task that no check needs to see."""
    case, expectation = task.case, task.expectation
    if case.problem:
        return task.error(case.problem)
    if case.response is None:
        return task.error(f"{case.place}: has no response. Add one, or remove the case.")
    if case.is_cut_short and not (case.response and isinstance(expectation, TextRule)):
        return task.cut_short()
    if case.reasoning and not case.response:
        return task.verdict(False, 0.0, "The response has reasoning, but no answer.", details={"kind": "refusal"})
    if not isinstance(expectation, Similarity | Voted):
        return None
    references = task.references
    if hasattr(expectation, "references") and not references:
        return task.error(f"{case.place}: the reference is empty, so there is nothing to compare with. Add one.")
    texts = [case.response, *references, *getattr(expectation, "context", ())]
    if isinstance(expectation, Voted) or expectation.mode == "auto":
        texts += [message.content for message in case.prompt]
    if max(map(len, texts)) > MAX_TEXT_CHARACTERS:
        return task.error(f"{case.place}: has a text of over {MAX_TEXT_CHARACTERS:,} characters. Split the case.")
    if isinstance(expectation, ContextAdherence | InstructionAdherence):
        from offeval.checks.grounding import LACKS, brief_for

        if not brief_for(Task(case, expectation)).standard.strip():
            return task.error(f"{case.place}: has no {LACKS[expectation.type]}.")
    if not case.response.strip(" \t\r\n\u00a0\u200b\ufeff") or case.response.isspace():
        return task.verdict(False, 0.0, "The response is empty.", details={"kind": "refusal"})
    return None


def _assemble(expectation: Expectation, results: Iterator[CheckResult]) -> CheckResult:
    if not isinstance(expectation, Combined):
        return next(results)
    children = tuple(_assemble(child, results) for child in expectation.expectations)
    scores = [child.score for child in children if child.score is not None]
    passes = sum(child.passed for child in children)
    every = expectation.operator == "and"
    status: Status = "pass" if passes >= (len(children) if every else 1) else "fail"
    score: float | None = None
    if len(scores) < len(children):
        status = "error"
    else:
        score = fmean(scores) if every else max(scores)
    reason = f"{passes} of {len(children)} expectations passed, and {'all' if every else 'one'} must."
    causes = [child.reason for child in children if child.status == status != "pass"]
    reason = " ".join(dict.fromkeys(causes if status == "error" else [reason, *causes]))
    return CheckResult(Combined.type, status, score, reason, checks=children)
