"""Decides whether text that a model cannot read could change a verdict.

A tokenizer turns whatever it lacks into one unknown token, so two different texts can look the same to its model.
And an English model takes in a sentence of another language without understanding it.
"""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache

import pycld2

from offeval.text.sentences import sentences

# More than this is not a foreign name or an emoji in a readable text: it could be a statement of its own.
_MAX_SHARE = 0.5
_MAX_WORDS_IN_A_ROW = 5
_WIDE_CHARACTERS_PER_WORD = 1.5
_MAX_SHARE_MISSING = 0.34
_LONG_WORD = 12
_QUOTED_CHARACTERS = 40
_FEW_CHARACTERS = 32
_DENIALS = frozenset("❌❎✖✗✘☒🚫⛔🛑👎🙅≠")
_ASCII_PUNCTUATION = r"!-/:-@\[-`{-~"
_WORD = re.compile(rf"[^\s{_ASCII_PUNCTUATION}]+|[{_ASCII_PUNCTUATION}]")

_LETTERS = re.compile(r"[^\W\d_]+")
# "has" is Spanish too, and "IT" is a name in any language.
_ENGLISH = re.compile(
    r"\b(?!(?-i:IT))(?:about|and|are|been|but|can|from|have|it|not|of|our|she|that|the|their|there|they|this|were|what"
    r"|when|which|who|with|would|you|your)\b",
    re.IGNORECASE,
)
# A short phrase may be too little to identify, but missing a negation in it would be a wrong pass.
_NEGATION = re.compile(
    r"\b(?:nicht|kein(?:e[mnrs]?)?|ohne|niemals|nunca|ning[uú]n[ao]?|tampoco|jamais|nessun[ao]?|não|niet|geen"
    r"|no (?:es|se|está|están|tiene|puede))\b",
    re.IGNORECASE,
)
# The detector misjudges bare noun phrases, such as "Startup neutron source".
_SIGN_OF_A_SENTENCE = re.compile(r"[.!?]$|[À-ž]|(?:\S+ ){5}|\b(?:ist|sind|es|son|los|las|est|sont|è|é)\b")
_LEAST_WORDS = 3
_LEAST_LOWER_CASE = 0.4
# The detector takes odd English for Latin, Welsh and dozens more, so only widely written languages count.
_LANGUAGES = re.compile("cs|da|de|es|fi|fr|hr|hu|id|it|ms|nl|no|pl|pt|ro|sk|sv|tr|vi")


def is_foreign_script(character: str) -> bool:
    """Letters that an English model may spell out one by one, without understanding them."""
    if not character.isalpha() or character.isascii():
        return False
    return not unicodedata.name(unicodedata.normalize("NFKD", character)[0], "").startswith(("LATIN", "MODIFIER"))


def illegible_words(text: str, illegible: Set[str]) -> list[str]:
    """Whole words, because one unknown character can make a tokenizer give up on the word around it."""
    if _is_legible(text, illegible):
        return []
    return [word for word in _WORD.findall(text) if not illegible.isdisjoint(word)]


def illegible_passage(text: str, illegible: Set[str]) -> str | None:
    """The start of a stretch too long to overlook, if the text has one."""
    if _is_legible(text, illegible):
        return None
    if _hidden_share(text, illegible) > _MAX_SHARE:
        return _quote(illegible_words(text, illegible))
    for sentence in sentences(text):
        run: list[str] = []
        size = 0.0
        words = [word for word in _WORD.findall(sentence) if any(map(str.isalpha, word))]
        for word in words:
            if _is_hidden(word, illegible):
                run.append(word)
                size += _size_in_words(word)
            else:
                run, size = [], 0
            if size > _MAX_WORDS_IN_A_ROW or (len(run) == len(words) and size > 1):
                return _quote(run)
    return None


def hidden_difference(reference: str, response: str, illegible: Set[str]) -> tuple[str, str] | None:
    """The unreadable words of each text, if they differ in a way that could matter.

    An emoji or a name that only one text has is harmless, unless it is a sign for "no" or much of the reference.
    """
    ours, theirs = illegible_words(reference.casefold(), illegible), illegible_words(response.casefold(), illegible)
    denials = [_DENIALS.intersection("".join(words)) for words in (ours, theirs)]
    if denials[0] == denials[1] and (
        _is_subsequence(ours, theirs)
        or (_is_subsequence(theirs, ours) and _hidden_share(reference, illegible) <= _MAX_SHARE_MISSING)
    ):
        return None
    return _quote(ours), _quote(theirs)


def _is_legible(text: str, illegible: Set[str]) -> bool:
    if len(illegible) <= _FEW_CHARACTERS:  # searching for each is far quicker than hashing the text's characters
        return not any(map(text.__contains__, illegible))
    return illegible.isdisjoint(text)


def _is_hidden(word: str, illegible: Set[str]) -> bool:
    """A word with one odd letter can still be made out."""
    return not illegible.isdisjoint(word) and 2 * sum(c.isalnum() and c not in illegible for c in word) <= len(word)


def _size_in_words(word: str) -> float:
    """Several scripts put no spaces between words."""
    letters = [character for character in word if character.isalpha()]
    wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in letters)
    return max(1, wide / _WIDE_CHARACTERS_PER_WORD, len(letters) / _LONG_WORD)


def _hidden_share(text: str, illegible: Set[str]) -> float:
    words = _WORD.findall(text)
    hidden = sum(_size_in_words(word) for word in words if _is_hidden(word, illegible))
    read = sum(not _is_hidden(word, illegible) and any(map(str.isalnum, word)) for word in words)
    return hidden / (hidden + read) if hidden else 0.0


def _is_subsequence(short: list[str], long: list[str]) -> bool:
    remaining = iter(long)
    return all(word in remaining for word in short)


def _quote(words: list[str]) -> str:
    text = " ".join(words)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"


@lru_cache(maxsize=256)  # several models look at the same text
def foreign_sentence(text: str) -> str | None:
    return next(filter(_is_foreign, sentences(text)), None)


def _is_foreign(sentence: str) -> bool:
    if _ENGLISH.search(sentence):
        return False
    # Inside a sentence, a capital marks a name.
    if any(match.start() < 2 or not match[0].istitle() for match in _NEGATION.finditer(sentence)):
        return True
    if len(sentence.split()) < _LEAST_WORDS or not _SIGN_OF_A_SENTENCE.search(sentence):
        return False
    words = _LETTERS.findall(sentence)
    # Mostly capitals means names or a title.
    if sum(map(str.islower, words)) < _LEAST_LOWER_CASE * len(words):
        return False
    is_reliable, _, languages = pycld2.detect(" ".join(words), isPlainText=True)
    return bool(is_reliable) and _LANGUAGES.fullmatch(languages[0][1]) is not None
