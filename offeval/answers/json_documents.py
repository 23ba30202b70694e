"""Finds the JSON in a text, as fields that each have a path, a value and the words that they were written in."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
_OPENING = re.compile(r"\{\s*\"|(?:^|(?<=[`:])|(?<=: ))\[", re.MULTILINE)
_BETWEEN = re.compile(r"[\s,:]*")
_MOST_ATTEMPTS = 20
_MAX_DEPTH = 20
_MAX_PATH_CHARACTERS = 400  # a path is repeated with each of its fields

Path = tuple[str | int, ...]


class Field(NamedTuple):
    """A list of plain values is one field."""

    path: Path
    value: Any
    quote: str
    end: int

    @property
    def text(self) -> str:
        value = ", ".join(map(_spelt, self.value)) if isinstance(self.value, list) else _spelt(self.value)
        name = " ".join(map(str, self.path)).replace("_", " ")
        return f"{name}: {value or 'none'}" if name else value or "none"


class Document(NamedTuple):
    fields: list[Field]
    start: int
    end: int


def only_document(text: str) -> Document | None:
    """None if the text has none, or several, or a broken one."""
    found, position = None, 0
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _OPENING.search(text, position)):
            return found
        document = document_at(text, opening.start())
        if (document and found) or not (document or opening[0] == "["):  # a bracket may open a link
            return None
        found, position = document or found, document.end if document else opening.end()
    return None


def document_at(text: str, start: int) -> Document | None:
    """None if it is not valid, or gives a key twice."""
    try:
        end = _DECODER.raw_decode(text, start)[1]
        fields = list(_fields(text, start, start, ()))
    except (ValueError, RecursionError, ArithmeticError):
        return None
    return Document(fields, start, end) if len({field.path for field in fields}) == len(fields) else None


def _fields(text: str, key_start: int, start: int, path: Path) -> Iterator[Field]:
    """Those of the valid value at `start`."""
    if len(path) > _MAX_DEPTH or len(str(path)) > _MAX_PATH_CHARACTERS:
        raise ValueError("nested too deeply")
    value, end = _DECODER.raw_decode(text, start)
    has_parts = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
    if not (has_parts or (isinstance(value, dict) and value)):
        yield Field(path, value, text[key_start:end], end)
        return
    position, number = _next(text, start + 1), 0
    while position < end - 1:
        number += 1
        name, name_end = _DECODER.raw_decode(text, position) if isinstance(value, dict) else (number, position)
        item = _next(text, name_end)
        yield from _fields(text, position, item, (*path, name))
        position = _next(text, _DECODER.raw_decode(text, item)[1])


def _next(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position


def _spelt(value: Any) -> str:
    return str(value) if isinstance(value, str | Decimal) else json.dumps(value)
