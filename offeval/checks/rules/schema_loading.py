"""Checks a JSON Schema once, so that applying it can neither fetch anything nor loop."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

import jsonschema  # type: ignore[import-untyped, unused-ignore]
from rapidfuzz.distance import OSA
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from offeval.checks.rules.schema_formats import FORMATS
from offeval.checks.rules.strict_json import deeper_than
from offeval.text.javascript.patterns import MAX_COMPILED, JsPattern, compile_pattern

MAX_SCHEMA_DEPTH = 64

Node = dict[str, Any]

_DIALECTS = {
    "draft/2020-12": jsonschema.Draft202012Validator,
    "draft/2019-09": jsonschema.Draft201909Validator,
    "draft-07": jsonschema.Draft7Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-04": jsonschema.Draft4Validator,
}
_DIALECT_ADDRESS = re.compile(r"https?://json-schema\.org/(.+)/schema#?")
_REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")
_UNICODE_ONLY_ESCAPE = re.compile(r"\\[pPu]\{")


@dataclass(frozen=True)
class LoadedSchema:
    """`root` has no `$schema` left in it: on meeting one, the library would drop our keywords for its own."""

    root: Any
    dialect: Any
    has_pattern_properties: bool


def load_schema(schema: Mapping[str, Any] | bool) -> LoadedSchema:
    plain = schema if isinstance(schema, bool) else dict(schema)
    if deeper_than(plain, MAX_SCHEMA_DEPTH):
        raise ValueError(f"The schema is nested more than {MAX_SCHEMA_DEPTH} levels deep; flatten it with $ref.")
    try:
        text = json.dumps(plain, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("The schema holds a value that JSON cannot, such as .inf or .nan; remove it.") from None
    return _load(text)


@lru_cache(maxsize=MAX_COMPILED)
def schema_pattern(pattern: str) -> JsPattern:
    """The standard asks for the `u` flag, yet many schemas have escapes such as `\\-` that are valid only without."""
    try:
        return compile_pattern(pattern, "u")
    except ValueError:
        if _UNICODE_ONLY_ESCAPE.search(pattern):
            raise
    return compile_pattern(pattern, "")


@FORMATS.checks("regex", raises=ValueError)
def _is_pattern(instance: object) -> bool:
    return not isinstance(instance, str) or bool(schema_pattern(instance))


def walk(root: Any, dialect: Any) -> Iterator[tuple[Node, list[Node]]]:
    """Each subschema, with the targets of its references. The caller sees a target before it is walked."""
    specification = specification_with(dialect.META_SCHEMA["$schema"])
    pending = [(root, Registry[Any]().resolver_with_root(specification.create_resource(root)))]
    seen: set[int] = set()
    while pending:
        node, resolver = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        keywords = [keyword for keyword in _REFERENCE_KEYWORDS if keyword in node and keyword in dialect.VALIDATORS]
        targets = [_resolve(node[keyword], resolver) for keyword in keywords]
        yield node, [target.contents for target in targets]
        pending += [(target.contents, target.resolver) for target in targets]
        for child in (*specification.subresources_of(node), *_applied_in_place(node, dialect)):
            if isinstance(child, dict):
                pending.append((child, resolver.in_subresource(specification.create_resource(child))))


@lru_cache(maxsize=MAX_COMPILED)
def _load(text: str) -> LoadedSchema:
    root = json.loads(text)
    if isinstance(root, bool):
        return LoadedSchema(root, jsonschema.Draft202012Validator, has_pattern_properties=False)
    dialect = _take_dialect(root, jsonschema.Draft202012Validator)
    _check_keywords(root, dialect)
    checked = {id(root)}
    same_value: dict[int, list[int]] = {}
    has_pattern_properties = False
    for node, targets in walk(root, dialect):
        if _take_dialect(node, dialect) is not dialect:
            raise ValueError("The schema mixes dialects; keep only the $schema at its top.")
        refuse_slips(node, dialect)
        for target in targets:
            # A reference may point under an unknown keyword, where the check of the root did not look.
            if id(target) not in checked:
                checked.add(id(target))
                _check_keywords(target, dialect)
        for pattern in (*node.get("patternProperties", ()), node.get("pattern", "")):
            schema_pattern(pattern)
        has_pattern_properties |= "patternProperties" in node
        same_value[id(node)] = [id(each) for each in (*targets, *_applied_in_place(node, dialect))]
    try:
        TopologicalSorter(same_value).prepare()
    except CycleError:
        raise ValueError(
            "The schema's $ref leads back to itself without end; put it under a property or item."
        ) from None
    return LoadedSchema(root, dialect, has_pattern_properties)


def _take_dialect(node: Node, default: Any) -> Any:
    if "$schema" not in node:
        return default
    address = node.pop("$schema")
    found = _DIALECT_ADDRESS.fullmatch(str(address))
    if not found or found[1] not in _DIALECTS:
        raise ValueError(f'The $schema "{address}" is not supported; remove it, or use one of {", ".join(_DIALECTS)}.')
    return _DIALECTS[found[1]]


def _check_keywords(schema: object, dialect: Any) -> None:
    try:
        # With a format checker, the library would judge patterns by Python's syntax.
        dialect.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        raise ValueError(f"The schema is not valid at {error.json_path}: {error.message}.") from None
    except RecursionError:
        raise ValueError("The schema is nested too deeply; flatten it with $ref.") from None


def _resolve(reference: object, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, AttributeError, TypeError, ValueError):  # the last three are how a malformed pointer fails
        raise ValueError(
            f'The $ref "{reference}" points at nothing in the schema, and nothing is fetched. '
            'Put its target under $defs and write "#/$defs/name".'
        ) from None


def _applied_in_place(node: Node, dialect: Any) -> Iterator[Node]:
    """The subschemas that judge the same value as `node`, not a part of it."""
    rules = {keyword: rule for keyword, rule in node.items() if keyword in dialect.VALIDATORS}
    children = [rules.get("not")]
    if "if" in rules:
        children += [node.get(keyword) for keyword in ("if", "then", "else")]
    for keyword in ("allOf", "anyOf", "oneOf"):
        children += rules.get(keyword, ())
    for keyword in ("dependentSchemas", "dependencies"):
        children += rules.get(keyword, {}).values()
    return (child for child in children if isinstance(child, dict))


_RULES = {
    *jsonschema.Draft7Validator.VALIDATORS,
    *jsonschema.Draft201909Validator.VALIDATORS,
    *jsonschema.Draft202012Validator.VALIDATORS,
}
# The library applies these as a part of another keyword.
_COMPANIONS = {"then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"}
# The standard's other keywords, and common annotations, that are spelt much like a rule.
_NOT_SLIPS = {"id", "$id", "$defs", "note"}


def refuse_slips(node: Mapping[str, Any], dialect: Any) -> None:
    """Raises ValueError with the fix. `node` is one subschema."""
    for key in node:
        if key in dialect.VALIDATORS or key in _COMPANIONS or key in _NOT_SLIPS or key.startswith("x-"):
            continue
        if key in _RULES:
            raise ValueError(f"The schema's draft ignores `{key}`; name a draft that has it in $schema, or remove it.")
        if meant := _near_miss(key, _RULES | _COMPANIONS):
            raise ValueError(f"The schema has `{key}`, which checks nothing. Write `{meant}`, or `x-{key}` for a note.")
    name = node.get("format")
    if isinstance(name, str) and name not in FORMATS.checkers and (meant := _near_miss(name, FORMATS.checkers)):
        raise ValueError(f"The schema has the format `{name}`, which checks nothing. Write `{meant}`, or remove it.")


def _near_miss(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` misspells or abbreviates."""
    given = _letters(word)
    for edits, choice in sorted((OSA.distance(given, _letters(choice)), choice) for choice in choices):
        if edits <= 1 + len(choice) // 8 or (len(given) > 2 and _letters(choice).startswith(given)):
            return choice
    return None


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word[:100]).lower()
