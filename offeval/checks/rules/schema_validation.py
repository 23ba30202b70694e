"""Applies a loaded schema with the `jsonschema` library, using JavaScript's patterns and limits on time and depth."""

import copy
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

import jsonschema  # type: ignore[import-untyped, unused-ignore]
from referencing import Registry
from referencing.exceptions import Unresolvable

from offeval.checks.rules.schema_formats import FORMATS
from offeval.checks.rules.schema_loading import LoadedSchema, schema_pattern, walk
from offeval.core.errors import CannotMatchError

TIME_LIMIT_SECONDS = 10.0

_deadline: ContextVar[float] = ContextVar("deadline")


def violations(document: Any, schema: LoadedSchema, limit: int) -> list[jsonschema.ValidationError]:
    """The first `limit` ways in which the document breaks the schema."""
    _deadline.set(time.monotonic() + TIME_LIMIT_SECONDS)
    root = _with_matched_keys(schema, _keys(document)) if schema.has_pattern_properties else schema.root
    # The default registry would fetch remote references.
    validator = _validator_class(schema.dialect)(root, registry=Registry(), format_checker=FORMATS)
    try:
        return list(islice(validator.iter_errors(document), limit))
    except RecursionError:
        raise CannotMatchError("The schema's references and the response's JSON nest too deeply to check.") from None
    except Unresolvable:
        raise CannotMatchError('A $ref cannot be followed from where it is used; write it as "#/$defs/name".') from None


class _MatchedKeys(dict[str, Any]):
    """A `patternProperties` whose patterns are replaced by the list of keys that each one matches.

    The library runs those patterns through Python's `re` from three different keywords, with no hook to change that.
    """

    def __init__(self, original: dict[str, Any], keys: set[str]) -> None:
        super().__init__()
        self._original = original
        for position, (pattern, subschema) in enumerate(original.items()):
            matched = [re.escape(key) for key in keys if _found(pattern, key)] or ["(?!)"]
            self[rf"(?#{position})\A(?:{'|'.join(matched)})\Z"] = subschema

    def __missing__(self, pattern: str) -> Any:
        """A `$ref` may still point through a pattern as it was written."""
        return self._original[pattern]


def _with_matched_keys(schema: LoadedSchema, keys: set[str]) -> Any:
    root = copy.deepcopy(schema.root)
    for node, _ in list(walk(root, schema.dialect)):
        if "patternProperties" in node:
            node["patternProperties"] = _MatchedKeys(node["patternProperties"], keys)
    return root


def _keys(document: Any) -> set[str]:
    if isinstance(document, dict):
        return set(document).union(*map(_keys, document.values()))
    return set[str]().union(*map(_keys, document)) if isinstance(document, list) else set()


@cache
def _validator_class(dialect: Any) -> Any:
    keywords = {**dialect.VALIDATORS, "pattern": _pattern, "multipleOf": _multiple_of}
    extend: Any = jsonschema.validators.extend
    return extend(dialect, {name: _within_limits(keyword) for name, keyword in keywords.items()})


def _within_limits(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def limited(*arguments: Any) -> Any:
        _check_time()
        _check_stack()
        return keyword(*arguments)

    return limited


def _check_time() -> None:
    if time.monotonic() > _deadline.get():
        raise CannotMatchError(f"Checking the schema took over {TIME_LIMIT_SECONDS:g} seconds; simplify the schema.")


def _check_stack() -> None:
    """Stops well short of Python's limit: reached inside the library's Rust code, it is a panic, not an exception."""
    try:
        sys._getframe(sys.getrecursionlimit() // 2)
    except ValueError:
        return
    raise RecursionError


def _found(pattern: str, text: str) -> bool:
    _check_time()
    return schema_pattern(pattern).found_in(text)


def _pattern(_validator: Any, pattern: str, instance: Any, _schema: Any) -> Iterator[jsonschema.ValidationError]:
    if isinstance(instance, str) and not _found(pattern, instance):
        yield jsonschema.ValidationError("does not match the pattern")


def _multiple_of(validator: Any, step: float, instance: Any, _schema: Any) -> Iterator[jsonschema.ValidationError]:
    """Divides the decimals as written. The library divides floats, and so denies that 19.99 is a multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield jsonschema.ValidationError("is not a multiple")
