"""Finds, reads and labels runs that have been saved."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from offeval.core.errors import InputError
from offeval.core.files import RUNS_FOLDER, is_file, replacing
from offeval.core.pseudonyms import same_name
from offeval.history.description import FORMAT, RunDescription, RunTotals
from offeval.history.upgrade import upgrade_description

LATEST = "latest"
MAX_LABEL = 80
DESCRIPTION_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
_RESULT_FILES = (".jsonl", ".csv", ".parquet")

Record = Mapping[str, Any]
"""A case's result or a check's, as `to_dict` gives it. Reports read these, which is quicker than building results."""


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    """Its id, or the name of the file that it was read from."""
    path: Path
    description: RunDescription | None
    """None for a bare result file."""
    records: Callable[[], Iterator[dict[str, Any]]]
    """The results in input order, as `CaseResult.to_dict` gives them."""

    @property
    def saved(self) -> RunDescription:
        """The description of a run that is known not to be a bare result file."""
        assert self.description is not None
        return self.description

    @property
    def label(self) -> str | None:
        return self.description.label if self.description else None

    @property
    def finished(self) -> bool:
        return self.description is None or self.description.status == "finished"


def open_run(name: str, *, unfinished: bool = False) -> Run:
    """`name` is an id or its start, a label, `latest`, a result file or a run's folder.

    An unfinished run is refused unless it is asked for: its pass rate would leave out the cases that it never reached.
    """
    run = _find(name)
    if not (run.finished or unfinished):
        raise InputError(
            f"The run {run.name} is unfinished. Finish it with `offeval run --resume`, or name another from "
            "`offeval history`."
        )
    return run


def just_saved(folder: Path, description: RunDescription) -> Run:
    """A run that this process has just finished, and so need not check as it reads it."""
    return Run(description.id, folder, description, partial(_records, folder / RESULTS_FILE, description.summary, None))


def leaf_checks(checks: Iterable[Record]) -> Iterator[Record]:
    """With each `combined` check replaced by its children."""
    for check in checks:
        yield from leaf_checks(check["checks"]) if check["checks"] else [check]


def saved_runs(unreadable: Callable[[str], None]) -> list[Run]:
    """Oldest first. `unreadable` is told why each of the others is left out."""
    runs = []
    for folder in _folders():
        try:
            runs.append(_read_folder(folder))
        except InputError as error:
            unreadable(str(error))
    return runs


def is_part_of_a_run(path: Path) -> bool:
    return path.name in (DESCRIPTION_FILE, RESULTS_FILE) and all(
        path.with_name(name).is_file() for name in (DESCRIPTION_FILE, RESULTS_FILE)
    )


def checked_label(label: str) -> str:
    if not label.strip() or label == LATEST or len(label) > MAX_LABEL or not label.isprintable():
        raise InputError(f"A label is one line of 1 to {MAX_LABEL} characters, other than `{LATEST}`. Choose another.")
    return label


def set_label(run: Run, label: str | None) -> None:
    if not run.description:
        raise InputError(f"{run.path}: is a result file, and only a saved run can be labelled. See `offeval history`.")
    stored = json.loads((run.path / DESCRIPTION_FILE).read_bytes())  # so that nothing else in it changes
    labelled = stored | {"label": None if label is None else checked_label(label)}
    with replacing(run.path / DESCRIPTION_FILE) as draft:
        draft.write_text(json.dumps(labelled, indent=1), encoding="utf-8")


def _find(name: str) -> Run:
    if name == LATEST:
        # Even if it is unfinished or damaged: an older run would otherwise stand in for it unnoticed.
        if folders := _folders():
            return _read_folder(folders[-1])
        raise InputError(f"{RUNS_FOLDER}: holds no run. Run `offeval run` here first, or name a result file.")
    path = Path(name)
    for folder in (RUNS_FOLDER / name, path):
        if name and is_file(folder / DESCRIPTION_FILE):
            return _read_folder(folder)
    if path.suffix.lower() in _RESULT_FILES and is_file(path):
        if path.name == RESULTS_FILE and path.with_name(DESCRIPTION_FILE).is_file():
            return _read_folder(path.parent)
        from offeval.history.result_files import read_results

        return Run(name, path, None, partial(read_results, path))
    if labelled := [run for run in saved_runs(lambda _: None) if run.label and same_name(run.label, name)]:
        return labelled[-1]
    begun = [folder for folder in _folders() if name and folder.name.startswith(name)]
    if len(begun) == 1:
        return _read_folder(begun[0])
    if begun:
        raise InputError(f"`{name}` begins the ids of {len(begun):,} runs, such as {begun[-1].name}. Give more of it.")
    raise InputError(
        f"`{name}` is not a run's id or label, nor a result file ({', '.join(_RESULT_FILES)}). "
        "`offeval history` lists the runs."
    )


def _folders() -> list[Path]:
    def age(folder: Path) -> tuple[str, int]:
        results = folder / RESULTS_FILE  # an id gives the time only to the second
        started = folder.name.rpartition("-")[0] if folder.name[0].isdigit() else ""
        return started, results.stat().st_mtime_ns if results.exists() else 0

    return sorted((record.parent for record in RUNS_FOLDER.glob(f"*/{DESCRIPTION_FILE}")), key=age)


def _read_folder(folder: Path) -> Run:
    from offeval.history.schema import DamageError, fault_in_result, validated_description  # pydantic loads slowly

    try:
        stored = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(f"{folder}: was saved by a newer offeval, in format {stored['format']}. Upgrade offeval.")
        description = validated_description(upgrade_description(stored))
    except OSError as error:
        raise InputError(
            f"{folder / DESCRIPTION_FILE}: cannot be read ({error.strerror}). Check its permissions."
        ) from error
    except (DamageError, ValueError, KeyError, TypeError, RecursionError) as error:
        fault = error if isinstance(error, DamageError) else "it is not a run's record"
        raise InputError(
            f"{folder / DESCRIPTION_FILE}: is damaged: {fault}. Delete that run's folder, and run it again."
        ) from error
    records = partial(_records, folder / RESULTS_FILE, description.summary, fault_in_result)
    return Run(description.id, folder, description, records)


def _records(
    path: Path, summary: RunTotals | None, fault_in: Callable[[Any], str | None] | None
) -> Iterator[dict[str, Any]]:
    """An unfinished run has no summary, and its last line may have been cut short."""
    number = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if summary is None and not line.endswith(b"\n"):
                return
            try:
                record = json.loads(line)
                fault = fault_in(record) if fault_in else None
            except (ValueError, RecursionError):
                fault = "it is not valid JSON"
            if fault:
                raise InputError(f"{path}:{number}: is damaged: {fault}. Run it again.")
            yield record
    if summary and summary.total != number:
        raise InputError(f"{path}: holds {number:,} results, but the run had {summary.total:,}. Run it again.")
