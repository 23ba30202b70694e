"""Reads a dataset into cases: one for each row, with one expectation for each metric."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from offeval.cases import Case, Suite, Target
from offeval.errors import InputError
from offeval.expectations import METRICS, Adherence, ContextAdherence, Expectation, Similarity
from offeval.inputs.cells import as_id, as_prompt, as_text, as_texts
from offeval.inputs.columns import EITHER, NAMES, holds_lists, normal
from offeval.inputs.problems import Problems
from offeval.inputs.rows import Row, Rows
from offeval.inputs.survey import choose_columns, survey
from offeval.settings import Settings

_KINDS = {kind.type: kind for kind in METRICS}
_ANY_TARGET = Target()


def read_dataset(source: str, name: str, rows: Rows, settings: Settings, problems: Problems) -> Suite:
    """The rows are read once now, to count them and to learn their columns, and again when they are scored."""
    size, columns = survey(source, rows, settings, problems)
    mapping = choose_columns(source, columns, settings, problems)
    kinds = [_KINDS[metric] for metric in settings.metrics]
    if "reference" not in mapping and {Adherence, Similarity} & set(kinds):
        raise InputError(
            f"{source}: none of its columns ({', '.join(list(columns)[:20])}) is the reference. Call one "
            f"`{'`, `'.join(NAMES['reference'][:4])}`, or name it with --reference-column."
        )
    if "response" not in settings.columns:
        _refuse_repeated_reference(source, rows, mapping)
    problems.add("notice", source, "columns " + ", ".join(f"{role}={column}" for role, column in mapping.items()))

    reader = _RowReader(source, name, mapping, settings)

    def read() -> Iterator[Case]:
        cases = (reader.case(number, row) for number, row in enumerate(rows(), 1))
        return (case for case in cases if case.problem or settings.selects(case.tags))

    if settings.tags:
        size = sum(1 for _ in read())
    example = replace(reader.case(0, Row(0, columns)), place=source, problem=None)
    return Suite(source, size, read, (example,))


def _refuse_repeated_reference(source: str, rows: Rows, mapping: dict[str, str]) -> None:
    """Scoring an answer key against itself would pass every row."""
    response, reference = mapping.get("response"), mapping.get("reference")
    if not (response and reference and normal(response) in EITHER):
        return
    listed = holds_lists(reference)
    repeats = False
    for row in rows():
        if text := (as_text(row.cells.get(response)) or "").strip():
            repeats = text in (own.strip() for own in as_texts(row.cells.get(reference), listed=listed))
            if not repeats:
                return
    if repeats:
        raise InputError(
            f"{source}: `{response}` only repeats `{reference}`, so it looks like the reference and not the response. "
            "Name the columns with --reference-column and --response-column."
        )


class _RowReader:
    def __init__(self, source: str, name: str, mapping: dict[str, str], settings: Settings) -> None:
        self._source = source
        self._name = name
        self._mapping = mapping
        self._settings = settings
        self._kinds = [_KINDS[metric] for metric in settings.metrics]
        self._listed = holds_lists(mapping.get("reference", ""))
        self._consumed = {column for role, column in mapping.items() if role not in ("reference", "context")}

    def case(self, number: int, row: Row) -> Case:
        cells = {role: row.cells.get(column) for role, column in self._mapping.items()}
        place = f"{self._source}:{row.line}"
        return Case(
            id=as_id(cells.get("id"), number),
            suite=self._name,
            place=place,
            expectations=tuple(self._expectation(kind, cells) for kind in self._kinds),
            prompt=as_prompt(cells.get("question")),
            response=as_text(cells.get("response")),
            tags=tuple(filter(None, as_texts(cells["tags"], listed=True))) if "tags" in cells else (),
            columns={name: value for name, value in row.cells.items() if name not in self._consumed},
            # A gap in a column of recorded responses is an error, not a request to generate one.
            target=None if "response" in cells else _ANY_TARGET,
            redaction=self._settings.redaction_for(),
            problem=row.problem and f"{place}: {row.problem}",
        )

    def _expectation(self, kind: Any, cells: dict[str, Any]) -> Expectation:
        if kind in (Adherence, Similarity):
            return self._settings.expectation(kind, references=as_texts(cells["reference"], listed=self._listed))
        if kind is ContextAdherence and "context" in cells:
            return self._settings.expectation(kind, context=as_texts(cells["context"], listed=True) or ("",))
        return self._settings.expectation(kind)
