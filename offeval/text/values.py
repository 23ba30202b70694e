"""Compares the quantities of a response with those of its reference. Small models are poor at this."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from offeval.text.quantities import CLOCK, DATE, PLAIN, Quantity, in_digits, quantities
from offeval.text.relevance import content_words, words
from offeval.text.units import CURRENCIES

_CONVERSION_TOLERANCE = 0.02
_APPROXIMATE_TOLERANCE = 0.1
_NEIGHBOURHOOD = 30
_UNCONVERTED: dict[float, str] = {0: r"\b(zero|none|no)\b", 1: r"\b(one|once|first)\b", 2: r"\b(two|twice|second)\b"}
_RANGE_START = re.compile(r"(\d+(?:\.\d+)?) ?(?:-|–|to) ?$")
# Comparing every pair is quadratic. Past this, a text is a table, and is left to the models.
_MAX_QUANTITIES = 400


@dataclass(frozen=True, slots=True)
class WrongValue:
    expected: str
    given: str


def respelt(response: str, reference: str) -> str:
    """The response in digits, with each measure that equals one of the reference's spelt as it is there."""
    response = in_digits(response)
    spellings: dict[tuple[str, str], str] = {}
    for quantity in quantities(in_digits(reference)):
        if quantity.unit != PLAIN:
            spellings.setdefault(_exactly(quantity), quantity.text)
    if not spellings:
        return response
    pieces, end = [], 0
    for quantity in quantities(response):
        if _exactly(quantity) in spellings:
            pieces += [response[end : quantity.start], spellings[_exactly(quantity)]]
            end = quantity.end
    return "".join(pieces) + response[end:]


def _exactly(quantity: Quantity) -> tuple[str, str]:
    return quantity.unit.dimension, f"{quantity.value:.12g}"


def wrong_value(reference: str, response: str, question: str = "") -> WrongValue | None:
    """A quantity of the reference that the response lacks, with the one that stands in its place."""
    reference = in_digits(reference)
    if not (expected := quantities(reference)):
        return None
    response = in_digits(response)
    given = quantities(response)
    if max(len(expected), len(given)) > _MAX_QUANTITIES:
        return None
    known = (*expected, *quantities(in_digits(question))[:_MAX_QUANTITIES])
    new = [quantity for quantity in given if not any(_agree(quantity, other) for other in known)]
    for wanted in expected:
        matching = [quantity for quantity in given if _agree(wanted, quantity)]
        if _is_reversed(wanted, matching, expected):
            return WrongValue(_with_bound(wanted), _with_bound(matching[0]))
        if not matching:
            for quantity in new:
                if _stands_for(quantity, response, wanted, reference):
                    return WrongValue(wanted.text, quantity.text)
    return None


def measure_alike(first: str, second: str) -> bool:
    """Whether two texts in digits each give a measure of one kind, such as a duration or a price."""
    ours, theirs = ({q.unit.dimension for q in quantities(text) if q.unit != PLAIN} for text in (first, second))
    return not ours.isdisjoint(theirs)


def _agree(first: Quantity, second: Quantity) -> bool:
    units = {first.unit, second.unit}
    if first.unit.dimension != second.unit.dimension:
        if CLOCK in units and PLAIN in units:  # "9 to 5 pm"
            clock, plain = (first, second) if first.unit == CLOCK else (second, first)
            return plain.number in (clock.number // 60, clock.number // 60 % 12 or 12, clock.number % 60 or -1)
        if DATE in units and PLAIN in units:  # "3 to 5 May"
            return first.number % 100 == second.number % 100 and min(first.number, second.number) < 100
        is_pounds = {unit.dimension for unit in units} == {"sterling", "mass"} and "pound" in first.text + second.text
        return first.number == second.number and (PLAIN in units or is_pounds)
    if math.isclose(first.value, second.value, rel_tol=1e-12):
        return True
    if first.unit in (CLOCK, DATE):
        return False
    if first.approximate or second.approximate:
        return not _is_year(first) and math.isclose(first.value, second.value, rel_tol=_APPROXIMATE_TOLERANCE)
    if len(units) > 1:  # a conversion is rounded
        slack = 0.5 if first.unit.dimension == "temperature" else 0
        return math.isclose(first.value, second.value, rel_tol=_CONVERSION_TOLERANCE, abs_tol=slack)
    # 3.14 agrees with 3.14159, but 2 mg does not agree with 2.4 mg.
    coarser = max(first.precision, second.precision)
    return first.precision != second.precision and abs(first.number - second.number) <= min(
        coarser / 2, abs(first.number) * _CONVERSION_TOLERANCE / 4
    )


def _is_reversed(wanted: Quantity, matching: Sequence[Quantity], expected: Sequence[Quantity]) -> bool:
    bounds = {quantity.bound for quantity in matching}
    stated = {quantity.bound for quantity in expected if _agree(wanted, quantity)}
    return len(bounds) == len(stated) == 1 and bounds | stated == {"floor", "ceiling"}


def _with_bound(quantity: Quantity) -> str:
    return f"{'a minimum' if quantity.bound == 'floor' else 'a maximum'} of {quantity.text}"


def _stands_for(given: Quantity, response: str, wanted: Quantity, reference: str) -> bool:
    start = _RANGE_START.search(response, max(0, given.start - _NEIGHBOURHOOD), given.start)
    if start and wanted.approximate and float(start[1]) <= wanted.number <= given.number:
        return False
    if given.unit.dimension in CURRENCIES and wanted.unit.dimension in CURRENCIES:
        return True
    if given.unit.dimension != wanted.unit.dimension:
        return False
    if wanted.unit != PLAIN:
        return True
    # Plain numbers count anything, so they must look alike, be the whole reference, or stand among the same words.
    if _is_year(wanted) or _is_year(given):
        return _is_year(wanted) and _is_year(given)
    if reference.strip(". ") == wanted.text:
        return not re.search(_UNCONVERTED.get(wanted.number, "(?!)"), response, re.IGNORECASE)
    return wanted.precision == given.precision < 1 or bool(_beside(wanted, reference) & _beside(given, response))


def _is_year(quantity: Quantity) -> bool:
    return quantity.unit == PLAIN and len(quantity.text) == 4 and 1000 <= quantity.number < 2200


def _beside(quantity: Quantity, text: str) -> set[str]:
    before = words(text[max(0, quantity.start - _NEIGHBOURHOOD) : quantity.start])[-2:]
    near = content_words(" ".join(before + words(text[quantity.end : quantity.end + _NEIGHBOURHOOD])[:1]))
    return {word for word in near if not word.isdigit()}
