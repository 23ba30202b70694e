"""Reads a response and its reference, and compares exactly whatever can be."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.answers.choices import by_choice
from offeval.answers.facts import Comparison, ExactFinding, Fact, Hints
from offeval.answers.json_answers import by_json
from offeval.answers.maths import by_value
from offeval.answers.sequences import is_reordered, places_of
from offeval.answers.sql import by_sql
from offeval.answers.statements import plain, statements
from offeval.answers.values import Values
from offeval.core.expectations import GivenFact
from offeval.text.quantities import in_digits


def compare(question: str, reference: str | Sequence[GivenFact], response: str) -> Comparison:
    read = Comparison(question, tuple(_facts(reference, is_asked=bool(question.strip()))), statements(response))
    compared = None
    if isinstance(reference, str):
        if reference.strip() == response.strip():
            facts = (replace(fact, exact=ExactFinding("stated", fact.quote)) for fact in read.facts)
            return replace(read, facts=tuple(facts), says_no_more=True)
        compared = by_json(read, reference, response) or by_sql(read, reference, response)
    compared = compared or by_choice(read) or by_value(read, is_whole_reference=isinstance(reference, str)) or read
    return compared if compared.is_settled else _with_values(compared)


def _facts(reference: str | Sequence[GivenFact], *, is_asked: bool) -> list[Fact]:
    """With no question, nothing says that a fact is an aside."""
    key = None if is_asked else True
    if isinstance(reference, str):
        return [Fact(each.text, each.quote, key) for each in statements(reference, repeats_headings=True)]
    return [Fact(plain(f.text) or f.text, f.text, key if f.optional is None else not f.optional) for f in reference]


def _with_values(comparison: Comparison) -> Comparison:
    """Writes equal values alike, and notes what became of each fact's."""
    wanted = [in_digits(fact.text) for fact in comparison.facts]
    said = [in_digits(statement.text) for statement in comparison.statements]
    values = Values(comparison.question, wanted, said)
    said = list(map(values.respelt, said))
    order = places_of(" ".join(said))
    facts = []
    for fact, text in zip(comparison.facts, wanted, strict=True):
        facts.append(replace(fact, text=text, hints=Hints(*values.match(text), is_reordered(text, order))))
    respelt = (replace(statement, text=text) for statement, text in zip(comparison.statements, said, strict=True))
    return replace(comparison, facts=tuple(facts), statements=tuple(respelt))
