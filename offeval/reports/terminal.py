"""Results and summaries as lines of text. Users' text stays text: it cannot style the terminal or pose as a result."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from typer import style

from offeval.core.results import CaseResult, CheckResult, ModelUse, Outcome, Status, Tally
from offeval.reports.wording import (
    attempt_name,
    corrected_text,
    correction_text,
    first_of_each_case,
    one_line,
    pass_rate_rows,
    printable,
    repeats_sentence,
    score_text,
    shortened,
    tally_text,
    totals_text,
    usage_rows,
)

MAX_LISTED = 200
"""Of failures, and of errors."""
_MAX_STEADY_CASES = 20
_LABEL_WIDTH = 13
_COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}
_STYLE = re.compile(r"\x1b\[\d+m")


def unstyled(text: str) -> str:
    return _STYLE.sub("", text)


def columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table whose first row is its heading. A column with nothing under its heading is left out."""
    cells = [[one_line(cell) for cell in column] for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in cells]
    for number, row in enumerate(zip(*cells, strict=True)):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        yield line if number else style(line, bold=True)


def listing(records: Iterable[Mapping[str, Any]], summary: Tally, *, verbose: bool, several: bool) -> Iterator[str]:
    """Each failure and error, or with `verbose` every case. With `several` suites, each id follows its suite."""
    counts = {"pass": 0, "fail": summary.failed, "error": summary.errors}
    room = {status: min(count, MAX_LISTED) for status, count in counts.items()}
    is_first, hidden = first_of_each_case(), summary.failed + summary.errors
    for record in records:
        status = record["status"]
        if verbose or (room[status] and is_first(record["suite"], record["id"], status, record.get("repeat"))):
            room[status] -= 1
            hidden -= 1
            yield case_block(CaseResult.from_dict(record), verbose=verbose, with_suite=several)
        elif not any(room.values()):
            break
    if not verbose and hidden:
        yield f"{hidden:,} more failures and errors are not shown. --verbose or --output gives them all.\n"


def case_block(result: CaseResult, *, verbose: bool, with_suite: bool = False) -> str:
    name = attempt_name(f"{result.suite} / {result.id}" if with_suite else result.id, result.repeat)
    lines = [f"{_badge(result.status)} {style(one_line(name), bold=True)}"]
    references = dict.fromkeys(check.reference for check in _with_children(result.checks))
    texts = [("question", result.question), *(("reference", text) for text in references)]
    lines += [_field(label, text, whole=verbose) for label, text in texts if text is not None]
    if verbose and result.reasoning:
        lines.append(_field("reasoning", result.reasoning))
    if result.response is not None:
        lines.append(_field("response", result.response, whole=verbose))
    if result.origin and not result.origin.complete:
        lines.append(_field("", "(stopped by the limit on tokens)"))
    if result.correction:
        lines.append(_field("correction", correction_text(result), whole=verbose))
    for check in result.checks:
        lines += check_lines(check, verbose=verbose)
    return "\n".join(lines) + "\n"


def check_lines(check: CheckResult, *, verbose: bool) -> list[str]:
    score = "" if check.score is None else f", score {score_text(check.score, check.threshold)}"
    threshold = "" if check.threshold is None or check.score is None else f" (threshold {check.threshold:g})"
    status = style(check.status, fg=_COLOURS[check.status])
    name, room = f"{one_line(check.type)} ", _LABEL_WIDTH - 2
    label = name.ljust(room) if len(name) <= room else "check".ljust(room) + name
    lines = [f"  {label}{status}{score}{threshold}", _field("reason", check.reason)]
    if verbose:
        lines += map(_fact_line, check.details.get("facts", ()))
        lines += [_field("objection", f'{o["kind"]}: "{o["text"]}"') for o in check.details.get("objections", ())]
        lines += [_field(f"vote: {'yes' if vote.verdict else 'no'}", vote.explanation) for vote in check.votes]
        lines += [line for child in check.checks for line in check_lines(child, verbose=True)]
    return lines


def _fact_line(fact: Mapping[str, Any]) -> str:
    where = f' {"in" if fact["status"] == "stated" else "by"} "{fact["evidence"]}"' if fact["evidence"] else ""
    return _field("key fact" if fact["key"] else "aside", f"{fact['text']}\n{fact['status']}{where}")


def summary_lines(outcome: Outcome, *, verbose: bool = False) -> Iterator[str]:
    summary = outcome.summary
    status: Status = "error" if summary.errors else "fail" if summary.failed else "pass"
    totals = style(tally_text(summary), fg=_COLOURS[status], bold=True)
    yield f"{totals} {totals_text(summary)} in {outcome.seconds:.1f} s"
    usage = dict(usage_rows(summary))
    width = max(map(len, [*summary.by_type, *usage, *(model.role for model in outcome.models)])) + 2
    for name, tally in summary.by_type.items():
        mean = "" if tally.mean_score is None else f", mean score {tally.mean_score:.2f}"
        yield f"  {name:<{width}}{tally_text(tally)}{mean}"
    if summary.corrected:
        yield f"  {corrected_text(summary.corrected)}"
    yield from (f"  {name:<{width}}{text}" for name, text in usage.items())
    yield from model_lines(outcome.models, width)
    if cases := summary.repeats.cases:
        yield f"\n{style(repeats_sentence(summary), bold=True)}"
        unsteady = sum(case.passed < case.total for case in cases)
        limit = len(cases) if verbose else max(_MAX_STEADY_CASES, min(unsteady, MAX_LISTED))
        yield from (f"  {line}" for line in columns(pass_rate_rows(summary, limit)))
        if len(cases) > limit:
            yield f"  and {len(cases) - limit:,} more, which `offeval run --verbose` shows"


def model_lines(models: Iterable[ModelUse], width: int = 15) -> Iterator[str]:
    for model in models:
        where = "cached, not loaded" if model.device == "cache" else model.device
        yield printable(f"  {model.role:<{width}}{model.name} ({where})")


def _badge(status: Status) -> str:
    return style(status.upper(), fg=_COLOURS[status], bold=True)


def _with_children(checks: Iterable[CheckResult]) -> Iterator[CheckResult]:
    for check in checks:
        yield check
        yield from _with_children(check.checks)


def _field(label: str, text: str, *, whole: bool = True) -> str:
    text = text if whole else shortened(text)
    width = max(40, min(120, shutil.get_terminal_size((120, 0)).columns) - _LABEL_WIDTH)
    paragraphs = [line for line in printable(text).split("\n") if line.strip()] or ["(empty)"]
    lines = [part for line in paragraphs for part in (textwrap.wrap(line, width) if len(line) > width else [line])]
    return style(f"  {label:<{_LABEL_WIDTH - 2}}", dim=True) + f"\n{' ' * _LABEL_WIDTH}".join(lines)
