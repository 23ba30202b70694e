"""Finds the files that the user means, and reads each by its kind."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from offeval.core.cases import Suite
from offeval.core.errors import InputError
from offeval.core.settings import Settings
from offeval.inputs.datasets.reader import read_dataset
from offeval.inputs.formats.registry import STANDARD_INPUT, SUFFIXES, is_piped, name_of, open_table, suffix_of
from offeval.inputs.problems import Problems
from offeval.inputs.rows import Rows
from offeval.inputs.settings.build import SETTINGS_FILES

_SCENARIO_SUFFIXES = (".yaml", ".yml")
_SETTINGS_FILES = (*SETTINGS_FILES, "artemis.config.yaml", "artemis.config.yml", "artemis.yaml")
_MAX_NAMED = 20


def read_suites(
    paths: Iterable[str | Path], settings: Settings, problems: Problems, opened: dict[Path, Rows] | None = None
) -> list[Suite]:
    """`opened` keeps the datasets for a later call: a pipe cannot be opened again."""
    opened = {} if opened is None else opened
    files: dict[Path, Path] = {}
    skipped: list[Path] = []
    for path in paths:
        with problems.catching():
            for file in _files(Path(path), skipped):
                files.setdefault(file.resolve(), file)
    if names := [str(path) for path in dict.fromkeys(skipped) if path.resolve() not in files]:
        more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        problems.add("notice", "Skipped", f"{', '.join(names[:_MAX_NAMED])}{more}. To run one, name it.")
    suites = []
    for file in files.values():
        with problems.catching():
            suites.append(_read(file, settings, problems, opened))
    return suites


def _read(path: Path, settings: Settings, problems: Problems, opened: dict[Path, Rows]) -> Suite:
    if path.suffix.lower() in _SCENARIO_SUFFIXES:
        from offeval.inputs.scenarios.reader import read_scenario  # pydantic takes a tenth of a second to import

        if settings.expectations:
            raise InputError(f"{path}: is a scenario, and `metrics` are for datasets. Add them to its `expected`.")
        return read_scenario(path, settings, problems)
    if suffix_of(path) not in SUFFIXES and not is_piped(path):
        raise InputError(f"{path}: is not a scenario (.yaml) or a dataset ({', '.join(SUFFIXES)}). Save it as one.")
    source = name_of(path)
    if path not in opened:
        opened[path] = open_table(path, settings.columns, partial(problems.add, "notice", source), settings.encoding)
    suite = read_dataset(source, Path(source).name, opened[path], settings, problems)
    return replace(suite, source=STANDARD_INPUT) if is_piped(path) else suite


def _files(path: Path, skipped: list[Path]) -> Sequence[Path]:
    """Adds to `skipped` whatever could hold cases, and is passed over."""

    def under(folder: Path) -> list[Path]:
        return sorted(_scenarios_under(folder, skipped))

    if is_piped(path):
        return [path]
    if path.is_dir():
        if files := under(path):
            return files
        raise InputError(f"{path}: holds no scenario files (.yaml, .yml). To score a dataset, name its file.")
    if path.exists():
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207  (the pattern may be absolute)
    within = [file for match in matches for file in (under(match) if match.is_dir() else [match])]
    skipped += [file for file in within if file.name in _SETTINGS_FILES]
    # Excel keeps a lock file, ~$name.xlsx, beside a workbook that is open.
    if files := [file for file in within if file.name not in _SETTINGS_FILES and not file.name.startswith("~$")]:
        return files
    raise InputError(f"{path}: does not exist, and matches no file. Check the path.")


def _scenarios_under(folder: Path, skipped: list[Path]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.")

    walked: set[Path] = set()
    for parent, children, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in walked:  # a link can lead back
            children.clear()
            continue
        walked.add(real)
        passed_over = {child for child in children if child == "node_modules" or child.startswith(".")}
        skipped += [Path(parent, child) for child in sorted(passed_over)]
        children[:] = sorted(set(children) - passed_over)
        for path in (Path(parent, name) for name in sorted(names)):
            is_hidden, is_yaml = path.name.startswith("."), path.suffix.lower() in _SCENARIO_SUFFIXES
            if not path.exists():
                if not is_hidden:  # it may have led to a folder of scenarios. Editors keep hidden ones as locks
                    raise InputError(f"{path}: is a link that leads nowhere. Mend it, or remove it.")
            elif is_yaml and not is_hidden and path.name not in _SETTINGS_FILES:
                yield path
            elif is_yaml or suffix_of(path) in SUFFIXES:
                skipped.append(path)
