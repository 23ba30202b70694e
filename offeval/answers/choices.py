"""Multiple choice: a letter and its option are the same answer."""

import re
from dataclasses import replace
from functools import lru_cache

from offeval.answers.facts import Comparison, ExactFinding
from offeval.answers.final import bare, marked_answer
from offeval.answers.statements import Statement

_MAX_OPTION_CHARACTERS = 1000
_OPTION = re.compile(r"(?:^|(?<=\s))(?:\((?P<enclosed>[A-Ja-j])\)|(?P<letter>[A-Ja-j])[.):])\s+")
_LETTER = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?([A-Ja-j])(?:[.):\]]+\s*|\s*$|\s+[-–—]\s+|\s+(?=\())(.*)", re.DOTALL
)


def by_choice(comparison: Comparison) -> Comparison | None:
    """None unless the question has options, and the reference names just one: first, or as its marked answer."""
    options = options_in(comparison.question.replace("**", ""))
    if not options:
        return None
    facts = list(comparison.facts)
    in_reference = [_named(fact.text, options) for fact in facts]
    place = next((at for at, letter in enumerate(in_reference) if letter), 0)
    wanted = in_reference[place]
    if not wanted or set(in_reference) - {wanted, None} or (place and not marked_answer(facts[place].text)):
        return None
    said = [(_named(statement.text, options), statement) for statement in comparison.statements]
    facts[place] = replace(
        facts[place], text=f"{wanted}) {options[wanted]}", key=True, exact=_outcome(wanted, said, options)
    )
    statements = (replace(each, text=f"{letter}) {options[letter]}") if letter else each for letter, each in said)
    says_no_more = all(letter for letter, _ in said)
    return Comparison(comparison.question, tuple(facts), tuple(statements), says_no_more)


def _outcome(wanted: str, said: list[tuple[str | None, Statement]], options: dict[str, str]) -> ExactFinding | None:
    """A response that names several may be going through them, and one that marks none may reject the one it names."""
    named = [(letter, statement) for letter, statement in said if letter]
    if len({letter for letter, _ in named}) != 1:
        return None
    given, statement = named[-1]
    if len(named) < len(said) and not any(marked_answer(each.text) for _, each in named):
        return None
    # What follows may be a second thought.
    rest = " ".join(each.text for _, each in said if each.end > statement.end)
    rivals = options.keys() - {given} if given == wanted else {wanted}
    if any(re.search(rf"\b{x}\b|\b{x.lower()}\)", rest) or options[x].casefold() in rest.casefold() for x in rivals):
        return None
    return ExactFinding("stated" if given == wanted else "contradicted", statement.quote)


def _named(statement: str, options: dict[str, str]) -> str | None:
    is_option = statement.startswith("A:")  # which elsewhere labels an answer
    return chosen(bare(statement) if is_option else marked_answer(statement) or bare(statement), options)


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
        question[mark.end() : end].partition("\n")[0].strip(" ,;\r") for mark, end in zip(complete, ends, strict=False)
    )
    options = {chr(ord("A") + place): text for place, text in enumerate(texts)}
    return options if all(0 < len(text) <= _MAX_OPTION_CHARACTERS for text in options.values()) else {}


def chosen(answer: str, options: dict[str, str]) -> str | None:
    """The letter of the option that a bare answer names, by its letter, its text, or both."""
    by_text = [letter for letter, text in options.items() if _is_same(text, answer)]
    named = _LETTER.fullmatch(answer.strip())
    if named and (letter := named[1].upper()) in options:
        rest = named[2].strip()
        if not rest:  # with "A) B  B) A", it could be either
            return letter if by_text in ([], [letter]) else None
        if _is_same(options[letter], rest) or _is_same(f"({bare(options[letter])})", rest):
            return letter
    return by_text[0] if len(by_text) == 1 else None


@lru_cache(maxsize=256)
def _is_same(option: str, answer: str) -> bool:
    """Signs count: -3 is not 3, and 5! is not 5."""
    return bare(option).casefold().rstrip("?") == re.sub(r"(?<=[a-z]{2})!$", "", bare(answer).casefold())
