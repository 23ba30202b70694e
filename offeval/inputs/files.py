"""Opens an input, which is a file on disk or a spool: the copy of what can be read only once, such as a pipe."""

import io
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from offeval.core.errors import InputError
from offeval.inputs.rows import MAX_ROW_CHARACTERS


class Spool:
    """Bytes in a temporary file that has no name, so that not even a killed run leaves the user's data behind."""

    def __init__(self, name: str, content: IO[bytes] | io.BufferedIOBase | None = None) -> None:
        self._name = name
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        if content:
            shutil.copyfileobj(content, self.file)

    def __str__(self) -> str:
        return self._name

    def open(self, _mode: str = "rb") -> IO[bytes]:
        return io.BufferedReader(_Cursor(self), 1 << 16)


class _Cursor(io.RawIOBase):
    """One reader's own position in a spool."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._spool.file.seek(self._position)
        self._position = self._spool.file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._spool.file.seek(self._position)
        count = self._spool.file.readinto(buffer)
        self._position += count
        return count


DataFile = Path | Spool


@contextmanager
def open_bytes(path: DataFile) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


@contextmanager
def open_text(path: DataFile) -> Iterator[TextIO]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
            yield text
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: DataFile) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{path}:{number}: is over {MAX_ROW_CHARACTERS:,} characters. Put one row on a line.")
            yield line
