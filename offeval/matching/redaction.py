"""Finds secrets and personal data in text, and replaces them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from offeval.cases import DEFAULT_PATTERNS
from offeval.matching.js_regex import JsPattern, compile_pattern
from offeval.matching.js_text import to_code_points
from offeval.matching.outcome import CannotMatchError

# To stay linear, an unbounded repeat that can fail afterwards may start only at the beginning of a run.
_BUILT_IN = {
    # The bounded option finds an address that begins where the last one ended.
    "email": r"(?:(?<![\w.%+-])[\w.%+-]++|[\w.%+-]{1,64}+)@[\w.-]+\.[^\W\d_]{2,}",
    "phone": r"(?a)(?:(?:\+1|\b1)[-.\s]?(?:\(\d{3}\)|\d{3})[-.\s]?|(?:\(\d{3}\)|\b\d{3})[-.\s]?|\b)\d{3}[-.\s]?\d{4}\b",
    "credit_card": r"(?a)\b\d{4}(?:[-\s]?\d{4}){3}\b",
    "ssn": r"(?a)\b\d{3}[-\s]?\d{2}[-\s]?\d{4}\b",
    "api_key": r"(?ai)(?<![a-z0-9])(?:sk|pk|api|key)(?:[-_][\w-]{16,}|[a-z0-9]{16}[\w-]*)",
    "aws_key": r"(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16,}",
    "secrets": (
        r"""(?i)(?:password|secret|token|api_?key|auth)["']?\s*+[=:]\s*+"""
        r"""(?:"(?:\\.|[^"\\\n])++"|'(?:\\.|[^'\\\n])++'|(?:(?:bearer|basic) +)?\S+)"""
    ),
    "ipv4": r"(?a)\b(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\b",
    "jwt": r"(?a)(?<![\w-])(?=[\w-]*?eyJ)[\w-]++\.[\w-]++\.[\w-]*",
}


class Redactor:
    """Each pattern is a built-in name or a case-sensitive JavaScript pattern. An invalid one raises ValueError."""

    def __init__(self, patterns: Sequence[str] = (), replacement: str = "[REDACTED]") -> None:
        chosen = patterns or DEFAULT_PATTERNS
        self._built_in = [re.compile(_BUILT_IN[name]) for name in chosen if name in _BUILT_IN]
        self._custom: list[JsPattern] = [compile_pattern(each, "") for each in chosen if each not in _BUILT_IN]
        self._replacement = replacement
        # One result holds the same text in several places.
        self._spans = lru_cache(maxsize=32)(self._find_spans)

    def redact(self, text: str) -> str:
        """The text with each match replaced. Matches that overlap share one replacement."""
        text = to_code_points(text)
        pieces: list[str] = []
        position = 0
        for start, end in self._spans(text):
            if start >= position:
                pieces += [text[position:start], self._replacement]
            position = max(position, end)
        return "".join(pieces) + text[position:]

    def secrets(self, text: str) -> list[str]:
        """The distinct matches, in the order they start; the longer first where two start together."""
        text = to_code_points(text)
        return list(dict.fromkeys(text[start:end] for start, end in self._spans(text)))

    def _find_spans(self, text: str) -> list[tuple[int, int]]:
        # Every pattern sees the original text, so one replacement cannot hide the rest of a secret from the next.
        spans = [found.span() for pattern in self._built_in for found in pattern.finditer(text)]
        try:
            spans += [span for pattern in self._custom for span in pattern.spans(text)]
        except CannotMatchError:
            spans.append((0, len(text)))
        return sorted(spans, key=lambda span: (span[0], -span[1]))
