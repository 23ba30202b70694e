"""What `run.json` says of a run. Field names are its keys."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from offeval.core.results import ModelUse, Summary
from offeval.core.settings import Settings

FORMAT = 2
"""Only a run with repeats is written in format 2: a reader of format 1 would take each attempt for a case."""
_OPTIONAL = ("repeats", "seconds", "tokens")


@dataclass(frozen=True)
class SourceFile:
    source: str
    sha256: str | None
    """None for standard input, a pipe, or rows from Python."""


@dataclass(frozen=True)
class InputFile(SourceFile):
    cases: int


@dataclass(frozen=True)
class Totals:
    total: int
    passed: int
    failed: int
    errors: int
    pass_rate: float
    mean_score: float | None


@dataclass(frozen=True)
class RepeatTotals:
    cases: int
    """All of the run's. Its other totals count attempts."""
    flaky: int


@dataclass(frozen=True)
class RunTotals(Totals):
    by_type: Mapping[str, Totals]
    repeats: RepeatTotals | None = None
    seconds: Mapping[str, int | float | None] | None = None
    """The response times, as `Distribution.to_dict` gives them."""
    tokens: Mapping[str, Mapping[str, int | float | None]] | None = None

    @classmethod
    def of(cls, summary: Summary) -> Self:
        by_type = {name: Totals(**tally.to_dict()) for name, tally in summary.by_type.items()}
        tokens = {"input": summary.input_tokens.to_dict(), "output": summary.output_tokens.to_dict()}
        return cls(
            **summary.to_dict(),
            by_type=by_type,
            repeats=RepeatTotals(summary.case_count, len(summary.repeats.flaky)) if summary.repeats.cases else None,
            seconds=summary.seconds.to_dict() if summary.seconds.count else None,
            tokens=tokens if summary.input_tokens.count else None,
        )


@dataclass(frozen=True, kw_only=True)
class RunSetup:
    """What a run is made from. Its texts are the user's, so redaction applies to them."""

    label: str | None
    redacted: bool | None
    """Whether any case is. None if that is not known."""
    inputs: tuple[InputFile, ...]
    responses: SourceFile | None
    settings: Mapping[str, Any]
    """As `recorded_settings` gives them, with a key for every setting."""
    prompt_versions: Mapping[str, int]

    @property
    def files(self) -> tuple[SourceFile, ...]:
        return (*self.inputs, self.responses) if self.responses else self.inputs


@dataclass(frozen=True, kw_only=True)
class RunDescription(RunSetup):
    id: str
    status: str
    """`finished` or `unfinished`."""
    started: str
    offeval: str
    """The version that began it."""
    seconds: float = 0.0
    attempts: int = 1
    models: tuple[ModelUse, ...] = ()
    summary: RunTotals | None = None
    """None until it is finished."""

    def to_dict(self) -> dict[str, Any]:
        version = FORMAT if self.settings["repeat"] > 1 else 1
        first = {"format": version} | dict.fromkeys(("id", "status", "started", "offeval"))
        stored: dict[str, Any] = first | asdict(self)
        if self.attempts == 1:
            del stored["attempts"]
        if self.summary is None:
            del stored["summary"]
        else:
            stored["summary"] = {
                key: value for key, value in stored["summary"].items() if value is not None or key not in _OPTIONAL
            }
        return stored


def recorded_settings(settings: Settings) -> dict[str, Any]:
    """As JSON holds them, and without what may spell out a secret: a command line, a pattern or a banned value."""
    shown = asdict(replace(settings, function=None))  # it would copy a method's object
    shown["function"] = True if callable(settings.function) else settings.function
    shown |= {"command": bool(settings.command), "redaction": None, "code_folder": None}
    shown["expectations"] = [given.get("type") for given in settings.expectations]
    recorded: dict[str, Any] = json.loads(json.dumps(shown, default=str))
    return recorded
