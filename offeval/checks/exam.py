"""A judge that is near chance at a kind of question must not decide it. An exam finds that out, once for each model."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from offeval.cases import Case, Message
from offeval.checks.task import Task
from offeval.checks.versions import PROMPT_VERSIONS
from offeval.expectations import Adherence, ContextAdherence, Correctness, InstructionAdherence, PanelQuestion, Rubric
from offeval.judging.judges import Judge
from offeval.results import CheckResult
from offeval.store import marks
from offeval.store.catalog import defaults_for
from offeval.toolkit.toolkit import Toolkit

CASES = 16
PASS_MARK = 13
"""Guessing reaches this once in a hundred times."""

Check = Callable[[Judge, list[Task[Any]]], Sequence[CheckResult]]


def disqualification(judge: Judge, topic: str, check: Check, toolkit: Toolkit) -> str | None:
    """Why this judge may not decide this kind of question, if it may not. A hosted judge sits no exam."""
    paper = f"{topic}/{PROMPT_VERSIONS[topic]}"
    mark = _mark(judge, topic, paper, check, toolkit)
    if mark >= PASS_MARK:
        return None
    better = (entry.name for entry in defaults_for("judge") if entry.marks.get(paper, PASS_MARK) >= PASS_MARK)
    others = [name for name in better if name != judge.model.name]
    # The last is the smallest download that would do.
    advice = f"Run `offeval models pull {others[-1]}` and choose it with --judge" if others else "Choose another judge"
    return (
        f"{judge.model.name} cannot judge {topic}: it got {mark} of {CASES} easy cases right in its exam. {advice}, or "
        "accept its verdicts with --trust-judge."
    )


def _mark(judge: Judge, topic: str, paper: str, check: Check, toolkit: Toolkit) -> int:
    checksum = judge.model.use.sha256
    if toolkit.settings.trust_judge or checksum is None:
        return CASES
    mark = marks.recall(checksum, paper)
    if mark is None:
        toolkit.notice(f"{judge.model.name} is sitting its {topic} exam of {CASES} cases. This happens once.")
        mark = sit(judge, topic, check)
        marks.remember(checksum, paper, mark)
    return mark


def sit(judge: Judge, topic: str, check: Check) -> int:
    """How many of the cases `check` gets right."""
    questions = [(row, answer) for row in _papers()[topic] for answer in ("right", "wrong")]
    results = check(judge, [_task(topic, row, row[answer]) for row, answer in questions])
    expected = ("pass" if answer == "right" else "fail" for _, answer in questions)
    return sum(result.status == status for result, status in zip(results, expected, strict=True))


@cache
def _papers() -> dict[str, list[dict[str, str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _task(topic: str, row: dict[str, str], response: str) -> Task[PanelQuestion]:
    given = row.get("given", "")
    kinds: list[PanelQuestion] = [
        Adherence(references=(given,)),
        Rubric(rubric=given, threshold=0.5),
        Correctness(),
        ContextAdherence(context=(given,)),
        InstructionAdherence(),
    ]
    expectation = next(kind for kind in kinds if kind.type == topic)
    system = [Message("system", given)] if isinstance(expectation, InstructionAdherence) else []
    case = Case("exam", "exam", "exam", (expectation,), (*system, Message("user", row["question"])), response)
    return Task(case, expectation)
