"""Turns the value of a cell into text, a list of texts, or a conversation."""

import json
import math
from collections.abc import Mapping
from typing import Any

from offeval.cases import Message, split_tags
from offeval.inputs.rows import FormulaError, WrittenNumber
from offeval.inputs.spelt_lists import spelt_list

_RAGAS_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}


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
    if listed and isinstance(value, str) and (spelt := spelt_list(value)) is not None:
        value = spelt
    items = value if isinstance(value, list | tuple | set) else [value]
    return tuple(text for text in map(as_text, items) if text is not None)


def as_tags(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return as_texts(value, listed=False)
    if isinstance(value, str) and value.strip().startswith("[") and spelt_list(value) is None:
        value = value.strip().removeprefix("[").removesuffix("]")  # a list that was typed without quotes
    return split_tags(as_texts(value, listed=True))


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
