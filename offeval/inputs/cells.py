"""Turns the value of a cell into text, a list of texts, or a conversation."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from offeval.cases import Message
from offeval.inputs.tables import WrittenNumber

_MAX_LITERAL_CHARACTERS = 1_000_000
_QUOTED_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def as_text(value: Any) -> str | None:
    """None if there is no value. Anything that is not text becomes its JSON."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, WrittenNumber):
        return value.text
    if isinstance(value, float) and math.isnan(value):
        return None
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
    return items


def as_prompt(value: Any) -> tuple[Message, ...]:
    if isinstance(value, list) and value and all(map(_is_message, value)):
        return tuple(Message(message["role"], message["content"]) for message in value)
    text = as_text(value)
    return (Message("user", text),) if text and text.strip() else ()


def _is_message(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(value.get(key), str) for key in ("role", "content"))
