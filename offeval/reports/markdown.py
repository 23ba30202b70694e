"""Markdown for a pull request. Users' text is always in code spans, where it cannot link, embed or mention anyone."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from offeval.compare import render as changes
from offeval.compare.comparison import Comparison
from offeval.compare.gate import Gate
from offeval.compare.pairing import PairedCase
from offeval.core.files import replacing
from offeval.core.results import CaseResult, Summary
from offeval.core.statistics import CONFIDENCE, wilson_interval
from offeval.history.runs import Run
from offeval.history.scorecards import Scorecard, leaf_checks
from offeval.reports.terminal import one_line, percent, plural, shortened, tally_text

# These keep the file within the 65,536 characters of a GitHub comment.
_MAX_CASES = 15
_MAX_CHARACTERS = 200


def write_markdown(path: Path, run: Run, gate: Gate | None = None) -> None:
    _write(path, _run_blocks(run, gate))


def write_comparison_markdown(path: Path, comparison: Comparison) -> None:
    _write(path, _comparison_blocks(comparison))


def code(text: str, limit: int = _MAX_CHARACTERS) -> str:
    text = shortened(one_line(text), limit)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}" if text else "(empty)"


def _write(path: Path, blocks: Iterable[str]) -> None:
    with replacing(path) as draft:
        draft.write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8", newline="\n")


def _run_blocks(run: Run, gate: Gate | None) -> Iterator[str]:
    summary, suites = Summary(), set()
    shown: dict[str, list[Mapping[str, Any]]] = {"error": [], "fail": []}
    for record in run.records():
        summary.count(CaseResult.from_dict(record))
        suites.add(record["suite"])
        if record["status"] in shown and len(shown[record["status"]]) < _MAX_CASES:
            shown[record["status"]].append(record)
    low, high = wilson_interval(summary.passed, summary.total)
    yield f"## offeval: {tally_text(summary)}"
    yield (
        f"Pass rate **{percent(summary.passed, summary.total)}** of {plural(summary.total, 'case')} "
        f"({CONFIDENCE:.0%} interval {low:.1%} to {high:.1%})."
    )
    if gate:
        yield from _gate_blocks(gate)
    rows = [["Check", "Passed", "Failed", "Errors", "Mean score"]]
    for name, tally in summary.by_type.items():
        mean = "" if tally.mean_score is None else f"{tally.mean_score:.2f}"
        kind = code(name).replace("|", "\\|")
        rows.append([kind, *(f"{count:,}" for count in (tally.passed, tally.failed, tally.errors)), mean])
    yield _table(rows)
    for title, status, count in (("Errors", "error", summary.errors), ("Failures", "fail", summary.failed)):
        if count:
            yield f"### {title} ({count:,})"
            yield "\n".join(_case_item(record, with_suite=len(suites) > 1) for record in shown[status])
            yield _left_out(count)
    label = f", labelled {code(run.label)}" if run.label else ""
    models = "".join(f" {each['role'].capitalize()}: {code(each['name'])}." for each in run.about.get("models", ()))
    yield f"Run {code(run.name)}{label}.{models}"


def _gate_blocks(gate: Gate) -> Iterator[str]:
    if gate.refusal:
        yield f"**The baseline could not be used.** {code(gate.refusal, 1000)}"
        return
    yield f"**Baseline {code(gate.baseline.name)}: {changes.gate_verdict(gate)}.** {changes.gate_counts(gate)}"
    yield from _note_blocks(gate.notes)
    yield from _change_blocks("Worse than the baseline", gate.worse, gate.run)


def _comparison_blocks(comparison: Comparison) -> Iterator[str]:
    yield f"## offeval: {comparison.headline}"
    sides = (("Before", comparison.before), ("After", comparison.after))
    yield "\n".join(f"- {side}, {code(card.title)}: {changes.tally_summary(card)}" for side, card in sides)
    yield changes.counts_sentence(comparison)
    yield _table(changes.statistics_table(comparison))
    yield from _note_blocks(comparison.notes)
    for kind, pairs in comparison.groups.items():
        yield from _change_blocks(kind.capitalize(), pairs, comparison.after)


def _change_blocks(title: str, pairs: Sequence[PairedCase], after: Scorecard) -> Iterator[str]:
    if pairs:
        yield f"### {title} ({len(pairs):,})"
        yield "\n".join(
            f"- {code(name)}: {changes.transition(pair)}"
            + (f"\n  - reason: {code(record['reason'])}" if record else "")
            for name, pair, record in changes.listed(pairs, after, _MAX_CASES)
        )
        yield _left_out(len(pairs))


def _note_blocks(notes: Iterable[str]) -> Iterator[str]:
    return (f"> **Note:** {code(note, 1000)}" for note in notes)  # they quote ids and names


def _case_item(record: Mapping[str, Any], *, with_suite: bool) -> str:
    references = dict.fromkeys(filter(None, (check["reference"] for check in leaf_checks(record["checks"]))))
    texts = {
        "question": record["question"],
        "reference": " / ".join(references) or None,
        "response": record["response"],
        "reason": record["reason"],
    }
    name = f"{record['suite']} / {record['id']}" if with_suite else record["id"]
    return f"- {code(name)}" + "".join(f"\n  - {key}: {code(text)}" for key, text in texts.items() if text is not None)


def _left_out(count: int) -> str:
    return f"{count - _MAX_CASES:,} more are not shown." if count > _MAX_CASES else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body))
