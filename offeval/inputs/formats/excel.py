"""Reads the rows of an Excel workbook."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import IO, Any

import openpyxl  # type: ignore[import-untyped]
from openpyxl.utils.escape import unescape  # type: ignore[import-untyped]

from offeval.core.errors import InputError
from offeval.inputs.cells import as_text
from offeval.inputs.columns import count_known
from offeval.inputs.files import DataFile, Spool, open_bytes
from offeval.inputs.formats.headers import ROWS_SEARCHED, LaterHeaders, column_names, find_header, named_cells
from offeval.inputs.rows import FormulaError, Row, Rows, plain

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_PACKING_RATIO = 500
"""Sheets pack to about a tenth of their size, and a zip bomb to a thousandth."""
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_CELLS = 100_000_000
_ALWAYS_UNPACKED_BYTES = 50_000_000


def open_workbook(path: DataFile, named: Mapping[str, str], notice: Callable[[str], None]) -> Rows:
    """Parsing a sheet is slow, so it is done once, and its rows are kept in a temporary file."""
    spool = Spool(str(path))
    count = 0
    for row in _workbook_rows(path, named, notice):
        pickle.dump((row.line, row.cells), spool.file)
        count += 1
        if spool.file.tell() > MAX_UNPACKED_BYTES:  # one long text can be shared by every cell
            raise _too_large(path)

    def rows() -> Iterator[Row]:
        with spool.open() as file:
            yield from (Row(*pickle.load(file)) for _ in range(count))

    return rows


def _workbook_rows(path: DataFile, named: Mapping[str, str], notice: Callable[[str], None]) -> Iterator[Row]:
    # openpyxl warns of each feature that it would lose in saving, and a damaged file makes it raise almost anything.
    with open_bytes(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            _refuse_bomb(path, file)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
                yield from _sheet_rows(path, _choose_sheet(path, book, named, notice), named)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{path}: is not an Excel workbook, or is damaged or has a password. Save it again as .xlsx or .csv."
            ) from error


def _refuse_bomb(path: DataFile, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:  # it never unpacks more than the size that a member declares
        members = archive.infolist()
    packed, unpacked = sum(member.compress_size for member in members), sum(member.file_size for member in members)
    if unpacked > min(MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, packed * MAX_PACKING_RATIO)):
        raise _too_large(path)


def _too_large(path: DataFile) -> InputError:
    return InputError(
        f"{path}: unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, {MAX_SHEET_CELLS:,} cells or {MAX_PACKING_RATIO} "
        "times its size. Save it as .csv or .parquet."
    )


def _choose_sheet(path: DataFile, book: Any, named: Mapping[str, str], notice: Callable[[str], None]) -> Any:
    """The first visible sheet that has column names that we know: a cover sheet often comes before it."""

    def likelihood(sheet: Any) -> tuple[int, bool]:
        top = [_texts(cells) for cells in islice(_grid(path, sheet), ROWS_SEARCHED)]
        return min(2, max((count_known(cells, named) for cells in top), default=0)), any(top)

    sheets = {sheet: likelihood(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    chosen = max(sheets, key=sheets.__getitem__)
    if others := [sheet.title for sheet, (_, has_cells) in sheets.items() if has_cells and sheet is not chosen]:
        notice(f"only the sheet `{chosen.title}` is read, and not `{'`, `'.join(others)}`.")
    return chosen


def _sheet_rows(path: DataFile, sheet: Any, named: Mapping[str, str]) -> Iterator[Row]:
    grid = _grid(path, sheet)
    top = list(islice(grid, ROWS_SEARCHED)) or [[]]
    skipped = find_header(map(_texts, top), named)
    header = column_names(f"{path}:{skipped + 1}", _texts(top[skipped]))
    later = LaterHeaders(str(path), header)
    for line, cells in enumerate(chain(top[skipped + 1 :], grid), skipped + 2):
        if cells and cells != top[skipped] and not later.is_one(line, cells):
            spare = len(cells) - len(header)
            yield Row(line, named_cells(header + [""] * spare, cells + [""] * -spare))


def _grid(path: DataFile, sheet: Any) -> Iterator[list[Any]]:
    """Each row's values, less the empty ones at its end."""
    sheet.reset_dimensions()  # some programs declare too few rows, and the rest would be dropped
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        count += len(row)
        if count > MAX_SHEET_CELLS or number > MAX_SHEET_ROWS:
            raise _too_large(path)
        cells = ["" if cell.value is None else _value(cell) for cell in row]
        while cells and isinstance(cells[-1], str) and not cells[-1].strip():
            cells.pop()
        yield cells


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return FormulaError(value)
    if isinstance(value, str):
        # Excel writes a carriage return as _x000D_.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in value else value
    return plain(shown(value, cell.number_format) if cell.data_type == "n" else value)


def _texts(cells: list[Any]) -> list[str]:
    return [as_text(cell) or "" for cell in cells]


_TOKEN = re.compile(
    r"""(?P<digits>[#0?][#0?,]*(?:\.[#0?]*)?)
    | "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^-\]]*)[^\]]*\]
    | \[[^\]]*\] | [_*].  # colours and padding
    | (?P<other>.)""",
    re.VERBOSE,
)
_EXCEL_DIGITS = 15


def shown(value: int | float, number_format: str) -> int | float | str:
    """Text if the format adds anything. It never rounds, as two different answers could then be the same."""
    if isinstance(value, float):
        value = float(f"{value:.{_EXCEL_DIGITS}g}")
        value = int(value) if value.is_integer() else value
    if (layout := _layout(number_format)) is None:
        return value
    before, digits, after, is_percent = layout
    number = abs(Decimal(str(value))).scaleb(2 * is_percent)
    whole, _, fraction = f"{number:{',' * (',' in digits)}f}".partition(".")
    whole_digits, _, fraction_digits = digits.partition(".")
    fraction = fraction.rstrip("0").ljust(fraction_digits.count("0"), "0")
    text = f"{'-' * (value < 0)}{before}{whole.zfill(whole_digits.count('0'))}{'.' * bool(fraction)}{fraction}{after}"
    return value if text == str(value) else text


@lru_cache(maxsize=256)
def _layout(number_format: str) -> tuple[str, str, str, bool] | None:
    """The text before the digits, their pattern, the text after them, and whether it is a percentage.

    None for the general format, and for fractions, exponents and scaled numbers, which are plainer without theirs.
    """
    texts, patterns, is_percent = [""], [], False
    for token in _TOKEN.finditer(number_format):
        if token["other"] == ";":  # the rest is for negative numbers, zero and text
            break
        is_percent = is_percent or token["other"] == "%"
        if token["digits"]:
            patterns.append(token["digits"])
            texts.append("")
        elif token.lastgroup:
            texts[-1] += token[token.lastgroup]
    if len(patterns) != 1 or patterns[0].endswith(",") or texts[1].startswith((",", "/")):
        return None
    return texts[0].lstrip(), patterns[0], texts[1].rstrip(), is_percent
