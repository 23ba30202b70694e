"""Finds the numbers, measures, dates and clock times in English text, by value: "two weeks" is "14 days"."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from text_to_num import alpha2digit

from offeval.text.units import UNITS, Unit

SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_MONEY_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_FRACTIONS = {"half a": 0.5, "a quarter of a": 0.25, "quarter of a": 0.25}
_SMALL_NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2}  # text2num leaves these, as they are often not numbers
_PHRASES = {
    "a quarter of an hour": "15 minutes",
    "half an hour": "30 minutes",
    "an hour and a half": "90 minutes",
    "half a day": "12 hours",
    "half a year": "6 months",
    "a hundred": "one hundred",
    "a thousand": "one thousand",
    "a million": "one million",
}
_PHRASE = re.compile(rf"\b(?ai:{'|'.join(_PHRASES)})\b")
_TIME_OF_DAY = re.compile(r"(?:\b12 )?\b(noon|midnight)\b")
_DIGITS = r"\d[\d,]{0,15}(?:\.\d{1,9})?"
_SCALED = re.compile(
    rf"(?ai)\b(?:(?P<digits>{_DIGITS})|(?P<fraction>{'|'.join(_FRACTIONS)})"
    r"|(?P<word>[a-z-]{1,15})(?= and a half| dozen))"
    rf"(?P<half> and a half)? (?P<scale>{'|'.join(SCALES)})\b"
)
_SCALED_MONEY = re.compile(rf"(?ai)(?<=[$€£¥₹])({_DIGITS}) ?({'|'.join(_MONEY_SCALES)})\b")
_PLURAL = re.compile(r"\b((?:hundred|thousand|[mb]illion)s)\b", re.IGNORECASE)  # "millions" is no number
_AND_A_HALF = re.compile(r"\b(\d{1,15}|one|two) and a half\b")
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")

_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = "|".join([*_MONTHS, "Sept", *(month[:3] for month in _MONTHS)])
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_QUANTITY = re.compile(
    rf"""(?<![\w.,:/√^]) (?<!sqrt[{{(])
    (?: (?P<hour>[012]?\d) (?: [:.](?P<minute>[0-5]\d) )? \s? (?P<half>[ap]) (?:m\b|\.m\b\.?)
      | (?P<hour24>[01]\d|2[0-3]) : (?P<minute24>[0-5]\d) (?![\d:])
      | (?P<day>{_DAY}) (?:st|nd|rd|th)? [ ] (?:of[ ])? (?P<month>(?-i:{_MONTH})) \b
      | (?P<month_first>(?-i:{_MONTH})) \.? [ ] (?P<day_last>{_DAY}) (?:st|nd|rd|th)? \b (?![.,:]\d)
      | (?P<small>an?|one|two) [ -] (?P<small_unit>{_UNIT}) (?!\w)
      | (?P<minus>(?<![^\s(])[-−])? (?P<symbol>[$€£¥₹])? (?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,5}}|\d{{1,18}})
        (?P<decimals>\.\d{{1,12}})? (?![.,]?\d) (?:st|nd|rd|th)? (?(symbol) | (?: [ -]? (?P<unit>{_UNIT}) )? ) (?!\w)
        (?! \^ | [ ]? (?:√|\\?sqrt|\\pi) )  # the 6 of 6√3 is no value
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_APPROXIMATE = re.compile(r"(?:\b(?:about|around|approximately|approx\.|roughly|nearly|almost|some)|[~≈]) ?$")
_LOOK_BACK = 20
_MAX_DIGITS = 15
"""A float cannot tell longer numbers apart."""


@dataclass(frozen=True, slots=True)
class Quantity:
    text: str
    start: int
    number: float
    unit: Unit
    precision: float
    """The size of its last written digit, in its own unit."""
    approximate: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def value(self) -> float:
        return self.number * self.unit.size + self.unit.offset


PLAIN = Unit("number", 1)
CLOCK = Unit("clock", 1)
"""Minutes since midnight."""
DATE = Unit("date", 1)
"""A day of the year, as 100 * month + day."""


@lru_cache(maxsize=256)
def in_digits(text: str) -> str:
    """The text with its numbers in digits, and its ISO dates as people write them."""
    text = _SCALED.sub(_scaled, text)
    text = _SCALED_MONEY.sub(lambda match: _product(match[1], _MONEY_SCALES[match[2].lower()]), text)
    text = _PHRASE.sub(lambda match: _PHRASES[match[0].lower()], text)
    text = _TIME_OF_DAY.sub(lambda match: "12 pm" if match[1] == "noon" else "12 am", text)
    text = _ISO_DATE.sub(lambda match: f"{int(match[3])} {_MONTHS[int(match[2]) - 1]} {match[1]}", text)
    text = "".join(piece if at % 2 else alpha2digit(piece, "en") for at, piece in enumerate(_PLURAL.split(text)))
    return _AND_A_HALF.sub(lambda match: f"{_SMALL_NUMBERS.get(match[1], match[1])}.5", text)


def _scaled(match: re.Match[str]) -> str:
    """As in "2.5 million", "half a dozen" or "two and a half thousand"."""
    count = match["digits"] or _FRACTIONS.get((match["fraction"] or "").lower())
    if count is None:
        count = "1" if match["word"].lower() == "a" else alpha2digit(match["word"], "en", 0)
        if not count.isdigit():
            return match[0]
    return _product(
        f"{count}.5" if match["half"] and "." not in str(count) else str(count), SCALES[match["scale"].lower()]
    )


def _product(digits: str, scale: float) -> str:
    return f"{float(digits.replace(',', '')) * scale:,.3f}".rstrip("0").rstrip(".")


@lru_cache(maxsize=256)
def quantities(text: str) -> tuple[Quantity, ...]:
    """Of a text that `in_digits` has been over."""
    found: list[Quantity] = []
    for quantity in filter(None, map(_quantity, _QUANTITY.finditer(text))):
        if found and _continues(found[-1], quantity, text):
            whole = found.pop()
            number = whole.number + math.copysign(quantity.value, whole.number) / whole.unit.size
            precision = quantity.precision * quantity.unit.size / whole.unit.size
            quantity = replace(whole, text=text[whole.start : quantity.end], number=number, precision=precision)
        found.append(quantity)
    return tuple(found)


def _continues(first: Quantity, second: Quantity, text: str) -> bool:
    """As in "3 hours and 48 minutes", or "5 ft 10 inches"."""
    same_kind = first.unit.dimension == second.unit.dimension and second.value < first.unit.size > second.unit.size
    return same_kind and not second.unit.offset and text[first.end : second.start] in (" ", " and ")


def _quantity(match: re.Match[str]) -> Quantity | None:
    precision = 1.0
    if match["hour"] or match["hour24"]:
        hour = int(match["hour24"] or int(match["hour"]) % 12 + 12 * (match["half"].lower() == "p"))
        number, unit = 60.0 * hour + int(match["minute"] or match["minute24"] or 0), CLOCK
    elif month := match["month"] or match["month_first"]:
        month_number = next(n for n, name in enumerate(_MONTHS, 1) if name.startswith(month))
        number, unit = 100.0 * month_number + int(match["day"] or match["day_last"]), DATE
    elif match["small"]:
        spelling = match["small_unit"].casefold()
        # In "twice a day" and "a second opinion", nothing is being measured.
        if match["small"].lower() in ("a", "an") and not re.search(
            r"\b(?:within|for|in|after|takes?|is|to|than|about) $",
            match.string[max(0, match.start() - 8) : match.start()],
        ):
            return None
        number, unit = _SMALL_NUMBERS.get(match["small"].lower(), 1), UNITS.get(spelling, PLAIN)
    elif len(re.sub(r"\D", "", match[0]).strip("0")) > _MAX_DIGITS:
        return None
    else:
        number = float(match["digits"].replace(",", "") + (match["decimals"] or "")) * (-1 if match["minus"] else 1)
        spelling = match["symbol"] or match["unit"] or ""
        unit = UNITS.get(spelling) or UNITS.get(spelling.lower(), PLAIN)
        precision = 10.0 ** (1 - len(match["decimals"] or "."))
        # This is how "1.58 billion" has been written out.
        if number >= SCALES["million"] and "," in match["digits"] and not match["decimals"]:
            precision = 10.0 ** (len(f"{number:.0f}") - len(f"{number:.0f}".rstrip("0")))
    before = match.string[max(0, match.start() - _LOOK_BACK) : match.start()].lower()
    return Quantity(match[0], match.start(), number, unit, precision, bool(_APPROXIMATE.search(before)))
