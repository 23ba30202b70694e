"""Reads the files that `--output` wrote back into the records of a saved run."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from offeval.errors import InputError
from offeval.results import CaseResult

_RESULT = TypeAdapter(CaseResult)
_OURS = {"status", "score", "reason", *(field.name for field in fields(CaseResult))} - {"columns"}
_ADVICE = "Give a file that `offeval run --output` wrote."


def read_results(path: Path) -> Iterator[dict[str, Any]]:
    found = False
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            found = True
            try:
                record = _record(json.loads(line))
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}:{number}: is not a result: {_cause(error)}. {_ADVICE}") from error
            yield record
    if not found:
        raise InputError(f"{path}: holds no results. {_ADVICE}")


def _record(row: Any) -> dict[str, Any]:
    if not isinstance(row, Mapping) or not row.get("status") or not row.get("checks"):
        raise ValueError("it has no `status` and `checks`")
    given = {"suite": "", "question": None, "response": None, **row, "columns": _columns(row)}
    result = _RESULT.validate_python(given)
    if result.status != row["status"]:
        raise ValueError("its `status` is not that of its checks")
    if any(check.score is not None and not 0 <= check.score <= 1 for check in result.checks):
        raise ValueError("a score is not from 0 to 1")
    return result.to_dict()


def _columns(row: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, without the prefix that kept them apart from ours."""
    others = {name: value for name, value in row.items() if name not in _OURS}
    if others.keys() == {"columns"} and isinstance(row["columns"], dict):  # a copy of a saved run's own results
        return row["columns"]
    return {(bare if (bare := name.removeprefix("input_")) in _OURS else name): cell for name, cell in others.items()}


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"`{'.'.join(map(str, first['loc']))}`: {first['msg'].lower()}"
    return str(error) if type(error) is ValueError else "it is not valid JSON"
