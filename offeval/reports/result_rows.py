"""Lays results out flat, with the user's columns beside ours, and types those columns for Arrow."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from offeval.core.results import LIVE_KEYS

_ALWAYS_OURS = ("fingerprint", "correction")
_PROMPT_KEYS = ("conversation_turns", "given_passages")
_BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 20_000_000


def with_own_columns(ours: Mapping[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """One of the user's columns that has the name of ours is prefixed with `input_`."""
    flat = {key: value for key, value in ours.items() if key != "columns"}
    reserved = (*_ALWAYS_OURS, *LIVE_KEYS) if ours.get("origin") else _ALWAYS_OURS
    for column, value in columns.items():
        name = column
        while name in flat or name in _PROMPT_KEYS or name in reserved or (name != column and name in columns):
            name = f"input_{name}"
        flat[name] = value
    return flat


def table_row(record: Mapping[str, Any]) -> dict[str, Any]:
    """A result as a row of a table: each check has columns of its own, and `checks` has all their detail."""
    row = {key: record[key] for key in ("id", "status", "score", "reason", "suite", "question", "response")}
    row |= {key: record[key] for key in LIVE_KEYS if key in record}
    if "reasoning" in record:
        row["reasoning"] = record["reasoning"]
    row |= {key: record[key] for key in _PROMPT_KEYS if key in record}
    if not record["columns"]:  # a dataset's reference is among its columns, and a scenario's is not
        row["reference"] = next((check["reference"] for check in record["checks"] if check["reference"]), None)
    for check in record["checks"]:
        row |= {f"{check['type']}_{key}": check[key] for key in ("status", "score", "reason")}
        if kind := check["details"].get("kind"):
            row[f"{check['type']}_kind"] = kind
    row |= {key: record[key] for key in ("tags", "redacted", "origin", "checks")}
    if hashes := record.get("unredacted_hashes"):
        row["unredacted_hashes"] = hashes
    row |= {key: record.get(key) for key in _ALWAYS_OURS}
    return with_own_columns(row, record["columns"])


def as_cell_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def arrow_schema(rows: Iterable[Mapping[str, Any]]) -> Any:
    """A column has its values' type if they agree. Otherwise it holds text, with JSON for what is not text."""
    import pyarrow as pa

    kinds: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.items():
            seen = kinds.setdefault(name, set())
            if value is not None:
                seen.add(_kind(value) if name != "checks" else "text")
    types = [
        ({"boolean"}, pa.bool_()),
        ({"integer", "long integer"}, pa.int64()),
        ({"integer", "float"}, pa.float64()),
        ({"texts"}, pa.list_(pa.string())),
    ]

    def type_of(name: str, seen: set[str]) -> Any:
        if not seen:
            return pa.float64() if name.rpartition("_")[2] == "score" else pa.string()
        return next((arrow for allowed, arrow in types if seen <= allowed), pa.string())

    return pa.schema([(name, type_of(name, seen)) for name, seen in kinds.items()])


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int):  # a float is exact only up to 2**53
        return "integer" if abs(value) <= 2**53 else "long integer" if abs(value) < 2**63 else "text"
    if isinstance(value, float):
        return "float"
    return "texts" if isinstance(value, list) and all(isinstance(item, str) for item in value) else "text"


def arrow_batches(rows: Iterable[Mapping[str, Any]], schema: Any) -> Iterator[Any]:
    import pyarrow as pa

    texts = [field.name for field in schema if field.type == pa.string()]
    batch: list[Mapping[str, Any]] = []
    characters = 0
    for row in rows:
        cells = {name: as_cell_text(row.get(name)) for name in texts}
        batch.append({**row, **cells})
        characters += sum(map(len, filter(None, cells.values())))
        if len(batch) == _BATCH_ROWS or characters > _BATCH_CHARACTERS:
            yield _record_batch(batch, schema)
            batch, characters = [], 0
    if batch:
        yield _record_batch(batch, schema)


def _record_batch(rows: Sequence[Mapping[str, Any]], schema: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.RecordBatch.from_pylist(rows, schema)
    except UnicodeEncodeError:  # a generated response, or a file's name, may hold half of a surrogate pair
        return pa.RecordBatch.from_pylist([{name: _encodable(row[name]) for name in row} for row in rows], schema)


def _encodable(value: Any) -> Any:
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
