"""Text as JavaScript sees it: its white space, its UTF-16 units, and the letters its patterns treat as equal."""

import re
from functools import cache

LINE_ENDS = "\n\r\u2028\u2029"
WHITESPACE = LINE_ENDS + "\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))

_ASTRAL = re.compile("[^\x00-\uffff]")
_WORD = re.compile(f"[^{WHITESPACE}]+")
_END_OF_CASED_LETTERS = 0x20000


def trim(text: str) -> str:
    return text.strip(WHITESPACE)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def to_units(text: str) -> str:
    """The text with one character for each UTF-16 unit, so that an emoji becomes two."""
    return text if text.isascii() else _ASTRAL.sub(_surrogate_pair, text)


def to_code_points(text: str) -> str:
    """The text with each surrogate pair joined into one character."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def astral_offsets(text: str) -> list[int]:
    """The offset, in UTF-16 units, of each character that takes two."""
    return [found.start() + earlier for earlier, found in enumerate(_ASTRAL.finditer(text))]


@cache
def case_table(unicode: bool) -> dict[int, str]:
    """For `str.translate`: maps each letter to the one that stands for all its cases under the `i` flag."""
    canonical = _simple_fold if unicode else _legacy_upper
    return {code: to for code in range(_END_OF_CASED_LETTERS) if (to := canonical(chr(code))) != chr(code)}


def _surrogate_pair(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _simple_fold(character: str) -> str:
    if len(folded := character.casefold()) == 1:
        return folded
    return lower if len(lower := character.lower()) == 1 else character


def _legacy_upper(character: str) -> str:
    upper = character.upper()
    return character if len(upper) > 1 or upper.isascii() != character.isascii() else upper
