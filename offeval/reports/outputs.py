"""The files that `--output` names."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from offeval.errors import InputError
from offeval.store.files import replacing
from offeval.store.history import StoredRun


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Before the run, so that no work is lost to a mistyped name."""
    for output in outputs:
        if output.suffix.lower() != ".jsonl":
            raise InputError(f"{output}: offeval cannot write this kind of file. Give a name that ends in .jsonl.")
        if output.is_dir():
            raise InputError(f"{output}: is a folder. Give the name of a file.")
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise InputError(f"{output}: is an input of this run, and would be replaced. Choose another name.")
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{output}: cannot be written, as {folder} is not a writable folder. Choose another.")


def write_output(path: Path, run: StoredRun) -> None:
    write_jsonl(path, run.records())


def write_jsonl(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for record in records:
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
