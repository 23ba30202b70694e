"""Finds the field of a row that a name with dots, such as `output.choices.0.text`, leads to."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from offeval.inputs.columns import normal
from offeval.inputs.rows import WrittenNumber, plain

_MAX_PYTHON_CHARACTERS = 1_000_000  # Python's parser takes a hundred times the text in memory
_STRUCTURE = re.compile(r"\s*[\[{]")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT: Any = object()


def field_at(cells: Mapping[str, Any], name: str) -> Any:
    """None if the row has no such field."""
    if name in cells or "." not in name:
        return cells.get(name)
    value = _within(cells, name)
    return None if value is _ABSENT else value


def has_field(cells: Mapping[str, Any], name: str) -> bool:
    return name in cells or ("." in name and _within(cells, name) is not _ABSENT)


def members_of(cells: Mapping[str, Any], column: str) -> dict[str, Any]:
    """The members of the object in a column, by their names with dots."""
    value = structure_of(cells.get(column))
    return {f"{column}.{key}": item for key, item in value.items()} if isinstance(value, Mapping) else {}


def is_within(name: str, column: str) -> bool:
    return f"{normal(name)}.".startswith(f"{normal(column)}.")


def structure_of(value: Any) -> Any:
    """The list or object that a text spells, as JSON or as pandas writes it in a CSV file, or else the value."""
    return _parsed(value) if isinstance(value, str) and _STRUCTURE.match(value) else value


@lru_cache(maxsize=8)  # a cell is asked for several of its fields in turn
def _parsed(text: str) -> Any:
    try:
        try:
            return plain(json.loads(text, parse_float=WrittenNumber))
        except json.JSONDecodeError:
            if len(text) > _MAX_PYTHON_CHARACTERS:
                return text
            with warnings.catch_warnings(action="ignore"):
                return plain(ast.literal_eval(text.strip()))
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        return text


def _within(value: Any, name: str) -> Any:
    value = structure_of(value)
    if isinstance(value, list):
        index, dot, rest = name.partition(".")
        if not (_INDEX.fullmatch(index) and -len(value) <= int(index) < len(value)):
            return _ABSENT
        return _within(value[int(index)], rest) if dot else value[int(index)]
    if not isinstance(value, Mapping):
        return _ABSENT
    parts = name.split(".")
    for length in range(len(parts), 0, -1):  # a key may have dots of its own, and the longest wins
        key = ".".join(parts[:length])
        keys = [key] if key in value else [each for each in value if normal(each) == normal(key)]
        if len(keys) == 1:
            found = value[keys[0]] if length == len(parts) else _within(value[keys[0]], ".".join(parts[length:]))
            if found is not _ABSENT:
                return found
    return _ABSENT
