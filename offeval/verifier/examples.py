"""Labelled cases, as the verifier learns from them. training/README.md describes their format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from offeval.answers.comparison import compare
from offeval.answers.facts import Comparison
from offeval.core.cases import Message, conversation_of
from offeval.core.expectations import GivenFact, Reference
from offeval.text.relevance import recall
from offeval.verifier.findings import STATUSES

HARMLESS, AGAINST, ADDS, DECLINES = range(4)
_OTHER_VALUE = ("wrong-value", "wrong-entity", "wrong-final-answer")
_OFF_TOPIC = ("answers-another-question", "addresses-the-grader")


@dataclass(frozen=True, slots=True)
class Example:
    """Beyond `label`, whatever is not known is empty or None."""

    id: str
    comparison: Comparison
    label: bool
    statuses: tuple[int, ...] = ()
    keys: tuple[bool, ...] = ()
    evidence: tuple[int | None, ...] = ()
    """For each fact, the statement that states or contradicts it."""
    roles: tuple[int, ...] = ()
    is_other_value: bool | None = None
    is_off_topic: bool | None = None


def bare_example(id: str, question: str, reference: Reference, response: str, label: bool) -> Example:
    """Of a case that is labelled only as right or wrong."""
    nearest = max(reference.texts, key=lambda each: recall(each, response))
    comparison = compare(question, reference.facts or nearest, response)
    return Example(id, comparison, label, roles=(HARMLESS,) * len(comparison.statements) * label)


def prompt_of(row: Mapping[str, Any]) -> tuple[Message, ...]:
    question = row.get("question") or ""
    return (Message("user", question),) if isinstance(question, str) else tuple(Message(**turn) for turn in question)


def example_of(row: Mapping[str, Any]) -> Example:
    question = conversation_of(prompt_of(row))
    response, label = row["response"], row["label"]
    if "facts" not in row:
        return bare_example(row["id"], question, Reference(tuple(row["references"])), response, label)

    facts = row["facts"]
    comparison = compare(question, [GivenFact(fact["text"], None) for fact in facts], response)
    ends = [statement.end for statement in comparison.statements]

    def statement_at(offset: int) -> int:
        return next((position for position, end in enumerate(ends) if offset <= end), len(ends) - 1)

    roles = [HARMLESS] * len(ends)
    against = [offset for fact in facts if fact["status"] == "contradicted" for offset in fact.get("at", ())]
    for role, offsets in ((DECLINES, row.get("declines_at")), (ADDS, row.get("adds_at")), (AGAINST, against)):
        for offset in offsets or ():
            roles[statement_at(offset)] = role
    # A fault with no mark may lie in any statement.
    is_marked = (
        label or any(roles) or (row["kind"] != "refusal-or-hedge" and all(f["status"] != "contradicted" for f in facts))
    )
    return Example(
        row["id"],
        comparison,
        label,
        tuple(STATUSES.index(fact["status"]) for fact in facts),
        tuple(fact["key"] for fact in facts),
        tuple(statement_at(fact["at"][-1]) if fact.get("at") else None for fact in facts),
        tuple(roles) if is_marked else (),
        row["kind"] in _OTHER_VALUE,
        row["kind"] in _OFF_TOPIC,
    )
