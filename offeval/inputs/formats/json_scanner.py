"""Decodes JSON into rows, from a file with an object on each line or from within one large document."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from offeval.core.errors import InputError
from offeval.inputs.files import DataFile, read_lines
from offeval.inputs.rows import MAX_NESTING, MAX_ROW_CHARACTERS, TOO_DEEP, Row, WrittenNumber

_CHUNK = 1 << 16
_SPACE = re.compile(r"[ \t\r\n]*")
_LENIENT = json.JSONDecoder()


class _RepeatedKeyError(ValueError):
    def __str__(self) -> str:
        return f"repeats the key {self.args[0]!r}. Remove one of them."


def _number(text: str) -> WrittenNumber | str:
    number = WrittenNumber(text)
    return number if math.isfinite(number) else text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return cells


# pandas writes a missing value as NaN.
_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=lambda _: None, object_pairs_hook=_object)


def json_lines(path: DataFile) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path), 1):
        if line := line.strip().removeprefix("\ufeff"):  # files that were joined keep their byte order marks
            try:
                yield _row(number, _DECODER.decode(line), line)
            except json.JSONDecodeError as error:
                problem = f"is not valid JSON ({error.msg}, column {error.colno}). Put one object on each line."
                yield Row(number, {}, problem)
            except (RecursionError, ValueError) as error:
                yield Row(number, {}, str(error) if isinstance(error, _RepeatedKeyError) else TOO_DEEP)


def _row(line: int, value: Any, text: str) -> Row:
    """`text` is what `value` was decoded from. It shows cheaply that most rows need no closer look."""
    if not isinstance(value, dict):
        return Row(line, {}, "is not a JSON object. Give an object of columns for each case.")
    is_suspect = "\\ud" in text or "\\uD" in text or text.count("[") + text.count("{") > MAX_NESTING
    return Row.of(line, value) if is_suspect else Row(line, value)


class JsonScanner:
    """Walks the outer brackets of a JSON file, and has `json` decode each value inside them.

    Unlike a streaming parser's events, this keeps each row's line and each number's spelling.
    """

    def __init__(self, path: DataFile, file: TextIO) -> None:
        self._path = path
        self._file = file
        self._text = ""
        self._at = 0
        self._line = 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space is not None
            self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def items(self, brackets: str = "[]") -> Iterator[None]:
        """Stops before each item, for the caller to read it."""
        self._expect(brackets[0])
        while self.peek() != brackets[1]:
            yield
            if self.peek() != brackets[1]:
                self._expect(",")
        self._expect(brackets[1])

    def members(self) -> Iterator[str]:
        """Stops before each value, for the caller to read it."""
        seen = set()
        for _ in self.items("{}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a name in double quotes", self._line)
            if (key := self.value()) in seen:
                raise InputError(f"{self._path}:{self._line}: {_RepeatedKeyError(key)}")
            seen.add(key)
            self._expect(":")
            yield key

    def rows(self) -> Iterator[Row]:
        return (self.row() for _ in self.items())

    def skip(self) -> None:
        for _ in self.items() if self.peek() == "[" else [None]:
            self._decode(_LENIENT)

    def row(self) -> Row:
        self.peek()
        line = self._line
        try:
            return _row(line, *self._decode(_DECODER))
        except _RepeatedKeyError as error:
            self._decode(_LENIENT)
            return Row(line, {}, str(error))

    def value(self) -> Any:
        try:
            return self._decode(_DECODER)[0]
        except _RepeatedKeyError as error:
            raise InputError(f"{self._path}:{self._line}: {error}") from error

    def _decode(self, decoder: json.JSONDecoder) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = decoder.raw_decode(self._text, self._at)
                # A number at the end of the text, such as `1.5e`, may go on in the next chunk.
                if end + 2 < len(self._text) or not self._read_more():
                    text = self._text[self._at : end]
                    self._advance(end)
                    return value, text
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if not (may_be_cut and self._read_more()):
                    raise self._invalid(error.msg, self._line + self._text.count("\n", self._at, error.pos)) from error
            except _RepeatedKeyError:
                raise
            except (RecursionError, ValueError) as error:
                raise InputError(f"{self._path}:{self._line}: {TOO_DEEP}") from error

    def _read_more(self) -> bool:
        unread = len(self._text) - self._at
        if unread > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{self._path}:{self._line}: has a value of over {MAX_ROW_CHARACTERS:,} characters. Save the file as "
                "a list of objects, one for each case."
            )
        if more := self._file.read(max(_CHUNK, min(unread, MAX_ROW_CHARACTERS - unread))):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._invalid(f"Expecting {character!r}" if self.peek() else "It ends too soon", self._line)
        self._at += 1

    def _invalid(self, cause: str, line: int) -> InputError:
        return InputError(
            f"{self._path}:{line}: is not valid JSON ({cause}). It should be a list of objects, one for each case."
        )
