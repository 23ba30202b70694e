"""A judge that is near chance at a kind of question must not decide it. An exam finds that out, once for each model."""

import contextlib
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from offeval.checks.base import Task
from offeval.core.cases import Case, Message
from offeval.core.expectations import (
    Adherence,
    ContextAdherence,
    Correctness,
    InstructionAdherence,
    PanelQuestion,
    Rubric,
)
from offeval.core.files import models_folder, replacing
from offeval.core.results import CheckResult
from offeval.judges import exam as marks
from offeval.judges.base import Judge
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.models.catalog import defaults_for, entry_for_gguf
from offeval.models.selection import Models

CASES = 16
PASS_MARK = 13
"""Guessing reaches this once in a hundred times."""

Check = Callable[[Judge, list[Task[Any]]], Sequence[CheckResult]]


def disqualification(judge: Judge, check_type: str, check: Check, models: Models) -> str | None:
    """Why this judge may not decide this kind of question, if it may not. A hosted judge sits no exam."""
    paper = f"{check_type}/{PROMPT_VERSIONS[check_type]}"
    mark = _mark(judge, check_type, paper, check, models)
    if mark >= PASS_MARK:
        return None
    better = (entry.name for entry in defaults_for("judge") if entry.marks.get(paper, PASS_MARK) >= PASS_MARK)
    others = [name for name in better if name != judge.model.name]
    # The last is the smallest download that would do.
    advice = f"Run `offeval models pull {others[-1]}` and choose it with --judge" if others else "Choose another judge"
    return (
        f"{judge.model.name} cannot judge {check_type}: it got {mark} of {CASES} easy cases right in its exam. {advice}, or "
        "accept its verdicts with --trust-judge."
    )


def _mark(judge: Judge, check_type: str, paper: str, check: Check, models: Models) -> int:
    checksum = judge.model.use.sha256
    if models.settings.trust_judge or checksum is None:
        return CASES
    mark = marks.recall(checksum, paper)
    if mark is None:
        models.notice(f"{judge.model.name} is sitting its {check_type} exam of {CASES} cases. This happens once.")
        mark = sit(judge, check_type, check)
        marks.remember(checksum, paper, mark)
    return mark


def sit(judge: Judge, check_type: str, check: Check) -> int:
    """How many of the cases `check` gets right."""
    questions = [(row, answer) for row in _papers()[check_type] for answer in ("right", "wrong")]
    results = check(judge, [_task(check_type, row, row[answer]) for row, answer in questions])
    expected = ("pass" if answer == "right" else "fail" for _, answer in questions)
    return sum(result.status == status for result, status in zip(results, expected, strict=True))


@cache
def _papers() -> dict[str, list[dict[str, str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _task(check_type: str, row: dict[str, str], response: str) -> Task[PanelQuestion]:
    given = row.get("given", "")
    kinds: list[PanelQuestion] = [
        Adherence(references=(given,)),
        Rubric(rubric=given, threshold=0.5),
        Correctness(),
        ContextAdherence(context=(given,)),
        InstructionAdherence(),
    ]
    expectation = next(kind for kind in kinds if kind.type == check_type)
    system = [Message("system", given)] if isinstance(expectation, InstructionAdherence) else []
    case = Case("exam", "exam", "exam", (expectation,), (*system, Message("user", row["question"])), response)
    return Task(case, expectation)


FORMAT = 1
# For a models folder that cannot be written: the exam is then sat once in each process.
_this_process: dict[Path, int] = {}


def recall(checksum: str, paper: str) -> int | None:
    if (entry := entry_for_gguf(checksum)) and paper in entry.marks:
        return entry.marks[paper]
    try:
        return int(_path(checksum, paper).read_bytes())
    except (OSError, ValueError):
        return _this_process.get(_path(checksum, paper))


def remember(checksum: str, paper: str, mark: int) -> None:
    _this_process[_path(checksum, paper)] = mark
    with contextlib.suppress(OSError), replacing(_path(checksum, paper)) as draft:
        draft.write_bytes(b"%d\n" % mark)


def _path(checksum: str, paper: str) -> Path:
    return models_folder() / f".marks-{FORMAT}" / checksum / paper
