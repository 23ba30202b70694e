"""Whether two bare answers, each a measure or an expression, are the same value."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from offeval.answers.expressions import MAX_CHARACTERS, latex_of, values_of, variables_of
from offeval.answers.values import could_be_same, is_equal, same_value
from offeval.text.quantities import CLOCK, PLAIN, Quantity, in_digits, quantities

Relation = Literal["equal", "different"]
"""Both are certain. Where rounding, a unit or a convention could decide, there is no relation."""

OPERATION = re.compile(r"[\\√π^/²³½¼¾⅓⅔×]|sqrt|pi\b|(?:sin|cos|tan|ln|exp)\(|\d\*?[a-z]|[a-z] ?[-+*]|\d[eE][-+]?\d")
# A date, a score, a range or a code; "4k" or "1990s"; or no digit at all, as in "n/a".
_NOT_MATHS = re.compile(r"\d+(?:[-–.]\d+)+|\d+/\d+/\d+|\d+(?![xyz]$|pi$)[a-z]+|(?!pi$)[a-z/-]*")
_UNKNOWN = re.compile(r"(?:([a-z]) ?= ?)?(.*)", re.DOTALL)
_FRACTION = re.compile(r"[-( ]*(\d+)/(\d+)\)?")
_SCIENTIFIC = re.compile(r"10\^")
_SUM = re.compile(r"[^{(][-+]")
_HAS_CONVENTIONS = re.compile(r"\\(?:log|sin|cos|tan)")  # of base, and of degrees
_LARGEST_EXACT = 1e12
_HALF_A_DAY = 720


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    unknown: str | None
    """The x of "x = 5"."""
    measure: Quantity | None
    values: tuple[float, ...] | None
    """As `values_of` gives them. None for a measure that has a unit."""

    @property
    def fraction(self) -> tuple[int, int] | None:
        parts = _FRACTION.fullmatch(latex_of(self.text))
        return (int(parts[1]), int(parts[2])) if parts else None

    @property
    def is_simple(self) -> bool:
        """Whether there is nothing left to work out."""
        return bool(self.measure or (self.fraction and math.gcd(*self.fraction) == 1))

    @property
    def symbols(self) -> list[str]:
        """The same for two spellings of one form, whatever the order of its terms."""
        return sorted(re.findall(r"[\d.]+|[^\s(){}*]", re.sub(r"\\frac", "/", latex_of(self.text))))


def answer_of(text: str) -> Answer | None:
    """None unless the text is one measure or one expression, and nothing else."""
    if len(text) > MAX_CHARACTERS or not (parts := _UNKNOWN.fullmatch(text)):
        return None
    unknown, text = parts.groups()
    found = quantities(in_digits(text))
    if len(found) == 1 and (measure := found[0]).text == in_digits(text):
        share = {"number": 1, "share": 100}.get(measure.unit.dimension)
        return Answer(text, unknown, measure, values_of(f"{measure.number / share:.30f}") if share else None)
    values = values_of(text) if OPERATION.search(text) and not _NOT_MATHS.fullmatch(text) else None
    return Answer(text, unknown, None, values) if values else None


def relation(wanted: Answer, given: Answer) -> Relation | None:
    if wanted.unknown and given.unknown and wanted.unknown != given.unknown:
        return None
    ours, theirs = wanted.measure, given.measure
    if ours and theirs and ours.unit.dimension == theirs.unit.dimension:
        return "equal" if is_equal(ours, theirs) else None if _are_near(ours, theirs) else "different"
    if not (wanted.values and given.values):
        return None
    pairs = [(a, b) for a, b in zip(wanted.values, given.values, strict=True) if not math.isnan(a + b)]
    if pairs and all(math.isclose(a, b, rel_tol=1e-13) for a, b in pairs):
        return "equal" if _is_surely_equal(wanted, given) else None
    return "different" if pairs and _is_surely_different(wanted, given) else None


def _are_near(ours: Quantity, theirs: Quantity) -> bool:
    """Whether they might be one value: rounded, converted, or on a scale that the question names."""
    if ours.unit == CLOCK and abs(ours.value - theirs.value) == _HALF_A_DAY:  # "10:30" may be in the evening
        return not all("m" in each.text.lower() for each in (ours, theirs))
    if same_value(ours, theirs) or could_be_same(ours, theirs):
        return True
    if ours.unit != theirs.unit:  # a gigabyte and a gallon each have two sizes
        return math.isclose(ours.value, theirs.value, rel_tol=0.2)
    gap = abs(ours.number - theirs.number)
    is_rounded = ours.precision != theirs.precision and gap <= max(ours.precision, theirs.precision) / 2
    is_round = any(each.number % 100 == 0 and gap < abs(each.number) / 100 for each in (ours, theirs))
    smaller, larger = sorted((abs(ours.number), abs(theirs.number)))
    is_scaled = any(math.isclose(smaller * scale, larger, rel_tol=0.05) for scale in (1e3, 1e6, 1e9, 1e12))
    return is_rounded or is_round or is_scaled


def _is_surely_equal(wanted: Answer, given: Answer) -> bool:
    if wanted.symbols == given.symbols:
        return True
    if "/" in wanted.text and wanted.fraction and not wanted.is_simple:  # a blood pressure of 120/80 is not 150/100
        return False
    # In floating point, 2^100 - 1 is 2^100.
    is_huge = any(abs(value) > _LARGEST_EXACT for value in wanted.values or ())
    has_sum = any(_SUM.search(latex_of(each.text)) for each in (wanted, given))
    return not (is_huge and (has_sum or not _SCIENTIFIC.search(latex_of(f"{wanted.text} {given.text}"))))


def _is_surely_different(wanted: Answer, given: Answer) -> bool:
    assert wanted.values and given.values
    latex = latex_of(f"{wanted.text} {given.text}")
    variables = variables_of(wanted.text)
    if variables != variables_of(given.text) or "i" in variables or _HAS_CONVENTIONS.search(latex):
        return False
    ours, theirs = wanted.values[0], given.values[0]
    slack = abs(ours) * (0.01 if "." in latex or _SCIENTIFIC.search(latex) else 1e-9) if ours and theirs else 1e-9
    for answer, other in ((wanted, theirs), (given, ours)):
        if measure := answer.measure:
            is_share = measure.unit != PLAIN
            # 33% is a third, and 50 may be 50%.
            slack = max(slack, measure.precision / 100 if is_share else measure.precision * (measure.precision < 1))
            if math.isclose(measure.number, other if is_share else other * 100, rel_tol=0.02):
                return False
        elif "/" in answer.text and answer.fraction and (other in answer.fraction or not answer.is_simple):
            return False  # a mark of 4/5, or odds of 50/50
    return abs(ours - theirs) >= slack
