"""Results and summaries as lines of text. Users' text stays text: it cannot style the terminal or pose as a result."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from typer import style

from offeval.core.results import CaseResult, CaseTally, CheckResult, ModelUse, Outcome, Status, Summary, Tally
from offeval.core.usage import Distribution

MAX_LISTED = 200
"""Of failures, and of errors."""
_MAX_STEADY_CASES = 20
_MAX_CHARACTERS = 600
_LABEL_WIDTH = 13
_COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}
_STYLE = re.compile(r"\x1b\[\d+m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def unstyled(text: str) -> str:
    return _STYLE.sub("", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shortened(text: str, limit: int = _MAX_CHARACTERS) -> str:
    half = limit // 2
    if len(text) <= limit:
        return text
    return f"{text[:half]} [... {len(text) - 2 * half:,} more characters ...] {text[-half:]}"


def percent(passed: int, total: int) -> str:
    """Rounded down, so that one failure in thousands never reads as 100%."""
    return f"{1000 * passed // max(total, 1) / 10:g}%"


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


def first_of_each_case() -> Callable[[str, str, str, int | None], bool]:
    """Gives a test that lets through a case's first attempt of each status, so that one case cannot fill a list."""
    seen: set[tuple[str, str, str]] = set()

    def is_first(suite: str, case_id: str, status: str, repeat: int | None) -> bool:
        if repeat is None:
            return True
        is_new = (suite, case_id, status) not in seen
        seen.add((suite, case_id, status))
        return is_new

    return is_first


def attempt_name(name: str, repeat: int | None) -> str:
    return f"{name} (attempt {repeat})" if repeat else name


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


def correction_text(result: CaseResult) -> str:
    assert result.correction is not None
    was, note = result.correction["was"], result.correction["note"]
    change = f"Corrected from {was} to {result.status}."
    if was == result.status:
        change = "The models' verdict is corrected to pass, but a rule still fails."
    return f"{change} Note: {note}" if note else change


def corrected_text(count: int) -> str:
    return f"{plural(count, 'verdict')} corrected by `offeval correct`" if count else ""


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


def totals_text(summary: Summary) -> str:
    return f"of {size_text(summary)} (pass rate {percent(summary.passed, summary.total)})"


def size_text(summary: Summary) -> str:
    attempts = f"{plural(summary.total, 'attempt')} at " if summary.repeats.cases else ""
    return attempts + plural(summary.case_count, "case")


def usage_rows(summary: Summary) -> Iterator[tuple[str, str]]:
    def percentiles(values: Distribution, shown: Callable[[float], str]) -> str:
        return f"median {shown(values.median or 0)}, p95 {shown(values.p95 or 0)}"

    if summary.seconds.count:
        yield "response time", percentiles(summary.seconds, _duration)
    for name, tokens in (("input tokens", summary.input_tokens), ("output tokens", summary.output_tokens)):
        if tokens.count:
            counted = f" {plural(tokens.count, 'response')} that gave a count" * (tokens.count < summary.seconds.count)
            yield name, f"{percentiles(tokens, '{:,.0f}'.format)}, {tokens.total:,.0f} in all{counted}"


def _duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def repeats_sentence(summary: Summary) -> str:
    cases = summary.repeats.cases
    flaky, never = len(summary.repeats.flaky), sum(not case.passed for case in cases)
    counts = f"{len(cases) - flaky - never:,} always passed, {flaky:,} flaky, {never:,} never passed"
    return f"{plural(len(cases), 'case')} asked {plural(max(case.total for case in cases), 'time')}: {counts}."


def pass_rate_rows(summary: Summary, limit: int) -> list[list[str]]:
    """With a heading. The flaky cases come first, and those that always passed come last."""
    cases = summary.repeats.cases
    with_suite = len({case.suite for case in cases}) > 1
    rows = [["Case", "Passed", "Pass rate", "Verdict"]]
    for case in sorted(cases, key=lambda case: (not case.flaky, case.pass_rate))[:limit]:
        verdict = "flaky" if case.flaky else "always passed" if case.passed else "never passed"
        errors = f", {plural(case.errors, 'error')}" if case.errors else ""
        name = shortened(f"{case.suite} / {case.id}" if with_suite else case.id, 80)
        rows.append([name, f"{case.passed} of {case.total}", percent(case.passed, case.total), verdict + errors])
    return rows


def attempts_sentence(case: CaseTally) -> str:
    return f"{'Flaky: passed' if case.flaky else 'Passed'} {case.passed} of {plural(case.total, 'attempt')}."


def share_text(share: float) -> str:
    """As `percent` gives it, for a share that is no ratio of two counts, such as the mean of the cases' rates."""
    return percent(round(share * 10**12), 10**12)


def model_lines(models: Iterable[ModelUse], width: int = 15) -> Iterator[str]:
    for model in models:
        where = "cached, not loaded" if model.device == "cache" else model.device
        yield printable(f"  {model.role:<{width}}{model.name} ({where})")


def tally_text(tally: Tally) -> str:
    return f"{tally.passed:,} passed, {tally.failed:,} failed, {plural(tally.errors, 'error')}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def score_text(score: float, threshold: float | None) -> str:
    """Two decimals, or more where rounding would carry the score across its threshold."""
    for decimals in range(2, 7):
        if threshold is None or (round(score, decimals) >= threshold) == (score >= threshold - 1e-9):
            break
    return f"{score:.{decimals}f}"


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
