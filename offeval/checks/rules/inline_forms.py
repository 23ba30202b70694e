"""The fixed list of forms that an inline expression is made of, and what each one means."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from offeval.text.javascript.patterns import compile_pattern
from offeval.text.javascript.strings import LINE_ENDS, count_words, to_units, trim


@dataclass(frozen=True)
class Subject:
    """What a form may look at. `document` is None if the response is not JSON, or if no form reads it."""

    response: str
    expected: str | None
    document: object


@dataclass(frozen=True)
class Form:
    text: str
    holds: Callable[[Subject], bool]
    reads_json: bool = False
    needs_json: bool = False
    needs_value: bool = False


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "response.includes": operator.contains,
    "!response.includes": lambda response, text: text not in response,
    "response.startsWith": str.startswith,
    "response.endsWith": str.endswith,
    "response.toLowerCase().includes": operator.contains,
}
_COUNTERS: dict[str, Callable[[str], int]] = {
    "length": lambda response: len(to_units(response)),
    "words.length": count_words,
    "lines.length": lambda response: sum(1 for line in response.split("\n") if trim(line)),
}
_CONSTANTS = {"true": True, "false": False, "null": None}
_FIXED_FORMS = (
    Form("json != null", lambda subject: subject.document is not None, reads_json=True),
    Form("response == expected", lambda subject: subject.response == subject.expected, needs_value=True),
    Form("response.trim() == expected", lambda subject: trim(subject.response) == subject.expected, needs_value=True),
)

_OPERATOR = rf"\s*(?P<operator>{'|'.join(_OPERATORS)})\s*"
_STRING = rf"""(?P<quote>["'])(?P<string>[^{LINE_ENDS}]+)["']"""
_TEXT_CALL = re.compile(rf"(?P<name>(?:!\s*)?response\.(?:toLowerCase\s*\(\s*\)\s*\.)?\w+)\s*\(\s*{_STRING}\s*\)")
_MATCH_CALL = re.compile(
    rf"(?P<negated>!\s*)?response\.match\s*\(\s*/(?P<body>[^{LINE_ENDS}]+)/(?P<flags>[gimsuy]*)\s*\)"
)
_COUNT = re.compile(rf"(?P<name>(?:words\.|lines\.)?length){_OPERATOR}(?P<number>[0-9]+)")
_FIELD = re.compile(
    rf"json(?P<path>(?:\.[0-9A-Za-z_]+)+){_OPERATOR}(?:{_STRING}|(?P<number>[0-9]+(?:\.[0-9]+)?)|(?P<word>true|false|null))"
)
_START_OF_FORM = re.compile(r"\b(?:response|json)\.")
_DECIMAL = re.compile(r"[+-]?(?:Infinity|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_OTHER_BASE = re.compile(r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")


def read_form(text: str) -> Form | None:
    """The form that `text` spells out in whole, if any. Raises ValueError for a bad pattern in it."""
    if found := _MATCH_CALL.fullmatch(text):
        return _match_form(found)
    if found := _COUNT.fullmatch(text):
        return _count_form(found)
    if found := _TEXT_CALL.fullmatch(text):
        return None if _swallows_a_form(found) else _text_form(found)
    if found := _FIELD.fullmatch(text):
        return None if _swallows_a_form(found) else _field_form(found)
    return next((form for form in _FIXED_FORMS if form.text == text), None)


def _swallows_a_form(found: re.Match[str]) -> bool:
    """A string may hold quotes, so `json.a != "x" and json.b != "y"` would read as one test that always passes."""
    return bool(found["quote"] and _START_OF_FORM.search(found["string"].partition(found["quote"])[2]))


def _match_form(found: re.Match[str]) -> Form:
    pattern = compile_pattern(found["body"], found["flags"])
    return Form(found[0], lambda subject: pattern.found_in(subject.response) != bool(found["negated"]))


def _count_form(found: re.Match[str]) -> Form:
    count, compare = _COUNTERS[found["name"]], _OPERATORS[found["operator"]]
    return Form(found[0], lambda subject: compare(count(subject.response), float(found["number"])))


def _text_form(found: re.Match[str]) -> Form | None:
    name = "".join(found["name"].split())
    if name not in _TEXT_TESTS:
        return None

    def comparable(text: str) -> str:
        return to_units(text.lower() if "toLowerCase" in name else text)

    return Form(found[0], lambda subject: _TEXT_TESTS[name](comparable(subject.response), comparable(found["string"])))


def _field_form(found: re.Match[str]) -> Form:
    path, sign = found["path"].split(".")[1:], found["operator"]
    text = found["string"] or found["word"]
    wanted = _CONSTANTS.get(text, text) if text else float(found["number"])

    def holds(subject: Subject) -> bool:
        field = _follow(subject.document, path)
        if sign in ("==", "!="):
            return (type(field) is type(wanted) and field == wanted) == (sign == "==")
        return isinstance(field, float) and _OPERATORS[sign](field, _to_number(wanted))

    return Form(found[0], holds, reads_json=True, needs_json=True)


def _follow(node: object, path: list[str]) -> object:
    """The value at `path`, or None if it is missing."""
    for segment in path:
        if isinstance(node, dict):
            node = node.get(segment)
        elif not isinstance(node, list):
            return None
        elif segment == "length":
            node = float(len(node))
        else:
            node = next((item for index, item in enumerate(node) if str(index) == segment), None)
    return node


def _to_number(value: str | float | None) -> float:
    """JavaScript's `Number(value)`."""
    if not isinstance(value, str):
        return value or 0
    text = trim(value) or "0"
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    return float(text) if _DECIMAL.fullmatch(text) else math.nan
