"""Writes a run's results with a row for each case, in input order."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offeval.store.files import replacing
from offeval.store.history import StoredRun


def write_jsonl(path: Path, run: StoredRun) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for record in run.records():
            line = json.dumps(_flattened(record), ensure_ascii=False)
            # JSON allows these inside text, but many readers take them for line ends.
            file.write(line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n")


def _flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns stand beside ours. One that has the name of ours is prefixed with `input_`."""
    flat = {key: value for key, value in record.items() if key != "columns"}
    for column, value in record["columns"].items():
        name = column
        while name in flat or (name != column and name in record["columns"]):
            name = f"input_{name}"
        flat[name] = value
    return flat
