"""Reads YAML into maps, lists and text that remember their lines. Scalars stay as they were typed.

The tree is built from the parser's events, because PyYAML's own loaders follow YAML 1.1 (`no` is false), accept
repeated keys, and have no limit on nesting or on what aliases expand to.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from offeval.core.errors import InputError
from offeval.inputs.files import open_text

MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100
MAX_ALIASED_SIZE = 100_000_000
_SIZE_OF_A_NODE = 100  # beside the length of its text

_NULL = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NUMBER_SIGN = re.compile(r" #[0-9]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_OTHER_BASE = re.compile(r"0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Unquoted(str):
    """Text that YAML could also read as a number or a boolean."""

    __slots__ = ()


class Map(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


class List(list[Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    anchor: str | None = None
    size: int = _SIZE_OF_A_NODE
    depth: int = 0
    key: str | None = None
    """In a map that is being read: the key that awaits its value."""


def load_yaml(path: Path) -> Any:
    with open_text(path) as file:
        text = file.read(MAX_FILE_BYTES + 1)
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over {MAX_FILE_BYTES // 10**6} MB. Split it, or use a JSONL dataset.")
    try:
        return _TreeBuilder(path, text).build()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}:{line}: is not valid YAML ({error.problem}). Check the indentation (spaces, not tabs), and put "
            "quotes around text that has a colon."
        ) from error
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise InputError(f"{path}:{line}: has a control character. Remove it, or escape it in quotes.") from error


class _TreeBuilder:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._documents = _container(List(), 1)
        self._open = [self._documents]
        self._anchors: dict[str, _Node] = {}
        self._aliased_size = 0

    def build(self) -> Any:
        for event in yaml.parse(self._text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.ScalarEvent):
                self._attach(self._scalar(event, line))
            elif isinstance(event, yaml.CollectionStartEvent):
                self._check_depth(0, line)
                kind = Map() if isinstance(event, yaml.MappingStartEvent) else List()
                self._open.append(_container(kind, line, event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                self._attach(self._open.pop())
            elif isinstance(event, yaml.AliasEvent):
                self._attach(self._alias(str(event.anchor), line))
        documents = [(line, self._documents.value[i]) for i, line in self._documents.value.lines.items()]
        documents = [(line, document) for line, document in documents if document is not None]
        if len(documents) > 1:
            raise self._error(documents[1][0], "starts a second YAML document. Put each in a file of its own.")
        return documents[0][1] if documents else None

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> _Node:
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(line, f"has text that starts with `{event.tag}`, which YAML drops. Put it in quotes.")
        if not event.style and event.end_mark and _NUMBER_SIGN.match(self._text, event.end_mark.index):
            raise self._error(line, "has a `#` before a number, where YAML would cut the text off. Put it in quotes.")
        is_key = isinstance(self._open[-1].value, Map) and self._open[-1].key is None
        value: str | None = event.value
        if not (event.style or is_key or event.tag == "tag:yaml.org,2002:str"):
            value = None if event.value in _NULL else Unquoted(event.value)
        return _Node(value, line, event.anchor, _SIZE_OF_A_NODE + len(event.value))

    def _alias(self, name: str, line: int) -> _Node:
        if name not in self._anchors:
            raise self._error(line, f"`*{name}` refers to no finished anchor. If it is text, put it in quotes.")
        original = self._anchors[name]
        self._check_depth(original.depth, line)
        self._aliased_size += original.size
        if self._aliased_size > MAX_ALIASED_SIZE:
            raise self._error(line, "its aliases expand to over a million values or 100 MB. Use fewer of them.")
        return _Node(original.value, line, None, original.size, original.depth)

    def _attach(self, node: _Node) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        parent = self._open[-1]
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
        if isinstance(parent.value, List):
            parent.value.lines[len(parent.value)] = node.line
            parent.value.append(node.value)
        elif parent.key is not None:
            parent.value[parent.key], parent.key = node.value, None
        elif not isinstance(node.value, str):
            raise self._error(node.line, "has a key that is not text. Put quotes around text that starts with `{`.")
        elif node.value in parent.value:
            raise self._error(node.line, f"repeats the key `{node.value}`. Remove one of them.")
        else:
            parent.key = node.value
            parent.value.lines[node.value] = node.line

    def _check_depth(self, added: int, line: int) -> None:
        if len(self._open) + added > MAX_DEPTH:
            raise self._error(line, f"is nested more than {MAX_DEPTH} levels deep. Flatten it.")

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self._path}:{line}: {message}")


def _container(value: Map | List, line: int, anchor: str | None = None) -> _Node:
    value.lines = {}
    return _Node(value, line, anchor)


def map_text(tree: Any, change: Callable[[str], Any]) -> Any:
    """A copy of the tree with every text value changed. Keys and lines are kept."""
    if isinstance(tree, str):
        return change(tree)
    copy: Map | List
    if isinstance(tree, Map):
        copy = Map({key: map_text(value, change) for key, value in tree.items()})
    elif isinstance(tree, List):
        copy = List(map_text(value, change) for value in tree)
    else:
        return tree
    copy.lines = tree.lines
    return copy


def as_tree(value: Any, line: int) -> Any:
    """Python's own dicts and lists, as if they had been read from one line."""
    tree: Map | List
    if isinstance(value, Mapping):
        tree = Map({key: as_tree(item, line) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        tree = List(as_tree(item, line) for item in value)
    else:
        return value
    tree.lines = dict.fromkeys(tree if isinstance(tree, Map) else range(len(tree)), line)
    return tree


def typed(tree: Any) -> Any:
    """Plain Python values, with unquoted numbers and booleans read as YAML 1.2 reads them."""
    if isinstance(tree, dict):
        return {key: typed(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [typed(value) for value in tree]
    if not isinstance(tree, Unquoted):
        return tree
    if _INTEGER.fullmatch(tree):
        return int(tree)
    if _OTHER_BASE.fullmatch(tree):
        return int(tree, 0)
    return float(tree) if _FLOAT.fullmatch(tree) else _BOOLEANS.get(tree, str(tree))


def locate(tree: Any, steps: Sequence[str | int], line: int = 1) -> tuple[int, list[str | int]]:
    """The line of the deepest of these steps that exists, and the steps that led there."""
    taken = []
    for step in steps:
        if isinstance(tree, Map | List) and step in tree.lines:
            line, tree = tree.lines[step], tree[step]  # type: ignore[index]
            taken.append(step)
    return line, taken
