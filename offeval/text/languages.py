"""Recognises other languages in Latin script, which an English model can spell but not understand."""

import re
from functools import lru_cache

import pycld2

from offeval.text.sentences import sentences

_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH = re.compile(
    r"\b(?:about|and|are|been|but|can|from|has|have|it|not|of|our|she|that|the|their|there|they|this|were|what|when"
    r"|which|who|with|would|you|your)\b",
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


@lru_cache(maxsize=64)  # a response is looked at once for each reference
def foreign_sentence(text: str) -> str | None:
    return next(filter(_is_foreign, sentences(text)), None)


def _is_foreign(sentence: str) -> bool:
    english = {word.lower() for word in _ENGLISH.findall(sentence) if word != "IT"}
    if english - {"has"}:  # "has" is Spanish too
        return False
    # Inside a sentence, a capital marks a name.
    if any(match.start() < 2 or not match[0].istitle() for match in _NEGATION.finditer(sentence)):
        return True
    if not _SIGN_OF_A_SENTENCE.search(sentence):
        return False
    words = _WORD.findall(sentence)
    # Mostly capitals means names or a title.
    if len(sentence.split()) < _LEAST_WORDS or sum(map(str.islower, words)) < _LEAST_LOWER_CASE * len(words):
        return False
    is_reliable, _, languages = pycld2.detect(" ".join(words), isPlainText=True)
    return bool(is_reliable) and _LANGUAGES.fullmatch(languages[0][1]) is not None
