"""Keeps what can be read only once, such as a pipe, so that it can be read again."""

import io
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any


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
