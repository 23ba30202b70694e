"""The words and figures that every report shares, and users' text made safe to show."""

import re
from collections.abc import Callable, Iterator

from offeval.core.results import CaseResult, CaseTally, Summary, Tally
from offeval.core.usage import Distribution

_MAX_CHARACTERS = 600
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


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


def correction_text(result: CaseResult) -> str:
    assert result.correction is not None
    was, note = result.correction["was"], result.correction["note"]
    change = f"Corrected from {was} to {result.status}."
    if was == result.status:
        change = "The models' verdict is corrected to pass, but a rule still fails."
    return f"{change} Note: {note}" if note else change


def corrected_text(count: int) -> str:
    return f"{plural(count, 'verdict')} corrected by `offeval correct`" if count else ""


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
