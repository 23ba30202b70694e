"""Compares the numbers, measures, dates and times of a response with its reference's. Small models are poor at this."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from offeval.text.quantities import CLOCK, DATE, PLAIN, SCALES, Quantity, in_digits, quantities
from offeval.text.relevance import content_words, words
from offeval.text.units import CURRENCIES

_CONVERSION_TOLERANCE = 0.02
_ROUNDING_TOLERANCE = 0.005
_APPROXIMATE_TOLERANCE = 0.1
_NEIGHBOURHOOD = 30
# Comparing every pair is quadratic. Past this, a text is a table, and only equal values are matched.
_MAX_QUANTITIES = 400
_PRECISION_ASKED = re.compile(
    r"\b(?:decimal places?|d\.p\.|significant (?:figures|digits)|exact(?:ly)?)", re.IGNORECASE
)
_LEFT_IN_WORDS: dict[float, str] = {0: "zero", 1: "one", 2: "two"}  # by `in_digits`
_RANGE = re.compile(r" ?[-–—] ?|,? (?:to|and|or|through) |, ")
_SCALE_WORD = re.compile(r"\b(thousand|million|billion)s?\b", re.IGNORECASE)


class ValueMatch(NamedTuple):
    """What became of one fact's values in the response."""

    all_present: bool
    some_absent: bool
    replaced: bool
    """Whether another stands in the place of one that is absent."""


class Values:
    """Those of one case. The texts have been through `in_digits`."""

    def __init__(self, question: str, facts: Sequence[str], statements: Sequence[str]) -> None:
        self._expected = [quantity for fact in facts for quantity in quantities(fact)]
        self._given = [(quantity, text) for text in statements for quantity in quantities(text)]
        self._is_table = max(len(self._expected), len(self._given)) > _MAX_QUANTITIES
        asked = quantities(in_digits(question))[:_MAX_QUANTITIES] if self._expected else ()
        # To "What is 3 km in metres?", "3 km" is no answer, and "3000 m" must not be turned into it.
        self._repeated = {(quantity.number, quantity.unit) for quantity in asked}
        targets = sorted(self._expected, key=lambda each: (each.number, each.unit) not in self._repeated)
        self._spellings = {_exactly(quantity): quantity for quantity in targets}
        self._present = {_exactly(quantity) for quantity, _ in self._given}
        # To "What was the revenue, in millions?", a reference of 1,577 means 1,577 million.
        scale_words = _SCALE_WORD.findall(in_digits(question)) if self._expected else []
        self._scales = [1, *{SCALES[word.lower()] for word in scale_words}]
        self._may_round = not _PRECISION_ASKED.search(question)
        self._new: list[tuple[Quantity, str]] = []
        if self._expected and not self._is_table:
            known = (*self._expected, *asked)
            self._new = [each for each in self._given if not any(self._agree(other, each[0]) for other in known)]

    def respelt(self, statement: str) -> str:
        """With each value that equals one of the reference's spelt as it is there: "two weeks" as "14 days"."""
        pieces, end = [], 0
        previous = None
        for given in quantities(statement):
            wanted = self._spelling(given)
            # In "1 to 14 days", the unit is also that of the 1.
            ends_range: object = (
                previous and previous.unit == PLAIN and _RANGE.fullmatch(statement, previous.end, given.start)
            )
            keeps_unit = ends_range or (given.number, given.unit) in self._repeated
            if wanted and (wanted.unit == given.unit or not keeps_unit):
                pieces += [statement[end : given.start], wanted.text]
                end = given.end
            previous = given
        return "".join(pieces) + statement[end:]

    def match(self, fact: str) -> ValueMatch:
        absent = [wanted for wanted in quantities(fact) if not self._is_present(wanted)]
        replaced = any(_stands_for(given, text, wanted, fact) for wanted in absent for given, text in self._new)
        return ValueMatch(bool(quantities(fact)) and not absent, bool(absent), replaced)

    def _spelling(self, given: Quantity) -> Quantity | None:
        if wanted := self._spellings.get(_exactly(given)):
            return wanted if is_equal(wanted, given) else None
        candidates = () if self._is_table else self._expected
        return next((w for w in candidates if any(self._is_same(each, given) for each in self._readings(w))), None)

    def _is_same(self, wanted: Quantity, given: Quantity) -> bool:
        return _exactly(wanted) == _exactly(given) or (self._may_round and _is_well_rounded(wanted, given))

    def _is_present(self, wanted: Quantity) -> bool:
        if _exactly(wanted) in self._present:
            return True
        return not self._is_table and any(self._agree(wanted, given) for given, _ in self._given)

    def _readings(self, wanted: Quantity) -> list[Quantity]:
        if len(self._scales) == 1:
            return [wanted]
        # 1577.00 million is known to the nearest million: the zeros are a spreadsheet's.
        precision = 10.0 ** -len(f"{wanted.number:f}".rstrip("0").partition(".")[2])
        return [wanted] + [replace(wanted, number=wanted.number * s, precision=precision * s) for s in self._scales[1:]]

    def _agree(self, wanted: Quantity, given: Quantity) -> bool:
        return any(same_value(each, given) or could_be_same(each, given) for each in self._readings(wanted))


def _exactly(quantity: Quantity) -> tuple[str, str]:
    return quantity.unit.dimension, f"{quantity.value + 0.0:.15g}"


def is_equal(first: Quantity, second: Quantity) -> bool:
    """Exactly, and in spellings that cannot be two names, as 3.1 and 3.10, 007 and 7, or 3rd and 3 can."""
    if _exactly(first) != _exactly(second):
        return False
    if first.unit != PLAIN or first.text == second.text:
        return True
    is_version = {first.precision, second.precision} == {0.1, 0.01} and first.number > 1 and first.number % 1 > 0
    is_padded = any(re.match(r"0\d", each.text) for each in (first, second))
    return not (is_version or is_padded or first.text[-1].isalpha() != second.text[-1].isalpha())


def _is_well_rounded(wanted: Quantity, given: Quantity) -> bool:
    """Stricter than `same_value`: every digit that is written is right, and there are enough of them."""
    if not same_value(wanted, given):
        return False
    if wanted.unit != given.unit:
        gap = abs(wanted.value - given.value)
        return gap <= max(given.precision * given.unit.size / 2, abs(wanted.value) / 10_000)
    coarser = max(wanted, given, key=lambda each: each.precision)
    # A whole number in the reference has not been rounded.
    return abs(coarser.number) >= 100 * coarser.precision and not (coarser is wanted and wanted.precision == 1)


def same_value(first: Quantity, second: Quantity) -> bool:
    """Equal, or one is the other rounded or converted."""
    if first.unit.dimension != second.unit.dimension:
        return False
    if _exactly(first) == _exactly(second):
        return True
    if first.unit == second.unit:
        coarser = max(first.precision, second.precision)
        is_rounded_price = first.unit.dimension in CURRENCIES and coarser == 1
        # 3.14 agrees with 3.14159, but 2 mg does not agree with 2.4 mg.
        slack = min(coarser / 2, abs(first.number) * _ROUNDING_TOLERANCE)
        return (
            first.precision != second.precision and not is_rounded_price and abs(first.number - second.number) <= slack
        )
    if first.unit.dimension == "temperature":
        return abs(first.value - second.value) <= max(each.precision * each.unit.size for each in (first, second)) / 2
    # Miles to kilometres must be rounded; hours to minutes need not be.
    ratio = max(first.unit.size, second.unit.size) / min(first.unit.size, second.unit.size)
    is_inexact = first.unit.dimension != "duration" and not math.isclose(ratio, round(ratio), rel_tol=1e-6)
    return is_inexact and math.isclose(first.value, second.value, rel_tol=_CONVERSION_TOLERANCE)


def could_be_same(first: Quantity, second: Quantity) -> bool:
    """Whether it is so depends on the words around them, which the verifier reads."""
    units = {first.unit, second.unit}
    if first.unit.dimension != second.unit.dimension:
        if CLOCK in units and PLAIN in units:  # "9 to 5 pm"
            clock, plain = (first, second) if first.unit == CLOCK else (second, first)
            return plain.number in (clock.number // 60, clock.number // 60 % 12 or 12, clock.number % 60 or -1)
        if DATE in units and PLAIN in units:  # "3 to 5 May"
            return first.number % 100 == second.number % 100 and min(first.number, second.number) < 100
        dimensions = {unit.dimension for unit in units}
        smaller, larger = sorted((first.number, second.number))
        if dimensions == {"share", "number"} and math.isclose(100 * smaller, larger, rel_tol=_ROUNDING_TOLERANCE):
            return True
        is_pounds = dimensions == {"sterling", "mass"} and "pound" in first.text + second.text
        return (PLAIN in units or is_pounds) and same_value(replace(first, unit=PLAIN), replace(second, unit=PLAIN))
    if first.unit in (CLOCK, DATE) or _is_year(first):
        return False
    if first.approximate:
        return math.isclose(first.value, second.value, rel_tol=_APPROXIMATE_TOLERANCE)
    is_converted = len(units) > 1 and min(first.unit.size, second.unit.size) >= 86_400  # 30 days, and a month
    return (is_converted or second.approximate) and math.isclose(
        first.value, second.value, rel_tol=_CONVERSION_TOLERANCE
    )


def _stands_for(given: Quantity, statement: str, wanted: Quantity, fact: str) -> bool:
    if given.unit.dimension in CURRENCIES and wanted.unit.dimension in CURRENCIES:
        return True
    if given.unit.dimension != wanted.unit.dimension:
        return False
    if wanted.unit != PLAIN:
        return True
    # Plain numbers count anything, so they must look alike, be the whole fact, or stand among the same words.
    if _is_year(wanted) or _is_year(given):
        return _is_year(wanted) and _is_year(given)
    if fact.strip(". ") == wanted.text:
        return _LEFT_IN_WORDS.get(wanted.number) not in words(statement)
    if wanted.precision == given.precision < 1:
        return True
    return bool(_beside(wanted, fact) & _beside(given, statement))


def _is_year(quantity: Quantity) -> bool:
    return quantity.unit == PLAIN and len(quantity.text) == 4 and 1000 <= quantity.number < 2200


def _beside(quantity: Quantity, text: str) -> set[str]:
    before = words(text[max(0, quantity.start - _NEIGHBOURHOOD) : quantity.start])[-2:]
    near = content_words(" ".join(before + words(text[quantity.end : quantity.end + _NEIGHBOURHOOD])[:1]))
    return {word for word in near if not word.isdigit()}
