"""A case: a prompt, a response, and what is expected of that response."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from offeval.core.expectations import Expectation
from offeval.core.usage import Tokens

DEFAULT_PATTERNS = ("email", "phone", "credit_card", "iban", "ssn", "api_key", "aws_key", "jwt", "secrets")


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str


def conversation_of(prompt: Iterable[Message]) -> str:
    """The prompt as one text, without the system prompt."""
    turns = [message for message in prompt if message.role != "system"]
    return turns[0].content if len(turns) == 1 else "\n\n".join(f"{turn.role}: {turn.content}" for turn in turns)


def question_of(prompt: Sequence[Message]) -> str | None:
    """The last thing that the user said."""
    return next((m.content for m in reversed(prompt) if m.role == "user" and m.content.strip()), None)


def split_tags(texts: Iterable[str]) -> tuple[str, ...]:
    """People type several tags in one cell, as in `smoke, billing`."""
    tags = (tag.strip() for text in texts for tag in re.split(r"[,;|\n]", text))
    return tuple(dict.fromkeys(filter(None, tags)))


@dataclass(frozen=True, slots=True)
class Target:
    """The model under test, and how to ask it, as a scenario describes them. Flags override it."""

    provider: str | None = None
    model: str | None = None
    connection: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    """The scenario's `providerConfig`. It may hold a key, and is never written anywhere."""
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    timeout: float | None = None
    """In seconds, for each attempt."""
    retries: int | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """Who generated a response that was not recorded."""

    provider: str
    model: str
    complete: bool = True
    """False if the response was stopped by the limit on tokens."""


@dataclass(frozen=True, slots=True)
class Redaction:
    patterns: tuple[str, ...] = ()
    """All that apply. If there are none, the default ones do."""
    replacement: str = "[REDACTED]"
    prompts: bool = True
    responses: bool = True


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    suite: str
    """The scenario's name, or the dataset's file name."""
    place: str
    """Where the case was read, for messages: `file:line`."""
    expectations: tuple[Expectation, ...]
    prompt: tuple[Message, ...] = ()
    response: str | None = None
    tags: tuple[str, ...] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The user's other columns, carried through to the output."""
    target: Target | None = None
    """Whom to ask, if there is no response and one may be generated."""
    origin: Origin | None = None
    redaction: Redaction | None = None
    problem: str | None = None
    """Why this case cannot be scored, if that is already known."""
    reasoning: str | None = None
    """What the model wrote before its answer, once that has been taken out of `response`."""
    written_tags: tuple[str, ...] = ()
    """Before they were split. Redaction reads these, since a secret may hold a separator."""
    repeat: int | None = None
    """Which attempt this is, from 1, if the model under test is asked several times."""
    seconds: float | None = None
    tokens: Tokens | None = None

    @property
    def leaves(self) -> list[Expectation]:
        """Its expectations, with each `combined` one replaced by its children."""
        return [leaf for expectation in self.expectations for leaf in expectation.leaves()]

    @property
    def awaits_response(self) -> bool:
        return self.response is None and self.target is not None and self.problem is None

    @property
    def is_cut_short(self) -> bool:
        return self.origin is not None and not self.origin.complete

    @property
    def conversation(self) -> str:
        return conversation_of(self.prompt)

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(message.content for message in self.prompt if message.role == "system")

    @property
    def question(self) -> str | None:
        return question_of(self.prompt)


@dataclass(frozen=True, slots=True)
class Suite:
    """One validated input. Its cases are read on demand, so that a dataset need not fit in memory."""

    source: str
    size: int
    read: Callable[[], Iterator[Case]]
    examples: tuple[Case, ...]
    """Enough cases to show which models and providers the suite needs."""
