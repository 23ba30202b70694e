"""Markdown for a pull request. Users' text is always in code spans, where it cannot link, embed or mention anyone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from offeval.core.files import replacing
from offeval.core.results import CaseResult, Summary
from offeval.core.statistics import CONFIDENCE, interval_over_cases
from offeval.history.runs import Record, Run, leaf_checks
from offeval.reports.wording import (
    attempt_name,
    corrected_text,
    correction_text,
    first_of_each_case,
    one_line,
    pass_rate_rows,
    percent,
    repeats_sentence,
    shortened,
    size_text,
    tally_text,
    usage_rows,
)

# These keep the file within the 65,536 characters of a GitHub comment.
MAX_CASES = 15
_MAX_PASS_RATES = 40
_MAX_CHARACTERS = 200


def write_markdown(path: Path, run: Run, gate: Iterable[str] = ()) -> None:
    """`gate` holds the blocks that say how it did against a baseline."""
    write_blocks(path, _run_blocks(run, gate))


def code(text: str, limit: int = _MAX_CHARACTERS) -> str:
    text = shortened(one_line(text), limit)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}" if text else "(empty)"


def write_blocks(path: Path, blocks: Iterable[str]) -> None:
    with replacing(path) as draft:
        draft.write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8", newline="\n")


def _run_blocks(run: Run, gate: Iterable[str]) -> Iterator[str]:
    summary, suites = Summary(), set()
    shown: dict[str, list[Record]] = {"error": [], "fail": []}
    is_first = first_of_each_case()
    for record in run.records():
        summary.count(CaseResult.from_dict(record))
        suites.add(record["suite"])
        has_room = record["status"] in shown and len(shown[record["status"]]) < MAX_CASES
        if has_room and is_first(record["suite"], record["id"], record["status"], record.get("repeat")):
            shown[record["status"]].append(record)
    low, high = interval_over_cases(summary.passed, summary.total, summary.case_count)
    yield f"## offeval: {tally_text(summary)}"
    yield (
        f"Pass rate **{percent(summary.passed, summary.total)}** of {size_text(summary)} "
        f"({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})."
    )
    if summary.corrected:
        yield f"This includes {corrected_text(summary.corrected)}."
    yield from gate
    rows = [["Check", "Passed", "Failed", "Errors", "Mean score"]]
    for name, tally in summary.by_type.items():
        mean = "" if tally.mean_score is None else f"{tally.mean_score:.2f}"
        kind = code(name).replace("|", "\\|")
        rows.append([kind, *(f"{count:,}" for count in (tally.passed, tally.failed, tally.errors)), mean])
    yield table(rows)
    yield "\n".join(f"- {name.capitalize()}: {text}" for name, text in usage_rows(summary))
    yield from _repeat_blocks(summary)
    for title, status, count in (("Errors", "error", summary.errors), ("Failures", "fail", summary.failed)):
        if count:
            yield f"### {title} ({count:,})"
            yield "\n".join(_case_item(record, with_suite=len(suites) > 1) for record in shown[status])
            yield left_out(count, len(shown[status]))
    label = f", labelled {code(run.label)}" if run.label else ""
    used = run.description.models if run.description else ()
    models = "".join(f" {each.role.capitalize()}: {code(each.name)}." for each in used)
    yield f"Run {code(run.name)}{label}.{models}"


def _repeat_blocks(summary: Summary) -> Iterator[str]:
    if cases := summary.repeats.cases:
        yield "### Pass rates"
        yield repeats_sentence(summary)
        heading, *rows = pass_rate_rows(summary, _MAX_PASS_RATES)
        yield table([heading, *([code(name).replace("|", "\\|"), *cells] for name, *cells in rows)])
        yield left_out(len(cases), len(rows))


def _case_item(record: Record, *, with_suite: bool) -> str:
    references = dict.fromkeys(filter(None, (check["reference"] for check in leaf_checks(record["checks"]))))
    texts = {
        "question": record["question"],
        "reference": " / ".join(references) or None,
        "response": record["response"],
        "correction": correction_text(CaseResult.from_dict(record)) if "correction" in record else None,
        "reason": record["reason"],
    }
    name = attempt_name(f"{record['suite']} / {record['id']}" if with_suite else record["id"], record.get("repeat"))
    return f"- {code(name)}" + "".join(f"\n  - {key}: {code(text)}" for key, text in texts.items() if text is not None)


def left_out(count: int, shown: int = MAX_CASES) -> str:
    return f"{count - shown:,} more are not shown." if count > shown else ""


def table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))
