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
_POINTS = (0.7310585786, 1.6180339887, 2.2360679775, -1.3247179572)

NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+"
_FRACTION = re.compile(rf"(-?)(?:(\d+) )?({NUMBER})(?: ?/ ?({NUMBER}))?")
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "π": r"\pi ", "½": " 1/2", "¼": " 1/4", "¾": " 3/4"}
    | {"⅓": " 1/3", "⅔": " 2/3", "√": "sqrt"}
)
_RAISED = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_AMBIGUOUS = re.compile(
    r"/ ?[\d.]+ ?[a-z(\\]"  # 1/2x
    r"|\^(?:\{[^{}]*\}|[a-z])\^"  # 2^3^2
    r"|[(\[]-?\d+,\d+[)\]]"  # the point (1,200)
    r"|\\(?:sin|cos|tan|ln|log|exp)(?!(?:\([^()]*\)|\{[^{}]*\}| ?[\d.]+| ?[a-z]) ?(?:[-+)}]|$))"  # sin 2x, ln(x)^2
)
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
    """Its value for each of a few values of its variables (NaN where it has none), or None if we cannot work it out."""
    if len(expression) > MAX_CHARACTERS:
        return None
    try:
        if fraction := _FRACTION.fullmatch(_in_ascii(expression)):
            sign, whole, above, below = fraction.groups()
            value = float(whole or 0) + _number(above) / _number(below or "1")
            return (-value if sign else value,) * len(_POINTS) if below or not whole else None
        latex = latex_of(expression)
        return _parsed(latex) if _is_plain(latex) else None
    except Exception:  # the parser raises a bare Exception, and arithmetic can overflow or leave its domain
        return None


@lru_cache(maxsize=1024)
def latex_of(expression: str) -> str:
    """One spelling for what people type in several."""
    text = _in_ascii(expression)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text


def variables_of(expression: str) -> set[str]:
    return set(re.findall("[a-z]", re.sub(r"\\[a-z]+", "", latex_of(expression))))


def _in_ascii(expression: str) -> str:
    return _RAISED.sub(lambda raised: f"^{{{raised[0].translate(_LOWERED)}}}", expression.translate(_SIGNS)).strip()


def _is_plain(latex: str) -> bool:
    rest = re.sub(r"\\[a-z]+", " ", latex)
    depths = list(accumulate((sign in "({[") - (sign in ")}]") for sign in rest))
    return (
        set(re.findall(r"\\([a-z]+)", latex)) <= _COMMANDS
        and re.fullmatch(r"[-+*/^(){}\[\] .,\da-z]+", rest, re.ASCII) is not None
        and re.search(r"[a-z]{3}|[a-z]\d|\d \d|,(?!\d{3})", rest) is None  # a word, a code or a list
        and re.search(r"\d [a-z]{2}|([a-z])\1", rest) is None  # a unit
        and _AMBIGUOUS.search(latex) is None
        and max(depths) <= _MAX_NESTING
    )


def _parsed(latex: str) -> tuple[float, ...] | None:
    from latex2sympy2_extended import latex2sympy

    numbers: dict[str, float] = {}

    def named(number: re.Match[str]) -> str:
        place = len(numbers)
        numbers[f"n_{place}"] = _number(number[0])
        return f"(n_{{{place}}})"

    # Written out, a product cannot be taken for a function's call.
    text = re.sub(r"(?<![\\a-z])([a-z]{1,2}) ?(?=\()", r"\1*", re.sub(NUMBER, named, latex))
    tree = latex2sympy(text, normalization_config=None)
    values = []
    for point in _POINTS:
        try:
            values.append(_value(tree, numbers, point))
        except ValueError:  # as for the root of a negative number
            values.append(math.nan)
    return None if all(map(math.isnan, values)) or any(map(math.isinf, values)) else tuple(values)


def _value(node: Any, numbers: Mapping[str, float], point: float) -> float:
    if node.is_Symbol:
        name = re.sub("[{}]", "", node.name)
        return numbers[name] if name in numbers else point * (1 + math.sqrt(ord(name)) % 1)
    if node.is_Atom:
        return float(node)
    arguments = [_value(argument, numbers, point) for argument in node.args]
    if node.is_Add or node.is_Mul:
        return math.fsum(arguments) if node.is_Add else math.prod(arguments)
    return math.pow(*arguments) if node.is_Pow else _FUNCTIONS[type(node).__name__](*arguments)


def _number(digits: str) -> float:
    return float(digits.replace(",", ""))
