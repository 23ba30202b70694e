"""`correctness`: is the response true, by the judge's own knowledge?"""

from dataclasses import dataclass
from typing import Self

from offeval.checks.base import Task
from offeval.checks.voted import Voted
from offeval.judges.requests import JudgeRequest


@dataclass(frozen=True, kw_only=True)
class Correctness(Voted):
    """Nothing in the response is false, by the judge's own knowledge."""

    type = asks = "correctness"

    def request(self, task: Task[Self]) -> JudgeRequest:
        return JudgeRequest(self.asks, task.response, question=task.case.conversation)
