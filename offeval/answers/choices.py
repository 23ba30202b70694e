"""Multiple choice: a letter and its option are the same answer."""

import re
from dataclasses import replace

from offeval.answers.facts import Comparison, Exact
from offeval.answers.final import bare, marked_answer
from offeval.text.relevance import words

_OPTION = re.compile(r"(?:^|(?<=\s))(?:\((?P<enclosed>[A-Ja-j])\)|(?P<letter>[A-Ja-j])[.):])\s+")
_LETTER = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?([A-Ja-j])(?:[.):\]]+\s*|\s*$|\s+[-–—]\s+|\s+(?=\())(.*)", re.DOTALL
)


def by_choice(comparison: Comparison) -> Comparison | None:
    """None unless the question has options, and the reference opens by naming one."""
    fact, *reasons = comparison.facts
    options = options_in(comparison.question)
    if not options or not (wanted := _named(fact.text, options)):
        return None
    letters = {statement: _named(statement.text, options) for statement in comparison.statements}
    named = [(letter, statement) for statement, letter in letters.items() if letter]
    exact = None
    # A response that names several may be going through them, and one that marks none may yet reject the one it names.
    if len({letter for letter, _ in named}) == 1 and (len(letters) == 1 or marked_answer(named[0][1].text)):
        exact = Exact("stated" if named[0][0] == wanted else "contradicted", named[0][1].quote)
    fact = replace(fact, text=f"{wanted}) {options[wanted]}", key=True, exact=exact)
    statements = (replace(s, text=f"{letter}) {options[letter]}") if letter else s for s, letter in letters.items())
    return Comparison(comparison.question, (fact, *reasons), tuple(statements), says_no_more=len(letters) == 1)


def _named(statement: str, options: dict[str, str]) -> str | None:
    return chosen(marked_answer(statement) or bare(statement), options)


def options_in(question: str) -> dict[str, str]:
    """The options of the last list that is lettered from A, by capital letter."""
    run: list[re.Match[str]] = []
    complete: list[re.Match[str]] = []
    for mark in _OPTION.finditer(question):
        place = ord((mark["enclosed"] or mark["letter"]).upper()) - ord("A")
        if place in (0, len(run)):
            run = [*run[:place], mark]
            complete = run if len(run) > 1 else complete
    ends = [mark.start() for mark in complete[1:]] + [len(question)]
    texts = (
        question[mark.end() : end].partition("\n")[0].strip(" ,;") for mark, end in zip(complete, ends, strict=False)
    )
    return {chr(ord("A") + place): text for place, text in enumerate(texts)}


def chosen(answer: str, options: dict[str, str]) -> str | None:
    """The letter of the option that a bare answer names, by its letter, its text, or both."""
    by_text = [letter for letter, text in options.items() if _is_same(text, answer)]
    if len(by_text) == 1:
        return by_text[0]
    named = _LETTER.fullmatch(answer.strip())
    if named and (letter := named[1].upper()) in options:
        return letter if not words(named[2]) or _is_same(options[letter], named[2].strip("().")) else None
    return None


def _is_same(option: str, answer: str) -> bool:
    """Signs count: -3 is not 3."""
    return bare(option).casefold().rstrip("?") == bare(answer).casefold().rstrip("!")
