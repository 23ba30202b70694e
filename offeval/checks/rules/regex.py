"""`regex`: is a JavaScript regular expression found in the response?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from offeval.checks.rules.base import Match, Rule
from offeval.text.javascript.patterns import compile_pattern


@dataclass(frozen=True, kw_only=True)
class Regex(Rule):
    """A JavaScript regular expression is found in the response."""

    type = "regex"
    pattern: str
    flags: str = ""

    def match(self, response: str) -> Match:
        compiled = compile_pattern(self.pattern, self.flags)
        if compiled.found_in(response):
            return Match(True, 1.0, f"The response matches {compiled}.")
        return Match(False, 0.0, f"The response does not match {compiled}.")

    def holds_whatever_follows(self, response: str, match: Match) -> bool:
        asks_what_is_next = any(sign in self.pattern for sign in ("$", "(?!", "\\b", "\\B"))
        return match.passed and not asks_what_is_next

    @classmethod
    def validate(cls, given: Mapping[str, Any]) -> None:
        compile_pattern(given["pattern"], given.get("flags", ""))
