"""Refuses an `--output` that could not be written, or that would replace something of value."""

import os
from collections.abc import Sequence
from pathlib import Path

from offeval.compare.baseline_paths import names_a_baseline
from offeval.core.errors import InputError
from offeval.history.runs import is_part_of_a_run
from offeval.reports.registry import WRITERS


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], suffixes: Sequence[str] = tuple(WRITERS)) -> None:
    """Before the run, so that no work is lost to a mistyped name."""
    for output in outputs:
        if output.suffix.lower() not in suffixes:
            raise InputError(f"{output}: offeval cannot write this kind of file. Use one of: {', '.join(suffixes)}.")
        if output.is_dir():
            raise InputError(f"{output}: is a folder. Give the name of a file.")
        if output.exists() and any(_is_read_from(output, path) for path in inputs):
            raise InputError(f"{output}: is an input of this run, and would be replaced. Choose another name.")
        if is_part_of_a_run(output):
            raise InputError(f"{output}: is part of a saved run, and would be replaced. Choose another name.")
        if names_a_baseline(output):
            raise InputError(f"{output}: names a baseline, which only `offeval baseline set` writes. Choose another.")
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{output}: cannot be written, as {folder} is not a writable folder. Choose another.")


def _is_read_from(output: Path, source: Path) -> bool:
    if str(source) == "-":  # as in `offeval run - --output data.csv < data.csv`
        return os.path.samestat(output.stat(), os.fstat(0))
    return source.exists() and output.samefile(source)
