"""Similarity: the cosine of the embeddings, guarded against contradiction; or the judge's rating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from offeval.backends.generation import Failure
from offeval.batching import for_each_of, in_groups
from offeval.checks.blindness import Blindness
from offeval.checks.task import Task, best_of
from offeval.expectations import Similarity
from offeval.matching.outcome import reaches
from offeval.results import CheckResult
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
    texts = list(dict.fromkeys(text for task in tasks for text in (task.response, *task.references)))
    embeddings = dict(zip(texts, embedder.embed(texts), strict=True))
    blindness = Blindness(embedder, texts)

    def candidate(task: Task[Similarity], reference: str) -> _Candidate:
        ours, theirs = embeddings[reference], embeddings[task.response]
        return _Candidate(task, reference, _cosine_result(task, reference, ours, theirs, embedder.name, blindness))

    def guard(is_guarded: bool, candidates: list[_Candidate]) -> list[CheckResult]:
        return _guarded(candidates, embedder, toolkit) if is_guarded else [each.result for each in candidates]

    def settle(candidates: list[_Candidate]) -> list[CheckResult]:
        return in_groups(candidates, lambda each: each.result.passed and each.task.expectation.mode == "auto", guard)

    def explain(is_wanted: bool, checked: list[tuple[Task[Similarity], CheckResult]]) -> list[CheckResult]:
        return _explained(checked, toolkit) if is_wanted else [result for _, result in checked]

    groups = [[candidate(task, reference) for reference in task.references] for task in tasks]
    best = list(zip(tasks, map(best_of, for_each_of(groups, settle)), strict=True))
    return in_groups(best, lambda each: _lacks_a_cause(*each), explain)


def _lacks_a_cause(task: Task[Similarity], result: CheckResult) -> bool:
    return result.status == "fail" and task.expectation.mode == "auto" and "kind" not in result.details


def _explained(failures: list[tuple[Task[Similarity], CheckResult]], toolkit: Toolkit) -> list[CheckResult]:
    from offeval.checks.causes import evident_causes, with_fault
    from offeval.checks.faults import Pair

    scored = [
        (Pair(result.reference or "", task.response, task.case.question or ""), result.score or 0)
        for task, result in failures
    ]
    faults = zip(failures, evident_causes(scored, toolkit.cache), strict=True)
    return [with_fault(result, fault) if fault else result for (_, result), fault in faults]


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
    details: dict[str, object] = {"mode": task.expectation.mode}
    if (parts := max(ours.parts, theirs.parts)) > 1:
        details["parts"] = parts
    reason = f"The cosine {'reaches' if passed else 'is below'} the threshold."
    return task.verdict(passed, cosine, reason, details=details, **evidence)


def _guarded(candidates: list[_Candidate], embedder: Embedder, toolkit: Toolkit) -> list[CheckResult]:
    """Cosine barely registers a negation or a changed number, so a would-be pass must not contradict its reference."""
    from offeval.checks.causes import with_fault
    from offeval.checks.contradiction import find_faults
    from offeval.checks.faults import Pair

    model = toolkit.entailment()
    if model is None:
        reason = f"{toolkit.missing('contradiction')} Or use `mode: embedding` for the cosine alone."
        return [each.error(f"The cosine passes, but it cannot see a contradiction. {reason}") for each in candidates]

    pairs = [Pair(each.reference, each.task.response, each.task.case.question or "") for each in candidates]
    blindness = Blindness(model, (text for pair in pairs for text in (pair.reference, pair.response)))
    results = []
    for each, fault in zip(candidates, find_faults(pairs, model, toolkit.aligner() or embedder), strict=True):
        texts = (each.reference, each.task.response)
        if obstacle := blindness.to_any(*texts) or blindness.to_difference(*texts):
            results.append(each.error(obstacle))
        elif fault:
            is_contradicted = fault.kind in ("contradiction", "wrong value")
            found = (
                "the contradiction check fails it" if is_contradicted else "the response does not state the reference"
            )
            reason = f"The cosine reaches the threshold, but {found}."
            results.append(with_fault(replace(each.result, status="fail", reason=reason), fault))
        else:
            results.append(replace(each.result, reason="The cosine reaches the threshold, with no contradiction."))
    return results
