"""Gives the readers plain UTF-8, whatever a dataset was packed or encoded in."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from offeval.core.errors import InputError
from offeval.inputs.files import DataFile, Spool, open_bytes

_BLOCK_BYTES = 1 << 20
_EXCEL_ENCODINGS = ["utf_16", "cp1252"]


def gunzipped(file: DataFile) -> Spool:
    with open_bytes(file) as packed:
        try:
            return Spool(str(file), gzip.GzipFile(fileobj=packed))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{file}: is not a gzip file, or is damaged or cut short. Pack it again.") from error


def in_utf8(file: DataFile, encoding: str | None, notice: Callable[[str], None]) -> DataFile:
    """`encoding` is the one that the user named."""
    encoding = codecs.lookup(encoding or _encoding_of(file)).name
    if encoding.startswith("utf-8"):
        return file
    spool = Spool(str(file))
    try:
        spool.file.writelines(text.encode() for text in codecs.iterdecode(_blocks(file), encoding))
    except UnicodeError as error:
        raise InputError(f"{file}: is not {encoding} text. Name its encoding with --encoding.") from error
    notice(f"is read as {encoding}. --encoding names another.")
    return spool


def first_block_not_utf8(file: DataFile) -> bytes | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    for block in _blocks(file):
        try:
            decoder.decode(block, final=len(block) < _BLOCK_BYTES)
        except UnicodeDecodeError:
            return block
    return None


def _encoding_of(file: DataFile) -> str:
    # The library needs its bytes in memory, and a dataset need not fit there.
    if (block := first_block_not_utf8(file)) is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    if match := from_bytes(block, cp_isolation=_EXCEL_ENCODINGS).best():
        return match.encoding
    raise InputError(f"{file}: is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with --encoding.")


def _blocks(file: DataFile) -> Iterator[bytes]:
    with open_bytes(file) as content:
        yield from iter(partial(content.read, _BLOCK_BYTES), b"")
