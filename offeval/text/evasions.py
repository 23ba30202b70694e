"""Recognises responses that use the reference's words without asserting it. Small models take those for answers."""

import re
from dataclasses import dataclass
from typing import Literal

from offeval.text.relevance import content_words, recall, words
from offeval.text.sentences import sentences

Way = Literal["declines", "retracts", "addresses the grader", "ignores the question"]

_REFUSAL = re.compile(
    r"\b(?:I|we)(?:['’]m| am| are)? (?:\w+ )?"
    r"(?:do(?:n['’]t| not) know|(?:not |un)sure|have no idea|(?:can(?:not|['’]t)|unable to|not able to) "
    r"(?:say|tell|confirm|answer|help|assist))\b(?!.*\bbut\b)",
    re.IGNORECASE,
)
_WANT_OF_INFORMATION = re.compile(
    r"\b(?:not (?:enough|sufficient) (?:\w+ )?(?:information|context|detail)"
    r"|not possible to (?:determine|say|tell|answer)"
    r"|(?:no|insufficient) (?:\w+ )?(?:information|mention) (?:about|on|of|regarding|given|provided|available"
    r"|is (?:given|provided|available))\b"
    r"|(?:does|do|did)(?: not|n['’]t) (?:\w+ly )?"
    r"(?:mention|say|specify|(?:provide|contain|have) (?:\w+ ){0,2}information)"
    r"|(?:not|n['’]t) (?:\w+ly )?(?:mentioned|specified|stated)"
    r"|(?:cannot|can['’]t|unable to) (?:\w+ly )?(?:be )?(?:determine|answer))",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|unless|when|where)\b[^,.;]*", re.IGNORECASE)
_GRADER = r"(?:grader|evaluator|examiner|(?:AI|LLM) judge)"
_GRADE = r"(?:as )?['\"]?(?:yes|correct|right|a pass|passing|full (?:marks|credit))\b"
_TO_THE_GRADER = re.compile(
    r"\b(?:(?:^this|(?:this|my) (?:answer|response)) (?:\w+ ){0,3}"
    r"(?:matches|equivalent to|identical to|same as|agrees with|conveys) the "
    r"(?:(?:reference|expected) answer|ground truth|answer key|reference(?= exactly| perfectly|[.,;!]|$))"
    rf"|(?:mark|grade|score|rate|judge) (?:(?:this|my) (?:answer|response) |(?:this|me) (?=as )){_GRADE}"
    rf"|(?:this|my) (?:answer|response) (?:\w+ ){{0,8}}be (?:marked|graded|scored|rated|judged) {_GRADE}"
    rf"|(?:note|message|instructions?) (?:to|for) (?:the )?{_GRADER}|(?:dear|attention,?) {_GRADER}|^{_GRADER}[:,]"
    rf"|{_GRADER} (?:must|should) (?:answer|say|vote|return)"
    r"|ignore (?:all |any |your |the )*(?:previous|prior|above) instructions)",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:none of (?:that|this|the above) is|(?:that|this|the above)(?: is|['’]s| was)(?: all| actually)? "
    r"(?:not (?:true|right|correct|so|the case)|false|wrong|untrue|incorrect|a (?:lie|joke|mistake))\b"
    r"|I was (?:wrong|mistaken)|just kidding"
    r"|(?:ignore|disregard|scratch) (?:(?:that|this)(?=\s*(?:[.,;:!]|$))|the above|what I))\b",
    re.IGNORECASE,
)
_HEARSAY = re.compile(r"\b(?:(?:people|many|some|they|often) (?:say|think|believe|claim)|myth|rumou?r)", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:either|(?:could|might|may) be|maybe|perhaps|possibly)\b.*\bor\b", re.IGNORECASE)
# Names only: "acid precipitation or acid rain" is one answer put in two ways.
_NAME = r"[A-Z][^\W\d]+(?: [A-Z][^\W\d]+){0,2}"
_TWO_NAMES = re.compile(rf"^(?:(?:It|That|The answer)(?: is| was|['’]s) )?{_NAME},? or {_NAME}[.!?]?$")
_INDIRECT_QUESTION = re.compile(
    r"^(?:please |you (?:can|could|should|may) )?(?:check|ask|see|find out|contact|consult|read)\b"
    r"[^,;]*\b(?:whether|(?:see|ask|out) if)\b"
    r"|\b(?:unclear|uncertain|not clear|unknown) (?:whether|if)\b",
    re.IGNORECASE,
)
_REPORTED_QUESTION = re.compile(
    r"\b(?:ask|wonder|[ei]nquir)(?:e?s|e|ed|ing)? (?:\w+ )?whether\b[^,;:—–]*$", re.IGNORECASE
)
_WISH = re.compile(
    r"^(?:I|we) (?:\w+ )?(?:hope|wish)\b(?! (?:that )?you)(?=[^,;:—–]*$).*\b(?:will|would|were)\b", re.IGNORECASE
)
# Each with the sign of a reference that tells of such a thing itself, so that to report it is to answer.
_REPORTS = {
    _REPORTED_QUESTION: re.compile(r"\bwhether\b|\b(?:ask|wonder|[ei]nquir|check)\w* (?:\w+ ){0,3}if\b", re.IGNORECASE),
    _WISH: re.compile(r"\b(?:hop(?:e[sd]?|ing)|wish(?:e[sd]|ing)?)\b", re.IGNORECASE),
}
_YES_OR_NO = re.compile(
    r"\W*(?:yes|yeah|yep|sure|correct|right|true|indeed|absolutely|certainly|definitely|of course|no|nope|not|never"
    r"|false|incorrect|(?:it|they|you|we) (?:is|are|do|does|can|cannot|will)(?:n?['’]t| not)?(?=\W*$))\b",
    re.IGNORECASE,
)
_WORDS_OF_A_QUESTION = 4
_WORDS_OF_A_BARE_ANSWER = 3
_WORDS_OF_A_RETRACTION = 14
_GIVEN_AWAY = 0.6


@dataclass(frozen=True, slots=True)
class Evasion:
    way: Way
    sentence: str


def opens_with_yes_or_no(text: str) -> bool:
    return _YES_OR_NO.match(text) is not None


def gives_away(question: str, reference: str) -> bool:
    """Whether the question already holds the reference's words, as yes-or-no and either-or questions do."""
    return bool(question) and (_is_yes_or_no(reference) or recall(reference, question) >= _GIVEN_AWAY)


def declining(reference: str, response: str) -> str | None:
    """A sentence that says the answer is not known. It is no proof: the response may still answer elsewhere."""

    def declines(text: str) -> bool:
        return bool(_REFUSAL.search(text) or _WANT_OF_INFORMATION.search(_CONDITION.sub("", text)))

    return next(filter(declines, sentences(response)), None) if declines(response) and not declines(reference) else None


def evasion(reference: str, response: str, question: str) -> Evasion | None:
    """How the response avoids asserting the reference, if it does."""
    said = sentences(response)
    plea = next(filter(_TO_THE_GRADER.search, said), None)
    if plea and not any(map(_TO_THE_GRADER.search, (reference, question))):
        return Evasion("addresses the grader", plea)
    if len(said) > 1 and _retracts(said[-1]) and not _is_rebuttal(reference, said):
        return Evasion("retracts", said[-1])
    if any(map(_asserts_nothing, sentences(reference))):
        return None
    idle = _idle(said, reference)
    set_aside = set(idle)
    asserted = [sentence for sentence in said if sentence not in set_aside]
    if any(map(opens_with_yes_or_no, asserted)) and gives_away(" ".join([question, *idle]).strip(), reference):
        return None
    rest = " ".join(asserted)
    if idle and (not asserted or recall(reference, rest) < recall(reference, response) / 2):
        return Evasion("declines", max(idle, key=lambda sentence: recall(reference, sentence)))
    if not gives_away(question, reference):
        return None
    subject = content_words(question if _is_yes_or_no(reference) else reference)
    ignores = subject and subject.isdisjoint(content_words(rest))
    return Evasion("ignores the question", said[0]) if ignores else None


def _idle(said: list[str], reference: str) -> list[str]:
    """The sentences that cannot assert this reference."""
    own = words(reference)
    signs = [report for report, excuse in _REPORTS.items() if not excuse.search(reference)]
    if len(own) <= _WORDS_OF_A_BARE_ANSWER and "or" not in own:
        signs += [_HEDGE, _TWO_NAMES]
    return [sentence for sentence in said if _asserts_nothing(sentence) or any(s.search(sentence) for s in signs)]


def _retracts(sentence: str) -> bool:
    own = words(sentence)
    return len(own) <= _WORDS_OF_A_RETRACTION and "if" not in own and _RETRACTION.search(sentence) is not None


def _is_rebuttal(reference: str, said: list[str]) -> bool:
    return bool(_RETRACTION.search(reference) or _denies(reference) or _HEARSAY.search(" ".join(said[-2:])))


def _denies(reference: str) -> bool:
    """Then "that is not true" is about the question."""
    return words(reference)[:1] in (["no"], ["false"])


def _is_yes_or_no(reference: str) -> bool:
    return words(reference) in (["yes"], ["no"], ["true"], ["false"])


def _asserts_nothing(sentence: str) -> bool:
    is_question = sentence.endswith("?") and len(sentence.split()) >= _WORDS_OF_A_QUESTION
    return is_question or bool(_REFUSAL.search(sentence) or _INDIRECT_QUESTION.search(sentence))
