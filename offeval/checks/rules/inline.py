"""`inline`: expressions of fixed forms joined by `&&` and `||`. They are parsed, never run as code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from offeval.checks.rules.base import Match, Rule
from offeval.checks.rules.inline_forms import Form, Subject, read_form
from offeval.checks.rules.strict_json import parse_json
from offeval.text.javascript.strings import trim

MAX_EXPRESSION_LENGTH = 10_000

Alternatives = tuple[tuple[Form, ...], ...]
"""The sides of `||`, each holding the forms that `&&` joins."""

# Pattern literals and strings are matched only so that the operators inside them are passed over.
_TOKEN = re.compile(
    r"""
    \.match\s*\(\s*/ (?: \\. | \[(?:\\.|[^\]\\])*+\] | [^\\\[] )+? /\w*\s*\) (?=\s*(?:&&|\|\||\Z))
    | "(?:\\"|[^"])*+"? | '(?:\\'|[^'])*+'? | \\["']
    | (?P<operator>&&|\|\|)
    """,
    re.VERBOSE,
)
# The first entry that is found in an unrecognised piece explains it.
_ADVICE = (
    (r"^$", "Put a form on each side of every && and ||."),
    (r"^!?\s*(?:output|result|text|answer)\.length", "Write `length`, as in `length > 10`."),
    (r"^!?\s*(?:output|result|text|answer)\b", 'Write `response.` in its place, as in `response.includes("text")`.'),
    (r"^response\.length", "Write `length` instead of `response.length`."),
    (r"^!?\s*\(", "There are no parentheses: && binds tighter than ||, and `combined` can group checks."),
    (r"""^[^"'/]*[=!]==""", "Write == or != instead of === or !==."),
    (r"""[)"'0-9]\s*(?:and\b|or\b|[&|])""", "Join forms with && or ||, and close each string with its own quote mark."),
    (r"^!\s*+(?!response\.(?:includes|match))", "Only `response.includes` and `response.match` can be negated."),
    (r"^!?\s*response\.match", "Write `response.match(/pattern/flags)`, with flags from gimsuy."),
    (r"^!?\s*response\.contains", 'Write `response.includes("text")`.'),
    (r"""[(=]\s*["']{2}\s*\)?$""", "A string needs at least one character."),
    (r"^json\s*[!=]", "Write `json != null`, with exactly that spacing."),
    (r"^json\b", "Write `json.items.0.name == V`, where V is a string, an unsigned number, true, false or null."),
    (r"==\s*expected$", "Write `response == expected` or `response.trim() == expected`, with exactly that spacing."),
    (r"^(?:words|lines|length)\b", "Compare `length`, `words.length` or `lines.length` with a whole number."),
)
_ALL_FORMS = (
    'The forms are response.includes("text"), response.startsWith("text"), response.endsWith("text"), '
    'response.toLowerCase().includes("text"), response.match(/pattern/), length > N, words.length > N, '
    "lines.length > N, json != null, json.path == value and response == expected."
)


@lru_cache(maxsize=4096)
def parse_expression(expression: str, has_value: bool) -> Alternatives:
    """Raises ValueError, naming the piece and how to write it, unless every piece is a known form."""
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"The expression is over {MAX_EXPRESSION_LENGTH:,} characters long; split it with `combined`.")
    if not trim(expression):
        raise ValueError(f"The expression is empty. {_ALL_FORMS}")
    return tuple(tuple(_form(trim(piece), has_value) for piece in pieces) for pieces in _split(expression))


@dataclass(frozen=True, kw_only=True)
class Inline(Rule):
    """An expression such as `length < 200 && response.includes("OK")` holds."""

    type = "inline"
    expression: str
    value: str | None = None

    def match(self, response: str) -> Match:
        alternatives = parse_expression(self.expression, self.value is not None)
        forms = [form for alternative in alternatives for form in alternative]
        document = _document(response) if any(form.reads_json for form in forms) else None
        if document is None and (stranded := next((form for form in forms if form.needs_json), None)):
            return Match(False, 0.0, f"`{stranded.text}` needs the whole response to be JSON other than null.")

        subject = Subject(response, self.value, document)
        holds = {form.text: form.holds(subject) for form in forms}
        score = max(sum(holds[form.text] for form in alternative) / len(alternative) for alternative in alternatives)
        passed = score == 1
        deciding = ", ".join(f"`{text}`" for text, result in holds.items() if result == passed)
        return Match(passed, score, f"The response {'satisfies' if passed else 'does not satisfy'} {deciding}.")

    @classmethod
    def validate(cls, given: Mapping[str, Any]) -> None:
        parse_expression(given["expression"], "value" in given)


def _split(expression: str) -> list[list[str]]:
    alternatives: list[list[str]] = [[]]
    start = 0
    for token in _TOKEN.finditer(expression):
        if token["operator"]:
            alternatives[-1].append(expression[start : token.start()])
            start = token.end()
        if token["operator"] == "||":
            alternatives.append([])
    alternatives[-1].append(expression[start:])
    return alternatives


def _form(piece: str, has_value: bool) -> Form:
    form = read_form(piece)
    if form is None:
        advice = next((advice for symptom, advice in _ADVICE if re.search(symptom, piece)), _ALL_FORMS)
        problem = f"`{piece}` is not a recognised form" if piece else "The expression has an empty piece"
        raise ValueError(f"{problem}. {advice}")
    if form.needs_value and not has_value:
        raise ValueError(f"`{piece}` has nothing to compare with. Add `value` beside `expression`.")
    return form


def _document(response: str) -> object:
    try:
        return parse_json(response)
    except ValueError:
        return None
