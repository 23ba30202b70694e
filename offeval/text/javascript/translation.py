"""Translates a JavaScript pattern into one with the same meaning for the `regex` library."""

import re
from dataclasses import dataclass

from offeval.text.javascript.character_classes import (
    ANY_CHARACTER,
    WORD_CHARACTER,
    CharacterSet,
    literal,
    read_class,
    read_class_escape,
)
from offeval.text.javascript.reader import PatternReader
from offeval.text.javascript.strings import LINE_ENDS, to_code_points

# The library copies a repeated item once for each required repeat, so nested counts multiply its time and memory.
_MAX_EXPANDED_SIZE = 2_000_000
_MAX_SOURCE_LENGTH = 200_000
# No response is this long, so a larger upper bound is the same as none.
_UNBOUNDED = 2**31 - 1

_GROUP_SCAN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]?|(?P<group>\((?!\?)|\(\?<(?![=!])(?P<name>[^>]*))", re.DOTALL)
_COUNT = r"\{([0-9]+)(?:(,)([0-9]*))?\}"
_REPEAT_BOUNDS = {"*": (0, _UNBOUNDED), "+": (1, _UNBOUNDED), "?": (0, 1)}
_WITHIN_LINE = f"[^{literal(LINE_ENDS)}]"
_BOUNDARY = f"(?:(?<={WORD_CHARACTER})(?!{WORD_CHARACTER})|(?<!{WORD_CHARACTER})(?={WORD_CHARACTER}))"
_FOREIGN_GROUPS = {
    "P": "(?P is Python's syntax; write (?<name>...) and \\k<name>",
    "#": "JavaScript has no (?#...) comments; remove it",
    ">": "JavaScript has no atomic groups; write (?:...)",
}


@dataclass(frozen=True)
class _Piece:
    source: str
    size: int
    may_be_empty: bool


def translate(pattern: str, flags: str) -> str:
    """The pattern in the library's version 1 syntax. Raises ValueError where JavaScript would refuse it."""
    survey = _Translator(PatternReader(pattern, flags), captured=frozenset())
    source = survey.translate()
    if not survey.referenced:
        return source
    # A reference may come before its group, so only a second pass knows which groups must capture.
    return _Translator(PatternReader(pattern, flags), frozenset(survey.referenced)).translate()


class _Translator:
    def __init__(self, reader: PatternReader, captured: frozenset[int]) -> None:
        self.referenced: set[int] = set()
        self._reader = reader
        self._captured = captured
        self._names = [found["name"] for found in _GROUP_SCAN.finditer(reader.text) if found["group"]]
        self._groups_seen = 0
        self._open_groups: list[int] = []
        self._backwards = False
        reader.has_named_groups = any(name is not None for name in self._names)

    def translate(self) -> str:
        whole = self._alternatives()
        if not self._reader.at_end():
            raise ValueError("a ) has no opening (; remove it, or write \\) to match the bracket")
        return f"{self._cleared(after_group=0)}(?:{whole.source})"

    def _alternatives(self) -> _Piece:
        options = [self._sequence()]
        while self._reader.take("|"):
            options.append(self._sequence())
        return _piece(
            "|".join(option.source for option in options),
            sum(option.size for option in options),
            any(option.may_be_empty for option in options),
        )

    def _sequence(self) -> _Piece:
        terms: list[_Piece] = []
        while not self._reader.at_end() and not self._reader.sees("|", ")"):
            terms.append(self._assertion() or self._repeated_atom())
        return _piece(
            "".join(term.source for term in terms),
            sum(term.size for term in terms),
            all(term.may_be_empty for term in terms),
        )

    def _assertion(self) -> _Piece | None:
        """Reads one of the things that cannot be repeated. A look-ahead is one only under the u or v flag."""
        reader = self._reader
        if found := reader.read(r"\(\?<?[=!]" if reader.unicode else r"\(\?<[=!]"):
            return self._lookaround(found[0])
        if not (found := reader.read(r"[$^]|\\[bB]")):
            return None
        multiline = "m" in reader.flags
        source = {
            "^": f"(?<!{_WITHIN_LINE})" if multiline else r"\A",
            "$": f"(?!{_WITHIN_LINE})" if multiline else r"\Z",
            r"\b": _BOUNDARY,
            r"\B": f"(?!{_BOUNDARY})",
        }[found[0]]
        return _piece(source, len(source), may_be_empty=True)

    def _repeated_atom(self) -> _Piece:
        groups_before = self._groups_seen
        atom = self._atom()
        if not (bounds := self._bounds()):
            return atom
        least, most = bounds
        lazy = "?" if self._reader.take("?") else ""
        body = self._in_order(self._cleared(groups_before), atom.source)
        if self._captured and atom.may_be_empty and most > least:
            optional = _repeat(self._advancing(body), 0, most if most == _UNBOUNDED else most - least) + lazy
            source = self._in_order(_repeat(body, least, least) if least else "", optional)
        else:
            source = _repeat(body, least, most) + lazy
        size = (atom.size + len(body) - len(atom.source)) * (least + 1)
        return _piece(source, size, atom.may_be_empty or least == 0)

    def _bounds(self) -> tuple[int, int] | None:
        if found := self._reader.read("[*+?]"):
            return _REPEAT_BOUNDS[found[0]]
        if not (found := self._reader.read(_COUNT)):
            return None
        least = _number(found[1])
        most = least if not found[2] else _number(found[3]) if found[3] else _UNBOUNDED
        if least > most:
            raise ValueError(f"the counts in {found[0]} are out of order; put the smaller first")
        return least, most

    def _atom(self) -> _Piece:
        reader = self._reader
        if reader.take("("):
            return self._group()
        if reader.take("."):
            return _set_piece(CharacterSet(ANY_CHARACTER if "s" in reader.flags else _WITHIN_LINE))
        if members := (read_class(reader) if reader.take("[") else read_class_escape(reader)):
            return _set_piece(members)
        if found := reader.peek(f"[*+?]|{_COUNT}"):
            raise ValueError(f"{found[0]} has nothing to repeat; remove it, or write \\{found[0]} to match it")
        if reader.unicode and (found := reader.peek(r"[\]{}]")):
            raise ValueError(f"a lone {found[0]} is not allowed under the u or v flag; write \\{found[0]}")
        if reader.take("\\"):
            return self._reference() or self._character(reader.escaped_character(in_class=False))
        return self._character(reader.next_character())

    def _character(self, character: str) -> _Piece:
        return _set_piece(CharacterSet(literal(character.translate(self._reader.cases))))

    def _group(self) -> _Piece:
        reader = self._reader
        if found := reader.read(r"\?[=!]"):
            return self._lookaround(f"({found[0]}")
        if reader.take("?:"):
            return self._group_body("(?:")
        if found := reader.read(r"\?<([^>]*)>"):
            self._check_name(found[1])
        elif found := reader.read(r"\?(.?)"):
            advice = "put flags in `flags` (only a leading (?i) is accepted), or write \\( to match a bracket"
            raise ValueError(_FOREIGN_GROUPS.get(found[1], f"({found[0]} does not start a valid group; {advice}"))
        self._groups_seen += 1
        number = self._groups_seen
        self._open_groups.append(number)
        group = self._group_body(f"(?P<g{number}>" if number in self._captured else "(?:")
        self._open_groups.pop()
        return group

    def _check_name(self, name: str) -> None:
        if not to_code_points(name).replace("$", "_").isidentifier():
            raise ValueError(f"<{name}> is not a valid group name; use letters, digits and _, starting with a letter")
        if self._names.count(name) > 1:
            raise ValueError(f"two groups are named <{name}>; rename one")

    def _lookaround(self, opening: str) -> _Piece:
        outer_direction = self._backwards
        self._backwards = "<" in opening
        group = self._group_body(opening)
        self._backwards = outer_direction
        return _piece(group.source, group.size, may_be_empty=True)

    def _group_body(self, opening: str) -> _Piece:
        with self._reader.nested():
            body = self._alternatives()
        if not self._reader.take(")"):
            raise ValueError("a ( is never closed; add ), or write \\( to match the bracket")
        return _piece(f"{opening}{body.source})", body.size + len(opening), body.may_be_empty)

    def _reference(self) -> _Piece | None:
        reader = self._reader
        if (reader.unicode or reader.has_named_groups) and (found := reader.read("k<([^>]*)>")):
            if found[1] not in self._names:
                raise ValueError(f"\\{found[0]} refers to no group; name one with (?<{found[1]}>...)")
            number = self._names.index(found[1]) + 1
        elif (found := reader.peek("[1-9][0-9]*")) and (number := _number(found[0])) <= len(self._names):
            reader.take(found[0])
        else:
            return None
        # A group has captured nothing until it closes.
        if number in self._open_groups:
            return _piece("", 1, may_be_empty=True)
        self.referenced.add(number)
        source = f"(?P=g{number})" if self._captured else ""
        return _piece(source, len(source), may_be_empty=True)

    def _cleared(self, after_group: int) -> str:
        """Empties the groups read since `after_group`, as JavaScript does at the start and before each repeat."""
        return "".join(f"(?P<g{n}>)" for n in sorted(self._captured) if after_group < n <= self._groups_seen)

    def _advancing(self, body: str) -> str:
        """Rejects a repeat that consumes nothing. The library would accept it, and overwrite the captures in it."""
        look, rest = "(?<" if self._backwards else "(?", f"rest{self._reader.position}"
        return self._in_order(f"{look}=(?P<{rest}>(?s:.*)))", body, f"{look}!(?P={rest}))")

    def _in_order(self, *steps: str) -> str:
        """Joins steps so that they run in the order given, which in a look-behind is from right to left."""
        return "".join(reversed(steps) if self._backwards else steps)


def _piece(source: str, size: int, may_be_empty: bool) -> _Piece:
    if size > _MAX_EXPANDED_SIZE or len(source) > _MAX_SOURCE_LENGTH:
        raise ValueError("it is too large once its repeats and classes are expanded; use smaller counts, or + and *")
    return _Piece(source, size, may_be_empty)


def _set_piece(members: CharacterSet) -> _Piece:
    source = members.source()
    # Ten is the length of an escaped character, which costs no more to compile than a plain one.
    return _piece(source, max(len(source), 10), "" in members.strings)


def _repeat(source: str, least: int, most: int) -> str:
    return f"(?:{source}){{{least},{'' if most == _UNBOUNDED else most}}}"


def _number(digits: str) -> int:
    return int(min(float(digits), _UNBOUNDED))  # int() refuses very long digit strings
