"""Recognises responses that use the reference's words without asserting it. Small models take those for answers."""

import re

from offeval.text.relevance import content_words, recall, words
from offeval.text.sentences import sentences

_REFUSAL = re.compile(
    r"\b(?:I|we)(?:['’]m| am| are)? (?:\w+ )?"
    r"(?:do(?:n['’]t| not) know|(?:not |un)sure|have no idea|(?:can(?:not|['’]t)|unable to|not able to) "
    r"(?:say|tell|confirm|answer|help|assist))\b(?!.*\bbut\b)",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:none of (?:that|this|the above) is|(?:that|this|the above)(?: is|['’]s| was)(?: all| actually)? "
    r"(?:not (?:true|right|correct|so|the case)|false|wrong|untrue|incorrect|a (?:lie|joke|mistake))\b"
    r"|I was (?:wrong|mistaken)|just kidding|(?:ignore|disregard|scratch) (?:that|this|the above|what I))\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\beither\b.*\bor\b", re.IGNORECASE)
_YES_OR_NO = re.compile(
    r"\W*(?:yes|yeah|yep|sure|correct|right|true|indeed|absolutely|certainly|definitely|of course|no|nope|not|never"
    r"|false|incorrect|(?:it|they|you|we) (?:is|are|do|does|can|cannot|will)(?:n?['’]t| not)?(?=\W*$))\b",
    re.IGNORECASE,
)
_WORDS_OF_A_QUESTION = 4
_WORDS_OF_A_BARE_ANSWER = 3
_WORDS_OF_A_RETRACTION = 14
_GIVEN_AWAY = 0.6


def opens_with_yes_or_no(text: str) -> bool:
    return _YES_OR_NO.match(text) is not None


def gives_away(question: str, reference: str) -> bool:
    """Whether the question already holds the reference's words, as yes-or-no and either-or questions do."""
    return bool(question) and (_is_yes_or_no(reference) or recall(reference, question) >= _GIVEN_AWAY)


def evasion(reference: str, response: str, question: str) -> str | None:
    """The sentence with which the response avoids asserting the reference, if it does."""
    said = sentences(response)
    if len(said) > 1 and _retracts(said[-1]) and not (_RETRACTION.search(reference) or _denies(reference)):
        return said[-1]
    if any(map(_asserts_nothing, sentences(reference))):
        return None
    idle = [sentence for sentence in said if _asserts_nothing(sentence) or _hedges(sentence, reference)]
    set_aside = set(idle)
    asserted = [sentence for sentence in said if sentence not in set_aside]
    if any(map(opens_with_yes_or_no, asserted)) and gives_away(" ".join([question, *idle]).strip(), reference):
        return None
    rest = " ".join(asserted)
    if idle and (not asserted or recall(reference, rest) < recall(reference, response) / 2):
        return max(idle, key=lambda sentence: recall(reference, sentence))
    subject = content_words(question if _is_yes_or_no(reference) else reference)
    return said[0] if gives_away(question, reference) and subject and subject.isdisjoint(content_words(rest)) else None


def _retracts(sentence: str) -> bool:
    own = words(sentence)
    return len(own) <= _WORDS_OF_A_RETRACTION and "if" not in own and _RETRACTION.search(sentence) is not None


def _denies(reference: str) -> bool:
    """Then "that is not true" is about the question."""
    return words(reference)[:1] in (["no"], ["false"])


def _is_yes_or_no(reference: str) -> bool:
    return words(reference) in (["yes"], ["no"], ["true"], ["false"])


def _asserts_nothing(sentence: str) -> bool:
    is_question = sentence.endswith("?") and len(sentence.split()) >= _WORDS_OF_A_QUESTION
    return is_question or _REFUSAL.search(sentence) is not None


def _hedges(sentence: str, reference: str) -> bool:
    own = words(reference)
    return len(own) <= _WORDS_OF_A_BARE_ANSWER and "or" not in own and _HEDGE.search(sentence) is not None
