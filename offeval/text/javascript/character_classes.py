"""Translates JavaScript's character classes into the sets of the `regex` library.

Under the `i` flag the subject is put in canonical case before it is searched, so a set only needs the canonical form
of each member added. The library's own case-insensitive mode pairs letters differently from JavaScript.
"""

from dataclasses import dataclass

import regex  # type: ignore[import-untyped, unused-ignore]

from offeval.text.javascript.reader import PatternReader
from offeval.text.javascript.strings import WHITESPACE

ANY_CHARACTER = r"[\x00-\U0010ffff]"
WORD_CHARACTER = "[0-9A-Z_a-z]"

_NO_CHARACTER = r"[^\x00-\U0010ffff]"
_SHORTHANDS = {"d": "[0-9]", "w": WORD_CHARACTER, "s": f"[{WHITESPACE}]"}
_SPECIAL_PROPERTIES = {"Any": ANY_CHARACTER, "ASCII": r"[\x00-\x7f]", "Assigned": r"\P{gc=Cn}"}
_PROPERTY_KEYS = ("General_Category", "gc", "Script", "sc", "Script_Extensions", "scx")
_RESERVED_IN_SETS = r"[()\[\]{}/|-]|([&!#$%*+,.:;<=>?@^`~])\1"


@dataclass(frozen=True)
class CharacterSet:
    """`single` matches one character. `strings` holds members of any other length, which only the `v` flag allows."""

    single: str
    strings: frozenset[str] = frozenset()
    may_hold_strings: bool = False

    def source(self) -> str:
        if not self.strings:
            return self.single
        longest_first = [literal(string) for string in sorted(self.strings - {""}, key=len, reverse=True)]
        return f"(?:{'|'.join([*longest_first, self.single])}){'?' if '' in self.strings else ''}"


def literal(text: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else f"\\U{ord(each):08x}" for each in text)


def read_class_escape(reader: PatternReader) -> CharacterSet | None:
    """Reads `\\d`, `\\p{L}` or one of their kind, if that is what comes next."""
    if found := reader.read(r"\\([dswDSW])"):
        members = CharacterSet(_SHORTHANDS[found[1].lower()])
        return members if found[1].islower() else _complement(members)
    if not reader.unicode or not (found := reader.read(r"\\([pP])\{([A-Za-z0-9_=]+)\}")):
        return None
    source = _property(found[2])
    if found[1] == "p":
        return _in_any_case(source, reader)
    # The two flags disagree on whether case is ignored before or after the negation.
    if "v" in reader.flags:
        return _complement(_in_any_case(source, reader))
    return _in_any_case(f"[^{source}]", reader)


def read_class(reader: PatternReader) -> CharacterSet:
    """Reads a bracketed class whose `[` has been taken."""
    with reader.nested():
        negated = reader.take("^")
        members = _set_expression(reader) if "v" in reader.flags else _plain_members(reader)
    return _complement(members) if negated else members


def _plain_members(reader: PatternReader) -> CharacterSet:
    members: list[CharacterSet] = []
    while not reader.take("]"):
        first = _member(reader)
        if not reader.read(r"-(?!\])"):
            members.append(_as_set(first, reader))
            continue
        last = _member(reader)
        if reader.unicode or (isinstance(first, str) and isinstance(last, str)):
            members.append(_range(first, last, reader))
        else:
            members += [_as_set(each, reader) for each in (first, "-", last)]
    return _union(members)


def _set_expression(reader: PatternReader) -> CharacterSet:
    members: list[CharacterSet] = []
    while not reader.take("]"):
        first = _operand(reader)
        if not members and reader.sees("--", "&&"):
            return _set_operation(_as_set(first, reader), reader)
        members.append(_range(first, _operand(reader), reader) if reader.take("-") else _as_set(first, reader))
    return _union(members)


def _set_operation(left: CharacterSet, reader: PatternReader) -> CharacterSet:
    operator = "--" if reader.sees("--") else "&&"
    singles, strings, may_hold_strings = [left.single], left.strings, left.may_hold_strings
    while not reader.take("]"):
        if not reader.read("--" if operator == "--" else "&&(?!&)"):
            raise ValueError(f"a class that uses {operator} must close after its operands; nest the rest in [...]")
        right = _as_set(_operand(reader), reader)
        singles.append(right.single)
        strings = strings - right.strings if operator == "--" else strings & right.strings
        may_hold_strings &= operator == "--" or right.may_hold_strings
    return CharacterSet(f"[{operator.join(singles)}]", strings, may_hold_strings)


def _member(reader: PatternReader) -> str | CharacterSet:
    return read_class_escape(reader) or _character(reader)


def _operand(reader: PatternReader) -> str | CharacterSet:
    if reader.take("["):
        return read_class(reader)
    return _string_members(reader) if reader.take("\\q{") else _member(reader)


def _character(reader: PatternReader) -> str:
    if reader.at_end():
        raise ValueError("a [ is never closed; add ], or write \\[ to match the bracket")
    if "v" in reader.flags and (found := reader.peek(_RESERVED_IN_SETS)):
        raise ValueError(f"{found[0]} is reserved inside a class under the v flag; put a backslash before it")
    return reader.escaped_character(in_class=True) if reader.take("\\") else reader.next_character()


def _string_members(reader: PatternReader) -> CharacterSet:
    options = [""]
    while not reader.take("}"):
        if reader.take("|"):
            options.append("")
        else:
            options[-1] += _character(reader)
    singles = _union([_as_set(option, reader) for option in options if len(option) == 1])
    strings = frozenset(option.translate(reader.cases) for option in options if len(option) != 1)
    return CharacterSet(singles.single, strings, bool(strings))


def _as_set(member: str | CharacterSet, reader: PatternReader) -> CharacterSet:
    return CharacterSet(literal(member.translate(reader.cases))) if isinstance(member, str) else member


def _range(first: str | CharacterSet, last: str | CharacterSet, reader: PatternReader) -> CharacterSet:
    if not isinstance(first, str) or not isinstance(last, str):
        raise ValueError("a range must run between two single characters; write \\- to match a hyphen")
    if first > last:
        raise ValueError("a range in a class runs backwards; swap its ends, or write \\- to match a hyphen")
    return _in_any_case(f"[{literal(first)}-{literal(last)}]", reader)


def _union(members: list[CharacterSet]) -> CharacterSet:
    return CharacterSet(
        f"[{''.join(member.single for member in members)}]" if members else _NO_CHARACTER,
        frozenset(string for member in members for string in member.strings),
        any(member.may_hold_strings for member in members),
    )


def _complement(members: CharacterSet) -> CharacterSet:
    if members.may_hold_strings:
        raise ValueError("a negated class cannot hold \\q{...} strings; use a look-ahead, (?!...)")
    return CharacterSet(f"[^{members.single}]")


def _in_any_case(source: str, reader: PatternReader) -> CharacterSet:
    if not reader.cases:
        return CharacterSet(source)
    members = regex.compile(source, regex.V1)
    canonical = "".join(members.findall("".join(map(chr, reader.cases)))).translate(reader.cases)
    missing = "".join(sorted(set(members.sub("", canonical))))
    return CharacterSet(f"[{source}{literal(missing)}]")


def _property(name: str) -> str:
    if name in _SPECIAL_PROPERTIES:
        return _SPECIAL_PROPERTIES[name]
    # A bare name is spelt out, or the library might take it for a script or a block.
    spellings = [name] if name.partition("=")[0] in _PROPERTY_KEYS else [f"gc={name}", f"{name}=Yes"]
    for spelling in spellings:
        source = f"\\p{{{spelling}}}"
        try:
            regex.compile(source)
        except regex.error:
            continue
        return source
    raise ValueError(f"\\p{{{name}}} is not a supported property; write one like \\p{{Lu}} or \\p{{Script=Greek}}")
