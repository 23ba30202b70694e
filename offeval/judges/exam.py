"""A judge that is near chance at a kind of question must not decide it. An exam finds that out, once for each model.

Marks are kept with the models, by the model's hash, so that they travel with them.
"""

import contextlib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from offeval.core.files import models_folder, replacing
from offeval.core.results import Status
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.models.catalog import defaults_for, entry_for_gguf
from offeval.models.language import LanguageModel
from offeval.models.selection import Models

FORMAT = 1
CASES = 16
PASS_MARK = 13
"""Guessing reaches this once in a hundred times."""

# For a models folder that cannot be written: the exam is then sat once in each process.
_this_process: dict[Path, int] = {}


class ExamCase(NamedTuple):
    system: str
    question: str
    given: str
    """A reference, a rubric or documents."""
    response: str
    status: Status


def exam_cases(check_type: str) -> list[ExamCase]:
    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))[check_type]
    answers: dict[str, Status] = {"right": "pass", "wrong": "fail"}
    return [
        ExamCase(row.get("system", ""), row["question"], row.get("given", ""), row[answer], status)
        for row in rows
        for answer, status in answers.items()
    ]


def disqualification(judge: LanguageModel, check_type: str, sit: Callable[[], int], models: Models) -> str | None:
    """Why this judge may not decide this kind of question, if it may not. A hosted judge sits no exam."""
    checksum = judge.use.sha256
    if models.settings.trust_judge or checksum is None:
        return None
    mark = recall_mark(checksum, check_type)
    if mark is None:
        models.notice(f"{judge.name} is taking its {check_type} exam of {CASES} cases. This happens once.")
        mark = sit()
        _remember_mark(checksum, check_type, mark)
    if mark >= PASS_MARK:
        return None
    exam = exam_name(check_type)
    better = (entry.name for entry in defaults_for("judge") if entry.marks.get(exam, PASS_MARK) >= PASS_MARK)
    others = [name for name in better if name != judge.name]
    # The last is the smallest download that would do.
    advice = f"Run `offeval models pull {others[-1]}` and choose it with --judge" if others else "Choose another judge"
    return (
        f"{judge.name} cannot judge {check_type}: it got {mark} of {CASES} easy cases right in its exam. {advice}, or "
        "accept its verdicts with --trust-judge."
    )


def exam_name(check_type: str) -> str:
    """A mark holds only for the prompts that it was won with."""
    return f"{check_type}/{PROMPT_VERSIONS[check_type]}"


def recall_mark(checksum: str, check_type: str) -> int | None:
    if (entry := entry_for_gguf(checksum)) and exam_name(check_type) in entry.marks:
        return entry.marks[exam_name(check_type)]
    path = _mark_file(checksum, check_type)
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return _this_process.get(path)


def _remember_mark(checksum: str, check_type: str, mark: int) -> None:
    path = _mark_file(checksum, check_type)
    _this_process[path] = mark
    with contextlib.suppress(OSError), replacing(path) as draft:
        draft.write_bytes(b"%d\n" % mark)


def _mark_file(checksum: str, check_type: str) -> Path:
    return models_folder() / f".marks-{FORMAT}" / checksum / exam_name(check_type)
