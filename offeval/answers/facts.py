"""A response beside the facts of its reference, as the verifier is to read them."""

from dataclasses import dataclass
from typing import NamedTuple

from offeval.answers.statements import Statement
from offeval.core.results import FactStatus


class Hints(NamedTuple):
    """What code can see of a fact, but cannot weigh: the verifier has learnt when each one matters."""

    values_present: bool = False
    value_absent: bool = False
    value_replaced: bool = False
    reordered: bool = False


NO_HINTS = Hints()


class ExactFinding(NamedTuple):
    """The outcome of an exact comparison, which no model is asked to confirm."""

    status: FactStatus
    evidence: str = ""
    """The words of the response that were compared."""


@dataclass(frozen=True, slots=True)
class Fact:
    text: str
    """As the verifier reads it."""
    quote: str
    """As the user wrote it."""
    key: bool | None = None
    """None leaves it to the verifier."""
    hints: Hints = NO_HINTS
    exact: ExactFinding | None = None


@dataclass(frozen=True, slots=True)
class Comparison:
    question: str
    facts: tuple[Fact, ...]
    statements: tuple[Statement, ...]
    """Of the response."""
    says_no_more: bool = False
    """Whether the exact comparisons took in all of the response that could matter."""

    @property
    def is_settled(self) -> bool:
        """Whether there is nothing left for a model to read."""
        outcomes = {fact.exact and fact.exact.status for fact in self.facts}
        return None not in outcomes and (self.says_no_more or outcomes != {"stated"})
