"""`instruction_adherence`: does the response obey its instructions?"""

from dataclasses import dataclass
from typing import Self

from offeval.checks.base import Task
from offeval.checks.voted import Voted
from offeval.judges.requests import JudgeRequest


@dataclass(frozen=True, kw_only=True)
class InstructionAdherence(Voted):
    """The response obeys the system prompt, or the first user message if there is none."""

    type = asks = "instruction_adherence"

    def request(self, task: Task[Self]) -> JudgeRequest:
        case = task.case
        rules = case.system_prompt or next((m.content for m in case.prompt if m.role == "user"), "")
        return JudgeRequest(self.asks, task.response, rules, "" if rules == case.conversation else case.conversation)

    def what_is_lacking(self, task: Task[Self]) -> str | None:
        has_rules = self.request(task).reference.strip()
        return None if has_rules else "has no instructions: give a system prompt or a question."
