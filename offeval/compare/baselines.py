"""Baselines: files made to be committed. One line says how the run was scored, and then each case has a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from offeval.compare.baseline_paths import FOLDER, FORMAT_KEY, is_baseline
from offeval.core.errors import InputError
from offeval.core.files import is_file, replacing
from offeval.core.results import Status
from offeval.history.scorecards import ModelId, Scorecard, Verdict

FORMAT = 1
DEFAULT = "default"
_NAME = re.compile(r"\w[\w.-]{0,99}")


class _Header(BaseModel):
    run: str
    cases: int = Field(gt=0)
    models: tuple[ModelId, ...]
    measures: dict[str, dict[str, list[str]]]


class _Line(BaseModel):
    suite: str
    id: str
    status: Status
    score: Annotated[float, Field(ge=0, le=1)] | None
    tags: tuple[str, ...] = ()
    question_hash: str = ""
    reference_hash: str = ""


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
    about = card.run.about if card.run else {}
    is_tagged = bool(about and about["settings"].get("tags"))
    if is_tagged and path == path_of(DEFAULT):
        raise InputError(
            f"{card.title}: ran only the cases that --tags chose. Set the baseline from a run of all of them, or keep "
            "these apart with --name."
        )
    try:
        before = read_baseline(path).verdicts if is_file(path) else ()
    except InputError:  # setting it again is how a damaged one is mended
        return
    lost = {(each.suite, each.id) for each in before} - {(each.suite, each.id) for each in card.verdicts}
    lacks_suite = bool({each.suite for each in before} - {each.suite for each in card.verdicts})
    # A result file does not say whether --tags was given.
    if lost and (is_tagged or (len(card.verdicts) < len(before) and (lacks_suite or not about))):
        raise InputError(
            f"{path}: would lose {len(lost):,} of its cases, which {card.title} did not run. Set it from a run of all "
            f"of them. If they are gone for good, first run `offeval baseline remove {path.stem}`."
        )


def write_baseline(path: Path, card: Scorecard) -> None:
    header = {
        FORMAT_KEY: FORMAT,
        "run": Path(card.name).name,
        "cases": len(card.verdicts),
        "models": [scorer._asdict() for scorer in card.scorers],
        "measures": card.measures,
    }
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.write(json.dumps(header) + "\n")
        file.writelines(json.dumps(_line(verdict)) + "\n" for verdict in card.verdicts)


def read_baseline(path: Path) -> Scorecard:
    lines = _lines(path)
    number, first = next(lines, (1, None))
    if isinstance(first, dict) and isinstance(version := first.get(FORMAT_KEY), int) and version > FORMAT:
        raise InputError(f"{path}: was written by a newer offeval, in format {version}. Upgrade offeval.")
    verdicts: list[Verdict] = []
    try:
        header = _Header.model_validate(first)
        for number, fields in lines:  # noqa: B007
            case = _Line.model_validate(fields)
            digests = case.question_hash, case.reference_hash
            verdicts.append(Verdict(case.suite, case.id, case.status, case.score, case.tags, *digests, len(verdicts)))
    except ValidationError as error:
        raise _damaged(f"{path}:{number}: is not a line of a baseline") from error
    if len(verdicts) != header.cases:
        raise _damaged(f"{path}: holds {len(verdicts):,} cases, but its first line says {header.cases:,}")
    return Scorecard(path.stem, path, header.models, header.measures, verdicts)


def _line(verdict: Verdict) -> dict[str, Any]:
    optional = {"tags": verdict.tags, "question_hash": verdict.question, "reference_hash": verdict.reference}
    always = {"suite": verdict.suite, "id": verdict.id, "status": verdict.status, "score": verdict.score}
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
