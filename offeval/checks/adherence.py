"""`adherence`: with the reference as the answer key, does the response earn full credit?

The response is read and compared exactly where it can be (`answers`), the verifier finds what it does with each fact
(`verifier`), and the judge votes (`judges`). Under `--fast` the verifier's chance is the score.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from offeval.answers.comparison import compare
from offeval.backends.generation import ModelError
from offeval.checks.base import ReferenceCheck, Task, best_of, key, with_settled_by
from offeval.checks.voted import Voted, voted
from offeval.core.batching import in_groups
from offeval.core.errors import SetupError
from offeval.core.expectations import GivenFact, Reference
from offeval.core.results import CheckResult, reaches
from offeval.core.settings import Settings
from offeval.judges.base import Judge
from offeval.judges.requests import JudgeRequest
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.selection import Models
from offeval.text.relevance import recall
from offeval.verifier.findings import Findings
from offeval.verifier.reasons import FailureReason, failure_reason, likeliest_reason

_CLEAR_PASS = 0.9
"""A chance that spares reading the other references."""


@dataclass(frozen=True, kw_only=True)
class Adherence(Voted, ReferenceCheck):
    """With the reference as the answer key, the response earns full credit."""

    type = asks = "adherence"
    references: tuple[str, ...] = key((), name="value", help="A reference, or a list of acceptable ones.")
    facts: tuple[GivenFact, ...] = key((), help="In place of `value`: the reference as a list of facts.")
    criteria: str | None = key(None, may_be_blank=False, help="Your own definition of equivalent.")
    strict: bool = key(False, help="Nothing may be added to the reference either.")

    @classmethod
    def score(cls, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        by_votes = super().score
        if not models.settings.fast:
            return by_votes(tasks, models)

        def fast(needs_judge: bool, group: list[Task[Self]]) -> list[CheckResult]:
            if needs_judge:
                return by_votes(group, models)
            results = _by_best_reference(group, lambda own: _by_chance(own, models))
            errors = (at for at, result in enumerate(results) if result.status == "error")
            unread = [at for at in errors if group[at].check._unaided_judge(models)]
            for at, result in zip(unread, by_votes([group[at] for at in unread], models), strict=True):
                results[at] = result
            return results

        return list(map(with_settled_by, in_groups(tasks, lambda task: task.check.has_own_demands, fast)))

    @classmethod
    def score_by(cls, judge: Judge, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        if not judge.can_relax and any(task.check.criteria for task in tasks):
            models.notice(
                f"{judge.model.name} can apply `criteria` only as a further requirement, never to accept more."
            )
        return _by_best_reference(tasks, lambda own: _by_votes(judge, own, models))

    def request(self, task: Task[Self]) -> JudgeRequest:
        """For the first of its references."""
        facts = "\n".join(f"{fact.text}{' (optional)' * bool(fact.optional)}" for fact in self.facts)
        texts = (task.response, facts or task.references[0], task.case.conversation, self.criteria or "")
        return JudgeRequest(self.asks, *texts, self.strict)

    @property
    def has_own_demands(self) -> bool:
        """Only a judge can apply them."""
        return self.strict or bool(self.criteria)

    def models_needed(self, models: Models) -> dict[Role, CachedModel | None]:
        if models.settings.fast and not self.has_own_demands:
            stand_in = self._unaided_judge(models)
            return {"verifier": models.verifier(), "judge": stand_in} if stand_in else {"verifier": models.verifier()}
        judge = models.judge(self.judge)
        is_aided = judge and judge.adapter  # a chat judge votes without the findings
        return {"judge": judge, "verifier": models.verifier()} if is_aided else {"judge": judge}

    def _unaided_judge(self, models: Models) -> CachedModel | None:
        """Under `--fast`, it is asked about what the verifier cannot read."""
        with contextlib.suppress(SetupError):
            judge = models.judge(self.judge)
            return None if judge is None or judge.adapter else judge
        return None

    @classmethod
    def validate(cls, given: Mapping[str, Any]) -> None:
        if "references" not in given and "facts" not in given:
            raise ValueError("adherence needs `value` or `facts`.")
        if "references" in given and "facts" in given:
            raise ValueError("adherence has both `value` and `facts`. Keep one.")

    @classmethod
    def build(cls, settings: Settings, **given: Any) -> Self:
        check = super().build(settings, **given)
        return check.with_reference(Reference.of_facts(check.facts)) if check.facts else check

    def with_reference(self, reference: Reference) -> Self:
        return replace(self, references=reference.texts, facts=reference.facts)

    @classmethod
    def for_exam(cls, given: str) -> Self:
        return cls(references=(given,))


Tasks = Sequence[Task[Adherence]]


def _by_best_reference(tasks: Tasks, score: Callable[[Tasks], list[CheckResult]]) -> list[CheckResult]:
    """Gives `score` each task with one reference at a time, the likeliest first, until one clearly passes."""
    waiting = [sorted(task.references, key=lambda reference: -recall(reference, task.response)) for task in tasks]
    results: list[list[CheckResult]] = [[] for _ in tasks]
    while current := [at for at, references in enumerate(waiting) if references]:
        narrowed = [Task(tasks[at].case, replace(tasks[at].check, references=(waiting[at].pop(0),))) for at in current]
        for at, result in zip(current, score(narrowed), strict=True):
            results[at].append(result)
            if result.passed and (result.score or 0) >= (1 if result.votes else _CLEAR_PASS):
                waiting[at].clear()
    return list(map(best_of, results))


def _findings(tasks: Tasks, models: Models) -> list[Findings | ModelError]:
    verifier = models.verifier()
    if verifier is None:
        return [ModelError(models.missing("verifier"))] * len(tasks)
    return verifier.verify_readable(
        [compare(task.case.conversation, task.check.facts or task.references[0], task.response) for task in tasks]
    )


def _by_votes(judge: Judge, tasks: Tasks, models: Models) -> list[CheckResult]:
    found = _findings(tasks, models)
    requests = {}
    for at, (task, findings) in enumerate(zip(tasks, found, strict=True)):
        if not judge.uses_findings:
            requests[at] = task.check.request(task)
        elif isinstance(findings, Findings):
            requests[at] = replace(task.check.request(task), findings=findings)
    results = dict(zip(requests, voted(judge, [(tasks[at], request) for at, request in requests.items()]), strict=True))

    def result(at: int, findings: Findings | ModelError) -> CheckResult:
        if isinstance(findings, ModelError):
            return results[at] if at in results else tasks[at].error(findings.reason)
        return _explained(results[at], tasks[at].check, findings, decided=judge.uses_findings)

    return [result(at, findings) for at, findings in enumerate(found)]


def _by_chance(tasks: Tasks, models: Models) -> list[CheckResult]:
    def result(task: Task[Adherence], findings: Findings | ModelError) -> CheckResult:
        if isinstance(findings, ModelError):
            return task.error(findings.reason)
        passed = reaches(findings.chance, task.check.threshold)
        summary = f"The verifier puts the chance that the response is right at {int(100 * findings.chance)}%."
        summary = "The answers were compared exactly." if findings.comparison.is_settled else summary
        verdict = task.verdict(passed, findings.chance, summary, model=verifier.name if verifier else None)
        return _explained(verdict, task.check, findings, decided=True)

    verifier = models.verifier()
    return list(map(result, tasks, _findings(tasks, models)))


def _explained(result: CheckResult, check: Adherence, findings: Findings, *, decided: bool) -> CheckResult:
    """`decided` says that the verdict rests on the findings. Otherwise they may show no cause, and none is guessed."""
    if result.status == "error":
        return result
    result = result.with_details(findings.details())
    if decided:
        result = result.with_details({"chance": findings.chance})
    if result.passed:
        return result
    reason = failure_reason(findings) or _unmet_demand(check, findings)
    if reason is None and decided:
        reason = likeliest_reason(findings)
    return reason.added_to(result) if reason else result


def _unmet_demand(check: Adherence, findings: Findings) -> FailureReason | None:
    """Every key fact is there, so what the user asked for besides is what failed."""
    if check.criteria:
        return FailureReason("unmet criteria", check.criteria)
    if check.strict:
        reference = " ".join(fact.text for fact in findings.facts)
        statements = (statement.text for statement in findings.statements)
        return FailureReason("added fact", given=min(statements, key=lambda text: recall(text, reference)))
    return None
