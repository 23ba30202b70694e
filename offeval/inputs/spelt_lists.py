"""Reads a list from the text that JSON, pandas or NumPy writes for one, as a CSV file must hold it."""

import ast
import json
import re
import warnings
from typing import Any

from offeval.inputs.rows import Row, WrittenNumber

_MAX_CHARACTERS = 1_000_000
_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-+]?\d++(?:\.\d*+)?(?:e[-+]?\d++)?|None|nan|<NA>|True|False"""
_ITEM = re.compile(rf"np\.\w++\(({_VALUE})\)|({_VALUE})")
# NumPy writes an array without the commas.
PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:[,\s]++|(?=\])))*\]")
_MISSING = ("None", "nan", "<NA>")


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
