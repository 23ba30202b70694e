"""Finds the files that the user means, and reads each by its kind."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from offeval.cases import Suite
from offeval.errors import InputError
from offeval.inputs.datasets import read_dataset
from offeval.inputs.problems import Problems
from offeval.inputs.rows import Rows
from offeval.inputs.tables import STANDARD_INPUT, SUFFIXES, is_piped, name_of, open_table
from offeval.settings import Settings

_SCENARIO_SUFFIXES = (".yaml", ".yml")
_SETTINGS_FILES = ("offeval.yaml", "offeval.yml", "artemis.config.yaml", "artemis.config.yml", "artemis.yaml")
_SKIPPED_FOLDERS = ("node_modules", "dist", "build", "coverage")


def read_suites(
    paths: Iterable[str | Path], settings: Settings, problems: Problems, opened: dict[Path, Rows] | None = None
) -> list[Suite]:
    """`opened` keeps the datasets for a later call: a pipe cannot be opened again."""
    opened = {} if opened is None else opened
    files: dict[Path, Path] = {}
    for path in paths:
        with problems.catching():
            for file in _files(Path(path)):
                files.setdefault(file.resolve(), file)
    suites = []
    for file in files.values():
        with problems.catching():
            suites.append(_read(file, settings, problems, opened))
    return suites


def _read(path: Path, settings: Settings, problems: Problems, opened: dict[Path, Rows]) -> Suite:
    if path.suffix.lower() in _SCENARIO_SUFFIXES:
        from offeval.inputs.scenarios import read_scenario  # pydantic takes a tenth of a second to import

        return read_scenario(path, settings, problems)
    if path.suffix.lower() not in SUFFIXES and not is_piped(path):
        raise InputError(f"{path}: is not a scenario (.yaml) or a dataset ({', '.join(SUFFIXES)}). Save it as one.")
    source = name_of(path)
    if path not in opened:
        opened[path] = open_table(path, settings.columns, partial(problems.add, "notice", source))
    suite = read_dataset(source, Path(source).name, opened[path], settings, problems)
    return replace(suite, source=STANDARD_INPUT) if is_piped(path) else suite


def _files(path: Path) -> Sequence[Path]:
    if is_piped(path):
        return [path]
    if path.is_dir():
        if files := sorted(_scenarios_under(path)):
            return files
        raise InputError(f"{path}: holds no scenario files (.yaml, .yml). To score a dataset, name its file.")
    if path.exists():
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207  (the pattern may be absolute)
    within = [file for match in matches for file in (sorted(_scenarios_under(match)) if match.is_dir() else [match])]
    # Excel keeps a lock file, ~$name.xlsx, beside a workbook that is open.
    if files := [file for file in within if file.name not in _SETTINGS_FILES and not file.name.startswith("~$")]:
        return files
    raise InputError(f"{path}: does not exist, and matches no file. Check the path.")


def _scenarios_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.")

    for parent, children, names in os.walk(folder, onerror=refuse):
        children[:] = [child for child in children if child not in _SKIPPED_FOLDERS and not child.startswith(".")]
        for name in names:
            if name.lower().endswith(_SCENARIO_SUFFIXES) and name not in _SETTINGS_FILES and not name.startswith("."):
                yield Path(parent, name)
