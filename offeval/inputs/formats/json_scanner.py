"""Walks the outer brackets of a JSON file, and has `json` decode each value inside them.

Unlike a streaming parser's events, this keeps each row's line and each number's spelling.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from offeval.core.errors import InputError
from offeval.inputs.formats.json_lines import DECODER, RepeatedKeyError, json_row
from offeval.inputs.rows import MAX_ROW_CHARACTERS, TOO_DEEP, Row
from offeval.inputs.spool import DataFile

_CHUNK = 1 << 16
_SPACE = re.compile(r"[ \t\r\n]*")
_LENIENT = json.JSONDecoder()


class JsonScanner:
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
                raise InputError(f"{self._path}:{self._line}: {RepeatedKeyError(key)}")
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
            return json_row(line, *self._decode(DECODER))
        except RepeatedKeyError as error:
            self._decode(_LENIENT)
            return Row(line, {}, str(error))

    def value(self) -> Any:
        try:
            return self._decode(DECODER)[0]
        except RepeatedKeyError as error:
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
            except RepeatedKeyError:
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
