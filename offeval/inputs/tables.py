"""Reads the rows of a data file, one at a time, without changing any text."""

import csv
import json
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from offeval.errors import InputError
from offeval.inputs.columns import count_known
from offeval.inputs.problems import open_text

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 100
_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: Mapping[str, Any]
    problem: str | None = None

    @classmethod
    def of(cls, line: int, cells: Mapping[str, Any]) -> Self:
        """For cells that did not come straight from UTF-8, and so may hold what no model or file can take."""
        try:
            json.dumps(cells, ensure_ascii=False, default=str, skipkeys=True).encode()
        except UnicodeEncodeError:
            return cls(line, {}, "has half of a surrogate pair, which is not text. Remove it.")
        return cls(line, cells)


class WrittenNumber(float):
    """A JSON number that remembers its spelling: as an answer, 2.50 is not 2.5."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _number(text: str) -> WrittenNumber | str:
    number = WrittenNumber(text)
    return number if math.isfinite(number) else text


class _RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return cells


# pandas writes a missing value as NaN.
_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=lambda _: None, object_pairs_hook=_object)


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{path}:{number}: is over {MAX_ROW_CHARACTERS:,} characters. Put one row on a line.")
            yield line


def _json_rows(path: Path, _: Mapping[str, str]) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if line := line.strip().removeprefix("\ufeff"):  # files that were joined keep their byte order marks
            yield _json_row(number, line)


def _json_row(number: int, line: str) -> Row:
    try:
        cells = _DECODER.decode(line)
        if line.count("[") + line.count("{") > MAX_NESTING and _is_too_deep(cells):
            raise RecursionError
    except json.JSONDecodeError as error:
        return Row(number, {}, f"is not valid JSON ({error.msg}, column {error.colno}). Put one object on each line.")
    except _RepeatedKeyError as error:
        return Row(number, {}, f"repeats the key {error.args[0]!r}. Remove one of them.")
    except (RecursionError, ValueError):
        return Row(number, {}, f"is nested over {MAX_NESTING} levels deep, or has an enormous number. Simplify it.")
    if not isinstance(cells, dict):
        return Row(number, {}, "is not a JSON object. Put one object on each line.")
    return Row.of(number, cells) if "\\ud" in line or "\\uD" in line else Row(number, cells)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        containers = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for container in containers for child in container if isinstance(child, dict | list)]
    return bool(level)


def _delimited_rows(path: Path, named: Mapping[str, str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    skipped, separator = _find_header(path, named)
    # A tab is both a separator and a space, so only the other separators may have spaces after them.
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": separator != "\t", "strict": True}
    if separator == "\t":
        try:
            deque(csv.reader(islice(_lines(path), skipped, None), **dialect), maxlen=0)
        except csv.Error:  # plain TSV has no quoting, so a cell may start with a quote
            dialect["quoting"] = csv.QUOTE_NONE
    reader = csv.reader(islice(_lines(path), skipped, None), **dialect)
    widths = set()
    line = skipped + 1
    try:
        header = _column_names(path, line, next(reader, []))
        while True:
            line = skipped + reader.line_num + 1
            if (cells := next(reader, None)) is None:
                return
            if any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != header:
                widths.add(len(cells))
                yield _delimited_row(line, header, cells, separator, pads=len(header) not in widths)
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: has a quote that is out of place ({error}). Put quotes around the whole cell, and write "
            'a quote inside it as "".'
        ) from error


def _delimited_row(line: int, header: list[str], cells: list[str], separator: str, *, pads: bool) -> Row:
    """With `pads`, the file's rows so far have all had empty cells to spare."""
    problem = None
    if any(cell.strip() or not pads for cell in cells[len(header) :]):
        problem = f"has {len(cells)} cells for {len(header)} columns. Put quotes around text that has {separator!r}."
    named = enumerate(zip(header, cells, strict=False), 1)
    return Row(line, {name or f"column {n}": cell for n, (name, cell) in named if name or cell.strip()}, problem)


def _find_header(path: Path, named: Mapping[str, str]) -> tuple[int, str]:
    """The lines to skip and the separator: those that first show several column names that we know."""
    guess, guess_known, guess_width = (0, ","), 0, 0
    for index, line in enumerate(islice(_lines(path), _LINES_SEARCHED_FOR_HEADER)):
        splits = {separator: next(csv.reader([line], delimiter=separator), []) for separator in _SEPARATORS}
        separator = max(splits, key=lambda s: (count_known(splits[s], named), len(splits[s])))
        known, width = count_known(splits[separator], named), sum(bool(cell.strip()) for cell in splits[separator])
        if guess_known and width <= guess_width:
            continue  # a title is narrower than its header, so this is data under that line
        if known > 1:
            return index, separator
        if (known and (width > guess_width or guess_width < 2)) or (not guess_known and width > guess_width):
            guess, guess_known, guess_width = (index, separator), known, width
    return guess


def _column_names(path: Path, line: int, cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{path}:{line}: has two columns called `{name}`. Rename one.")
        seen.add(name)
    return names


READERS: dict[str, Callable[[Path, Mapping[str, str]], Iterator[Row]]] = {
    ".csv": _delimited_rows,
    ".tsv": _delimited_rows,
    ".jsonl": _json_rows,
    ".ndjson": _json_rows,
}


def read_rows(path: Path, named: Mapping[str, str]) -> Iterator[Row]:
    """`named` holds the columns that the user named, which help to find the header."""
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: is not a kind of file that offeval reads. Save it as .csv, .tsv or .jsonl.")
    return READERS[path.suffix.lower()](path, named)
