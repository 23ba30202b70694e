"""Splits text into sentences, and sentences into passages of a size that a model can take. No word is dropped."""

import re
from collections.abc import Callable, Iterable

MAX_SENTENCE_CHARACTERS = 400

# Patterns that scan whole texts start with a literal, and look behind after it: `re` then skips to the literal.
_BREAK = re.compile(r""" (?:(?<=[.!?] )|(?<=[.!?]["'”’)\]*] )|(?<=[.!?]\*\* )) *(?=[^a-z\s])|[。！？](?=\s*\S)\s*""")
# A full stop that ends no sentence: after an initial, a title, a usual abbreviation or a list item's number.
_OPEN_END = re.compile(
    r"(?:(?<![\w°])(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|approx|e\.g|i\.e|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)|^\d{1,2})\.$"
)


def sentences(text: str) -> list[str]:
    """The sentences of each line, exactly as they are written. One that runs on is split between words."""
    found: list[str] = []
    for line in map(str.strip, text.split("\n")):
        start = 0
        for end in (*(gap.end() for gap in _BREAK.finditer(line)), len(line)):
            sentence = line[start:end].strip()
            is_whole = end == len(line) or len(sentence) > MAX_SENTENCE_CHARACTERS
            if sentence and (is_whole or not _OPEN_END.search(sentence[-12:])):
                found += split_to_fit(sentence, lambda part: len(part) <= MAX_SENTENCE_CHARACTERS)
                start = end
    return found or [text.strip()]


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
