"""Changes values in `offeval.yaml` where they stand, so that every other byte of the user's file survives."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from offeval.core.errors import InputError
from offeval.core.files import replacing
from offeval.inputs.settings.file import read_settings
from offeval.inputs.settings.values import checked_thresholds
from offeval.inputs.yaml.tree import load_yaml, typed

_BOM = "\ufeff"
_PLAIN = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)


def write_calibrated(
    path: Path, values: Mapping[str, Any], metric: str, threshold: float, comments: Sequence[str]
) -> None:
    """Sets `values` and the metric's threshold. `comments` take the place of those that were last written for it."""
    path = path.resolve()  # a link stays a link
    original = path.read_bytes().decode() if path.exists() else ""
    before = typed(load_yaml(path) or {}) if path.exists() else {}
    thresholds = before.get("thresholds") or {}
    name = next((key for key in reversed(thresholds) if metric in checked_thresholds({key: 0})), metric)
    wanted = {**before, **values, "thresholds": {**thresholds, name: threshold}}

    editor = _Editor(original)
    try:
        for key, value in values.items():
            if before.get(key) != value:
                editor.set([key], value)
        editor.set(["thresholds", name], threshold)
        editor.annotate("thresholds", f"# calibrated {metric}: ", comments)
        with replacing(path) as draft:
            draft.write_bytes(editor.result().encode())
            if typed(load_yaml(draft)) != wanted:  # as when an alias shares the value with another key
                raise ValueError
            read_settings(draft)
    except (ValueError, InputError, yaml.YAMLError) as error:
        lines = [f"{key}: {_spelt(value)}" for key, value in {**values, "thresholds": {name: threshold}}.items()]
        raise InputError(
            f"{path}: is laid out in a way that cannot be edited safely, and was left as it is. Set these yourself:\n"
            + "\n".join(lines)
        ) from error


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_spelt(item)}' for key, item in value.items())}}}"
    is_plain = isinstance(value, str) and _PLAIN.fullmatch(value) and yaml.safe_load(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


class _Editor:
    def __init__(self, text: str) -> None:
        self._bom = _BOM * text.startswith(_BOM)
        self._end_of_line = "\r\n" if "\r\n" in text else "\n"
        self._text = text.removeprefix(_BOM)
        if self._text and not self._text.endswith("\n"):
            self._text += self._end_of_line

    def result(self) -> str:
        return self._bom + self._text

    def set(self, keys: Sequence[str], value: Any) -> None:
        node = self._root()
        for depth, key in enumerate(keys):
            entry = _entry(node, key)
            if entry is None:
                self._add(node, keys[depth:], value, is_root=depth == 0)
                return
            node = entry[1]
        self._replace(node, value)

    def annotate(self, key: str, prefix: str, comments: Sequence[str]) -> None:
        self._text = re.sub(rf"(?m)^{re.escape(prefix)}.*\n", "", self._text)
        entry = _entry(self._root(), key)
        assert entry is not None
        start = self._text.rfind("\n", 0, entry[0].start_mark.index) + 1
        self._splice(start, start, "".join(f"{prefix}{line}\n" for line in comments))

    def _root(self) -> Any:
        return yaml.compose(self._text, Loader=yaml.SafeLoader)

    def _add(self, node: Any, keys: Sequence[str], value: Any, *, is_root: bool) -> None:
        is_map = isinstance(node, yaml.MappingNode)
        if not (is_map or is_root):
            self._replace(node, {keys[0]: value})
        elif is_map and node.flow_style:
            inner = _spelt({keys[1]: value} if keys[1:] else value)
            start = self._text.index("{", node.start_mark.index) + 1
            self._splice(start, start, f"{keys[0]}: {inner}{', ' * bool(node.value)}")
        else:
            indent = " " * node.value[0][0].start_mark.column if is_map else ""
            lines = "\n".join(f"{indent}{'  ' * depth}{key}:" for depth, key in enumerate(keys))
            if is_root:
                start = node.end_mark.index if is_map else len(self._text)
                if re.search(r"(?m)^#.*\n\Z", self._text[:start]):  # that comment is not about the new key
                    lines = f"\n{lines}"
            else:  # a nested block ends only at the next key, after the comments that belong to that key
                start = self._text.index("\n", node.value[-1][1].end_mark.index) + 1
            self._splice(start, start, f"{lines} {_spelt(value)}\n")

    def _replace(self, node: Any, value: Any) -> None:
        if isinstance(node, yaml.SequenceNode) and not node.flow_style:  # comments may stand between its items
            first, *others = node.value
            for item in reversed(others):
                start, end = self._text.rindex("-", 0, item.start_mark.index), item.end_mark.index
                line_start, line_end = self._text.rindex("\n", 0, start) + 1, self._text.index("\n", end) + 1
                if not self._text[end:line_end].strip():
                    start, end = line_start, line_end
                self._splice(start, end, "")
            (only,) = value
            self._replace(first, only)
            return
        start, end = node.start_mark.index, node.end_mark.index
        self._splice(start, end, " " * (start == end) + _spelt(value))

    def _splice(self, start: int, end: int, new: str) -> None:
        if re.search(r"\s#", self._text[start:end]):
            raise ValueError("a comment would be lost")
        self._text = self._text[:start] + new.replace("\n", self._end_of_line) + self._text[end:]


def _entry(node: Any, key: str) -> tuple[Any, Any] | None:
    """The nodes of a key and of its value."""
    entries = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((entry for entry in entries if entry[0].value == key), None)
