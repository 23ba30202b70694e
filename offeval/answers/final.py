"""The answer that a statement sets apart by a convention: a box, `####`, or a label such as "Answer:"."""

import re

from offeval.text.quantities import SCALES
from offeval.text.units import UNITS

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
# A label opens its statement. In "Some say the answer is 5", the other words decide.
_LABEL = re.compile(
    r"(?:.*\s)?#### ?|A: |(?i:(?:\W{0,3}(?:(?:so|thus|therefore|hence),? )?(?:the |my )?"
    r"(?:(?:final|correct|right|best) )?(?:answer|option|choice)(?: is\b:?|:) ?)+)"
)
_WORDS_AFTER_BOX = re.compile(r"(?:\\[)\]]|[$ ])*+(?P<first>[^\W\d]*|%)(?:[^\W\d]|[ .!])*")
_DOUBT = re.compile(r"\b(?:not|or|if)\b|n['’]t\b|\\neq?\b|≠", re.IGNORECASE)
_WRAPPED = re.compile(r"\$\$?([^$]+)\$\$?|\\\((.+)\\\)|\\\[(.+)\\\]")
_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\s*\{([^{}]*)\}")


def is_marked(statement: str) -> bool:
    return bool(_BOX.search(statement) or _LABEL.match(statement))


def marked_answer(statement: str) -> str | None:
    """None unless the statement plainly marks one answer."""
    if box := _BOX.search(statement):
        return _boxed(statement, box)
    label = _LABEL.match(statement)
    return bare(statement[label.end() :]) or None if label else None


def bare(answer: str) -> str:
    """Without its full stop, and without the marks that only say that it is mathematics."""
    answer = answer.strip().rstrip(".:").strip()
    if wrapped := _WRAPPED.fullmatch(answer):
        answer = wrapped[wrapped.lastindex or 0]
    answer = _TEXT.sub(r" \1", answer).replace("\\%", "%").replace("\\$", "$").replace("{,}", ",")
    return " ".join(re.sub(r"\\[,;! ]", " ", answer).split())


def _boxed(statement: str, box: re.Match[str]) -> str | None:
    """With the unit that follows the box. None if more mathematics follows, or the words could take it back."""
    end = _closing_brace(statement, box.end())
    after = _WORDS_AFTER_BOX.fullmatch(statement[end + 1 :][:100])
    if not after or _DOUBT.search(statement[: box.start()] + statement[end:]):
        return None
    unit = after["first"] if after["first"].lower() in UNITS or after["first"] in SCALES else ""
    return f"{bare(statement[box.end() : end])} {unit}".strip() or None


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for position in range(start, len(text)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if not depth:
            return position
    return len(text)
