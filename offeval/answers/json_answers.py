"""Compares by structure, where the reference is JSON. Each of its values is a fact."""

import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from typing import Any

from offeval.answers.facts import Comparison, ExactFinding, Fact
from offeval.answers.json_documents import Field, Path, document_at, only_document
from offeval.answers.statements import Statement, statements

_OPENING_FENCE = re.compile(r"(?:(?<!`)`{3,}+\w*+|(?<!`)`)\s*+\Z")
_CLOSING_FENCE = re.compile(r"\s*+`*")


def by_json(comparison: Comparison, reference: str, response: str) -> Comparison | None:
    wanted = _whole_document(reference)
    if wanted is None:
        return None
    given = only_document(response)
    is_flat_list = not wanted[0].path
    if given is None:  # in prose, or one of several: the verifier reads it
        facts = tuple(Fact(field.text, field.quote, True) for field in wanted)
        return None if is_flat_list else replace(comparison, facts=facts)
    before, after = _around(response, given.start, given.end)
    if is_flat_list and after:  # it may be the input, or a footnote
        return None
    outcomes = _outcomes(wanted, given.fields, is_alone=not after)
    facts = tuple(Fact(f.text, f.quote, True, exact=exact) for f, exact in zip(wanted, outcomes, strict=True))
    said = (*before, *(Statement(field.text, field.quote, field.end) for field in given.fields), *after)
    return Comparison(comparison.question, facts, said, says_no_more=len(said) == len(facts))


def _whole_document(text: str) -> list[Field] | None:
    """The fields of a text that is one object or list, with or without a fence."""
    opening = re.search(r"[{\[]", text)
    document = opening and document_at(text, opening.start())
    return document.fields if document and not any(_around(text, document.start, document.end)) else None


def _around(text: str, start: int, end: int) -> tuple[list[Statement], list[Statement]]:
    """The statements before and after a document and its fence."""
    fence = _CLOSING_FENCE.match(text, end)
    end = fence.end() if fence else end
    before = statements(_OPENING_FENCE.sub("", text[:start]))
    after = (replace(each, end=end + each.end) for each in statements(text[end:]))
    return [each for each in before if each.text], [each for each in after if each.text.strip(".")]


def _outcomes(wanted: list[Field], given: list[Field], *, is_alone: bool) -> list[ExactFinding | None]:
    """`is_alone` unless words follow, which may supply what the document lacks."""
    if _has_moved_record(wanted, given):  # the verifier reads whether the question asks for an order
        return [None] * len(wanted)
    by_path, paths = {field.path: field for field in given}, {field.path for field in wanted}
    elsewhere = {repr(field.value) for field in given if field.path not in paths}
    branches = {field.path[:depth] for field in given for depth in range(1, len(field.path))}

    def outcome(field: Field) -> ExactFinding | None:
        if field.path in by_path:
            return _compared(field, by_path[field.path])
        may_be_there = repr(field.value) in elsewhere or field.path in branches  # renamed, wrapped or spelt out
        return ExactFinding("missing") if is_alone and not may_be_there and field.value not in (None, "", []) else None

    return list(map(outcome, wanted))


def _has_moved_record(wanted: list[Field], given: list[Field]) -> bool:
    ours, theirs = _records(wanted), _records(given)
    anywhere = set(theirs.values())
    return any(record in anywhere and theirs.get(place) != record for place, record in ours.items())


def _records(fields: list[Field]) -> dict[Path, frozenset[str]]:
    """The items of the outermost lists, by their places."""
    records = defaultdict(set)
    for field in fields:
        depth = next((depth for depth, step in enumerate(field.path) if isinstance(step, int)), None)
        if depth is not None:
            records[field.path[: depth + 1]].add(repr((field.path[:depth], field.path[depth + 1 :], field.value)))
    return {place: frozenset(record) for place, record in records.items()}


def _compared(wanted: Field, given: Field) -> ExactFinding | None:
    """None where meaning decides: two texts may say the same, and the order of a list of texts may not matter."""
    if isinstance(wanted.value, list) != isinstance(given.value, list):
        return None
    ours, theirs = (value if isinstance(value, list) else [value] for value in (wanted.value, given.value))
    if len(ours) != len(theirs):
        return ExactFinding("contradicted", given.quote)
    if all(type(a) is type(b) and a == b for a, b in zip(ours, theirs, strict=True)):
        return ExactFinding("stated", given.quote)
    is_list_of_texts = len(ours) > 1 and all(isinstance(item, str) for item in ours)
    return (
        ExactFinding("contradicted", given.quote) if not is_list_of_texts and any(map(_differ, ours, theirs)) else None
    )


def _differ(ours: Any, theirs: Any) -> bool:
    """Whether two plain values surely do."""
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        places = [len(str(number).partition(".")[2]) for number in (ours, theirs)]
        is_rounded = 0 < min(places) < max(places) and abs(float(ours) - float(theirs)) <= 0.5 * 0.1 ** min(places)
        return ours != theirs and not is_rounded
    if isinstance(ours, str) and isinstance(theirs, str):
        # An address, or a code of the same pattern, has no other wording.
        is_address = all("@" in text and " " not in text for text in (ours, theirs))
        patterns = {re.sub(r"\d", "0", text) for text in (ours, theirs)}
        return (is_address or (len(patterns) == 1 and " " not in ours)) and ours.casefold() != theirs.casefold()
    if isinstance(ours, str) or isinstance(theirs, str):
        return False
    return (ours is None) != (theirs is None) or (type(ours) is type(theirs) is bool and ours != theirs)
