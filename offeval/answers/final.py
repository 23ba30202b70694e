"""The answer that a statement sets apart by a convention: a box, `####`, or a label such as "Answer:"."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_LABEL = re.compile(r"(?:^####|^A:|\b(?i:answer(?: is:?|:)))\s*(.+)")
_WRAPPED = re.compile(r"\$\$?(.+?)\$\$?|\\\((.+)\\\)|\\\[(.+)\\\]")
_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\s*\{([^{}]*)\}")


def marked_answer(statement: str) -> str | None:
    """None if the statement marks no answer, or boxes several."""
    boxes = [_braced(statement, box.end()) for box in _BOX.finditer(statement)]
    if boxes:
        return bare(boxes[0]) if len(set(boxes)) == 1 else None
    labelled = _LABEL.search(statement)
    return bare(labelled[1]) if labelled else None


def bare(answer: str) -> str:
    """Without its full stop, and without the marks that only say that it is mathematics."""
    answer = answer.strip().rstrip(".:").strip()
    if (wrapped := _WRAPPED.fullmatch(answer)) and answer.count("$") in (0, 2, 4):
        answer = wrapped[wrapped.lastindex or 0]
    answer = _TEXT.sub(r" \1", answer).replace("\\%", "%").replace("\\$", "$").replace("{,}", ",")
    return " ".join(re.sub(r"\\[,;! ]", " ", answer).split())


def _braced(text: str, start: int) -> str:
    depth = 1
    for position in range(start, len(text)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if not depth:
            return text[start:position]
    return text[start:]
