"""Reads JSON as strictly as JavaScript does."""

import json
import math
from typing import Any, NoReturn

from offeval.core.errors import CannotMatchError

MAX_DEPTH = 100


def parse_json(text: str, exact_integers: bool = False) -> Any:
    """Raises ValueError if the text is not JSON, and CannotMatchError if it is too deep or too large to check.

    Every number is a float, as in JavaScript, unless `exact_integers` is set.
    """
    read_integer = _integer if exact_integers else _finite
    try:
        document = json.loads(text, parse_int=read_integer, parse_float=_finite, parse_constant=_refuse_constant)
        if not deeper_than(document, MAX_DEPTH):
            return document
    except RecursionError:
        pass
    raise CannotMatchError(f"The response's JSON is nested more than {MAX_DEPTH} levels deep, too deep to check.")


def deeper_than(document: object, limit: int) -> bool:
    level = [document]
    for _ in range(limit + 1):
        # By identity, since YAML anchors let one container appear many times, or inside itself.
        containers = {id(each): each for each in level if isinstance(each, dict | list)}.values()
        if not containers:
            return False
        level = [child for each in containers for child in (each.values() if isinstance(each, dict) else each)]
    return True


def _finite(number: str) -> float:
    if math.isinf(value := float(number)):
        raise CannotMatchError("The response's JSON holds a number too large to check.")
    return value


def _integer(number: str) -> int:
    _finite(number)
    return int(number)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
