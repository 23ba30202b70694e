"""Decides whether text that a model cannot read could change a verdict.

A tokenizer turns whatever it lacks into one unknown token, so two different texts can look the same to its model.
"""

import re
import unicodedata
from collections.abc import Set

# More than this is not a foreign name or an emoji in a readable text: it could be a statement of its own.
_MAX_SHARE = 0.5
_MAX_WORDS_IN_A_ROW = 5
_WIDE_CHARACTERS_PER_WORD = 1.5
_QUOTED_CHARACTERS = 40
_ASCII_PUNCTUATION = r"!-/:-@\[-`{-~"
_WORD = re.compile(rf"[^\s{_ASCII_PUNCTUATION}]+|[{_ASCII_PUNCTUATION}]")


def is_foreign_script(character: str) -> bool:
    """Letters that an English model may spell out one by one, without understanding them."""
    if not character.isalpha() or character.isascii():
        return False
    return not unicodedata.name(unicodedata.normalize("NFKD", character)[0], "").startswith(("LATIN", "MODIFIER"))


def illegible_words(text: str, illegible: Set[str]) -> list[str]:
    """Whole words, because one unknown character can make a tokenizer give up on the word around it."""
    if illegible.isdisjoint(text):
        return []
    return [word for word in _WORD.findall(text) if not illegible.isdisjoint(word)]


def illegible_passage(text: str, illegible: Set[str]) -> str | None:
    """The start of a stretch too long to overlook, if the text has one."""
    if illegible.isdisjoint(text):
        return None
    run: list[str] = []
    run_size = hidden = total = 0.0
    for word in _WORD.findall(text):
        letters = sum(character.isalpha() for character in word)
        if illegible.isdisjoint(word) or sum(c.isalnum() and c not in illegible for c in word) > len(word) / 2:
            if any(character.isalnum() for character in word):
                total += 1
            if letters:
                run, run_size = [], 0
            continue
        # Scripts with wide characters put no spaces between words.
        wide = sum(c.isalpha() and unicodedata.east_asian_width(c) == "W" for c in word)
        size = max(1, wide / _WIDE_CHARACTERS_PER_WORD, letters / 12)
        hidden, total = hidden + size, total + size
        if letters:
            run.append(word)
            run_size += size
        if run_size > _MAX_WORDS_IN_A_ROW:
            return _quote(run)
    return _quote(illegible_words(text, illegible)) if total and hidden / total > _MAX_SHARE else None


def hidden_difference(first: str, second: str, illegible: Set[str]) -> tuple[str, str] | None:
    """Unreadable words that stand in one text where the other has different ones."""
    ours, theirs = illegible_words(first.casefold(), illegible), illegible_words(second.casefold(), illegible)
    if _is_subsequence(ours, theirs) or _is_subsequence(theirs, ours):
        return None
    return _quote(ours), _quote(theirs)


def _is_subsequence(short: list[str], long: list[str]) -> bool:
    remaining = iter(long)
    return all(word in remaining for word in short)


def _quote(words: list[str]) -> str:
    text = " ".join(words)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
