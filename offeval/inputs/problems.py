"""Collects what is wrong with the inputs, so that the user hears of everything at once."""

import difflib
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Literal, TextIO

from offeval.core.cases import Redaction
from offeval.core.errors import InputError
from offeval.inputs.rows import MAX_ROW_CHARACTERS
from offeval.inputs.spool import DataFile

Severity = Literal["error", "invalid", "notice"]
"""An `invalid` input can still be run, but `offeval validate` rejects it."""

_MAX_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Problem:
    severity: Severity
    message: str


@dataclass(slots=True)
class Problems:
    found: list[Problem] = field(default_factory=list)
    redactions: dict[Redaction, None] = field(default_factory=dict)
    """Those that the inputs have asked for so far. They apply to the messages too, which may quote the inputs."""

    def redact_with(self, redaction: Redaction | None) -> None:
        if redaction:
            self.redactions[redaction] = None

    def add(self, severity: Severity, place: str, message: str) -> None:
        self.found.append(Problem(severity, f"{place}: {message}"))

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found.append(Problem("error", str(error)))

    def messages(self, *severities: Severity) -> list[str]:
        return list(dict.fromkeys(problem.message for problem in self.found if problem.severity in severities))

    def raise_errors(self) -> None:
        if errors := self.messages("error"):
            if len(errors) > _MAX_SHOWN:
                errors[_MAX_SHOWN:] = [f"... and {len(errors) - _MAX_SHOWN} more, which `offeval validate` lists."]
            raise InputError("\n".join(errors))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else all of them."""
    options = list(choices)
    by_spelling = {option.lower(): option for option in options}
    near = difflib.get_close_matches(word[:100].lower(), by_spelling, n=1, cutoff=0.75)
    return f"Did you mean `{by_spelling[near[0]]}`?" if near else f"Use one of: {', '.join(options)}."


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
