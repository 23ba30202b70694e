"""Compares by value, where the reference is a value, an expression, or a worked solution that ends in one."""

import math
import re
from dataclasses import replace
from typing import Literal

from offeval.answers.expressions import NUMBER, values_of
from offeval.answers.facts import Comparison, Exact
from offeval.answers.final import bare, marked_answer
from offeval.answers.values import could_be_same, same_value
from offeval.text.quantities import PLAIN, Quantity, in_digits, quantities

Relation = Literal["equal", "near", "different"]
"""`near` is as after rounding. Whether that will do depends on the question."""

_MOST_EXPRESSIONS = 6
"""Of those in a response, from its end. Parsing one takes hundredths of a second."""
_TERM = rf"\\(?:[dt]?frac|sqrt|pi|times|cdot|left|right|sin|cos|tan|ln|log)|sqrt|\bpi\b|{NUMBER}|[√π²³½¼¾⅓⅔%]"
_UNKNOWN = re.compile(r"([a-z]) ?= ?(.+)")
_OPERATION = re.compile(r"[\\√π^/²³½¼¾⅓⅔×]|sqrt|pi\b|\d[a-z]|[a-z] ?[-+*]|\d[eE][-+]?\d")
# A date, a score, a range or a code; or no digit at all, as in "n/a".
_NOT_MATHS = re.compile(r"\d+(?:[-–.]\d+)+|\d+/\d+/\d+|[a-z/-]*")


def by_value(comparison: Comparison, *, is_whole_reference: bool) -> Comparison | None:
    *working, fact = comparison.facts
    marked = marked_answer(fact.text)
    wanted = marked or bare(fact.text)
    if (working and not (marked and is_whole_reference)) or not (_measure(wanted) or _is_expression(wanted)):
        return None
    fact = replace(fact, text=wanted, key=True)
    comparison = replace(comparison, facts=(fact,))

    # The last answer that is marked counts, so that a slip may be corrected.
    marks = [(marked_answer(each.text), each) for each in comparison.statements]
    given, statement = next((mark for mark in reversed(marks) if mark[0]), (None, comparison.statements[-1]))
    if len(marks) == 1 and not given:
        given = bare(statement.text)
    relation = _relation(wanted, given, comparison.question) if given else None
    is_last = not any(re.search(r"\w", each.text) for each in comparison.statements if each.end > statement.end)
    if relation in ("equal", "different") and is_last:
        exact = Exact("stated" if relation == "equal" else "contradicted", statement.quote)
        return replace(comparison, facts=(replace(fact, exact=exact),), says_no_more=True)
    return _in_prose(comparison, wanted)


def _measure(text: str) -> Quantity | None:
    """If the text is one quantity and nothing else."""
    text = in_digits(_UNKNOWN.sub(r"\2", text))
    found = quantities(text)
    return found[0] if len(found) == 1 and found[0].text == text else None


def _is_expression(text: str) -> bool:
    text = _UNKNOWN.sub(r"\2", text)
    return bool(_OPERATION.search(text)) and not _NOT_MATHS.fullmatch(text) and values_of(text) is not None


def _relation(wanted: str, given: str, question: str) -> Relation | None:
    unknowns = [_UNKNOWN.fullmatch(text) for text in (wanted, given)]
    if len({unknown[1] for unknown in unknowns if unknown}) > 1:
        return None
    ours, theirs = _measure(wanted), _measure(given)
    if ours and theirs:
        if ours.unit.dimension != theirs.unit.dimension:
            return None
        if math.isclose(ours.value, theirs.value, rel_tol=1e-15):
            is_unconverted = ours.unit != theirs.unit and theirs.text in in_digits(question)
            return None if is_unconverted else "equal"
        # A reference of 1,577 may mean millions, or 0.246 a percentage: the question says which.
        scale = abs(math.log10(abs(theirs.value / ours.value))) if ours.value and theirs.value else 0
        is_open = same_value(ours, theirs) or could_be_same(ours, theirs) or (scale > 2.9 and question.strip())
        is_rounded = ours.unit != theirs.unit and abs(ours.value - theirs.value) < abs(ours.value) / 50
        return "near" if is_open or is_rounded or _is_rounded(ours, theirs) else "different"
    values = [_values(text, measure) for text, measure in ((wanted, ours), (given, theirs))]
    if not (values[0] and values[1]):
        return None
    if all(math.isclose(a, b, rel_tol=1e-9) for a, b in zip(values[0], values[1], strict=True)):
        # To "Expand (x+1)^2", the question's own expression is no answer.
        return None if not theirs and _squeezed(given) in _squeezed(question) and given != wanted else "equal"
    measure = ours or theirs
    slack = measure.precision * (0.01 if measure.unit != PLAIN else 1) if measure and measure.precision < 1 else 0
    return "near" if abs(values[0][0] - values[1][0]) <= slack / 2 else "different"


def _is_rounded(first: Quantity, second: Quantity) -> bool:
    coarser = max(first.precision, second.precision)
    return first.precision != second.precision and abs(first.number - second.number) <= coarser / 2


def _values(text: str, measure: Quantity | None) -> tuple[float, ...] | None:
    if measure is None:
        return values_of(_UNKNOWN.sub(r"\2", text)) if _is_expression(text) else None
    if measure.unit.dimension == "share":
        return values_of(f"{measure.number:f}/100")
    return values_of(f"{measure.number:.15f}") if measure.unit == PLAIN else None


def _squeezed(text: str) -> str:
    return re.sub(r"[\s{}]", "", text)


def _in_prose(comparison: Comparison, wanted: str) -> Comparison:
    """Writes each equal expression as the reference does. If there are only others, the fact is contradicted."""
    variables = "".join(set(re.findall(r"(?<![\\a-z])[a-z](?![a-z]{2})", wanted))) if _is_expression(wanted) else ""
    variable = rf"|(?<![A-Za-z'’])[{variables}]{{1,2}}(?![A-Za-z])" if variables else ""
    term = rf"(?:{_TERM}{variable})"
    runs = re.compile(rf"(?<![\w)])(?:[-−]|(?<!\\)\()*{term}(?:(?>[-−+*/×·÷^(){{}} ]*){term})*+[)}}]*")
    found = [(each, run) for each in comparison.statements for run in runs.finditer(each.text)]
    # What comes before an equals sign is working.
    results = [(each, run) for each, run in found if not each.text[run.end() :].lstrip().startswith("=")]
    expressions = [(each, run) for each, run in results if _OPERATION.search(run[0])][-_MOST_EXPRESSIONS:]
    plain = [(each, run) for each, run in results if not _OPERATION.search(run[0])]

    spelling, texts = _UNKNOWN.sub(r"\2", wanted), {each: each.text for each in comparison.statements}
    relations: list[Relation | None] = []
    rival = None
    for statement, run in (*plain, *expressions):
        given = _balanced(run[0])
        relations.append(relation := _relation(wanted, given, comparison.question))
        if relation == "equal":
            texts[statement] = re.sub(rf"(?<![\w.]){re.escape(given)}(?!\w|\.\d)", lambda _: spelling, texts[statement])
        elif (relation == "different" and _OPERATION.search(given) and not re.fullmatch(r"\d+/\d+", given)) or (
            relation == "different" and len(results) == 1 and _is_expression(wanted)
        ):
            rival = statement
    fact = comparison.facts[0]
    in_words = any(_relation(wanted, q.text, "") == "equal" for text in texts.values() for q in _spelt_out(text))
    if rival and not in_words and not {"equal", "near"} & set(relations):
        fact = replace(fact, exact=Exact("contradicted", rival.quote))
    statements = tuple(replace(each, text=texts[each]) for each in comparison.statements)
    return replace(comparison, facts=(fact,), statements=statements)


def _spelt_out(text: str) -> list[Quantity]:
    return [quantity for quantity in quantities(in_digits(text)) if quantity.text not in text or quantity.unit != PLAIN]


def _balanced(run: str) -> str:
    """A run may take in a bracket of the sentence around it."""
    for opening, closing in ("()", "{}"):
        while run.endswith(closing) and run.count(closing) > run.count(opening):
            run = run[:-1]
        while run.startswith(opening) and run.count(opening) > run.count(closing):
            run = run[1:]
    return run
