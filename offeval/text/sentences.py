"""Splits text into sentences, and sentences into passages of a size that a model can take. No word is dropped."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import itemgetter

MAX_SENTENCE_CHARACTERS = 400
_WORDS_OF_A_LABEL = 3

# Patterns that scan whole texts start with a literal, and look behind after it: `re` then skips to the literal.
_BREAK = re.compile(r""" (?:(?<=[.!?] )|(?<=[.!?]["'”’)\]*] )) *(?=[^a-z\s])""")
_WIDE_BREAK = re.compile("(?<=[。！？])")
# A full stop that ends no sentence: after an initial, a title, a usual abbreviation or a list item's number.
_OPEN_END = re.compile(
    r"(?:\b(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|approx|e\.g|i\.e|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)|^\d{1,2})\.$"
)
_BULLET = re.compile(r"(?:[-*•–]|#{1,6}) (?=\S)")
_ITEM_NUMBER = re.compile(r"(\d{1,2})[.)] (?=\S)")
_BOLD = re.compile(r"\*\*(?<![\w)]\*\*)([^*\s][^*\n]*)\*\*")
_HEADED_LIST = re.compile(r"^([^\n.]{1,30}:)\**[ \r]*\n\s?((?: ?[-*•] [^\n]+(?:\n|$)){2,})", re.MULTILINE)


def sentences(text: str) -> list[str]:
    """Sentences and list items, without list markers. One that runs on is split between words."""
    return list(_sentences(text))


@lru_cache(maxsize=256)  # several checks split the same response
def _sentences(text: str) -> list[str]:
    found: list[str] = []
    for line in _lines_without_markup(text):
        pending = ""
        for piece in filter(None, _pieces(line.strip())):
            pending = f"{pending} {piece}" if pending else piece
            if len(pending) > MAX_SENTENCE_CHARACTERS or not _OPEN_END.search(pending[-12:]):
                found += split_to_fit(pending, lambda part: len(part) <= MAX_SENTENCE_CHARACTERS)
                pending = ""
        if pending:
            found.append(pending)
    return found or [text.strip()]


def _pieces(line: str) -> list[str]:
    pieces = _BREAK.split(line)
    return pieces if line.isascii() else [part for piece in pieces for part in _WIDE_BREAK.split(piece)]


def _lines_without_markup(text: str) -> list[str]:
    lines = [_after(_BULLET, _BOLD.sub(itemgetter(1), " ".join(line.split()))) for line in text.split("\n")]
    numbers = [number[1] for number in map(_ITEM_NUMBER.match, lines) if number]
    # Only a list's numbers are markup. In "42. That is all.", the number is the answer.
    return [_after(_ITEM_NUMBER, line) for line in lines] if len(numbers) > 1 and numbers[0] == "1" else lines


def _after(marker: re.Pattern[str], line: str) -> str:
    found = marker.match(line)
    return line[found.end() :] if found else line


def statements(text: str) -> list[str]:
    """Sentences, with each heading or label joined to what follows: alone, "Adults:" and "$18" state nothing."""
    found: list[str] = []
    is_open = False
    for sentence in sentences(_HEADED_LIST.sub(_under_heading, text) if "\n" in text else text):
        if is_open and len(found[-1]) + len(sentence) < MAX_SENTENCE_CHARACTERS:
            found[-1] += f" {sentence}" if found[-1][-1] in ":;," else f"; {sentence}"
        else:
            found.append(sentence)
        is_open = sentence.endswith(":") or (
            sentence[-1:] not in ".!?。" and len(sentence.split()) <= _WORDS_OF_A_LABEL
        )
    return found


def _under_heading(headed: re.Match[str]) -> str:
    """An item means something else under "Allowed:" than under "Banned:"."""
    heading = headed[1].strip("*# ")
    return "\n".join(f"{heading} {item.strip()[1:].lstrip()}" for item in headed[2].strip().split("\n")) + "\n"


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halves the text, at a space where there is one near the middle, until every part fits."""
    if len(text) < 2 or fits(text):
        return [text]
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    cut = space if space > 0 else middle
    return [part for half in (text[:cut], text[cut:]) if half.strip() for part in split_to_fit(half.strip(), fits)]


def join(parts: Iterable[str]) -> str:
    """One paragraph. List items get a full stop, so that they do not run into each other."""
    return " ".join(part if part[-1:] in ".!?:;,。" else f"{part}." for part in parts)


def passages(parts: Iterable[str], max_characters: int) -> list[list[str]]:
    """Consecutive parts, grouped so that no group of several exceeds `max_characters`."""
    groups: list[list[str]] = []
    room = 0
    for part in parts:
        if len(part) > room:
            groups.append([])
            room = max_characters
        groups[-1].append(part)
        room -= len(part) + 2
    return groups
