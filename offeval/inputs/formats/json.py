"""Reads the rows of a .json or .jsonl file, one at a time, in the layouts that tools export."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from offeval.core.errors import InputError
from offeval.inputs.columns import holds_answers
from offeval.inputs.conversations import read_conversation
from offeval.inputs.exports import export_of
from offeval.inputs.fields import has_field
from offeval.inputs.files import DataFile, open_text
from offeval.inputs.formats.json_scanner import JsonScanner, json_lines
from offeval.inputs.rows import MAX_ROW_CHARACTERS, Row, Rows, rows_of_columns


def open_json(path: DataFile, named: Mapping[str, str], _notice: Callable[[str], None]) -> Rows:
    return partial(_json_rows, path, named)


def open_json_lines(path: DataFile, named: Mapping[str, str], _notice: Callable[[str], None]) -> Rows:
    first, second = _first_lines(path)
    is_one_list = first == "[" or (first.startswith("[{") and (not second or first.endswith(",")))
    return partial(_json_rows, path, named) if is_one_list else partial(json_lines, path)


def _json_rows(path: DataFile, named: Mapping[str, str]) -> Iterator[Row]:
    with open_text(path) as file:
        scanner = JsonScanner(path, file)
        if scanner.peek() != "{":
            while scanner.peek():
                yield from scanner.rows()
            return
        if _has_an_object_a_line(path):
            yield from json_lines(path)
            return
        members, lists = _survey(scanner, named)
        is_alone = not scanner.peek()
    if is_alone and len(lists) > 1:
        raise InputError(f"{path}: has rows under both `{lists[0]}` and `{lists[1]}`. Save each as a file of its own.")
    if is_alone and not lists and (table := _table(members, named)):
        yield from (Row.of(number, cells) for number, cells in enumerate(table, 1))
        return
    if is_alone and len(columns := _answer_columns(members, named)) > 1:  # as one case, its many rows could pass
        raise InputError(
            f"{path}: `{columns[0]}` and `{columns[1]}` look like columns, but its members do not all have the same "
            "rows. Save it as a list of objects, one for each case."
        )
    with open_text(path) as file:
        scanner = JsonScanner(path, file)
        if is_alone and lists:
            for key in scanner.members():
                if key == lists[0]:
                    yield from scanner.rows()
                else:
                    scanner.skip()
        while scanner.peek():
            yield scanner.row()


def _first_lines(path: DataFile) -> tuple[str, str]:
    with open_text(path) as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(MAX_ROW_CHARACTERS), "")))
        first, second = next(lines, ""), next(lines, "")
    return first, second if len(first) < MAX_ROW_CHARACTERS // 2 else ""  # or it may be the rest of the first


def _has_an_object_a_line(path: DataFile) -> bool:
    """Hugging Face and Spark write JSON Lines under the name .json."""
    first, second = _first_lines(path)
    if second.startswith("{"):
        return not first.endswith(("[", ",", ":"))
    return first.endswith("}") and bool(second) and not second.startswith((",", "]", "}"))


def _survey(scanner: JsonScanner, named: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The members of an object, and the keys of those that are lists of rows. Such a list is not kept."""
    members: dict[str, Any] = {}
    lists: list[str] = []
    for key in scanner.members():
        if scanner.peek() != "[":
            members[key] = scanner.value()
            continue
        items = members[key] = []
        for _ in scanner.items():
            if key in lists:
                scanner.skip()
                continue
            items.append(scanner.value())
            if _is_item(items[-1], named) and not holds_answers(key, named):
                lists.append(key)
    return members, [] if _is_row(members, named) else lists


def _is_row(value: Any, named: Mapping[str, str]) -> bool:
    if not isinstance(value, dict):
        return False
    return any(holds_answers(name, named) for name in value) or bool(read_conversation(value))


def _is_item(value: Any, named: Mapping[str, str]) -> bool:
    """Whether an item of a list is a row. Its answers may be nested."""
    if not isinstance(value, dict):
        return False
    export = export_of(value)
    is_export = export is not None and bool(export.fields.keys() - {"id", "question"})
    return is_export or _is_row(value, named) or any(has_field(value, name) for name in named.values() if "." in name)


def _answer_columns(members: dict[str, Any], named: Mapping[str, str]) -> list[str]:
    """The references and responses that are lists, or are by row number as pandas writes them."""

    def is_column(value: Any) -> bool:
        return isinstance(value, list) or (isinstance(value, dict) and bool(value) and all(map(str.isdigit, value)))

    return [name for name, value in members.items() if holds_answers(name, named) and is_column(value)]


def _table(members: dict[str, Any], named: Mapping[str, str]) -> Iterable[Mapping[str, Any]] | None:
    """The rows of an object that holds a table in some other way than as a list of them."""
    values = list(members.values())
    if any(map(read_conversation, values)) and not any(isinstance(value, dict) for value in values):
        return None  # its turns are not rows
    if values and all(_is_item(value, named) for value in values) and not _is_item(members, named):
        return ({"id": key, **value} for key, value in members.items())
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        return ({name: column[key] for name, column in members.items()} for key in values[0])  # pandas' default
    return rows_of_columns(members)
