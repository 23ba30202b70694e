"""A first pass over a dataset: how many rows it has, and which of its columns hold what."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from offeval.core.errors import InputError
from offeval.core.settings import Settings
from offeval.inputs.cells import as_id, as_text, is_empty
from offeval.inputs.columns import CONVERSATIONS, NAMES, holds_assertions, is_either, map_columns, normal
from offeval.inputs.conversations import is_answered, read_conversation, unwrapped
from offeval.inputs.exports import export_of, find_field, id_field, nested_fields, refuse_likelihoods
from offeval.inputs.fields import field_at, has_field, is_within, members_of
from offeval.inputs.problems import Problems
from offeval.inputs.references import read_reference
from offeval.inputs.rows import MAX_COLUMNS, Row, Rows

_OPTIONAL = {normal(name) for role in ("question", "context") for name in NAMES[role]}


def survey(source: str, rows: Rows, settings: Settings, problems: Problems) -> tuple[int, dict[str, Any]]:
    """The number of rows, and each column with its first value that is not empty.

    The nested fields that could have a role are among the columns, by their names with dots.
    """
    columns: dict[str, Any] = {}
    nested: dict[str, Any] = {}
    filled: set[str] = set()
    paths = [name for name in settings.columns.values() if "." in name]
    id_name, id_column = settings.columns.get("id"), ""
    ids: set[str] = set()
    size = repeats = 0
    first_fault: Row | None = None
    first_repeat = ""
    for size, row in enumerate(rows(), 1):
        _note_nested(nested, row.cells, paths)
        if not filled.issuperset(row.cells):
            if not id_column:
                id_column = id_name if id_name in paths else _id_column(row.cells, id_name)
            for column in [column for column in row.cells if column not in filled]:
                columns[column] = row.cells[column]
                if not is_empty(columns[column]):
                    filled.add(column)
            if len(columns) > MAX_COLUMNS:
                raise InputError(f"{source}:{row.line}: has over {MAX_COLUMNS:,} columns. Give each row the same ones.")
        if row.problem:
            first_fault = first_fault or row
        elif id_column:
            if (case_id := as_id(field_at(row.cells, id_column), size)) in ids:
                repeats, first_repeat = repeats + 1, first_repeat or f"{source}:{row.line}"
            ids.add(case_id)
    if not columns:
        if first_fault:
            raise InputError(f"{source}:{first_fault.line}: {first_fault.problem}")
        raise InputError(f"{source}: has no rows. A dataset needs column names, and a row for each case.")
    if repeats:  # the id is not quoted, as it may be something that the run redacts
        message = f"repeats the id of an earlier row ({repeats:,} in all). All are scored, but make the ids unique."
        problems.add("notice", first_repeat, message)
    return size, columns | {name: value for name, value in nested.items() if name not in filled}


def _id_column(cells: Mapping[str, Any], named: str | None) -> str:
    if not named and (found := id_field(export_of(cells), cells)):
        return found
    return next((column for column in cells if normal(column) == normal(named or "id")), "")


def _note_nested(nested: dict[str, Any], cells: Mapping[str, Any], paths: list[str]) -> None:
    found = nested_fields(cells) if len(nested) < MAX_COLUMNS else {}
    for path in paths:
        if has_field(cells, path):
            found[path] = field_at(cells, path)
        elif not nested:  # for the message that suggests another name
            found |= members_of(cells, path.partition(".")[0])
    nested.update((name, value) for name, value in found.items() if is_empty(nested.get(name)))


def choose_columns(source: str, columns: dict[str, Any], settings: Settings, problems: Problems) -> dict[str, str]:
    """DeepEval and Galileo export every column that they have, so one that is wholly empty may not keep its role."""
    empty = [column for column, value in columns.items() if is_empty(value)]
    unused = {column for column in empty if normal(column) in _OPTIONAL}
    if {"output", "generatedoutput"} <= {normal(column) for column in columns if column not in empty}:
        unused |= {column for column in empty if normal(column) == "groundtruth"}
    given = dict(settings.columns)
    if settings.responses and normal(given.get("response", "")) not in map(normal, columns):
        given.pop("response", None)  # it names a column of the other file
    given |= _exported(source, columns, given)
    everything = map_columns(source, list(columns), given)
    named = {role: everything[role] for role in given}
    mapping = everything | map_columns(source, [c for c in columns if c not in unused - set(named.values())], named)
    response = mapping.get("response")
    if response in empty and "response" not in settings.columns and not settings.responses:
        # A default model must not answer for an application whose recorded responses were all empty.
        is_placeholder = normal(response) in ("actualoutput", "generatedoutput")
        if any(choice.flag or (is_placeholder and choice.default) for choice in (settings.provider, settings.model)):
            del mapping["response"]
        else:
            problems.add("notice", source, f"`{response}` is empty. To fill it, give --responses or --provider.")
    return mapping


def _exported(source: str, columns: dict[str, Any], named: Mapping[str, str]) -> dict[str, str]:
    """Where the tool that wrote the file keeps the roles that no column has by its name."""
    if not (export := export_of(columns)):
        return {}
    plain = map_columns(source, list(columns), named)
    settled = {role: column for role, column in plain.items() if role in named or not is_either(column)}
    found: dict[str, str] = {}
    if "id" not in named and (column := id_field(export, columns)):
        found["id"] = column
    for role, places in export.fields.items():
        if role == "either":
            has_reference = "reference" in plain or any(map(holds_assertions, columns))
            role = "response" if has_reference else "reference"
        if role == "id" or role in named or (role in settled and settled[role] not in places):
            continue
        rival = {"reference": "response", "response": "reference"}.get(role)
        taken = [column for other, column in (settled | found).items() if other == rival]
        if column := find_field(source, columns, role, places, taken):
            refuse_likelihoods(source, column, columns[column])
            found[role] = column
    return found


def with_conversation(
    source: str, rows: Rows, columns: dict[str, Any], mapping: dict[str, str], settings: Settings, problems: Problems
) -> dict[str, str]:
    """A conversation is the question. Unless another column is the response, its last turn is."""
    question = mapping.get("question")
    chats = [name for name in columns if normal(name) in CONVERSATIONS and read_conversation(columns[name])]
    if question is None:
        answers = (mapping[role] for role in ("response", "reference") if role in mapping)
        chats += [name for name in answers if _is_exchange(columns[name])]
    chat = next(iter(chats), None)
    if chat and "question" not in settings.columns:
        is_whole = "response" not in mapping and is_answered(read_conversation(columns[chat]))
        question = chat if is_whole or question is None or is_empty(columns[question]) else question
    if question is None:
        return mapping
    mapping = mapping | {"question": question}
    holds_reference = is_within(mapping.get("reference", ""), question)
    if not ("response" in mapping or holds_reference or settings.responses or settings.asks_anew):
        if any(is_answered(read_conversation(field_at(row.cells, question))) for row in rows()):
            mapping["response"] = question
        elif any(turn.role == "assistant" for turn in read_conversation(columns[question])):
            problems.add("notice", source, f"`{question}` does not end on the assistant's turn, so it has no response.")
    return {role: mapping[role] for role in NAMES if role in mapping}


def _is_exchange(cell: Any) -> bool:
    """Text is left alone, as it may be an answer that only spells a conversation."""
    return not isinstance(cell, str) and {"user", "assistant"} <= {turn.role for turn in read_conversation(cell)}


def refuse_repeated_reference(source: str, rows: Rows, mapping: dict[str, str]) -> None:
    """Scoring an answer key against itself would pass every row."""
    response, reference = mapping.get("response"), mapping.get("reference")
    if not (response and reference):
        return
    is_named_response = normal(response) in map(normal, NAMES["response"])
    if "." not in response and is_either(response):
        doubt = f"`{response}` only repeats `{reference}`, so it looks like the reference and not the response"
    elif "." not in reference and is_either(reference) and not is_named_response:
        doubt = f"`{reference}` only repeats the answer in `{response}`, so one of the two is a copy"
    else:
        return
    repeats = False
    for row in rows():
        with suppress(ValueError):  # the row is an error when it is scored
            if text := (as_text(unwrapped(field_at(row.cells, response), response)) or "").strip():
                texts = read_reference(field_at(row.cells, reference), reference, text).texts
                if not (repeats := text in map(str.strip, texts)):
                    return
    if repeats:
        raise InputError(f"{source}: {doubt}. Name the columns with --reference-column and --response-column.")
