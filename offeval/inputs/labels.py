"""Reads which answers of a dataset are right, and which rows belong together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from offeval.core.cases import Case, Suite
from offeval.core.errors import InputError
from offeval.inputs.cells import as_text
from offeval.inputs.columns import holds_assertions, normal
from offeval.inputs.fields import field_at, has_field

_RIGHT = ("true", "1", "yes", "pass", "correct")
_WRONG = ("false", "0", "no", "fail", "incorrect")
# Spreadsheets and data frames turn 1 into 1.0.
_MEANINGS = dict.fromkeys((*_RIGHT, "1.0"), True) | dict.fromkeys((*_WRONG, "0.0"), False)
_SPELLINGS = ", ".join(f"{right}/{wrong}" for right, wrong in zip(_RIGHT, _WRONG, strict=True))
_MAX_FAULTS = 10
_MAX_QUOTED = 40


@dataclass(frozen=True, slots=True)
class Labels:
    """Each list has an item for each row."""

    is_right: list[bool]
    groups: list[int]
    """Numbered from 0. Rows that share a question or a `group`, even through other rows, have the same number."""


def read_labels(suite: Suite, label_column: str | None = None, group_column: str | None = None) -> Labels:
    example = suite.examples[0]
    if any(map(holds_assertions, example.columns)):
        raise InputError(
            f"{suite.source}: has promptfoo's assertions, which cannot be calibrated or tuned on. Remove `__expected`."
        )
    label = column_for(suite.source, example.columns, "label", label_column)
    if label is None:
        raise InputError(
            f"{suite.source}: has no `label` column. Give a dataset with one that says whether each response is right "
            f"({_SPELLINGS}), or name the column with --label-column."
        )
    if example.awaits_response:
        raise InputError(
            f"{suite.source}: has no response column, and a label is about a recorded response. Add one, or name it "
            "with --response-column."
        )
    group = column_for(suite.source, example.columns, "group", group_column)
    is_right: list[bool] = []
    faults: list[str] = []
    links = Links()
    for case in suite.read():
        text = cell_text(case, label)
        if text.lower() not in _MEANINGS:
            faults.append(_fault(case, text))
            if len(faults) == _MAX_FAULTS:
                faults.append("Later rows were not checked.")
                break
        is_right.append(_MEANINGS.get(text.lower(), False))
        links.add({"question": question_key(case), "group": cell_text(case, group) if group else ""})
    if faults:
        raise InputError("\n".join(faults))
    return Labels(is_right, links.groups())


def question_key(case: Case) -> str:
    return " ".join((case.question or "").casefold().split()).rstrip("?.! ")


def column_for(source: str, columns: Mapping[str, Any], role: str, named: str | None) -> str | None:
    if named and has_field(columns, named):
        return named
    matches = [column for column in columns if normal(column) == normal(named or role)]
    if len(matches) > 1:
        raise InputError(
            f"{source}: the columns `{matches[0]}` and `{matches[1]}` could both be the {role}. Choose with "
            f"--{role}-column."
        )
    if named and not matches:
        raise InputError(
            f"{source}: has no column `{named}` for --{role}-column, or it has another role. Check the name."
        )
    return matches[0] if matches else None


def cell_text(case: Case, column: str) -> str:
    return (as_text(field_at(case.columns, column)) or "").strip()


def _fault(case: Case, text: str) -> str:
    if not text:
        return case.problem or f"{case.place}: has no label. Add one ({_SPELLINGS}), or remove the row."
    quoted = "" if case.redaction or len(text) > _MAX_QUOTED else f" `{text}`"
    return f"{case.place}: the label{quoted} is neither right nor wrong. Use one of: {_SPELLINGS}."


class Links:
    """Joins each row to the first row that has one of its values."""

    def __init__(self) -> None:
        self._first_rows: dict[tuple[str, str], int] = {}
        self._edges: list[tuple[int, int]] = []
        self._rows = 0

    def add(self, values: Mapping[str, str]) -> None:
        row = self._rows
        self._rows += 1
        self._edges += [(row, self._first_rows.setdefault(item, row)) for item in values.items() if item[1]]

    def groups(self) -> list[int]:
        from scipy.cluster.hierarchy import DisjointSet

        sets = DisjointSet(range(self._rows))
        for row, other in self._edges:
            sets.merge(row, other)
        numbers: dict[int, int] = {}
        return [numbers.setdefault(sets[row], len(numbers)) for row in range(self._rows)]
