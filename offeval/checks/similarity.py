"""Similarity: the cosine of the embeddings, guarded against contradiction; or the judge's rating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from offeval.answers.statements import plain_text
from offeval.backends.generation import ModelError
from offeval.checks.base import Task, best_of
from offeval.checks.readability import Readability
from offeval.checks.rules.base import reaches
from offeval.core.batching import for_each_of, in_groups
from offeval.core.expectations import Similarity
from offeval.core.results import CheckResult, Status
from offeval.models.encoders import Embedder, Embedding
from offeval.models.selection import Models

# float32 cannot tell a cosine from 1 more finely than this, and identical texts should score exactly 1.
_DECIMALS = 6


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A response beside one of its references."""

    task: Task[Similarity]
    reference: str
    result: CheckResult

    def error(self, reason: str) -> CheckResult:
        return self.task.error(reason, model=self.result.model, reference=self.reference)


def check_similarity(tasks: Sequence[Task[Similarity]], models: Models) -> list[CheckResult]:
    named = cache(models.embedder)

    def embedder_for(task: Task[Similarity]) -> Embedder | None:
        return None if task.expectation.mode == "llm" else named(task.expectation.embedder)

    def check(embedder: Embedder | None, group: list[Task[Similarity]]) -> list[CheckResult]:
        if embedder:
            return _by_embedding(group, embedder, models)
        from offeval.checks.rating import check_by_rating

        return check_by_rating(group, models)

    return in_groups(tasks, embedder_for, check)


def _by_embedding(tasks: Sequence[Task[Similarity]], embedder: Embedder, models: Models) -> list[CheckResult]:
    texts = list(dict.fromkeys(_as_read(t, task) for task in tasks for t in (task.response, *task.references)))
    embeddings = dict(zip(texts, embedder.embed(texts), strict=True))
    readability = Readability(embedder, texts)

    def candidate(task: Task[Similarity], reference: str) -> _Candidate:
        ours, theirs = (embeddings[_as_read(text, task)] for text in (reference, task.response))
        return _Candidate(task, reference, _cosine_result(task, reference, ours, theirs, embedder.name, readability))

    def guard(is_guarded: bool, candidates: list[_Candidate]) -> list[CheckResult]:
        return _guarded(candidates, models) if is_guarded else [each.result for each in candidates]

    def settle(candidates: list[_Candidate]) -> list[CheckResult]:
        return in_groups(candidates, lambda each: each.result.passed and each.task.expectation.mode == "auto", guard)

    groups = [[candidate(task, reference) for reference in task.references] for task in tasks]
    return list(map(best_of, for_each_of(groups, settle)))


def _as_read(text: str, task: Task[Similarity]) -> str:
    """`embedding` is the plain cosine that other tools give."""
    return plain_text(text) if task.expectation.mode == "auto" else text


def _cosine_result(
    task: Task[Similarity],
    reference: str,
    ours: Embedding | ModelError,
    theirs: Embedding | ModelError,
    model: str,
    readability: Readability,
) -> CheckResult:
    evidence = {"model": model, "reference": reference}
    if isinstance(ours, ModelError):
        return task.error(ours.reason, **evidence)
    if isinstance(theirs, ModelError):
        return task.error(theirs.reason, **evidence)
    if ours.vector.shape != theirs.vector.shape:
        return task.error("The embedder's vectors have changed in size. Run again with --no-cache.", **evidence)
    cosine = min(1.0, max(0.0, round(float(ours.vector.dot(theirs.vector)), _DECIMALS)))
    cosine = 1.0 if reference == task.response else cosine
    passed = reaches(cosine, task.expectation.threshold)
    if obstacle := readability.unreadable(reference, task.response) or (
        passed and readability.unreadable_difference(reference, task.response)
    ):
        return task.error(obstacle, **evidence)
    details: dict[str, object] = {"mode": task.expectation.mode, "cosine": cosine}
    if (parts := max(ours.parts, theirs.parts)) > 1:
        details["parts"] = parts
    reason = f"The cosine {'reaches' if passed else 'is below'} the threshold."
    return task.verdict(passed, cosine, reason, details=details, **evidence)


def _guarded(candidates: list[_Candidate], models: Models) -> list[CheckResult]:
    """Cosine barely registers a negation or a changed number, so the verifier reads each would-be pass."""
    from offeval.checks.findings import verified, with_fault
    from offeval.verifier.reasons import failure_reason

    verifier = models.verifier()
    if verifier is None:
        reason = f"{models.missing('verifier')} Or use `mode: embedding` for the cosine alone."
        return [each.error(f"The cosine passes, but it cannot see a contradiction. {reason}") for each in candidates]

    results = []
    for each, found in zip(candidates, verified([(c.task, c.reference) for c in candidates], verifier), strict=True):
        if isinstance(found, ModelError):
            results.append(each.error(found.reason))
            continue
        result = replace(each.result, details={**each.result.details, **found.details(), "chance": found.chance})
        if fault := failure_reason(found):
            reason = f"The cosine is {result.score:.2f}, but the verifier finds a fault, which scores 0."
            status: Status = "pass" if reaches(0, each.task.expectation.threshold) else "fail"
            results.append(with_fault(replace(result, status=status, score=0.0, reason=reason), fault))
        else:
            results.append(replace(result, reason="The cosine reaches the threshold, with no contradiction."))
    return results
