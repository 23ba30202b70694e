"""The value of a mathematical expression, in LaTeX or as people type it.

The parser is that of math-verify. It is given a short text of known commands, with a name in place of each number, so
it has nothing to work out and cannot be kept busy. The arithmetic is done here, in floating point.
"""

import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

MAX_CHARACTERS = 120
_MAX_NESTING = 4
_FUNCTIONS: dict[str, Callable[..., float]] = {"sin": math.sin, "cos": math.cos, "tan": math.tan, "log": math.log}
_FUNCTIONS |= {"exp": math.exp}
_COMMANDS = {"frac", "sqrt", "pi", "cdot", "div", "ln", *_FUNCTIONS}
# No two expressions that differ are likely to agree at all of these.
_POINTS = (0.7310585786, 1.6180339887, 2.2360679775)

NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+"
_FRACTION = re.compile(rf"(-?)(?:(\d+) )?({NUMBER})(?: ?/ ?({NUMBER}))?")
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "π": r"\pi ", "½": " 1/2", "¼": " 1/4", "¾": " 3/4"}
    | {"⅓": " 1/3", "⅔": " 2/3", "√": "sqrt"}
)
_RAISED = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SPELLINGS = [
    (r"\\left|\\right|\\displaystyle", ""),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\frac ?(\d)(\d)", r"\\frac{\1}{\2}"),
    (r"\\times|\\cdot", "*"),
    (r"\*\*", "^"),
    (r"(?<=\d)[eE]([-+]?\d+)\b", r"*10^{\1}"),
    (r"(?<=\d) x (?=\d)", "*"),
    (r"(?<![\\a-z])(sqrt|pi|sin|cos|tan|ln|log|exp)(?![a-z])", r"\\\1"),
    (r"\\sqrt ?\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}"),
    (rf"\\sqrt ?({NUMBER}|[a-z])", r"\\sqrt{\1}"),
    (r"\^\(([^()]*)\)", r"^{\1}"),
    (rf"\^(-?(?:{NUMBER}))", r"^{\1}"),
    (r"\\frac\{(\d+)\}\{(\d+)\}", r" \1/\2;"),
    (r"(?<![\w.^/{])(\d+) +(\d+/\d+);?", r"(\1+\2)"),  # a mixed number
    (r" (\d+/\d+);", r"(\1)"),
]


@lru_cache(maxsize=1024)
def values_of(expression: str) -> tuple[float, ...] | None:
    """Its value for each of a few values of its variables, or None if it is no expression that we can work out."""
    if len(expression) > MAX_CHARACTERS:
        return None
    text = _RAISED.sub(lambda raised: f"^{{{raised[0].translate(_LOWERED)}}}", expression.translate(_SIGNS)).strip()
    try:
        if fraction := _FRACTION.fullmatch(text):
            sign, whole, above, below = fraction.groups()
            value = float(whole or 0) + _number(above) / _number(below or "1")
            return (-value if sign else value,) * len(_POINTS) if below or not whole else None
        for pattern, replacement in _SPELLINGS:
            text = re.sub(pattern, replacement, text)
        return _parsed(text) if _is_plain(text) else None
    except Exception:  # the parser raises a bare Exception, and arithmetic can overflow or leave its domain
        return None


def _is_plain(latex: str) -> bool:
    rest = re.sub(r"\\[a-z]+", " ", latex)
    depths = list(accumulate((sign in "({[") - (sign in ")}]") for sign in rest))
    return (
        set(re.findall(r"\\([a-z]+)", latex)) <= _COMMANDS
        and re.fullmatch(r"[-+*/^(){}\[\] .,\da-z]+", rest, re.ASCII) is not None
        and re.search(r"[a-z]{3}|[a-z]\d|\d \d|,(?!\d{3})", rest) is None  # a word, a code or a list
        and max(depths) <= _MAX_NESTING
    )


def _parsed(latex: str) -> tuple[float, ...] | None:
    from latex2sympy2_extended import latex2sympy

    numbers: dict[str, float] = {}

    def named(number: re.Match[str]) -> str:
        name = f"n_{{{len(numbers)}}}"
        numbers[name] = _number(number[0])
        return f"({name})"

    # Written out, a product cannot be taken for a function's call.
    text = re.sub(r"(?<![\\a-z])([a-z]{1,2}) ?(?=\()", r"\1*", re.sub(NUMBER, named, latex))
    tree = latex2sympy(text, normalization_config=None)
    values = tuple(_value(tree, numbers, point) for point in _POINTS)
    return values if all(map(math.isfinite, values)) else None


def _value(node: Any, numbers: Mapping[str, float], point: float) -> float:
    if node.is_Symbol:
        return numbers[node.name] if node.name in numbers else point * (1 + math.sqrt(ord(node.name)) % 1)
    if node.is_Atom:
        return float(node)
    arguments = [_value(argument, numbers, point) for argument in node.args]
    if node.is_Add or node.is_Mul:
        return math.fsum(arguments) if node.is_Add else math.prod(arguments)
    return math.pow(*arguments) if node.is_Pow else _FUNCTIONS[type(node).__name__](*arguments)


def _number(digits: str) -> float:
    return float(digits.replace(",", ""))
