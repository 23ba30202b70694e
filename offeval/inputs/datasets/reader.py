"""Reads a dataset into cases: one for each row, with one expectation for each metric."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from offeval.checks.base import ReferenceCheck
from offeval.checks.registry import find_check
from offeval.core.cases import Case, Suite, Target
from offeval.core.errors import InputError
from offeval.core.expectations import Expectation, Reference
from offeval.core.settings import Settings
from offeval.inputs.cells import as_id, as_prompt, as_tags, as_text, as_texts, is_empty
from offeval.inputs.columns import EITHER, FACTS, NAMES, holds_assertions, map_columns, normal
from offeval.inputs.datasets.metrics import for_row, read_metrics, takes_reference, with_distinct_types
from offeval.inputs.problems import Problems
from offeval.inputs.references import read_reference
from offeval.inputs.rows import MAX_COLUMNS, Row, Rows

_ANY_TARGET = Target()


def read_dataset(source: str, name: str, rows: Rows, settings: Settings, problems: Problems) -> Suite:
    """The rows are read once now, to count them and to learn their columns, and again when they are scored."""
    size, columns = survey(source, rows, settings, problems)
    mapping = choose_columns(source, columns, settings, problems)
    unused = [column for column in columns if column not in mapping.values()]
    assertions = list(filter(holds_assertions, unused))
    metrics = read_metrics(settings)
    if "reference" not in mapping and any(map(takes_reference, metrics)):
        if not assertions or settings.expectations:
            raise InputError(
                f"{source}: none of its columns ({', '.join(list(columns)[:20])}) is the reference. Call one "
                f"`{'`, `'.join(NAMES['reference'][:4])}`, or name it with --reference-column."
            )
        metrics = [metric for metric in metrics if not takes_reference(metric)]
        problems.add("notice", source, "has no reference, so its assertions take the place of the measures of one.")
    if "response" not in settings.columns and not settings.asks_anew:
        _refuse_repeated_reference(source, rows, mapping)
    roles = [f"{role}={column}" for role, column in mapping.items()] + [f"assertions={each}" for each in assertions]
    problems.add("notice", source, "columns " + ", ".join(roles))
    if "reference" in mapping and (facts := next((each for each in unused if normal(each) == FACTS), None)):
        advice = f"To use it, give --reference-column {facts}."
        problems.add(
            "notice", source, f"`{facts}` is not scored, as `{mapping['reference']}` is the reference. {advice}"
        )

    reader = _RowReader(source, name, mapping, metrics, settings, has_assertions=bool(assertions))

    def read() -> Iterator[Case]:
        cases = (reader.case(number, row) for number, row in enumerate(rows(), 1))
        return (case for case in cases if case.problem or settings.selects(case.tags))

    if settings.tags:
        size = sum(1 for _ in read())
    examples = _one_of_each_kind(read()) if assertions else [reader.case(0, Row(0, columns))]
    return Suite(source, size, read, tuple(replace(case, place=source, problem=None) for case in examples))


def _one_of_each_kind(cases: Iterable[Case]) -> Iterable[Case]:
    """Assertions differ from row to row, and so do the models that they need."""
    kinds = {frozenset((leaf.type, getattr(leaf, "threshold", None)) for leaf in case.leaves): case for case in cases}
    return kinds.values()


def _refuse_repeated_reference(source: str, rows: Rows, mapping: dict[str, str]) -> None:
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


class _RowReader:
    def __init__(
        self,
        source: str,
        name: str,
        mapping: dict[str, str],
        metrics: list[Expectation],
        settings: Settings,
        *,
        has_assertions: bool,
    ) -> None:
        self._source = source
        self._name = name
        self._mapping = mapping
        self._metrics = metrics
        self._settings = settings
        self._has_assertions = has_assertions
        self._takes_reference = any(map(takes_reference, metrics))
        # Adherence and similarity report an empty reference themselves. To `exact`, it would be a text like any other.
        self._needs_text = any(takes_reference(m) and not isinstance(m, ReferenceCheck) for m in metrics)
        self._consumed = {column for role, column in mapping.items() if role not in ("reference", "context")}

    def case(self, number: int, row: Row) -> Case:
        cells = {role: row.cells.get(column) for role, column in self._mapping.items()}
        place, problem, response = f"{self._source}:{row.line}", row.problem, as_text(cells.get("response"))
        try:
            reference = self._reference(cells, response)
        except ValueError as error:
            reference, problem = Reference(), problem or str(error)
        context = (as_texts(cells["context"], listed=True) or ("",)) if "context" in cells else ()
        expectations = [for_row(metric, reference, context) for metric in self._metrics]
        if self._has_assertions and not row.problem:
            expectations += self._assertions(place, row.cells)
        if not expectations:  # a case with no check would pass
            expectations, problem = (
                [find_check("exact").build(self._settings, value="")],
                problem or "has no assertion. Add one, or remove the row.",
            )
        return Case(
            id=as_id(cells.get("id"), number),
            suite=self._name,
            place=place,
            expectations=with_distinct_types(expectations),
            prompt=as_prompt(cells.get("question")),
            response=response,
            tags=as_tags(cells["tags"]) if "tags" in cells else (),
            columns={name: value for name, value in row.cells.items() if name not in self._consumed},
            # A gap in a column of recorded responses is an error, not a request to generate one.
            target=None if "response" in cells else _ANY_TARGET,
            redaction=self._settings.redaction_for(),
            problem=problem and f"{place}: {problem}",
        )

    def _reference(self, cells: Mapping[str, Any], response: str | None) -> Reference:
        if not self._takes_reference:
            return Reference()
        reference = read_reference(cells["reference"], self._mapping["reference"], response)
        if not self._needs_text:
            return reference
        if texts := tuple(filter(str.strip, reference.texts)):
            return reference._replace(texts=texts)
        raise ValueError("the reference is empty, so there is nothing to compare with. Add one.")

    def _assertions(self, place: str, cells: Mapping[str, Any]) -> list[Expectation]:
        from offeval.inputs.datasets.promptfoo import read_assertions  # it imports several checks

        # `{{answer}}` would hold the response against itself, if that column were also scored.
        is_replaced = self._settings.asks_anew or self._settings.responses
        scored = None if is_replaced else self._mapping.get("response")
        try:
            return read_assertions({name: cell for name, cell in cells.items() if name != scored}, self._settings)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from error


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
