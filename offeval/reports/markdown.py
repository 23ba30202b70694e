"""Markdown for a pull request. Users' text is always in code spans, where it cannot link, embed or mention anyone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from offeval.core.files import replacing
from offeval.core.results import CaseResult, Summary
from offeval.core.statistics import CONFIDENCE, wilson_interval
from offeval.history.runs import Record, Run, leaf_checks
from offeval.reports.terminal import one_line, percent, plural, shortened, tally_text

# These keep the file within the 65,536 characters of a GitHub comment.
MAX_CASES = 15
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
    for record in run.records():
        summary.count(CaseResult.from_dict(record))
        suites.add(record["suite"])
        if record["status"] in shown and len(shown[record["status"]]) < MAX_CASES:
            shown[record["status"]].append(record)
    low, high = wilson_interval(summary.passed, summary.total)
    yield f"## offeval: {tally_text(summary)}"
    yield (
        f"Pass rate **{percent(summary.passed, summary.total)}** of {plural(summary.total, 'case')} "
        f"({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})."
    )
    yield from gate
    rows = [["Check", "Passed", "Failed", "Errors", "Mean score"]]
    for name, tally in summary.by_type.items():
        mean = "" if tally.mean_score is None else f"{tally.mean_score:.2f}"
        kind = code(name).replace("|", "\\|")
        rows.append([kind, *(f"{count:,}" for count in (tally.passed, tally.failed, tally.errors)), mean])
    yield table(rows)
    for title, status, count in (("Errors", "error", summary.errors), ("Failures", "fail", summary.failed)):
        if count:
            yield f"### {title} ({count:,})"
            yield "\n".join(_case_item(record, with_suite=len(suites) > 1) for record in shown[status])
            yield left_out(count)
    label = f", labelled {code(run.label)}" if run.label else ""
    used = run.description.models if run.description else ()
    models = "".join(f" {each.role.capitalize()}: {code(each.name)}." for each in used)
    yield f"Run {code(run.name)}{label}.{models}"


def _case_item(record: Record, *, with_suite: bool) -> str:
    references = dict.fromkeys(filter(None, (check["reference"] for check in leaf_checks(record["checks"]))))
    texts = {
        "question": record["question"],
        "reference": " / ".join(references) or None,
        "response": record["response"],
        "reason": record["reason"],
    }
    name = f"{record['suite']} / {record['id']}" if with_suite else record["id"]
    return f"- {code(name)}" + "".join(f"\n  - {key}: {code(text)}" for key, text in texts.items() if text is not None)


def left_out(count: int) -> str:
    return f"{count - MAX_CASES:,} more are not shown." if count > MAX_CASES else ""


def table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))
