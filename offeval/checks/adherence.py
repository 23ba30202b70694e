"""Adherence: with the reference as the answer key, does the response earn full credit?

The response is read and compared exactly where it can be (`answers`), the verifier finds what it does with each fact
(`verifier`), and the judge votes (`judging`). Under `--fast` the verifier's chance is the score.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from offeval.backends.generation import ModelError
from offeval.checks.base import Task, best_of, with_settler
from offeval.checks.findings import verified, with_fault
from offeval.checks.rules.base import reaches
from offeval.checks.voted import by_judge, voted
from offeval.core.batching import in_groups
from offeval.core.expectations import Adherence
from offeval.core.results import CheckResult
from offeval.judges.base import Judge
from offeval.judges.requests import JudgeRequest
from offeval.models.selection import Models
from offeval.text.relevance import recall
from offeval.verifier.findings import Findings
from offeval.verifier.reasons import FailureReason, failure_reason, likeliest_reason

Pair = tuple[Task[Adherence], str]
"""A task, and one of its references."""

_CLEAR_PASS = 0.9
"""A score that spares reading the other references."""


def check_adherence(tasks: Sequence[Task[Adherence]], models: Models) -> list[CheckResult]:
    check = partial(by_votes, models=models)

    def by_panel(group: Sequence[Task[Adherence]]) -> list[CheckResult]:
        return by_judge(group, Adherence.type, models, check, exam=check)

    if not models.settings.fast:
        return by_panel(tasks)

    def fast(needs_judge: bool, group: list[Task[Adherence]]) -> list[CheckResult]:
        if needs_judge:
            return by_panel(group)
        results = _best_reference(group, lambda pairs: _by_chance(pairs, models))
        # What the verifier cannot read, a judge that works without it may.
        unread = [
            at for at, result in enumerate(results) if result.status == "error" and _is_unaided(group[at], models)
        ]
        for at, result in zip(unread, by_panel([group[at] for at in unread]), strict=True):
            results[at] = result
        return results

    return list(map(with_settler, in_groups(tasks, lambda task: task.expectation.has_own_demands, fast)))


def by_votes(judge: Judge, tasks: Sequence[Task[Adherence]], models: Models) -> list[CheckResult]:
    if not judge.can_relax and any(task.expectation.criteria for task in tasks):
        models.notice(f"{judge.model.name} can apply `criteria` only as a further requirement, never to accept more.")

    def check(pairs: Sequence[Pair]) -> list[CheckResult]:
        found = _findings(pairs, models)
        asked = {
            at: (task, _brief(task, reference, own if judge.uses_findings and isinstance(own, Findings) else None))
            for at, ((task, reference), own) in enumerate(zip(pairs, found, strict=True))
            if isinstance(own, Findings) or not judge.uses_findings
        }
        results = dict(zip(asked, voted(judge, list(asked.values())), strict=True))
        return [
            _explained(results[at], task.expectation, own, decided=judge.uses_findings)
            if isinstance(own, Findings)
            else results[at]
            if at in results
            else task.error(own.reason)
            for at, ((task, _), own) in enumerate(zip(pairs, found, strict=True))
        ]

    return _best_reference(tasks, check)


def _best_reference(
    tasks: Sequence[Task[Adherence]], check: Callable[[Sequence[Pair]], list[CheckResult]]
) -> list[CheckResult]:
    """Tries each task's references, the likeliest first, until one clearly passes."""
    waiting = [sorted(task.references, key=lambda reference: -recall(reference, task.response)) for task in tasks]
    results: list[list[CheckResult]] = [[] for _ in tasks]
    while current := [at for at, references in enumerate(waiting) if references]:
        pairs = [(tasks[at], waiting[at].pop(0)) for at in current]
        for at, (_, reference), result in zip(current, pairs, check(pairs), strict=True):
            results[at].append(replace(result, reference=reference))
            if result.passed and (result.score or 0) >= (1 if result.votes else _CLEAR_PASS):
                waiting[at].clear()
    return list(map(best_of, results))


def _findings(pairs: Sequence[Pair], models: Models) -> list[Findings | ModelError]:
    verifier = models.verifier()
    return verified(pairs, verifier) if verifier else [ModelError(models.missing("verifier"))] * len(pairs)


def _by_chance(pairs: Sequence[Pair], models: Models) -> list[CheckResult]:
    def result(task: Task[Adherence], findings: Findings | ModelError) -> CheckResult:
        if isinstance(findings, ModelError):
            return task.error(findings.reason)
        passed = reaches(findings.chance, task.expectation.threshold)
        reason = f"The verifier puts the chance that the response is right at {int(100 * findings.chance)}%."
        reason = "The answers were compared exactly." if findings.comparison.is_settled else reason
        return _explained(task.verdict(passed, findings.chance, reason), task.expectation, findings, decided=True)

    return [result(task, findings) for (task, _), findings in zip(pairs, _findings(pairs, models), strict=True)]


def _brief(task: Task[Adherence], reference: str, findings: Findings | None) -> JudgeRequest:
    expectation = task.expectation
    if expectation.facts:
        reference = "\n".join(f"{fact.text}{' (optional)' * bool(fact.optional)}" for fact in expectation.facts)
    criteria = expectation.criteria or ""
    return JudgeRequest(
        "adherence", task.response, reference, task.case.conversation, criteria, expectation.strict, findings
    )


def _explained(result: CheckResult, expectation: Adherence, findings: Findings, *, decided: bool) -> CheckResult:
    """`decided` says that the verdict rests on the findings. Otherwise they may show no cause, and none is guessed."""
    if result.status == "error":
        return result
    details = {**result.details, **findings.details()} | ({"chance": findings.chance} if decided else {})
    result = replace(result, details=details)
    if result.passed:
        return result
    fault = (
        failure_reason(findings)
        or _unmet_demand(expectation, findings)
        or (likeliest_reason(findings) if decided else None)
    )
    return with_fault(result, fault) if fault else result


def _unmet_demand(expectation: Adherence, findings: Findings) -> FailureReason | None:
    """Every key fact is there, so what the user asked for besides is what failed."""
    if expectation.criteria:
        return FailureReason("unmet criteria", expectation.criteria)
    if expectation.strict:
        reference = " ".join(fact.text for fact in findings.facts)
        return FailureReason(
            "added fact", given=min((s.text for s in findings.statements), key=lambda s: recall(s, reference))
        )
    return None


def _is_unaided(task: Task[Adherence], models: Models) -> bool:
    judge = models.judge(task.expectation.judge)
    return judge is not None and judge.adapter is None
