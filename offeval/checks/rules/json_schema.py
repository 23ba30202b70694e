"""`json_schema`: finds the JSON in a response and says how it breaks the schema."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jsonschema import ValidationError

from offeval.checks.base import key
from offeval.checks.rules.base import Match, Rule
from offeval.checks.rules.schema_loading import load_schema
from offeval.checks.rules.schema_validation import violations
from offeval.checks.rules.strict_json import parse_json
from offeval.text.javascript.strings import trim

_FENCE = "```"
# Any other word counts as a tag only before a line break or a bracket, so that ```Error 404``` is not the number 404.
_FENCE_TAG = re.compile(r"[ \t]*(?:[A-Za-z][\w+#./-]*+(?=[ \t]*[\r\n{\[])|(?i:json))")
_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
_KEYWORDS_WITH_SUBSCHEMAS = ("anyOf", "oneOf", "not", "contains")
_MAX_PROBLEMS_SHOWN = 3


@dataclass(frozen=True, kw_only=True)
class JsonSchema(Rule):
    """The response is JSON that a JSON Schema accepts."""

    type = "json_schema"
    definition: Mapping[str, Any] = key(name="schema")

    def match(self, response: str) -> Match:
        loaded = load_schema(self.definition)
        try:
            document = _extract(response)
        except ValueError:
            place = "The response's first fenced block" if response.count(_FENCE) > 1 else "The response"
            return Match(False, 0.0, f"{place} is not valid JSON.")
        errors = violations(document, loaded, limit=_MAX_PROBLEMS_SHOWN)
        if not errors:
            return Match(True, 1.0, "The JSON fits the schema.")
        problems = "; ".join(dict.fromkeys(f"{_location(error)} {_problem(error)}" for error in errors))
        return Match(False, 0.0, f"The JSON does not fit the schema: {problems}.")

    @classmethod
    def validate(cls, given: Mapping[str, Any]) -> None:
        load_schema(given["definition"])


def _extract(response: str) -> Any:
    try:
        return _parse(response)
    except ValueError:
        if response.count(_FENCE) < 2:
            raise
    block = response.split(_FENCE, 2)[1]
    try:
        return _parse(block)
    except ValueError:
        if not (tag := _FENCE_TAG.match(block)):
            raise
    return _parse(block[tag.end() :])


def _parse(text: str) -> Any:
    return parse_json(trim(text), exact_integers=True)


def _location(error: ValidationError) -> str:
    """A path such as `$.items[0].name`. A key that the schema does not name is response text, so it shows as `*`."""
    return "$" + "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" if step in error.absolute_schema_path else ".*"
        for step in error.absolute_path
    )


def _problem(error: ValidationError) -> str:
    """The library's own messages are not used, since they quote parts of the response."""
    keyword: Any = error.validator
    rule: Any = error.validator_value
    found: Any = error.instance
    if keyword is None:
        return "holds a value where the schema allows none"
    if keyword == "required":
        return f"lacks {', '.join(_shown(name) for name in rule if name not in found)}"
    if keyword in ("additionalProperties", "unevaluatedProperties"):
        return f"has properties that `{keyword}` does not allow"
    if keyword == "type":
        wanted = rule if isinstance(rule, str) else " or ".join(rule)
        return f"is {_TYPE_NAMES.get(type(found), 'a number')}, but its type must be {wanted}"
    return f"fails `{keyword}`" if keyword in _KEYWORDS_WITH_SUBSCHEMAS else f"fails `{keyword}: {_shown(rule)}`"


def _shown(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
