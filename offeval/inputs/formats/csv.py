"""Reads the rows of a CSV or TSV file, without changing any text."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from offeval.core.errors import InputError
from offeval.inputs.columns import count_known
from offeval.inputs.files import DataFile, read_lines
from offeval.inputs.formats.headers import ROWS_SEARCHED, LaterHeaders, column_names, find_header, named_cells
from offeval.inputs.rows import MAX_ROW_CHARACTERS, Row, Rows

_SEPARATORS = ",;\t|"
_LINE_BREAK = re.compile(r"[\r\n]+")
_MAX_UNCLOSED_QUOTES = 100  # each one has the lines after it read again
_BAD_QUOTE = 'has a quote that is out of place. Put quotes around the whole cell, and write a quote inside it as "".'


def open_csv(path: DataFile, named: Mapping[str, str], _notice: Callable[[str], None]) -> Rows:
    return partial(_rows, path, named)


def _rows(path: DataFile, named: Mapping[str, str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    skipped, dialect = _find_layout(path, named)
    separator = dialect["delimiter"]
    is_spaced = f"{separator} " in next(islice(read_lines(path), skipped, None), "")
    records = _records(path, skipped, dialect)
    line, names = next(records, (1, []))
    if names is None:
        raise InputError(f"{path}:{line}: {_BAD_QUOTE}")
    header = column_names(f"{path}:{line}", names)
    later = LaterHeaders(str(path), header)
    fewest = max((position for position, name in enumerate(header, 1) if name), default=0)
    padded = True  # whether every row so far has had empty cells to spare
    for line, cells in records:
        if cells is None:
            yield Row(line, {}, _BAD_QUOTE)
        elif any(map(str.strip, cells)) and not later.is_one(line, cells):
            if _swallows_rows(cells, len(header), separator, is_spaced=is_spaced):
                raise InputError(
                    f"{path}:{line}: a quote opens a cell whose further lines each look like a row. If they are rows, "
                    'put quotes around the cell and write its own as "". If not, save the file as .xlsx or .jsonl.'
                )
            padded = padded and len(cells) != len(header)
            fix = None
            if len(cells) < fewest:
                fix = f"Add the missing ones, with a {separator!r} even for one that is empty."
            elif len(cells) > len(header) and (not padded or any(map(str.strip, cells[len(header) :]))):
                fix = f"Put quotes around text that has {separator!r}."
            problem = fix and f"has {len(cells)} cell{'s' * (len(cells) > 1)} for {len(header)} columns. {fix}"
            yield Row(line, named_cells(header, cells), problem)


def _swallows_rows(cells: list[str], width: int, separator: str, *, is_spaced: bool) -> bool:
    """Whether a stray quote seems to have run on to a later one, as in 12", which CSV's own rules allow."""
    for position, cell in enumerate(cells):
        if separator not in cell or not ("\n" in cell or "\r" in cell):
            continue
        if not is_spaced and cell.count(separator) == cell.count(f"{separator} "):
            continue  # it is the punctuation of prose
        # The cells on either side belong to its first line and its last.
        lines = _LINE_BREAK.split(separator * position + cell + separator * (len(cells) - position - 1))
        counts = [line.count(separator) + 1 for line in lines if line.strip()]
        if len(counts) > 1 and set(counts) == {width}:
            return True
    return False


def _find_layout(path: DataFile, named: Mapping[str, str]) -> tuple[int, dict[str, Any]]:
    """The lines to skip, and the arguments for `csv.reader`."""

    def split(line: str) -> tuple[str, list[str]]:
        splits = ((separator, next(csv.reader([line], delimiter=separator), [])) for separator in _SEPARATORS)
        return max(splits, key=lambda split: (count_known(split[1], named), len(split[1])))

    lines = list(islice(read_lines(path), ROWS_SEARCHED)) or [""]
    skipped = find_header((split(line)[1] for line in lines), named)
    separator = split(lines[skipped])[0]
    # A tab is both a separator and a space, so only the other separators may have spaces after them.
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": separator != "\t", "strict": True}
    if separator == "\t":
        try:
            deque(csv.reader(islice(read_lines(path), skipped, None), **dialect), maxlen=0)
        except csv.Error:  # plain TSV has no quoting, so a cell may start with a quote
            dialect["quoting"] = csv.QUOTE_NONE
    return skipped, dialect


def _records(path: DataFile, skipped: int, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str] | None]]:
    """Each record with its first line. One that a quote has broken is None, if it is clear where the next begins."""
    lines = islice(read_lines(path), skipped, None)
    taken: list[str] = []
    given_back: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := given_back.popleft() if given_back else next(lines, ""):
            taken.append(line)
            yield line

    number, width, unclosed = skipped + 1, 0, 0
    while True:
        try:
            for cells in csv.reader(feed(), **dialect):
                yield number, cells
                number, width = number + len(taken), width or len(cells)
                taken.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"{path}:{number}: has a cell of over {MAX_ROW_CHARACTERS:,} characters, or a quote that is never "
                    "closed. Shorten the cell, or close the quote."
                ) from error
            if len(taken) > 1 and _width(taken[1], dialect) == width and unclosed < _MAX_UNCLOSED_QUOTES:
                unclosed += 1  # the quote has swallowed rows, which are read again
                given_back.extendleft(reversed(taken[1:]))
                del taken[1:]
            elif len(taken) > 1:  # in a cell of several lines, nothing shows where the next row begins
                raise InputError(f"{path}:{number}: {_BAD_QUOTE}") from error
            yield number, None
            number += len(taken)
            taken.clear()


def _width(line: str, dialect: dict[str, Any]) -> int:
    return len(next(csv.reader([line], delimiter=dialect["delimiter"], skipinitialspace=True)))
