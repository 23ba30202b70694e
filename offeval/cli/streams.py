"""Printing, to a standard output and error that outlive their reader."""

import errno
import io
import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

import typer


def show(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(line, color=False if os.environ.get("NO_COLOR") else None)


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second
                raise
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self.fileno())
        return super().write(data)


def prepare_streams() -> None:
    """A reader such as `head` that has seen enough must not stop the run, or change its exit status."""
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")  # not every console can show every script
    if stream.isatty():
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    line_buffering = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=line_buffering)
