"""A saved run: `run.json` says how it was made, and `results.jsonl` grows as its results arrive."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from offeval import __version__
from offeval.cases import Suite
from offeval.errors import SetupError
from offeval.results import CaseResult, Outcome
from offeval.settings import Settings
from offeval.store.files import RUNS_FOLDER, replacing, sha256_of

FORMAT = 1


class SavedRun:
    def __init__(self, suites: Sequence[Suite], settings: Settings) -> None:
        started = datetime.now(UTC)
        self.id = f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self.folder = RUNS_FOLDER / self.id
        self._results = self.folder / "results.jsonl"
        self._record: dict[str, Any] = {
            "format": FORMAT,
            "id": self.id,
            "status": "unfinished",
            "started": started.isoformat(timespec="seconds"),
            "offeval": __version__,
            "inputs": [_describe_file(suite.source) | {"cases": suite.size} for suite in suites],
            "responses": _describe_file(settings.responses) if settings.responses else None,
            "settings": _describe_settings(settings),
        }
        try:
            self.folder.mkdir(parents=True)
            (RUNS_FOLDER / ".gitignore").write_text("*\n", encoding="utf-8")  # runs hold the user's data
        except OSError as error:
            raise SetupError(
                f"{RUNS_FOLDER.absolute()}: the run cannot be saved there ({error.strerror}). Run offeval from a "
                "folder that you can write to."
            ) from error
        self._results.touch()
        self._save_record()

    def append(self, results: Sequence[CaseResult]) -> None:
        with self._results.open("ab") as file:
            file.write(b"".join(map(_line, results)))

    def finish(self, outcome: Outcome) -> None:
        if outcome.amendments:
            self._amend(outcome.amendments)
        summary = outcome.summary
        self._record |= {
            "status": "finished",
            "seconds": round(outcome.seconds, 3),
            "models": [asdict(model) for model in outcome.models],
            "prompt_versions": dict(outcome.prompt_versions),
            "summary": summary.to_dict() | {"by_type": {name: t.to_dict() for name, t in summary.by_type.items()}},
        }
        self._save_record()

    def _amend(self, amendments: Mapping[int, CaseResult]) -> None:
        with replacing(self._results) as draft, draft.open("wb") as new, self._results.open("rb") as old:
            new.writelines(_line(amendments[n]) if n in amendments else line for n, line in enumerate(old))

    def _save_record(self) -> None:
        with replacing(self.folder / "run.json") as draft:
            draft.write_text(json.dumps(self._record, indent=1), encoding="utf-8")


def _line(result: CaseResult) -> bytes:
    return json.dumps(result.to_dict(), default=str).encode() + b"\n"


def _describe_file(source: str) -> dict[str, Any]:
    return {"source": source, "sha256": sha256_of(Path(source)) if Path(source).is_file() else None}


def _describe_settings(settings: Settings) -> dict[str, Any]:
    described = asdict(settings)
    # A command line or a redaction pattern may spell out a secret.
    return described | {"command": bool(settings.command), "redaction": None, "code_folder": None}
