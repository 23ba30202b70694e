"""Opens a dataset with the reader for its kind."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from offeval.core.errors import InputError
from offeval.inputs.formats.csv import delimited_rows
from offeval.inputs.formats.decoding import first_block_not_utf8, gunzipped, in_utf8
from offeval.inputs.formats.json import json_file_rows, jsonl_file_rows
from offeval.inputs.problems import open_bytes
from offeval.inputs.rows import Rows
from offeval.inputs.spool import DataFile, Spool

STANDARD_INPUT = "-"
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_GZIP = ".gz"
# A pipe has no extension, so its first bytes tell its kind.
_BEGINNINGS = {
    _GZIP: rb"\x1f\x8b",
    ".parquet": rb"PAR1",
    ".xlsx": rb"PK\x03\x04",
    ".json": rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])",
}


def suffix_of(path: Path) -> str:
    """That of `data.csv.gz` is `.csv`."""
    return Path(path.name.lower().removesuffix(_GZIP)).suffix


def is_piped(path: Path) -> bool:
    return str(path) == STANDARD_INPUT or path.is_fifo()


def open_table(
    path: Path,
    named: Mapping[str, str],
    notice: Callable[[str], None],
    encoding: str | None,
    *,
    unless_utf8: bool = False,
) -> Rows:
    """`named` holds the columns that the user named, which help to find the header.

    With `unless_utf8`, a file that is valid UTF-8 is read as that, whatever `encoding` is.
    """
    piped = is_piped(path)
    if not piped and suffix_of(path) not in SUFFIXES:
        raise InputError(f"{path}: is not a kind of dataset that offeval reads. Save it as {', '.join(SUFFIXES)}.")
    file: DataFile = _spooled(path) if piped else path
    if (_kind_of(file) if piped else path.suffix.lower()) == _GZIP:
        file = gunzipped(file)
    suffix = _kind_of(file) if piped else suffix_of(path)
    if suffix == ".xlsx":
        from offeval.inputs.formats.excel import open_workbook  # openpyxl and pyarrow are slow to import

        return open_workbook(file, named, notice)
    if suffix == ".parquet":
        from offeval.inputs.formats.parquet import parquet_rows

        return partial(parquet_rows, file, named)
    if encoding and unless_utf8 and first_block_not_utf8(file) is None:
        encoding = "utf-8"
    file = in_utf8(file, encoding, notice)
    readers = {".json": json_file_rows, ".jsonl": jsonl_file_rows, ".ndjson": jsonl_file_rows}
    return partial(readers.get(_kind_of(file) if piped else suffix, delimited_rows), file, named)


def _kind_of(file: DataFile) -> str:
    with open_bytes(file) as content:
        start = content.read(4096)
    return next((kind for kind, pattern in _BEGINNINGS.items() if re.match(pattern, start)), ".csv")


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
