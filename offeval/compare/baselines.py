"""Baselines: files made to be committed. One line says how the run was scored, and then each case has a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from offeval.compare.baseline_paths import FOLDER, FORMAT_KEY, is_baseline
from offeval.core.choices import MAX_REPEAT
from offeval.core.errors import InputError
from offeval.core.files import is_file, replacing
from offeval.core.results import Status
from offeval.history.scorecards import ModelId, Scorecard, ScoredCase

FORMAT = 2
"""Only a baseline with repeats is written in format 2: a reader of format 1 would excuse a flaky case for anything."""
DEFAULT = "default"
_NAME = re.compile(r"\w[\w.-]{0,99}")


class _Header(BaseModel):
    run: str
    cases: int = Field(gt=0)
    models: tuple[ModelId, ...]
    checks: dict[str, dict[str, list[str]]] = Field(alias="measures")


class _Line(BaseModel):
    suite: str
    id: str
    status: Status
    score: Annotated[float, Field(ge=0, le=1)] | None
    tags: tuple[str, ...] = ()
    question_hash: str = ""
    reference_hash: str = ""
    fingerprint: str | None = None
    passes: int | None = Field(None, ge=0)
    attempts: int = Field(1, ge=1, le=MAX_REPEAT)

    @model_validator(mode="after")
    def _counts_fit_the_status(self) -> Self:
        if self.passes is None and self.attempts == 1:
            return self
        if self.passes is None or self.passes > self.attempts or (self.passes == self.attempts) != self.has_passed:
            raise ValueError("`passes` and `attempts` do not fit the status")
        return self

    @property
    def has_passed(self) -> bool:
        return self.status == "pass"

    def case(self, position: int) -> ScoredCase:
        verdict = self.suite, self.id, self.status, self.score, self.tags
        identified = self.question_hash, self.reference_hash, position, self.fingerprint
        return ScoredCase(*verdict, *identified, self.attempts, 0 if self.has_passed else self.passes or 0)


def path_of(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(f"`{name}` cannot name a baseline. Use up to 100 letters, digits, dots and dashes.")
    return FOLDER / f"{name}.jsonl"


def baseline_files() -> list[Path]:
    return sorted(FOLDER.glob("*.jsonl"))


def locate(name: str) -> Path | None:
    """The file of the baseline that has this name, or that is at this path."""
    if _NAME.fullmatch(name) and is_file(path_of(name)):
        return path_of(name)
    return Path(name) if is_baseline(Path(name)) else None


def find_baseline(name: str | None) -> Path:
    """With no name: the default baseline, or the only one."""
    files = baseline_files()
    if path := locate(name or DEFAULT) or (files[0] if not name and len(files) == 1 else None):
        return path
    others = f"Name one of {', '.join(file.stem for file in files)}, or make" if files else "Make"
    named = f" --name {name}" if name and _NAME.fullmatch(name) else ""
    raise InputError(
        f"{FOLDER}: has no baseline `{name or DEFAULT}`. {others} it with `offeval baseline set{named}` after a run."
    )


def refuse_partial_run(path: Path, card: Scorecard) -> None:
    """The gate would no longer miss the cases that a run of only some had left out of the baseline."""
    description = card.run.description if card.run else None
    is_tagged = bool(description and description.settings["tags"])
    if is_tagged and path == path_of(DEFAULT):
        raise InputError(
            f"{card.title}: ran only the cases that --tags chose. Set the baseline from a run of all of them, or keep "
            "these apart with --name."
        )
    try:
        before = read_baseline(path).cases if is_file(path) else ()
    except InputError:  # setting it again is how a damaged one is mended
        return
    lost = {(each.suite, each.id) for each in before} - {(each.suite, each.id) for each in card.cases}
    lacks_suite = bool({each.suite for each in before} - {each.suite for each in card.cases})
    # A result file does not say whether --tags was given.
    if lost and (is_tagged or (len(card.cases) < len(before) and (lacks_suite or not description))):
        raise InputError(
            f"{path}: would lose {len(lost):,} of its cases, which {card.title} did not run. Set it from a run of all "
            f"of them. If they are gone for good, first run `offeval baseline remove {path.stem}`."
        )


def write_baseline(path: Path, card: Scorecard) -> None:
    header = {
        FORMAT_KEY: FORMAT if card.has_repeats else 1,
        "run": Path(card.name).name,
        "cases": len(card.cases),
        "models": [model._asdict() for model in card.models],
        "measures": card.checks,
    }
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.write(json.dumps(header) + "\n")
        file.writelines(json.dumps(_line(case)) + "\n" for case in card.cases)


def read_baseline(path: Path) -> Scorecard:
    lines = _lines(path)
    number, first = next(lines, (1, None))
    if isinstance(first, dict) and isinstance(version := first.get(FORMAT_KEY), int) and version > FORMAT:
        raise InputError(f"{path}: was written by a newer offeval, in format {version}. Upgrade offeval.")
    cases: list[ScoredCase] = []
    try:
        header = _Header.model_validate(first)
        for number, fields in lines:  # noqa: B007
            cases.append(_Line.model_validate(fields).case(len(cases)))
    except ValidationError as error:
        raise _damaged(f"{path}:{number}: is not a line of a baseline") from error
    if len(cases) != header.cases:
        raise _damaged(f"{path}: holds {len(cases):,} cases, but its first line says {header.cases:,}")
    return Scorecard(path.stem, path, header.models, header.checks, cases)


def _line(case: ScoredCase) -> dict[str, Any]:
    optional = {"tags": case.tags, "question_hash": case.question, "reference_hash": case.reference}
    optional["fingerprint"] = case.fingerprint or ""
    always = {"suite": case.suite, "id": case.id, "status": case.status, "score": case.score}
    if case.attempts > 1:
        always |= {"passes": case.passes, "attempts": case.attempts}
    return always | {key: value for key, value in optional.items() if value}


def _lines(path: Path) -> Iterator[tuple[int, Any]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise _damaged(f"{path}:{number}: is not JSON; a merge conflict, perhaps") from error


def _damaged(what: str) -> InputError:
    return InputError(f"{what}. Restore the file, or make it again with `offeval baseline set`.")
