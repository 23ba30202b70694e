"""The checks that the judge's votes decide. The score is the share of yes votes, and the status follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

from offeval.backends.generation import ModelError
from offeval.checks.base import Cost, ModelCheck, Task, key
from offeval.checks.registry import find_check
from offeval.core.batching import in_groups
from offeval.core.cases import Case, Message
from offeval.core.results import CheckResult, Details, reaches
from offeval.core.settings import MAX_VOTES, VOTES, Settings
from offeval.judges.base import Judge
from offeval.judges.exam import ExamCase, disqualification, exam_cases
from offeval.judges.registry import judge_for
from offeval.judges.requests import CheckType, JudgeRequest
from offeval.judges.votes import Votes
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.language import LanguageModel
from offeval.models.readability import Readability
from offeval.models.selection import Models

Judged = TypeVar("Judged", bound=Task[Any])
Answer = TypeVar("Answer")


@dataclass(frozen=True, kw_only=True)
class Voted(ModelCheck, ABC):
    asks: ClassVar[CheckType]
    """Which of the judges' questions it puts. A judge must have passed the exam on that one."""

    threshold: float = key(0.5, between=(0, 1), help="The share of yes votes that passes.")
    votes: int = key(VOTES, between=(1, MAX_VOTES))
    judge: str | None = key(None, name="model")

    @abstractmethod
    def request(self, task: Task[Self]) -> JudgeRequest: ...

    @classmethod
    def score(cls, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        return by_judge(tasks, cls.asks, models, lambda judge, own: cls.score_by(judge, own, models))

    @classmethod
    def score_by(cls, judge: Judge, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        return voted(judge, [(task, task.check.request(task)) for task in tasks])

    @classmethod
    def defaults(cls, settings: Settings) -> dict[str, Any]:
        return super().defaults(settings) | {"votes": settings.votes}

    @classmethod
    def for_exam(cls, given: str) -> Self:
        """`given` is what a case of its exam holds the response to."""
        return cls()

    @property
    def cost(self) -> Cost:
        return "judge"

    def models_needed(self, models: Models) -> dict[Role, CachedModel | None]:
        return {"judge": models.judge(self.judge)}


def by_judge(
    tasks: Sequence[Judged], exam: CheckType, models: Models, score: Callable[[Judge, list[Judged]], list[CheckResult]]
) -> list[CheckResult]:
    """Gives `score` each judge with its tasks, if that judge has passed the exam."""

    def with_judge(model: LanguageModel | None, group: list[Judged]) -> list[CheckResult]:
        if model is None:
            return [task.error(models.missing("judge")) for task in group]
        judge = judge_for(model)
        if reason := disqualification(model, exam, lambda: sit_exam(judge, exam, models), models):
            return [task.error(reason, model=model.name) for task in group]
        return [replace(result, model=model.name) for result in score(judge, group)]

    return in_groups(tasks, lambda task: models.judge(task.check.judge), with_judge)


def sit_exam(judge: Judge, exam: CheckType, models: Models) -> int:
    """How many of its cases the judge gets right."""
    kind = find_check(exam)
    assert issubclass(kind, Voted)

    def task(case: ExamCase) -> Task[Voted]:
        check = kind.for_exam(case.given)
        system = [Message("system", case.system)] if case.system else []
        return Task(
            Case("exam", "exam", "exam", (check,), (*system, Message("user", case.question)), case.response), check
        )

    cases = exam_cases(exam)
    results = kind.score_by(judge, list(map(task, cases)), models)
    return sum(result.status == case.status for result, case in zip(results, cases, strict=True))


def voted(judge: Judge, questions: Sequence[tuple[Task[Voted], JudgeRequest]]) -> list[CheckResult]:
    def with_votes(count: int, group: list[tuple[Task[Voted], JudgeRequest]]) -> list[CheckResult]:
        reader = ReadableRequests(judge, [request for _, request in group])
        answers = reader.ask(lambda requests: judge.vote(requests, count))

        def result(task: Task[Voted], request: JudgeRequest) -> CheckResult:
            votes = answers[request]
            if isinstance(votes, ModelError):
                return task.error(votes.reason)
            counted = _counted(task, votes)
            is_compared = request.check_type in ("adherence", "context_adherence")
            problem = reader.unreadable_difference(request) if counted.passed and is_compared else None
            return task.error(problem, votes=votes.votes) if problem else counted

        return [result(task, request) for task, request in group]

    return in_groups(questions, lambda each: each[0].check.votes, with_votes)


def _counted(task: Task[Voted], votes: Votes) -> CheckResult:
    count, threshold = len(votes.votes), task.check.threshold
    score = votes.yes / count
    is_tie = 2 * votes.yes == count
    passed = reaches(score, threshold) and not (is_tie and threshold >= 0.5)
    summary = f"{votes.yes} of {count} {'votes' if count > 1 else 'vote'} said yes{', a tie' * is_tie}."
    details = Details()
    if votes.parts > 1:
        details["parts"] = votes.parts
    if votes.quotes:
        details["quoted"] = True
    return task.verdict(passed, score, summary, explanation=votes.explanation, votes=votes.votes, details=details)


class ReadableRequests:
    """Shows a judge only text that it can read."""

    def __init__(self, judge: Judge, requests: Sequence[JudgeRequest]) -> None:
        self._shown = {request: judge.shown(request) for request in requests}
        self._readability = Readability(judge.model, (text for each in self._shown.values() for text in each.texts))

    def ask(
        self, ask: Callable[[list[JudgeRequest]], Sequence[Answer | ModelError]]
    ) -> dict[JudgeRequest, Answer | ModelError]:
        errors = {request: ModelError(problem) for request in self._shown if (problem := self._unreadable(request))}
        readable = [request for request in self._shown if request not in errors]
        return {**errors, **dict(zip(readable, ask(list(map(self._as_asked, readable))), strict=True))}

    def unreadable_difference(self, request: JudgeRequest) -> str | None:
        shown = self._shown[request]
        return self._readability.unreadable_difference(shown.reference, shown.response)

    def _as_asked(self, request: JudgeRequest) -> JudgeRequest:
        shown = self._shown[request]
        # Beside a reference, the question is only background: one that cannot be read is left out.
        if request.check_type in ("adherence", "similarity") and self._readability.unreadable(shown.question):
            return replace(shown, question="")
        return shown

    def _unreadable(self, request: JudgeRequest) -> str | None:
        problem = self._readability.unreadable(*self._as_asked(request).texts)
        # What is shown has lost its accents, so the user's own spelling is quoted if it can be.
        return problem and (self._readability.unreadable(request.reference, request.response) or problem)
