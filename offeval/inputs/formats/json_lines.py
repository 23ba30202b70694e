"""Turns the text of one JSON object into a row, and reads files that have one on each line."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from offeval.inputs.problems import read_lines
from offeval.inputs.rows import MAX_NESTING, TOO_DEEP, Row, WrittenNumber
from offeval.inputs.spool import DataFile


class RepeatedKeyError(ValueError):
    def __str__(self) -> str:
        return f"repeats the key {self.args[0]!r}. Remove one of them."


def _number(text: str) -> WrittenNumber | str:
    number = WrittenNumber(text)
    return number if math.isfinite(number) else text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return cells


# pandas writes a missing value as NaN.
DECODER = json.JSONDecoder(parse_float=_number, parse_constant=lambda _: None, object_pairs_hook=_object)


def json_lines(path: DataFile) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path), 1):
        if line := line.strip().removeprefix("\ufeff"):  # files that were joined keep their byte order marks
            try:
                yield json_row(number, DECODER.decode(line), line)
            except json.JSONDecodeError as error:
                problem = f"is not valid JSON ({error.msg}, column {error.colno}). Put one object on each line."
                yield Row(number, {}, problem)
            except (RecursionError, ValueError) as error:
                yield Row(number, {}, str(error) if isinstance(error, RepeatedKeyError) else TOO_DEEP)


def json_row(line: int, value: Any, text: str) -> Row:
    """`text` is what `value` was decoded from. It shows cheaply that most rows need no closer look."""
    if not isinstance(value, dict):
        return Row(line, {}, "is not a JSON object. Give an object of columns for each case.")
    is_suspect = "\\ud" in text or "\\uD" in text or text.count("[") + text.count("{") > MAX_NESTING
    return Row.of(line, value) if is_suspect else Row(line, value)
