"""What the checks that need no model share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from offeval.checks.base import Check, Task
from offeval.core.errors import CannotMatchError
from offeval.core.results import CheckResult
from offeval.models.selection import Models


@dataclass(frozen=True)
class Match:
    """A verdict. Its reason quotes no part of the response, because redaction cannot recognise half a secret."""

    passed: bool
    score: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Rule(Check, ABC):
    @abstractmethod
    def match(self, response: str) -> Match:
        """Raises CannotMatchError if the response cannot be scored."""

    def holds_whatever_follows(self, response: str, match: Match) -> bool:
        """Whether this verdict on the start of a response is also the verdict on all of it."""
        return False

    @classmethod
    def score(cls, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        return list(map(_result, tasks))

    def settle(self, task: Task[Self]) -> CheckResult | None:
        return None if task.response else super().settle(task)


def _result(task: Task[Rule]) -> CheckResult:
    rule = task.check
    try:
        match = rule.match(task.response)
    except CannotMatchError as error:
        return task.error(str(error))
    if task.case.is_cut_short and not rule.holds_whatever_follows(task.response, match):
        return task.cut_short()
    return task.verdict(match.passed, match.score, match.reason, reference=next(iter(rule.right_answers or ()), None))
