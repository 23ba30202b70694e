"""A first pass over a dataset: how many rows it has, and which of its columns hold what."""

from contextlib import suppress
from typing import Any

from offeval.core.errors import InputError
from offeval.core.settings import Settings
from offeval.inputs.cells import as_id, as_text, is_empty
from offeval.inputs.columns import EITHER, NAMES, map_columns, normal
from offeval.inputs.problems import Problems
from offeval.inputs.references import read_reference
from offeval.inputs.rows import MAX_COLUMNS, Row, Rows

_OPTIONAL = {normal(name) for role in ("question", "context") for name in NAMES[role]}


def survey(source: str, rows: Rows, settings: Settings, problems: Problems) -> tuple[int, dict[str, Any]]:
    """The number of rows, and each column with its first value that is not empty."""
    columns: dict[str, Any] = {}
    filled: set[str] = set()
    id_name, id_column = normal(settings.columns.get("id", "id")), ""
    ids: set[str] = set()
    size = repeats = 0
    first_fault: Row | None = None
    first_repeat = ""
    for size, row in enumerate(rows(), 1):
        if not filled.issuperset(row.cells):
            for column in [column for column in row.cells if column not in filled]:
                if column not in columns and not id_column and normal(column) == id_name:
                    id_column = column
                columns[column] = row.cells[column]
                if not is_empty(columns[column]):
                    filled.add(column)
            if len(columns) > MAX_COLUMNS:
                raise InputError(f"{source}:{row.line}: has over {MAX_COLUMNS:,} columns. Give each row the same ones.")
        if row.problem:
            first_fault = first_fault or row
        elif id_column:
            if (case_id := as_id(row.cells.get(id_column), size)) in ids:
                repeats, first_repeat = repeats + 1, first_repeat or f"{source}:{row.line}"
            ids.add(case_id)
    if not columns:
        if first_fault:
            raise InputError(f"{source}:{first_fault.line}: {first_fault.problem}")
        raise InputError(f"{source}: has no rows. A dataset needs column names, and a row for each case.")
    if repeats:  # the id is not quoted, as it may be something that the run redacts
        message = f"repeats the id of an earlier row ({repeats:,} in all). All are scored, but make the ids unique."
        problems.add("notice", first_repeat, message)
    return size, columns


def choose_columns(source: str, columns: dict[str, Any], settings: Settings, problems: Problems) -> dict[str, str]:
    """DeepEval and Galileo export every column that they have, so one that is wholly empty may not keep its role."""
    empty = [column for column, value in columns.items() if is_empty(value)]
    unused = {column for column in empty if normal(column) in _OPTIONAL}
    if {"output", "generatedoutput"} <= {normal(column) for column in columns if column not in empty}:
        unused |= {column for column in empty if normal(column) == "groundtruth"}
    everything = map_columns(source, list(columns), settings.columns)
    named = {role: everything[role] for role in settings.columns}
    mapping = everything | map_columns(source, [c for c in columns if c not in unused - set(named.values())], named)
    response = mapping.get("response")
    if response in empty and "response" not in named and not settings.responses:
        # A default model must not answer for an application whose recorded responses were all empty.
        is_placeholder = normal(response) in ("actualoutput", "generatedoutput")
        if any(choice.flag or (is_placeholder and choice.default) for choice in (settings.provider, settings.model)):
            del mapping["response"]
        else:
            problems.add("notice", source, f"`{response}` is empty. To fill it, give --responses or --provider.")
    return mapping


def refuse_repeated_reference(source: str, rows: Rows, mapping: dict[str, str]) -> None:
    """Scoring an answer key against itself would pass every row."""
    response, reference = mapping.get("response"), mapping.get("reference")
    if not (response and reference and normal(response) in EITHER):
        return
    repeats = False
    for row in rows():
        if text := (as_text(row.cells.get(response)) or "").strip():
            with suppress(ValueError):  # the row is an error when it is scored
                repeats = text in map(str.strip, read_reference(row.cells.get(reference), reference, text).texts)
                if not repeats:
                    return
    if repeats:
        raise InputError(
            f"{source}: `{response}` only repeats `{reference}`, so it looks like the reference and not the response. "
            "Name the columns with --reference-column and --response-column."
        )
