"""Opens a dataset with the reader for its kind."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from offeval.errors import InputError
from offeval.inputs.delimited import delimited_rows
from offeval.inputs.json_files import json_file_rows, jsonl_file_rows
from offeval.inputs.problems import open_bytes
from offeval.inputs.rows import Row, Rows
from offeval.inputs.spool import DataFile, Spool

STANDARD_INPUT = "-"
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
# A pipe has no extension, so its first bytes tell its kind.
_BEGINNINGS = {".parquet": rb"PAR1", ".xlsx": rb"PK\x03\x04", ".json": rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])"}


def is_piped(path: Path) -> bool:
    return str(path) == STANDARD_INPUT or path.is_fifo()


def open_table(path: Path, named: Mapping[str, str], notice: Callable[[str], None] = lambda _: None) -> Rows:
    """`named` holds the columns that the user named, which help to find the header."""
    file: DataFile = path
    suffix = path.suffix.lower()
    if is_piped(path):
        file = _spooled(path)
        with file.open() as content:
            start = content.read(4096)
        suffix = next((kind for kind, pattern in _BEGINNINGS.items() if re.match(pattern, start)), ".csv")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: is not a kind of dataset that offeval reads. Save it as {', '.join(SUFFIXES)}.")
    if suffix == ".xlsx":
        from offeval.inputs.workbooks import open_workbook  # openpyxl and pyarrow are slow to import

        return open_workbook(file, named, notice)
    if suffix == ".parquet":
        from offeval.inputs.parquet import parquet_rows

        return partial(parquet_rows, file, named)
    readers = {".json": json_file_rows, ".jsonl": jsonl_file_rows, ".ndjson": jsonl_file_rows}
    return partial(readers.get(suffix, delimited_rows), file, named)


def read_rows(path: Path, named: Mapping[str, str]) -> Iterator[Row]:
    return open_table(path, named)()


def name_of(path: Path) -> str:
    """What messages call it."""
    return "stdin" if str(path) == STANDARD_INPUT else str(path)


def _spooled(path: Path) -> Spool:
    if str(path) != STANDARD_INPUT:
        with open_bytes(path) as pipe:
            return Spool(name_of(path), pipe)
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("stdin: nothing is piped in. Name a file, or pipe one: cat data.csv | offeval run -")
    return Spool(name_of(path), sys.stdin.buffer)
