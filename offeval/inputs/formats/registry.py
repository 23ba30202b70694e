"""The formats of dataset, and the opening of a file or a pipe with the reader for its own."""

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from offeval.core.errors import InputError
from offeval.inputs.files import DataFile, Spool, open_bytes
from offeval.inputs.formats.decoding import first_block_not_utf8, gunzipped, in_utf8
from offeval.inputs.rows import Rows

STANDARD_INPUT = "-"
_GZIP_SUFFIX = ".gz"
_GZIP_FIRST_BYTES = b"\x1f\x8b"

RowReader = Callable[[DataFile, Mapping[str, str], Callable[[str], None]], Rows]
"""It is given the file, the columns that the user named, and a function that takes notices."""


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    reader: str
    """Where its `RowReader` is. It is imported only for a file that needs it, as some libraries are slow to load."""
    first_bytes: bytes | None = None
    """A pattern that tells it in a pipe, which has no suffix."""
    is_text: bool = True
    """Its reader is then given UTF-8, whatever the file's encoding."""


FORMATS = (
    Format((".csv", ".tsv", ".txt"), "offeval.inputs.formats.csv:open_csv"),
    Format((".jsonl", ".ndjson"), "offeval.inputs.formats.json:open_json_lines"),
    Format((".json",), "offeval.inputs.formats.json:open_json", rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])"),
    Format((".parquet",), "offeval.inputs.formats.parquet:open_parquet", rb"PAR1", is_text=False),
    Format((".xlsx",), "offeval.inputs.formats.excel:open_workbook", rb"PK\x03\x04", is_text=False),
)
"""A pipe that begins like none of them is read as the first."""

SUFFIXES = {suffix: format for format in FORMATS for suffix in format.suffixes}


def suffix_of(path: Path) -> str:
    """That of `data.csv.gz` is `.csv`."""
    return Path(path.name.lower().removesuffix(_GZIP_SUFFIX)).suffix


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
    if _start_of(file).startswith(_GZIP_FIRST_BYTES) if piped else path.suffix.lower() == _GZIP_SUFFIX:
        file = gunzipped(file)
    format = _format_by_content(file) if piped else SUFFIXES[suffix_of(path)]
    if format.is_text:
        if encoding and unless_utf8 and first_block_not_utf8(file) is None:
            encoding = "utf-8"
        file = in_utf8(file, encoding, notice)
        if piped:  # UTF-16 shows what it holds only now
            format = _format_by_content(file)
    reader: RowReader = resolve_name(format.reader)
    return reader(file, named, notice)


def _format_by_content(file: DataFile) -> Format:
    start = _start_of(file)
    return next((each for each in FORMATS if each.first_bytes and re.match(each.first_bytes, start)), FORMATS[0])


def _start_of(file: DataFile) -> bytes:
    with open_bytes(file) as content:
        return content.read(4096)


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
