"""Compares by structure, where the reference is JSON. Each of its values is a fact."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from offeval.answers.facts import Comparison, Exact, Fact
from offeval.answers.statements import Statement

_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
_FENCE = re.compile(r"```\w*\n(.*)```", re.DOTALL)
_OPENING = re.compile(r"\{\s*\"|(?:^|(?<=[`:])|(?<=: ))\[", re.MULTILINE)
_MOST_ATTEMPTS = 20


class _Field(NamedTuple):
    path: tuple[str, ...]
    value: Any
    quote: str

    @property
    def text(self) -> str:
        value = ", ".join(map(_spelt, self.value)) if isinstance(self.value, list) else _spelt(self.value)
        name = " ".join(self.path).replace("_", " ")
        return f"{name}: {value or 'none'}" if name else value or "none"


def by_json(comparison: Comparison, reference: str, response: str) -> Comparison | None:
    source = _FENCE.sub(r"\1", reference).strip()
    if not source.startswith(("{", "[")) or (wanted := _document_at(source, 0)) is None or wanted[1] < len(source):
        return None
    documents = list(_documents(response))
    if len(documents) != 1:  # in prose, or one of several: the verifier reads it
        return replace(comparison, facts=tuple(Fact(field.text, field.quote, True) for field in wanted[0]))
    ((given, start, end),) = documents
    by_path = {field.path: field for field in given}
    # Records in another order are left to the verifier, which reads whether the question asks for one.
    is_shuffled = _records(wanted[0]) == _records(given) and {f.text for f in wanted[0]} != {f.text for f in given}
    outcomes = (None if is_shuffled else _compared(field, by_path.get(field.path)) for field in wanted[0])
    facts = tuple(Fact(f.text, f.quote, True, exact=exact) for f, exact in zip(wanted[0], outcomes, strict=True))
    around = [each for each in comparison.statements if each.end <= start or each.end - len(each.quote) >= end]
    around += [
        Statement(words, words, each.end)
        for each in comparison.statements
        if each not in around and each.end - len(each.quote) < start
        if (words := response[each.end - len(each.quote) : start].strip("` \n"))
    ]
    if tail := next((response[end : s.end].strip("`. \n") for s in comparison.statements if s.end >= end), ""):
        around.append(Statement(tail, tail, end + 1))
    statements = sorted([*around, *(Statement(f.text, f.quote, end) for f in given)], key=lambda each: each.end)
    return Comparison(comparison.question, facts, tuple(statements), says_no_more=not around)


def _documents(response: str) -> Iterator[tuple[list[_Field], int, int]]:
    position = 0
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _OPENING.search(response, position)):
            return
        position = opening.end()
        if document := _document_at(response, opening.start()):
            fields, position = document
            yield fields, opening.start(), position


def _document_at(text: str, start: int) -> tuple[list[_Field], int] | None:
    try:
        value, end = _DECODER.raw_decode(text, start)
        leaves = list(_leaves(value, ()))
    except (ValueError, RecursionError, ArithmeticError):
        return None
    fields, position = [], start
    for path, leaf in leaves:
        quote = text[start:end] if len(leaves) == 1 else json.dumps(leaf, default=str, ensure_ascii=False)
        name = re.compile(re.escape(json.dumps(path[-1], ensure_ascii=False)) + r"\s*:\s*") if path else None
        if name and (found := name.search(text, position, end)):
            position = _DECODER.raw_decode(text, found.end())[1]
            quote = text[found.start() : position]
        fields.append(_Field(path, leaf, quote))
    return fields, end


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A list of plain values is one leaf."""
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(item, (*path, name))
    else:
        yield path, value


def _records(fields: list[_Field]) -> list[list[str]]:
    """The fields of each object, whatever its place in a list."""
    records = defaultdict(list)
    for field in fields:
        records[field.path[:-1]].append(field._replace(path=tuple(p for p in field.path if not p.isdigit())).text)
    return sorted(map(sorted, records.values()))


def _compared(wanted: _Field, given: _Field | None) -> Exact | None:
    """None where meaning decides: two texts may say the same, and the order of a list of texts may not matter."""
    if given is None:
        return Exact("missing")
    ours, theirs = (value if isinstance(value, list) else [value] for value in (wanted.value, given.value))
    if len(ours) == len(theirs) and all(map(_is_equal, ours, theirs)):
        return Exact("stated", given.quote)
    is_text = len(ours) == len(theirs) and all(isinstance(item, str) for item in (*ours, *theirs))
    # An identifier has no other wording.
    is_code = len(ours) == 1 and is_text and all(re.fullmatch(r"\S*[\d@]\S*", item) for item in (*ours, *theirs))
    return None if is_text and not is_code else Exact("contradicted", given.quote)


def _is_equal(first: Any, second: Any) -> bool:
    if isinstance(first, Decimal) and isinstance(second, Decimal):
        return first == second
    return _spelt(first).casefold().split() == _spelt(second).casefold().split()


def _spelt(value: Any) -> str:
    return str(value) if isinstance(value, str | Decimal) else json.dumps(value)
