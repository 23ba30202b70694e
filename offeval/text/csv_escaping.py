"""Keeps a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

# Apostrophes that were already there get one more, so that `restored` is exact. A negative number is harmless.
_RISKY = re.compile(r"(?!-\d+(\.\d+)?\Z)'*([\t\r\n]|\s*[-=+@＝＋－＠])")


def neutralised(text: str) -> str:
    return f"'{text}" if _RISKY.match(text) else text


def restored(text: str) -> str:
    return text[1:] if text.startswith("'") and _RISKY.match(text[1:]) else text
