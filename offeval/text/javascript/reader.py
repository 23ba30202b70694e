"""A cursor over a JavaScript pattern that decodes its single-character escapes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from offeval.text.javascript.strings import case_table, to_code_points, to_units

# The translation and the `regex` library both recurse on nesting; this stays well inside Python's stack.
MAX_NESTING = 30

_CONTROL_ESCAPES = {"f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_SYNTAX_CHARACTERS = "^$\\.*+?()[]{}|/"
_SET_PUNCTUATION = "&-!#%,:;<=>@`~"


class PatternReader:
    def __init__(self, pattern: str, flags: str) -> None:
        self.flags = flags
        self.unicode = "u" in flags or "v" in flags
        self.cases = case_table(self.unicode) if "i" in flags else {}
        self.text = to_code_points(pattern) if self.unicode else to_units(pattern)
        self.has_named_groups = False
        self.position = 0
        self._depth = 0

    def at_end(self) -> bool:
        return self.position == len(self.text)

    def sees(self, *options: str) -> bool:
        return self.text.startswith(options, self.position)

    def take(self, literal: str) -> bool:
        found = self.sees(literal)
        if found:
            self.position += len(literal)
        return found

    def peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern).match(self.text, self.position)

    def read(self, pattern: str) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.position = found.end()
        return found

    def next_character(self) -> str:
        self.position += 1
        return self.text[self.position - 1]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ValueError(f"brackets are nested more than {MAX_NESTING} deep; flatten them")
        yield
        self._depth -= 1

    def escaped_character(self, in_class: bool) -> str:
        """Reads what follows a backslash, once classes such as `\\d` and back-references are ruled out."""
        if self.at_end():
            raise ValueError("it ends with a lone backslash; write \\\\ to match one")
        if in_class and self.take("b"):
            return "\b"
        if found := self.read("c[A-Za-z0-9_]" if in_class and not self.unicode else "c[A-Za-z]"):
            return chr(ord(found[0][1]) % 32)
        if found := self.read("[fnrtv]"):
            return _CONTROL_ESCAPES[found[0]]
        if self.unicode and (found := self.read(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")):
            return to_code_points(chr(int(found[1], 16)) + chr(int(found[2], 16)))
        if found := self.read("x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"):
            return chr(int(found[0][1:], 16))
        return self._strict_escape(in_class) if self.unicode else self._lenient_escape()

    def _strict_escape(self, in_class: bool) -> str:
        if found := self.read(r"u\{0*((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}"):
            return chr(int(found[1], 16))
        if self.read("0(?![0-9])"):
            return "\0"
        character = self.next_character()
        escapable_in_class = _SET_PUNCTUATION if "v" in self.flags else "-"
        if character in _SYNTAX_CHARACTERS or (in_class and character in escapable_in_class):
            return character
        raise ValueError(f"\\{character} is not a valid escape under the u or v flag; correct it or drop the backslash")

    def _lenient_escape(self) -> str:
        if found := self.read("[0-3][0-7]{0,2}|[4-7][0-7]?"):
            return chr(int(found[0], 8))
        if self.sees("c"):
            return "\\"  # JavaScript reads an incomplete control escape as a backslash, then a plain "c".
        if self.has_named_groups and self.sees("k"):
            raise ValueError("\\k must name a group, outside any [...]; write \\k<name>")
        return self.next_character()
