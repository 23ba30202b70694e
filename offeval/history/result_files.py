"""Reads the files that `--output` wrote back into the records of a saved run."""

import csv
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from offeval.core.cases import Message, Origin
from offeval.core.errors import InputError
from offeval.core.results import FINGERPRINT, LIVE_KEYS, CaseResult, Status, Vote
from offeval.history.schema import LiveKeys
from offeval.text.csv_escaping import restored

_OURS = {"status", "score", "reason", *(field.name for field in fields(CaseResult))} - {"columns"}
_LATER = (*LIVE_KEYS, "conversation_turns", "given_passages")
_CHECK_COLUMNS = ("status", "score", "reason")
_ADVICE = "Give a file that `offeval run --output` wrote."


class _CheckRow(BaseModel):
    """A table has text for numbers, and a CSV file has no more of a check than its first four fields."""

    type: str
    status: Status
    score: float | None
    reason: str
    explanation: str = ""
    model: str | None = None
    threshold: float | None = None
    reference: str | None = None
    votes: list[Vote] = []
    details: dict[str, Any] = {}
    checks: list["_CheckRow"] = []


class _CorrectedCell(BaseModel):
    was: Status
    note: str | None = None


class _LaterKeys(LiveKeys):
    conversation_turns: list[Message] | None = None
    given_passages: list[str] | None = None


class _ResultRow(BaseModel):
    id: str
    suite: str = ""
    question: str | None = None
    response: str | None = None
    checks: list[_CheckRow]
    tags: list[str] = []
    origin: Origin | None = None
    redacted: bool = False
    reasoning: str | None = None
    unredacted_hashes: str | None = None
    fingerprint: str | None = None
    correction: _CorrectedCell | None = None


def read_results(path: Path) -> Iterator[dict[str, Any]]:
    suffix = path.suffix.lower()
    rows = _csv_rows(path) if suffix == ".csv" else _parquet_rows(path) if suffix == ".parquet" else _json_rows(path)
    done = 0
    try:
        for row in rows:
            yield _record(row)
            done += 1
    except (ValueError, RecursionError, csv.Error) as error:
        raise InputError(f"{path}: row {done + 1:,} is not a result: {_cause(error)}. {_ADVICE}") from error
    if not done:
        raise InputError(f"{path}: holds no results. {_ADVICE}")


def _json_rows(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from (json.loads(line) for line in file if line.strip())


def _parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        for batch in pq.ParquetFile(file).iter_batches(1024):
            yield from map(_from_table, batch.to_pylist())


def _csv_rows(path: Path) -> Iterator[dict[str, Any]]:
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = filter(None, csv.reader(file))
        names = next(rows, [])
        for row in rows:
            if len(row) != len(names):
                raise ValueError(f"it has {len(row):,} cells under {len(names):,} headings")
            yield _from_table({restored(name): restored(cell) or None for name, cell in zip(names, row, strict=True)})


def _from_table(row: dict[str, Any]) -> dict[str, Any]:
    """A table gives each check columns of its own, and holds whatever is nested as JSON."""
    kinds = [name.removesuffix("_status") for name in row if name.endswith("_status")]
    in_columns = [
        {"type": kind}
        | {part: row.pop(f"{kind}_{part}") for part in _CHECK_COLUMNS}
        | {"details": {"kind": failure} if (failure := row.pop(f"{kind}_kind", None)) else {}}
        for kind in kinds
        if all(f"{kind}_{part}" in row for part in _CHECK_COLUMNS)
    ]
    nested = {name: json.loads(row[name]) for name in ("tags", "origin", "checks") if isinstance(row.get(name), str)}
    checks = [check | {"reason": check["reason"] or ""} for check in in_columns if check["status"]]
    return row | {"tags": row.get("tags") or [], "checks": checks} | nested


def _record(row: Any) -> dict[str, Any]:
    if not isinstance(row, Mapping) or not row.get("status") or not row.get("checks"):
        raise ValueError("it has no `status` and `checks`")
    row = _with_our_correction(row)
    record = _ResultRow.model_validate(row).model_dump()
    later = _later_keys(row)
    result = CaseResult.from_dict(record | later | {"columns": _columns(row, later)})
    if result.status != row["status"]:
        raise ValueError("its `status` is not that of its checks")
    if any(check.score is not None and not 0 <= check.score <= 1 for check in result.checks):
        raise ValueError("a score is not from 0 to 1")
    return result.to_dict()


def _with_our_correction(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Until 0.4, `fingerprint` and `correction` could only be the user's columns."""
    if FINGERPRINT.fullmatch(str(row.get("fingerprint"))):
        cell = row.get("correction")
        return {**row, "correction": json.loads(cell)} if isinstance(cell, str) else row
    theirs = [name for name in ("fingerprint", "correction") if row.get(name) is not None]
    return {f"input_{name}" if name in theirs else name: cell for name, cell in row.items()}


def _later_keys(row: Mapping[str, Any]) -> dict[str, Any]:
    """Until 0.4, a user's column could have one of these names. Its values may be anything."""
    found: dict[str, Any] = {}
    for key in _LATER:
        if row.get(key) is not None and (row.get("origin") or key not in LIVE_KEYS):
            with suppress(ValueError):
                cell = json.loads(row[key]) if isinstance(row[key], str) else row[key]
                found[key] = _LaterKeys.model_validate({key: cell}).model_dump()[key]
    return found


def _columns(row: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, without the prefix that kept them apart from ours."""
    ours = _OURS - {key for key in _LATER if row.get(key) is not None} | later.keys()
    others = {name: value for name, value in row.items() if name not in ours}
    if others.keys() == {"columns"} and isinstance(row["columns"], dict):  # a copy of a saved run's own results
        return row["columns"]
    # `input_tokens` is a common name in its own right.
    kept_apart = (_OURS if row.get("origin") else _OURS - set(LIVE_KEYS)) - others.keys()
    return {(bare if (bare := n.removeprefix("input_")) in kept_apart else n): cell for n, cell in others.items()}


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"`{'.'.join(map(str, first['loc']))}`: {first['msg'].lower()}"
    return (
        "it is not valid JSON" if isinstance(error, json.JSONDecodeError | RecursionError) else str(error).rstrip(".")
    )
