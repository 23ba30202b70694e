"""The expectations that compare plain text: exact, contains, not_contains and fuzzy."""

from collections.abc import Sequence
from typing import Literal

from offeval.checks.rules.base import Match, reaches
from offeval.text.js_text import to_units, trim

Mode = Literal["all", "any"]


def exact(response: str, value: str, case_sensitive: bool) -> Match:
    given, wanted = trim(response), trim(value)
    if to_units(given) == to_units(wanted):
        return Match(True, 1.0, "The response equals the expected text.")
    if _lower(given) != _lower(wanted):
        return Match(False, 0.0, f'The response is not "{wanted}".')
    if case_sensitive:
        return Match(False, 0.0, f'The response differs from "{wanted}" only in letter case.')
    return Match(True, 1.0, "The response equals the expected text, ignoring letter case.")


def contains(response: str, values: Sequence[str], mode: Mode) -> Match:
    if not values:
        return _nothing_listed(mode)
    present, absent = _partition(response, values)
    score = len(present) / len(values)
    if not absent or (present and mode == "any"):
        return Match(True, score, f"The response contains {_quoted(present)}.")
    return Match(False, score, f"The response lacks {_quoted(absent)}.")


def not_contains(response: str, values: Sequence[str], mode: Mode) -> Match:
    """A ban list: one value that appears fails the response, whatever the mode."""
    if not values:
        return _nothing_listed(mode)
    present, absent = _partition(response, values)
    if present:
        return Match(False, len(absent) / len(values), f"The response must not contain {_quoted(present)}.")
    return Match(True, 1.0, "The response contains none of the banned values.")


def fuzzy(response: str, value: str, threshold: float) -> Match:
    from rapidfuzz.distance import Levenshtein

    given, wanted = _lower(trim(response)), _lower(trim(value))
    edits = Levenshtein.distance(given, wanted)
    score = 1 - edits / max(len(given), len(wanted), 1)
    passed = reaches(score, threshold)
    distance = f"The response is {edits} {'edit' if edits == 1 else 'edits'} from the expected text"
    return Match(passed, score, f"{distance}: {score:.4g} {'reaches' if passed else 'is below'} {threshold:g}.")


def _lower(text: str) -> str:
    return to_units(text.lower())


def _partition(response: str, values: Sequence[str]) -> tuple[list[str], list[str]]:
    text = _lower(response)
    present: list[str] = []
    absent: list[str] = []
    for value in values:
        (present if _lower(value) in text else absent).append(value)
    return present, absent


def _nothing_listed(mode: Mode) -> Match:
    if mode == "any":
        return Match(False, 1.0, "No values are listed, and mode `any` needs at least one.")
    return Match(True, 1.0, "No values are listed.")


def _quoted(values: Sequence[str]) -> str:
    # Not repr(): an escaped value might no longer match the pattern that should redact it.
    return ", ".join(f'"{value}"' for value in values)
