"""A row of a dataset, whatever it was read from. Its cells hold only what JSON can."""

import base64
import datetime
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 100
MAX_COLUMNS = 20_000

TOO_DEEP = f"is nested over {MAX_NESTING} levels deep, or has an enormous number. Simplify it."
_MAX_INTEGER_BITS = 14_000  # Python refuses to print much more


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: Mapping[str, Any]
    problem: str | None = None

    @classmethod
    def of(cls, line: int, cells: Mapping[Any, Any]) -> Self:
        """For cells that did not come straight from UTF-8, and so may hold what no model or file can take."""
        try:
            return cls(line, plain(cells))
        except UnicodeEncodeError:
            return cls(line, {}, "has half of a surrogate pair, which is not text. Remove it.")
        except (RecursionError, OverflowError):
            return cls(line, {}, TOO_DEEP)


Rows = Callable[[], Iterator[Row]]
"""Reads the rows from the start, each time that it is called."""


class WrittenNumber(float):
    """A JSON number that remembers its spelling: as an answer, 2.50 is not 2.5."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class FormulaError(str):
    """A spreadsheet's #N/A or #REF!. It is carried to the output, but is no answer: two of them would match."""

    __slots__ = ()


def plain(value: Any, depth: int = 0) -> Any:
    """The value as JSON would hold it, so that every reader gives the same cells and redaction sees all their text."""
    if isinstance(value, str):
        value.encode()
        return str.__str__(value)  # not a subclass, such as NumPy's or an enum
    if value is None or type(value) in (bool, WrittenNumber):
        return value
    if isinstance(value, int):
        if value.bit_length() > _MAX_INTEGER_BITS:
            raise OverflowError
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if depth >= MAX_NESTING:
        raise RecursionError
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    return plain(_unwrapped(value), depth + 1)


def _unwrapped(value: Any) -> Any:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):  # pandas' missing values, known by name so that pandas is not imported
        return None
    if kind in ("float16", "float32"):  # widened as it is, 0.1 would be 0.10000000149
        return float(str(value))
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, Decimal):
        return None if value.is_nan() else f"{value:f}"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def rows_of_columns(columns: Mapping[Any, Any]) -> Iterator[dict[Any, Any]] | None:
    """The rows of `{"reference": [...], "response": [...]}`, or None if the mapping is not such a table."""
    cells = list(columns.values())
    if cells and all(isinstance(column, list) and len(column) == len(cells[0]) for column in cells):
        return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    return None
