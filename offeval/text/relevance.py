"""Finds the sentences of a text that bear on a claim, by the words that they share."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from offeval.text.sentences import join

_WORD = re.compile(r"\d+|[^\W\d_]+")
_ASCII_WORD = re.compile("[a-z]+|[0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e|ly)$")
_STEM_LENGTH = 6
_TYPICAL_SENTENCE = 60
_FUNCTION_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from had has have he her
    him his how i if in into is it its ll may me might must my of on or our re s shall she should so some t than that
    the their them then there these they this those to us ve was we were what when where which while who why will
    with would you your""".split()  # noqa: SIM905
)
# A word in more sentences than this tells none of them apart, and would make long texts quadratic.
_MAX_SENTENCES_PER_WORD = 100


def words(text: str) -> list[str]:
    """Lower-case words and numbers, without accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold())


def stems(text: str) -> list[str]:
    """The rough stems of the words that carry meaning, in order."""
    return [_stem(word) for word in words(text) if word not in _FUNCTION_WORDS]


@lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    return word if word.isdigit() else _ENDING.sub("", word)[:_STEM_LENGTH]


def content_words(text: str) -> set[str]:
    return set(stems(text))


def recall(wanted: str, text: str) -> float:
    """The share of the content words of `wanted` that `text` has."""
    own = content_words(wanted)
    if not own:
        return float(set(words(wanted)) <= set(words(text)))
    return len(own & content_words(text)) / len(own)


class SentenceIndex:
    def __init__(self, sentences: Sequence[str]) -> None:
        self.sentences = sentences
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for position, sentence in enumerate(sentences):
            for stem in content_words(sentence):
                self._holders[stem].append(position)
        self._length = sum(len(sentence) + 1 for sentence in sentences)

    def ranked(self, claim: str, context: str = "") -> list[int]:
        """Positions of the sentences that share words with the claim or, counting for less, its context."""
        scores: Counter[int] = Counter()
        for weight, text in ((3, claim), (1, context)):
            for stem in content_words(text):
                holders = self._holders.get(stem, ())
                for position in holders[:_MAX_SENTENCES_PER_WORD]:
                    scores[position] += round(100 * weight * math.log(1 + len(self.sentences) / len(holders)))
        return sorted(scores, key=lambda position: (-scores[position], position))

    def excerpt(self, claim: str, context: str, max_characters: int) -> str:
        """The most relevant sentences that fit, in their own order: at least one, and all of a short text."""
        if self._length <= max_characters:
            return join(self.sentences)
        best, *others = self.ranked(claim, context) or [0]
        # An answer usually opens with its point, and a pronoun often carries a fact into the next sentence.
        candidates = dict.fromkeys([best, 0, *others[: max_characters // _TYPICAL_SENTENCE], best + 1])
        chosen: list[int] = []
        room = max_characters
        for position in candidates:
            if position < len(self.sentences) and (not chosen or len(self.sentences[position]) < room):
                chosen.append(position)
                room -= len(self.sentences[position]) + 1
        return join(self.sentences[position] for position in sorted(chosen))
