"""Turns the value of a cell into text, a list of texts, or a conversation."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from offeval.cases import Message
from offeval.inputs.rows import FormulaError, Row, WrittenNumber

_MAX_LITERAL_CHARACTERS = 1_000_000
_RAGAS_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_QUOTED_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def as_text(value: Any) -> str | None:
    """None if there is no value. Anything that is not text becomes its JSON."""
    if isinstance(value, str) or value is None:
        return None if isinstance(value, FormulaError) else value
    if isinstance(value, WrittenNumber):
        return value.text
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # one gap in a column of whole numbers makes pandas store them all as floats
    return json.dumps(value, ensure_ascii=False, default=str)


def as_texts(value: Any, *, listed: bool) -> tuple[str, ...]:
    """With `listed`, text that spells a list, as a CSV file must, is read as one."""
    if listed and isinstance(value, str):
        value = _spelt_list(value.strip())
    items = value if isinstance(value, list | tuple | set) else [value]
    return tuple(text for text in map(as_text, items) if text is not None)


def _spelt_list(text: str) -> list[Any] | str:
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _MAX_LITERAL_CHARACTERS:
        return text
    try:
        items: list[Any] = json.loads(text, parse_float=WrittenNumber)
    except (ValueError, RecursionError):
        # pandas writes a list as Python does, and an array without the commas.
        if _QUOTED_ITEM.sub("", text).strip("[], \r\n"):
            return text
        try:
            with warnings.catch_warnings(action="ignore"):
                items = [ast.literal_eval(item) for item in _QUOTED_ITEM.findall(text)]
        except (ValueError, SyntaxError):
            return text
    # An escape can spell half of a surrogate pair.
    return text if "\\u" in text.lower() and Row.of(0, {"items": items}).problem else items


def as_prompt(value: Any) -> tuple[Message, ...]:
    if isinstance(value, list) and value and all(map(_is_message, value)):
        return tuple(Message(_role(message) or "", message["content"]) for message in value)
    text = as_text(value)
    return (Message("user", text),) if text and text.strip() else ()


def _is_message(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("content"), str) and _role(value) is not None


def _role(message: Mapping[str, Any]) -> str | None:
    role = message.get("role")
    return role if isinstance(role, str) else _RAGAS_ROLES.get(str(message.get("type")))


def is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


def as_id(value: Any, row_number: int) -> str:
    return (as_text(value) or "").strip() or str(row_number)
