"""Reads a dataset into cases: one for each row, with one expectation for each metric."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from offeval.checks.base import ReferenceCheck
from offeval.checks.registry import find_check
from offeval.core.cases import Case, Suite, Target
from offeval.core.errors import InputError
from offeval.core.expectations import Expectation, Reference
from offeval.core.settings import Settings
from offeval.inputs.cells import as_id, as_passages, as_tags, as_text, as_written_tags
from offeval.inputs.columns import FACTS, NAMES, holds_assertions, normal
from offeval.inputs.conversations import (
    Turn,
    answer_of,
    as_prompt,
    fault_in,
    is_answered,
    read_question,
    unwrapped,
    without_answer,
)
from offeval.inputs.datasets.metrics import for_row, read_metrics, takes_reference, with_distinct_types
from offeval.inputs.datasets.survey import choose_columns, refuse_repeated_reference, survey, with_conversation
from offeval.inputs.exports import reference_field
from offeval.inputs.fields import field_at, is_within, structure_of
from offeval.inputs.problems import Problems
from offeval.inputs.references import read_reference
from offeval.inputs.rows import Row, Rows

_ANY_TARGET = Target()


def read_dataset(source: str, name: str, rows: Rows, settings: Settings, problems: Problems) -> Suite:
    """The rows are read once now, to count them and to learn their columns, and again when they are scored."""
    size, columns = survey(source, rows, settings, problems)
    mapping = choose_columns(source, columns, settings, problems)
    mapping = with_conversation(source, rows, columns, mapping, settings, problems)
    unused = [column for column in columns if column not in mapping.values()]
    assertions = list(filter(holds_assertions, unused))
    metrics = read_metrics(settings)
    if "reference" not in mapping and any(map(takes_reference, metrics)):
        if not assertions or settings.expectations:
            chat = mapping.get("question", "")
            is_chat = is_answered(read_question(columns.get(chat)))
            raise InputError(
                f"{source}: none of its columns ({', '.join(list(columns)[:20])}) is the reference. Call one "
                f"`{'`, `'.join(NAMES['reference'][:4])}`, or name it with --reference-column."
                + (f" If the last turn is the right answer, give --reference-column {chat}." if is_chat else "")
            )
        metrics = [metric for metric in metrics if not takes_reference(metric)]
        problems.add("notice", source, "has no reference, so its assertions take the place of the checks of one.")
    if "response" not in settings.columns and not settings.asks_anew:
        refuse_repeated_reference(source, rows, mapping)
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


def _documents(cell: Any) -> Any:
    """pandas writes a list of objects in Python's spelling."""
    value = structure_of(cell) if isinstance(cell, str) and cell.startswith("[{'") else cell
    return value if isinstance(value, list) else cell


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
        self._is_replaced = bool(settings.asks_anew or settings.responses)

    def case(self, number: int, row: Row) -> Case:
        cells = {role: field_at(row.cells, column) for role, column in self._mapping.items()}
        place, problem, turns = f"{self._source}:{row.line}", row.problem, read_question(cells.get("question"))
        problem = problem or fault_in(turns, self._mapping.get("question", ""))
        try:
            response = self._response(cells, turns)
        except ValueError as error:
            response, problem = None, problem or (None if self._is_replaced else str(error))
        try:
            reference = self._reference(row.cells, response)
        except ValueError as error:
            reference, problem = Reference(), problem or str(error)
        asked = self._asked(turns, (response or "", *reference.texts))
        is_asked_again = self._settings.asks_anew or not ("response" in cells or self._settings.responses)
        if is_asked_again and any(turn.attachments for turn in asked):
            problem = problem or "its question has a part that is not text, which cannot be sent. Record a response."
        context = (as_passages(_documents(cells["context"])) or ("",)) if "context" in cells else ()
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
            prompt=as_prompt(asked),
            response=response,
            tags=as_tags(cells["tags"]) if "tags" in cells else (),
            written_tags=as_written_tags(cells["tags"]) if "tags" in cells else (),
            columns={name: value for name, value in row.cells.items() if name not in self._consumed},
            # A gap in a column of recorded responses is an error, not a request to generate one.
            target=None if "response" in cells else _ANY_TARGET,
            redaction=self._settings.redaction_for(),
            problem=problem and f"{place}: {problem}",
        )

    def _response(self, cells: Mapping[str, Any], turns: Sequence[Turn]) -> str | None:
        column = self._mapping.get("response")
        if column is None:
            return None
        if column == self._mapping.get("question") and turns:
            return answer_of(turns, column)
        return as_text(unwrapped(cells["response"], column))

    def _asked(self, turns: Sequence[Turn], answers: Sequence[str]) -> Sequence[Turn]:
        """A last turn of the assistant's stays only if a recorded response goes on from it."""
        if not is_answered(turns):
            return turns
        question = self._mapping["question"]
        columns = (self._mapping.get("response", question), self._mapping.get("reference", ""))
        is_answer = any(is_within(column, question) for column in columns)
        is_copy = turns[-1].text.strip() in map(str.strip, answers)
        return without_answer(turns) if is_answer or is_copy or self._is_replaced else turns

    def _reference(self, cells: Mapping[str, Any], response: str | None) -> Reference:
        if not self._takes_reference:
            return Reference()
        column = reference_field(cells, self._mapping["reference"])
        reference = read_reference(field_at(cells, column), column, response)
        if not self._needs_text:
            return reference
        if texts := tuple(filter(str.strip, reference.texts)):
            return reference._replace(texts=texts)
        raise ValueError("the reference is empty, so there is nothing to compare with. Add one.")

    def _assertions(self, place: str, cells: Mapping[str, Any]) -> list[Expectation]:
        from offeval.inputs.datasets.promptfoo import read_assertions  # it imports several checks

        # `{{answer}}` would hold the response against itself, if that column were also scored.
        scored = None if self._is_replaced else self._mapping.get("response")
        try:
            return read_assertions({name: cell for name, cell in cells.items() if name != scored}, self._settings)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from error
