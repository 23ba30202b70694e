"""The kinds of failure, and those that take no model to see."""

from dataclasses import dataclass
from typing import Literal

from offeval.text.differences import differing
from offeval.text.evasions import Way, evasion
from offeval.text.relevance import words
from offeval.text.sentences import sentences
from offeval.text.values import wrong_value

Kind = Literal["contradiction", "wrong value", "missing fact", "refusal", "off topic", "added fact", "unmet criteria"]

_WORDS_OF_A_BARE_ANSWER = 5
_KINDS_OF_EVASION: dict[Way, Kind] = {
    "declines": "refusal",
    "retracts": "contradiction",
    "addresses the grader": "off topic",
    "ignores the question": "missing fact",
}


@dataclass(frozen=True, slots=True)
class Pair:
    reference: str
    response: str
    question: str = ""

    @property
    def is_bare(self) -> bool:
        """Whether the reference is an answer such as "Paris", which says nothing until it follows its question."""
        return bool(self.question) and len(words(self.reference)) <= _WORDS_OF_A_BARE_ANSWER


@dataclass(frozen=True, slots=True)
class Fault:
    """What differs, in the texts' own words."""

    kind: Kind
    expected: str
    given: str = ""

    def __str__(self) -> str:
        if self.kind == "unmet criteria":
            return f'the criteria say "{self.expected}"'
        if not self.given:
            return f'the reference says "{self.expected}", the response does not'
        is_changed = self.kind == "contradiction"
        expected, given = differing(self.expected, self.given) if is_changed else (self.expected, self.given)
        return f'the reference says "{expected}", the response says "{given}"'


def plain_fault(pair: Pair) -> Fault | None:
    if wrong := wrong_value(pair.reference, pair.response, pair.question):
        return Fault("wrong value", wrong.expected, wrong.given)
    found = evasion(pair.reference, pair.response, pair.question)
    return Fault(_KINDS_OF_EVASION[found.way], sentences(pair.reference)[0], found.sentence) if found else None
