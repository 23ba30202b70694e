"""`context_adherence`: do the documents back what the response claims?"""

from dataclasses import dataclass, replace
from typing import Self

from offeval.checks.base import Task, key
from offeval.checks.voted import Voted
from offeval.judges.requests import JudgeRequest
from offeval.text.sentences import sentences


@dataclass(frozen=True, kw_only=True)
class ContextAdherence(Voted):
    """The response's claims are backed by the documents."""

    type = asks = "context_adherence"
    context: tuple[str, ...] = key((), help="The documents. By default they are in the prompt.")

    def request(self, task: Task[Self]) -> JudgeRequest:
        if self.context:
            return JudgeRequest(self.asks, task.response, "\n\n".join(self.context), task.case.question or "")
        given = sentences("\n".join(message.content for message in task.case.prompt if message.role != "assistant"))
        documents = "\n".join(sentence for sentence in given if not sentence.endswith("?"))  # asking backs nothing
        return JudgeRequest(self.asks, task.response, documents, " ".join(s for s in given if s.endswith("?")))

    def with_context(self, context: tuple[str, ...]) -> Self:
        return self if self.context else replace(self, context=context)

    def texts(self, task: Task[Self]) -> list[str]:
        return [*super().texts(task), *self.context]

    def what_is_lacking(self, task: Task[Self]) -> str | None:
        has_documents = self.request(task).reference.strip()
        return None if has_documents else "has no documents: give a `context`, or put them in the prompt."

    @classmethod
    def for_exam(cls, given: str) -> Self:
        return cls(context=(given,))
