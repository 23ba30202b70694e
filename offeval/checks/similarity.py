"""`similarity`: the cosine of the embeddings, with the verifier against contradictions; or the judge's rating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from offeval.answers.statements import plain_text
from offeval.backends.generation import ModelError
from offeval.checks.base import Cost, ReferenceCheck, Task, best_of, key
from offeval.core.batching import for_each_of, in_groups
from offeval.core.errors import SetupError
from offeval.core.results import CheckResult, Details, Status, reaches
from offeval.core.settings import Mode, Settings
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.embedder import Embedder, Embedding
from offeval.models.readability import Readability
from offeval.models.selection import Models

# float32 cannot tell a cosine from 1 more finely than this, and identical texts should score exactly 1.
_DECIMALS = 6
_COSTS: dict[Mode, Cost] = {"embedding": "cosine", "auto": "verifier", "llm": "judge"}


@dataclass(frozen=True, kw_only=True)
class Similarity(ReferenceCheck):
    """The cosine of the embeddings of response and reference."""

    type = "similarity"
    threshold: float = key(0.75, between=(0, 1))
    mode: Mode = "auto"
    embedder: str | None = key(None, name="embeddingModel")
    judge: str | None = key(None, name="model")

    @classmethod
    def score(cls, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        named = cache(models.embedder)

        def embedder_for(task: Task[Self]) -> Embedder | None:
            return None if task.check.mode == "llm" else named(task.check.embedder)

        def score(embedder: Embedder | None, group: list[Task[Self]]) -> list[CheckResult]:
            return _by_embedding(group, embedder, models) if embedder else _by_rating(group, models)

        return in_groups(tasks, embedder_for, score)

    @classmethod
    def defaults(cls, settings: Settings) -> dict[str, Any]:
        return super().defaults(settings) | {"mode": settings.mode}

    @property
    def cost(self) -> Cost:
        return _COSTS[self.mode]

    def models_needed(self, models: Models) -> dict[Role, CachedModel | None]:
        if self.mode == "llm":
            return {"judge": models.judge(self.judge)}
        embedder = models.embedder(self.embedder)
        if self.mode == "embedding":
            return {"embedder": embedder}
        if embedder is None and (judge := models.judge(self.judge)):
            return {"judge": judge}
        return {"embedder": embedder, "verifier": models.verifier()}

    def prepare(self, models: Models, *, load_code: bool) -> None:
        needed = self.models_needed(models)
        if needed.get("embedder") and needed.get("verifier", True) is None:
            raise SetupError(f"{models.missing('verifier')} Or use `mode: embedding` for the cosine alone.")
        super().prepare(models, load_code=load_code)

    def texts(self, task: Task[Self]) -> list[str]:
        return super().texts(task) if self.mode == "auto" else [task.response, *task.references]


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A response beside one of its references."""

    task: Task[Similarity]
    reference: str
    result: CheckResult


def _by_embedding(tasks: Sequence[Task[Similarity]], embedder: Embedder, models: Models) -> list[CheckResult]:
    texts = list(dict.fromkeys(_as_read(t, task) for task in tasks for t in (task.response, *task.references)))
    embeddings = dict(zip(texts, embedder.embed(texts), strict=True))
    readability = Readability(embedder, texts)

    def candidate(task: Task[Similarity], reference: str) -> _Candidate:
        ours, theirs = (embeddings[_as_read(text, task)] for text in (reference, task.response))
        return _Candidate(task, reference, _cosine_result(task, reference, ours, theirs, embedder.name, readability))

    def guard(is_guarded: bool, candidates: list[_Candidate]) -> list[CheckResult]:
        return _verified(candidates, models) if is_guarded else [each.result for each in candidates]

    def settle(candidates: list[_Candidate]) -> list[CheckResult]:
        return in_groups(candidates, lambda each: each.result.passed and each.task.check.mode == "auto", guard)

    groups = [[candidate(task, reference) for reference in task.references] for task in tasks]
    return list(map(best_of, for_each_of(groups, settle)))


def _as_read(text: str, task: Task[Similarity]) -> str:
    """`embedding` is the plain cosine that other tools give."""
    return plain_text(text) if task.check.mode == "auto" else text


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
    passed = reaches(cosine, task.check.threshold)
    if problem := readability.unreadable(reference, task.response) or (
        passed and readability.unreadable_difference(reference, task.response)
    ):
        return task.error(problem, **evidence)
    details = Details(mode=task.check.mode, cosine=cosine)
    if (parts := max(ours.parts, theirs.parts)) > 1:
        details["parts"] = parts
    summary = f"The cosine {'reaches' if passed else 'is below'} the threshold."
    return task.verdict(passed, cosine, summary, details=details, **evidence)


def _verified(candidates: list[_Candidate], models: Models) -> list[CheckResult]:
    """Cosine barely registers a negation or a changed number, so the verifier reads each would-be pass."""
    from offeval.answers.comparison import compare  # the cosine alone does not wait for these
    from offeval.verifier.reasons import failure_reason

    verifier = models.verifier()
    assert verifier, "`prepare` requires it"
    comparisons = [compare(each.task.case.conversation, each.reference, each.task.response) for each in candidates]
    results = []
    for each, found in zip(candidates, verifier.verify_readable(comparisons), strict=True):
        if isinstance(found, ModelError):
            results.append(each.task.error(found.reason, model=each.result.model, reference=each.reference))
            continue
        result = each.result.with_details(found.details()).with_details({"chance": found.chance})
        if reason := failure_reason(found):
            summary = f"The cosine is {result.score:.2f}, but the verifier finds a fault, which scores 0."
            status: Status = "pass" if reaches(0, each.task.check.threshold) else "fail"
            results.append(reason.added_to(replace(result, status=status, score=0.0, summary=summary)))
        else:
            results.append(replace(result, summary="The cosine reaches the threshold, with no contradiction."))
    return results


def _by_rating(tasks: Sequence[Task[Similarity]], models: Models) -> list[CheckResult]:
    from offeval.checks.voted import ReadableRequests, by_judge  # the cosine alone does not wait for these
    from offeval.judges.base import Judge
    from offeval.judges.requests import JudgeRequest

    def requests_of(task: Task[Similarity]) -> list[JudgeRequest]:
        return [JudgeRequest("similarity", task.response, each, task.case.question or "") for each in task.references]

    def score(judge: Judge, group: list[Task[Similarity]]) -> list[CheckResult]:
        reader = ReadableRequests(judge, [request for task in group for request in requests_of(task)])
        ratings = reader.ask(judge.rate)

        def result(task: Task[Similarity], request: JudgeRequest) -> CheckResult:
            rating, reference = ratings[request], request.reference
            if isinstance(rating, ModelError):
                return task.error(rating.reason, reference=reference)
            passed = reaches(rating.value, task.check.threshold)
            if passed and (problem := reader.unreadable_difference(request)):
                return task.error(problem, reference=reference)
            summary = f"The judge's rating {'reaches' if passed else 'is below'} the threshold."
            if task.check.mode == "auto":
                summary = f"No embedder is available, so mode llm was used. {summary}"
            details, explanation = Details(mode="llm"), rating.explanation
            if rating.parts > 1:
                details["parts"] = rating.parts
                if not (passed or explanation):
                    explanation = f'The weakest part is "{rating.part.reference}" beside "{rating.part.response}"'
            return task.verdict(
                passed, rating.value, summary, explanation=explanation, reference=reference, details=details
            )

        return [best_of([result(task, request) for request in requests_of(task)]) for task in group]

    if any(task.check.mode == "auto" for task in tasks):
        models.notice(f"The judge rates similarity. {models.missing('embedder')}")
    return by_judge(tasks, "adherence", models, score)
