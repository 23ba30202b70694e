"""Compares by value, where the reference is a value, an expression, or a worked solution that ends in one."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from offeval.answers.equality import OPERATION, Answer, Relation, answer_of, relation
from offeval.answers.expressions import NUMBER, values_of, variables_of
from offeval.answers.facts import Comparison, ExactFinding
from offeval.answers.final import bare, is_marked, marked_answer
from offeval.answers.statements import Statement
from offeval.text.quantities import PLAIN, SCALES, in_digits, quantities

_MOST_EXPRESSIONS = 6
"""Of those in a text, from its end. Parsing one takes hundredths of a second."""
_MOST_NUMBERS = 200
_TERM = rf"\\(?:[dt]?frac|sqrt|pi|times|cdot|left|right|sin|cos|tan|ln|log)|sqrt|\bpi\b|{NUMBER}|[√π²³½¼¾⅓⅔]|\\?%"
_PERCENT = re.compile(r"%|per ?cent", re.IGNORECASE)
_NUMBER_WORD = re.compile(r"\b(?:zero|none|one|once|two|twice|half|third|quarter|dozen)\b", re.IGNORECASE)
# What stands around a value that is given as it is, unlike those of "half of 6" and "x squared".
_BEFORE_RESULT = re.compile(r"(?:^|\b(?:is|are|equals|get)|['’]s|[=:])(?:[ $]|\\[(\[]|\\boxed\{)*$")
_AFTER_RESULT = re.compile(r"(?:[ $}]|\\[)\]])*(?:(?!squared|cubed)[a-z]+ ?){0,2}(?:[.!]?$|,? ?(?:\(|≈|\\approx))")
_SCALE = re.compile(rf" (?:{'|'.join(SCALES)})")


class _Question(NamedTuple):
    """What a question does to the meaning of "equal"."""

    holds: list[Answer]
    """Its own spellings of the answer. To "Expand (x+1)^2", it is the form that is asked for."""
    names_percent: bool


class _Run(NamedTuple):
    """A stretch of mathematics in a text."""

    text: str
    start: int
    end: int


def by_value(comparison: Comparison, *, is_whole_reference: bool) -> Comparison | None:
    *working, fact = comparison.facts
    marked = marked_answer(fact.text)
    # A reference that marks several answers has several parts.
    is_solution = marked and is_whole_reference and _marks([each.text for each in working]) <= {marked}
    text = marked or bare(fact.text)
    if (working and not is_solution) or not (wanted := answer_of(text)):
        return None
    fact = replace(fact, text=text, key=True)
    question = _question(comparison.question, wanted)
    given, last = _final_answer(comparison.statements)
    if found := given and _relation(wanted, given, question):
        exact = ExactFinding("stated" if found == "equal" else "contradicted", last.quote)
        return replace(comparison, facts=(replace(fact, exact=exact),), says_no_more=True)
    statements, rival = _in_prose(comparison.statements, wanted, question)
    fact = replace(fact, exact=ExactFinding("contradicted", rival.quote)) if rival else fact
    return replace(comparison, facts=(fact,), statements=statements)


def _marks(texts: list[str]) -> set[str | None]:
    """A label that leads into a formula on the next line marks nothing itself."""
    return {marked_answer(text) for text in texts if is_marked(text)} - {"\\[", "$$"}


def _final_answer(statements: tuple[Statement, ...]) -> tuple[Answer | None, Statement]:
    """That of a response which is only an answer, or which ends by marking one and has marked no other."""
    *working, last = [each for each in statements if re.search(r"\w", each.text)] or statements
    text = marked_answer(last.text) or ("" if working else bare(last.text))
    return answer_of(text) if _marks([each.text for each in working]) <= {text} else None, last


def _question(question: str, wanted: Answer) -> _Question:
    runs = [run.text for run in _runs(question, wanted)]
    measures = [quantity.text for quantity in quantities(in_digits(question)) if quantity.unit != PLAIN]
    answers = _read(measures + runs).values()
    holds = [each for each in answers if each and relation(wanted, each) == "equal"]
    return _Question(holds, bool(_PERCENT.search(question)))


def _read(texts: list[str]) -> dict[str, Answer | None]:
    """As many of the last ones as is quick."""
    distinct = list(dict.fromkeys(reversed(texts)))
    expressions = [text for text in distinct if OPERATION.search(text)][:_MOST_EXPRESSIONS]
    numbers = [text for text in distinct if not OPERATION.search(text)][:_MOST_NUMBERS]
    return {text: answer_of(bare(text)) for text in expressions + numbers}


def _relation(wanted: Answer, given: Answer, question: _Question) -> Relation | None:
    """As `relation`, but an equal value may be in the wrong form, or be the question's own."""
    found = relation(wanted, given)
    if found != "equal":
        return found
    ours, theirs = wanted.measure, given.measure
    if ours.unit == theirs.unit if ours and theirs else wanted.symbols == given.symbols:
        return found
    if question.names_percent and ours and ours.unit == PLAIN and theirs:  # its 0.5 may mean 0.5%
        return None
    is_worked_out = given.is_simple and not any(each.is_simple for each in question.holds)
    return found if is_worked_out or not question.holds else None


def _in_prose(
    statements: tuple[Statement, ...], wanted: Answer, question: _Question
) -> tuple[tuple[Statement, ...], Statement | None]:
    """The statements with each equal expression spelt as in the reference, and the one that ends in another result."""
    results = [_results(each.text, wanted) for each in statements]
    answers = _read([run.text for own in results for run in own])
    relations = {text: answer and _relation(wanted, answer, question) for text, answer in answers.items()}
    respelt = []
    for statement, own in zip(statements, results, strict=True):
        text = statement.text
        for run in reversed(own):
            # A number by itself may have a unit, which `Values` reads.
            is_measure = (wanted.measure and re.fullmatch(NUMBER, run.text)) or _SCALE.match(text, run.end)
            if relations.get(run.text) == "equal" and not is_measure:
                text = text[: run.start] + wanted.text + text[run.end :]
        respelt.append(replace(statement, text=text))
    all_differ = all(relations.get(run.text) == "different" for own in results for run in own)
    return tuple(respelt), _rival(statements, results, wanted) if all_differ else None


def _rival(statements: tuple[Statement, ...], results: list[list[_Run]], wanted: Answer) -> Statement | None:
    """The statement of the last result, if that is plainly the answer and the verifier could take it for the right one.

    Plain numbers and fractions count all sorts of things, and the verifier reads them well. It takes 6√3 for 6.
    """
    found = [(statement, run) for statement, own in zip(statements, results, strict=True) for run in own]
    if not found or any(_NUMBER_WORD.search(each.text) or in_digits(each.text) != each.text for each in statements):
        return None
    if len(found) > 1 and _approximates(found[-1][1], found[-2][1]):
        found.pop()
    statement, run = found[-1]
    given = answer_of(bare(run.text))
    if not given or all(each.measure or each.fraction for each in (wanted, given)):
        return None
    is_plain = _BEFORE_RESULT.search(statement.text, 0, run.start) and _AFTER_RESULT.match(statement.text, run.end)
    return statement if is_plain and (len(found) == 1 or not given.measure) else None


def _approximates(decimal: _Run, exact: _Run) -> bool:
    """As in "6√3 cm (about 10.39 cm)"."""
    first, second = (values_of(run.text) for run in (decimal, exact))
    is_close = first and second and math.isclose(first[0], second[0], rel_tol=0.01)
    return bool(is_close and re.fullmatch(NUMBER, decimal.text))


def _results(text: str, wanted: Answer) -> list[_Run]:
    """What comes before an equals sign is working."""
    return [run for run in _runs(text, wanted) if not text[run.end : run.end + 3].lstrip().startswith("=")]


def _runs(text: str, wanted: Answer) -> list[_Run]:
    variables = "" if wanted.measure else "".join(sorted(variables_of(wanted.text)))
    variable = rf"|(?<![A-Za-z'’\\])[{variables}]{{1,2}}(?![A-Za-z])" if variables else ""
    term = rf"(?:{_TERM}{variable})"
    pattern = rf"(?<![\w)])(?:[-−]|(?<!\\)\(){{0,4}}{term}(?:[-−+*/×·÷^(){{}} ]{{0,12}}+{term})*+[)}}]{{0,8}}"
    return [_balanced(_Run(run[0], *run.span())) for run in re.finditer(pattern, text)]


def _balanced(run: _Run) -> _Run:
    """A run may take in a bracket of the sentence around it."""
    text, start, end = run
    for opening, closing in ("{}", "()"):
        while text.endswith(closing) and text.count(closing) > text.count(opening):
            text, end = text[:-1], end - 1
        while text.startswith(opening) and text.count(opening) > text.count(closing):
            text, start = text[1:], start + 1
    return _Run(text, start, end)
