"""Finds the slips in a schema that the standard would ignore, and that would so let every response through."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import jsonschema  # type: ignore[import-untyped, unused-ignore]
from rapidfuzz.distance import OSA

from offeval.matching.schema_formats import FORMATS

_RULES = {
    *jsonschema.Draft7Validator.VALIDATORS,
    *jsonschema.Draft201909Validator.VALIDATORS,
    *jsonschema.Draft202012Validator.VALIDATORS,
}
# The library applies these as a part of another keyword.
_COMPANIONS = {"then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"}
# The standard's other keywords, and common annotations, that are spelt much like a rule.
_NOT_SLIPS = {"id", "$id", "$defs", "note"}


def refuse_slips(node: Mapping[str, Any], dialect: Any) -> None:
    """Raises ValueError with the fix. `node` is one subschema."""
    for key in node:
        if key in dialect.VALIDATORS or key in _COMPANIONS or key in _NOT_SLIPS or key.startswith("x-"):
            continue
        if key in _RULES:
            raise ValueError(f"The schema's draft ignores `{key}`; name a draft that has it in $schema, or remove it.")
        if meant := _near_miss(key, _RULES | _COMPANIONS):
            raise ValueError(f"The schema has `{key}`, which checks nothing. Write `{meant}`, or `x-{key}` for a note.")
    name = node.get("format")
    if isinstance(name, str) and name not in FORMATS.checkers and (meant := _near_miss(name, FORMATS.checkers)):
        raise ValueError(f"The schema has the format `{name}`, which checks nothing. Write `{meant}`, or remove it.")


def _near_miss(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` misspells or abbreviates."""
    given = _letters(word)
    for edits, choice in sorted((OSA.distance(given, _letters(choice)), choice) for choice in choices):
        if edits <= 1 + len(choice) // 8 or (len(given) > 2 and _letters(choice).startswith(given)):
            return choice
    return None


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word[:100]).lower()
