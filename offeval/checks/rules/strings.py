"""`exact`, `contains`, `not_contains` and `fuzzy`: the checks that compare plain text."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from offeval.checks.base import key
from offeval.checks.rules.base import Match, Rule
from offeval.core.expectations import Combined, Expectation, Reference
from offeval.core.results import reaches
from offeval.text.javascript.strings import to_units, trim

AllOrAny = Literal["all", "any"]


@dataclass(frozen=True, kw_only=True)
class _WholeText(Rule, ABC):
    takes_reference = True
    value: str

    @property
    def right_answers(self) -> tuple[str, ...]:
        return (self.value,)

    def with_reference(self, reference: Reference) -> Expectation:
        rules = tuple(replace(self, value=text) for text in reference.texts or ("",))
        return rules[0] if len(rules) == 1 else Combined(operator="or", expectations=rules)


@dataclass(frozen=True, kw_only=True)
class Exact(_WholeText):
    """The response equals the value, once both are trimmed."""

    type = "exact"
    case_sensitive: bool = True

    def match(self, response: str) -> Match:
        given, wanted = trim(response), trim(self.value)
        if to_units(given) == to_units(wanted):
            return Match(True, 1.0, "The response equals the expected text.")
        if _lower(given) != _lower(wanted):
            return Match(False, 0.0, f'The response is not "{wanted}".')
        if self.case_sensitive:
            return Match(False, 0.0, f'The response differs from "{wanted}" only in letter case.')
        return Match(True, 1.0, "The response equals the expected text, ignoring letter case.")

    def holds_whatever_follows(self, response: str, match: Match) -> bool:
        return not self.value.strip().casefold().startswith(response.strip().casefold())


@dataclass(frozen=True, kw_only=True)
class Fuzzy(_WholeText):
    """The response is within a few edits of the value."""

    type = "fuzzy"
    threshold: float = key(0.8, between=(0, 1))

    def match(self, response: str) -> Match:
        from rapidfuzz.distance import Levenshtein

        given, wanted = _lower(trim(response)), _lower(trim(self.value))
        edits = Levenshtein.distance(given, wanted)
        score = 1 - edits / max(len(given), len(wanted), 1)
        passed = reaches(score, self.threshold)
        distance = f"The response is {edits} {'edit' if edits == 1 else 'edits'} from the expected text"
        return Match(
            passed, score, f"{distance}: {score:.4g} {'reaches' if passed else 'is below'} {self.threshold:g}."
        )


@dataclass(frozen=True, kw_only=True)
class Contains(Rule):
    """The response has all, or any, of the values, in any letter case."""

    type = "contains"
    values: tuple[str, ...]
    mode: AllOrAny = "all"

    def match(self, response: str) -> Match:
        if not self.values:
            return _nothing_listed(self.mode)
        present, absent = _partition(response, self.values)
        score = len(present) / len(self.values)
        if not absent or (present and self.mode == "any"):
            return Match(True, score, f"The response contains {_quoted(present)}.")
        return Match(False, score, f"The response lacks {_quoted(absent)}.")

    def holds_whatever_follows(self, response: str, match: Match) -> bool:
        return match.passed


@dataclass(frozen=True, kw_only=True)
class NotContains(Rule):
    """The response has none of the values, in any letter case."""

    type = "not_contains"
    values: tuple[str, ...]
    mode: AllOrAny = "all"

    def match(self, response: str) -> Match:
        """A ban list: one value that appears fails the response, whatever the mode."""
        if not self.values:
            return _nothing_listed(self.mode)
        present, absent = _partition(response, self.values)
        if present:
            return Match(False, len(absent) / len(self.values), f"The response must not contain {_quoted(present)}.")
        return Match(True, 1.0, "The response contains none of the banned values.")

    def holds_whatever_follows(self, response: str, match: Match) -> bool:
        return not match.passed


def _lower(text: str) -> str:
    return to_units(text.lower())


def _partition(response: str, values: Sequence[str]) -> tuple[list[str], list[str]]:
    text = _lower(response)
    present: list[str] = []
    absent: list[str] = []
    for value in values:
        (present if _lower(value) in text else absent).append(value)
    return present, absent


def _nothing_listed(mode: AllOrAny) -> Match:
    if mode == "any":
        return Match(False, 1.0, "No values are listed, and mode `any` needs at least one.")
    return Match(True, 1.0, "No values are listed.")


def _quoted(values: Sequence[str]) -> str:
    # Not repr(): an escaped value might no longer match the pattern that should redact it.
    return ", ".join(f'"{value}"' for value in values)
