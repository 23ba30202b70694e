"""`llm_grader`: does the response meet a rubric?"""

from dataclasses import dataclass
from typing import Self

from offeval.checks.base import Task, key
from offeval.checks.voted import Voted
from offeval.judges.requests import JudgeRequest


@dataclass(frozen=True, kw_only=True)
class Rubric(Voted):
    """The response meets a rubric."""

    type = asks = "llm_grader"
    rubric: str = key(may_be_blank=False)
    threshold: float = key(0.7, between=(0, 1), help="The share of yes votes that passes.")
    provider: str | None = key(None, help="With any but `openai` or `gguf`, `model` is not used.")

    def request(self, task: Task[Self]) -> JudgeRequest:
        return JudgeRequest(self.asks, task.response, self.rubric, task.case.conversation)

    @classmethod
    def for_exam(cls, given: str) -> Self:
        return cls(rubric=given, threshold=0.5)
