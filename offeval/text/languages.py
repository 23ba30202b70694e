"""Recognises other languages in Latin script, which an English model can spell but not understand."""

import re
from functools import lru_cache

import pycld2

from offeval.text.sentences import sentences

_WORD = re.compile(r"[^\W\d_]+")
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
    words = _WORD.findall(sentence)
    # Mostly capitals means names or a title.
    if sum(map(str.islower, words)) < _LEAST_LOWER_CASE * len(words):
        return False
    is_reliable, _, languages = pycld2.detect(" ".join(words), isPlainText=True)
    return bool(is_reliable) and _LANGUAGES.fullmatch(languages[0][1]) is not None
