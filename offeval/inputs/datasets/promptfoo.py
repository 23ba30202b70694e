"""Turns the assertions in promptfoo's `__expected` columns into expectations."""

import re
from collections.abc import Mapping
from typing import Any

from offeval.checks.registry import find_check
from offeval.checks.rules.inline import Inline
from offeval.checks.rules.regex import Regex
from offeval.checks.rules.strings import Contains, Exact, NotContains
from offeval.core.expectations import Combined, Expectation
from offeval.core.settings import Settings
from offeval.inputs.cells import as_text, is_empty
from offeval.inputs.columns import holds_assertions
from offeval.inputs.settings.values import checked_share
from offeval.text.javascript.patterns import compile_pattern

_SIMILAR_THRESHOLD = 0.8
_ASSERTION = re.compile(r"(not-)?([a-z][a-z0-9-]*)(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL)
# promptfoo takes a cell that starts with none of its types as the text to equal.
_TYPES = re.compile(
    r"i?contains(-.+)?|(is|context|model-graded|trace|rouge|tool-call)-.+|(answer|conversation)-relevance|equals|regex"
    r"|starts-with|similar|(llm|search)-rubric|grade|javascript|fn|eval|python|ruby|file|package|webhook|levenshtein"
    r"|[bg]leu|meteor|classifier|cost|latency|factuality|finish-reason|g-eval|guardrails|moderation|pi|word-count"
    r"|perplexity(-score)?|select-best|max-score|skill-used|trajectory"
)
_CHANGES_VERDICTS = ("__threshold", "__prefix", "__suffix", "__config")
_TEMPLATE = re.compile(r"\{\{\s*(.{1,200}?)\s*\}\}")
_SPECIAL = re.compile(r"[\\^$.*+?()[\]{}|/]")


def read_assertions(cells: Mapping[str, Any], settings: Settings) -> list[Expectation]:
    """`cells` are a row's assertions and variables. Raises ValueError, naming what offeval cannot run."""
    found = []
    for column, cell in cells.items():
        if column.startswith(_CHANGES_VERDICTS) and not is_empty(cell):
            raise ValueError(f"promptfoo's `{column}` column is not supported. Remove it.")
        if holds_assertions(column) and (text := (as_text(cell) or "").strip()):
            found.append(_expectation(text, cells, settings))
    return found


def _expectation(text: str, cells: Mapping[str, Any], settings: Settings) -> Expectation:
    parts = _ASSERTION.fullmatch(text)
    if not (parts and _TYPES.fullmatch(parts[2])):
        return Exact(value=_filled(text, cells))
    negated, name, value = bool(parts[1]), parts[2], (parts[4] or "").strip()
    if value.startswith("file://"):
        raise ValueError("promptfoo's `file://` values are not supported. Put the value in the cell.")
    if name == "is-json" and not (negated or value):
        return Inline(expression="json != null")
    if name in ("contains-all", "contains-any", "icontains-all", "icontains-any"):
        name, _, mode = name.partition("-")
        if '"' in value:  # versions of promptfoo differ on whether they group
            raise ValueError(f"`{parts[2]}` has quotes in its list. Give each value a `{name}` in a column of its own.")
        rules = tuple(_text_rule(name, _value(parts[2], item, cells), negated) for item in value.split(","))
        return Combined(operator="and" if (mode == "all") != negated else "or", expectations=rules)
    if name in ("equals", "contains", "icontains", "starts-with", "regex"):
        return _text_rule(name, _value(name, value, cells), negated)
    if name in ("llm-rubric", "grade") and not negated:
        return find_check("llm_grader").build(settings, rubric=_value(name, value, cells))
    if name == "similar" and not (negated or value.startswith(("cosine", "dot", "euclidean"))):
        threshold = checked_share(parts[3] or settings.thresholds.get("similarity", _SIMILAR_THRESHOLD))
        return find_check("similarity").build(settings, references=(_value(name, value, cells),), threshold=threshold)
    raise ValueError(
        f"offeval has no check that is the same as this `{parts[1] or ''}{name}` assertion of promptfoo's. Remove it, "
        "or write the case in a scenario file."
    )


def _text_rule(name: str, value: str, negated: bool) -> Expectation:
    if name == "icontains":
        return (NotContains if negated else Contains)(values=(value,))
    if name == "equals" and not negated:
        return Exact(value=value)

    # Our `contains` ignores letter case and promptfoo's does not, so these are patterns.
    literal = _SPECIAL.sub(r"\\\g<0>", value)
    pattern = {"regex": value, "contains": literal, "starts-with": f"^{literal}", "equals": rf"^\s*{literal}\s*$"}[name]
    compile_pattern(pattern, "")
    return Regex(pattern=rf"^(?![\s\S]*?(?:{pattern}))" if negated else pattern)


def _value(name: str, text: str, cells: Mapping[str, Any]) -> str:
    if value := _filled(text, cells).strip():
        return value
    raise ValueError(f"`{name}` has an empty value. Write one after the colon.")


def _filled(text: str, cells: Mapping[str, Any]) -> str:
    def value(match: re.Match[str]) -> str:
        if (found := as_text(cells.get(match[1]))) is None:
            raise ValueError(f"`{match[0]}` is not a variable of this row. Add its column, or write the value out.")
        return found

    return _TEMPLATE.sub(value, text)
