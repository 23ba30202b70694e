"""Spells a spreadsheet's number as its cell shows it: whoever types 15% or $10 leaves only 0.15 or 10 in the file."""

import re
from decimal import Decimal
from functools import lru_cache

_TOKEN = re.compile(
    r"""(?P<digits>[#0?][#0?,]*(?:\.[#0?]*)?)
    | "(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^-\]]*)[^\]]*\]
    | \[[^\]]*\] | [_*].  # colours and padding
    | (?P<other>.)""",
    re.VERBOSE,
)
_EXCEL_DIGITS = 15


def shown(value: int | float, number_format: str) -> int | float | str:
    """Text if the format adds anything. It never rounds, as two different answers could then be the same."""
    if isinstance(value, float):
        value = float(f"{value:.{_EXCEL_DIGITS}g}")
        value = int(value) if value.is_integer() else value
    if (layout := _layout(number_format)) is None:
        return value
    before, digits, after, is_percent = layout
    number = abs(Decimal(str(value))).scaleb(2 * is_percent)
    whole, _, fraction = f"{number:{',' * (',' in digits)}f}".partition(".")
    whole_digits, _, fraction_digits = digits.partition(".")
    fraction = fraction.rstrip("0").ljust(fraction_digits.count("0"), "0")
    text = f"{'-' * (value < 0)}{before}{whole.zfill(whole_digits.count('0'))}{'.' * bool(fraction)}{fraction}{after}"
    return value if text == str(value) else text


@lru_cache(maxsize=256)
def _layout(number_format: str) -> tuple[str, str, str, bool] | None:
    """The text before the digits, their pattern, the text after them, and whether it is a percentage.

    None for the general format, and for fractions, exponents and scaled numbers, which are plainer without theirs.
    """
    texts, patterns, is_percent = [""], [], False
    for token in _TOKEN.finditer(number_format):
        if token["other"] == ";":  # the rest is for negative numbers, zero and text
            break
        is_percent = is_percent or token["other"] == "%"
        if token["digits"]:
            patterns.append(token["digits"])
            texts.append("")
        elif token.lastgroup:
            texts[-1] += token[token.lastgroup]
    if len(patterns) != 1 or patterns[0].endswith(",") or texts[1].startswith((",", "/")):
        return None
    return texts[0].lstrip(), patterns[0], texts[1].rstrip(), is_percent
