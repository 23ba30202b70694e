"""Turns the value of a cell into text, a list of texts, or a conversation."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from offeval.core.cases import split_tags
from offeval.inputs.rows import FormulaError, Row, WrittenNumber

_MAX_CHARACTERS = 1_000_000
_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-+]?\d++(?:\.\d*+)?(?:e[-+]?\d++)?|None|nan|<NA>|True|False"""
_ITEM = re.compile(rf"np\.\w++\(({_VALUE})\)|({_VALUE})")
# NumPy writes an array without the commas.
PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:[,\s]++|(?=\])))*\]")
_MISSING = ("None", "nan", "<NA>")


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
    if isinstance(value, Mapping):  # as MLflow has them
        return tuple(f"{key}={text}" for key, item in value.items() if (text := as_text(item)) is not None)
    return split_tags(as_written_tags(value))


def as_written_tags(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return as_texts(value, listed=False)
    if isinstance(value, str) and value.strip().startswith("[") and spelt_list(value) is None:
        value = value.strip().removeprefix("[").removesuffix("]")  # a list that was typed without quotes
    return as_texts(value, listed=True)


def as_passages(value: Any) -> tuple[str, ...]:
    """LangChain and MLflow keep a passage's text in an object, beside where it came from."""

    def text_of(item: Any) -> Any:
        if not isinstance(item, Mapping):
            return item
        return item.get("content", item) if "doc_uri" in item else item.get("page_content", item)

    if isinstance(value, str) and (spelt := spelt_list(value)) is not None:
        value = spelt
    return as_texts(list(map(text_of, value)) if isinstance(value, list) else value, listed=False)


def is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


def as_id(value: Any, row_number: int) -> str:
    return (as_text(value) or "").strip() or str(row_number)


def spelt_list(text: str) -> list[Any] | None:
    """None if the text spells no list."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _MAX_CHARACTERS:
        return None
    try:
        items: list[Any] = json.loads(text, parse_float=WrittenNumber)
    except (ValueError, RecursionError):
        if not PYTHON_LIST.fullmatch(text):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                items = [_python_value(wrapped or bare) for wrapped, bare in _ITEM.findall(text)]
        except (ValueError, SyntaxError):
            return None
    # An escape can spell half of a surrogate pair.
    return None if "\\u" in text.lower() and Row.of(0, {"items": items}).problem else items


def _python_value(text: str) -> Any:
    if text in _MISSING:
        return None
    return WrittenNumber(text) if text[0] in "+-0123456789" else ast.literal_eval(text)
