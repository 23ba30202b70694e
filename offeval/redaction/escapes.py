"""Reads a text through its escapes and look-alike characters, so that neither can hide a secret from a pattern."""

import html
import re
import unicodedata
from bisect import bisect_right

Span = tuple[int, int]

_DISGUISE = re.compile(
    # JSON inside JSON doubles its backslashes.
    r"""(?<!\\)\\++(?:u(?P<code>[0-9a-fA-F]{4})|x(?P<byte>[0-9a-fA-F]{2})|(?P<escaped>[nrtbf"'/_*.+@#!-]))"""
    r"|%(?P<percent>[0-7][0-9a-fA-F])|&#?\w{1,8};"
    r"|[\xa0\xad\u2000-\u2015\u2018\u2019\u201c\u201d\u202a-\u202f\u2060\u2212\u3000\ufeff\uff01-\uff5e]"
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " "}
_QUOTES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}


class PlainText:
    def __init__(self, original: str) -> None:
        # For each disguise: where its plain form starts and ends, and where it stood in the original.
        self._starts = [0]
        self._ends = [0]
        self._originals = [(0, 0)]
        self.text = _DISGUISE.sub(self._undisguise, original)

    def original_span(self, start: int, end: int) -> Span:
        return self._original_of(start)[0], self._original_of(end - 1)[1]

    def _original_of(self, position: int) -> Span:
        index = bisect_right(self._starts, position) - 1
        if position < self._ends[index]:
            return self._originals[index]
        start = self._originals[index][1] + position - self._ends[index]
        return start, start + 1

    def _undisguise(self, found: re.Match[str]) -> str:
        if digits := found["code"] or found["byte"] or found["percent"]:
            meant = chr(int(digits, 16))
        elif escaped := found["escaped"]:
            meant = _ESCAPES.get(escaped, escaped)
        else:
            meant = html.unescape(found[0])
        plain = "".join(map(_plain_character, meant))
        start = self._ends[-1] + found.start() - self._originals[-1][1]
        self._starts.append(start)
        self._ends.append(start + len(plain))
        self._originals.append(found.span())
        return plain


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Pd" or character == "\u2212":
        return "-"
    return "" if category == "Cf" else _QUOTES.get(character) or unicodedata.normalize("NFKC", character)
