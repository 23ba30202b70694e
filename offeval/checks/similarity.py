"""Similarity: the cosine of the embeddings, guarded against contradiction; or the judge's rating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from offeval.answers.statements import plain_text
from offeval.backends.generation import Failure
from offeval.batching import for_each_of, in_groups
from offeval.checks.blindness import Blindness
from offeval.checks.task import Task, best_of
from offeval.expectations import Similarity
from offeval.matching.outcome import reaches
from offeval.results import CheckResult, Status
from offeval.toolkit.encoders import Embedder, Embedding
from offeval.toolkit.toolkit import Toolkit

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


def check_similarity(tasks: Sequence[Task[Similarity]], toolkit: Toolkit) -> list[CheckResult]:
    named = cache(toolkit.embedder)

    def embedder_for(task: Task[Similarity]) -> Embedder | None:
        return None if task.expectation.mode == "llm" else named(task.expectation.embedder)

    def check(embedder: Embedder | None, group: list[Task[Similarity]]) -> list[CheckResult]:
        if embedder:
            return _by_embedding(group, embedder, toolkit)
        from offeval.checks.rating import check_by_rating

        return check_by_rating(group, toolkit)

    return in_groups(tasks, embedder_for, check)


def _by_embedding(tasks: Sequence[Task[Similarity]], embedder: Embedder, toolkit: Toolkit) -> list[CheckResult]:
    texts = list(dict.fromkeys(_as_read(t, task) for task in tasks for t in (task.response, *task.references)))
    embeddings = dict(zip(texts, embedder.embed(texts), strict=True))
    blindness = Blindness(embedder, texts)

    def candidate(task: Task[Similarity], reference: str) -> _Candidate:
        ours, theirs = (embeddings[_as_read(text, task)] for text in (reference, task.response))
        return _Candidate(task, reference, _cosine_result(task, reference, ours, theirs, embedder.name, blindness))

    def guard(is_guarded: bool, candidates: list[_Candidate]) -> list[CheckResult]:
        return _guarded(candidates, toolkit) if is_guarded else [each.result for each in candidates]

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
    ours: Embedding | Failure,
    theirs: Embedding | Failure,
    model: str,
    blindness: Blindness,
) -> CheckResult:
    evidence = {"model": model, "reference": reference}
    if isinstance(ours, Failure):
        return task.error(ours.reason, **evidence)
    if isinstance(theirs, Failure):
        return task.error(theirs.reason, **evidence)
    if ours.vector.shape != theirs.vector.shape:
        return task.error("The embedder's vectors have changed in size. Run again with --no-cache.", **evidence)
    cosine = min(1.0, max(0.0, round(float(ours.vector.dot(theirs.vector)), _DECIMALS)))
    cosine = 1.0 if reference == task.response else cosine
    passed = reaches(cosine, task.expectation.threshold)
    if obstacle := blindness.to_any(reference, task.response) or (
        passed and blindness.to_difference(reference, task.response)
    ):
        return task.error(obstacle, **evidence)
    details: dict[str, object] = {"mode": task.expectation.mode, "cosine": cosine}
    if (parts := max(ours.parts, theirs.parts)) > 1:
        details["parts"] = parts
    reason = f"The cosine {'reaches' if passed else 'is below'} the threshold."
    return task.verdict(passed, cosine, reason, details=details, **evidence)


def _guarded(candidates: list[_Candidate], toolkit: Toolkit) -> list[CheckResult]:
    """Cosine barely registers a negation or a changed number, so the verifier reads each would-be pass."""
    from offeval.checks.verifying import verified, with_fault
    from offeval.verifier.faults import fault_of

    verifier = toolkit.verifier()
    if verifier is None:
        reason = f"{toolkit.missing('verifier')} Or use `mode: embedding` for the cosine alone."
        return [each.error(f"The cosine passes, but it cannot see a contradiction. {reason}") for each in candidates]

    results = []
    for each, found in zip(candidates, verified([(c.task, c.reference) for c in candidates], verifier), strict=True):
        if isinstance(found, Failure):
            results.append(each.error(found.reason))
            continue
        result = replace(each.result, details={**each.result.details, **found.details(), "chance": found.chance})
        if fault := fault_of(found):
            reason = f"The cosine is {result.score:.2f}, but the verifier finds a fault, which scores 0."
            status: Status = "pass" if reaches(0, each.task.expectation.threshold) else "fail"
            results.append(with_fault(replace(result, status=status, score=0.0, reason=reason), fault))
        else:
            results.append(replace(result, reason="The cosine reaches the threshold, with no contradiction."))
    return results
