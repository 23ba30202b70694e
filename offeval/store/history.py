"""Finds and reads runs that have been saved."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offeval.store.files import RUNS_FOLDER


@dataclass(frozen=True, slots=True)
class StoredRun:
    name: str
    """Its id, or the name of the file that it was read from."""
    path: Path
    about: Mapping[str, Any]
    """What `run.json` says. Empty for a bare result file."""
    records: Callable[[], Iterator[dict[str, Any]]]
    """The results in input order, as `CaseResult.to_dict` gives them."""


def open_run(name: str) -> StoredRun:
    folder = RUNS_FOLDER / name

    def records() -> Iterator[dict[str, Any]]:
        with (folder / "results.jsonl").open("rb") as file:
            yield from map(json.loads, file)

    return StoredRun(name, folder, json.loads((folder / "run.json").read_bytes()), records)
