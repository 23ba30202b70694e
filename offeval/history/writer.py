"""A saved run: `run.json` says how it was made, and `results.jsonl` grows as its results arrive."""

import contextlib
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from offeval import __version__
from offeval.core.errors import InputError, SetupError
from offeval.core.files import RUNS_FOLDER, replacing
from offeval.core.results import CaseResult, ModelUse, Outcome
from offeval.history.description import RunDescription, RunSetup, RunTotals
from offeval.history.runs import DESCRIPTION_FILE, RESULTS_FILE

PENDING = "pending"
"""A file that is there until the run's outputs are written. It holds a digest of what `run.json` must not spell out."""
_SECONDS_BETWEEN_SYNCS = 3
_encode = json.JSONEncoder(default=str, check_circular=False).encode


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


class RunWriter:
    """One process at a time has a run open, until it calls `close` or dies."""

    description: RunDescription
    """As it was last saved. `create` or `reopen` gives the first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        """The results that are saved."""
        self._results = folder / RESULTS_FILE
        self._lock = _lock(folder)
        self._started = self._synced = time.monotonic()
        self._earlier_seconds = 0.0

    @classmethod
    def create(cls, run_id: str, setup: RunSetup, digest: str) -> Self:
        try:
            (RUNS_FOLDER / run_id).mkdir(parents=True)
            (RUNS_FOLDER / ".gitignore").write_text("*\n", encoding="utf-8")  # runs hold the user's data
            run = cls(RUNS_FOLDER / run_id)
            run._results.touch()
            (run.folder / PENDING).write_text(digest, encoding="ascii")
            started = datetime.now(UTC).isoformat(timespec="seconds")
            run.description = RunDescription(
                id=run_id, status="unfinished", started=started, offeval=__version__, **vars(setup)
            )
            run._save()
        except OSError as error:
            raise SetupError(
                f"{RUNS_FOLDER.absolute()}: the run cannot be saved there ({error.strerror}). Run offeval from a "
                "folder that you can write to, on a disk with room."
            ) from error
        return run

    def reopen(self, earlier: RunDescription, setup: RunSetup) -> None:
        """Begins another attempt."""
        self.description = replace(earlier, **vars(setup))
        self._earlier_seconds = earlier.seconds
        self._save(status="unfinished", summary=None, attempts=earlier.attempts + 1)
        for draft in self.folder.glob(".*.tmp"):
            draft.unlink()

    def take_over(self, accept: Callable[[CaseResult], bool]) -> None:
        """Offers each saved result to `accept`. The first that is torn, damaged or refused goes, with all after it."""
        with self._results.open("a+b") as file:
            file.seek(0)
            end = 0
            for line in file:
                if (result := _parsed(line)) is None or not accept(result):
                    break
                end += len(line)
                self.count += 1
            file.truncate(end)

    def append(self, results: Sequence[CaseResult], models: tuple[ModelUse, ...]) -> None:
        # The models go first: no result may be saved without a record of what gave it.
        if models != self.description.models:
            self._save(models=models)
        is_due = time.monotonic() - self._synced >= _SECONDS_BETWEEN_SYNCS
        with self._results.open("ab") as file:
            file.write(b"".join(map(_line, results)))
        self.count += len(results)
        if is_due:
            _sync(self._results)
            self._save()
            self._synced = time.monotonic()

    def amend(self, amendments: Mapping[int, CaseResult]) -> None:
        """Replaces the results at these positions."""
        with replacing(self._results) as draft:
            with draft.open("wb") as new, self._results.open("rb") as old:
                new.writelines(_line(amendments[n]) if n in amendments else line for n, line in enumerate(old))
            _sync(draft)

    def finish(self, outcome: Outcome) -> None:
        if outcome.amendments:
            self.amend(outcome.amendments)
        else:
            _sync(self._results)
        self._save(status="finished", models=outcome.models, summary=RunTotals.of(outcome.summary))

    def complete(self) -> None:
        """Nothing is left to resume."""
        (self.folder / PENDING).unlink(missing_ok=True)
        self.close()
        with contextlib.suppress(OSError):
            (self.folder / ".lock").unlink()

    def close(self) -> None:
        self._lock.close()

    def _save(self, **changes: Any) -> None:
        seconds = round(self._earlier_seconds + time.monotonic() - self._started, 3)
        self.description = replace(self.description, seconds=seconds, **changes)
        with replacing(self.folder / DESCRIPTION_FILE) as draft:
            draft.write_text(json.dumps(self.description.to_dict(), indent=1), encoding="utf-8")
            _sync(draft)


def _lock(folder: Path) -> sqlite3.Connection:
    """SQLite's lock works on every platform and dies with its process. filelock is slow to import."""
    (folder / ".lock").touch()
    lock = sqlite3.connect(folder / ".lock", timeout=1, isolation_level=None)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":  # any other error is from a file system that has no locks
            lock.close()
            raise InputError(
                f"The run {folder.name} is still going in another process. Wait for it, or stop it and then resume."
            ) from error
    return lock


def _sync(path: Path) -> None:
    """So that a power cut loses no more than a crash does."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _line(result: CaseResult) -> bytes:
    return _encode(result.to_dict()).encode() + b"\n"


def _parsed(line: bytes) -> CaseResult | None:
    try:
        return CaseResult.from_dict(json.loads(line.decode())) if line.endswith(b"\n") else None
    except (ValueError, KeyError, TypeError):
        return None
