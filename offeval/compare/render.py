"""Comparisons and gates in words, for the terminal and for Markdown alike."""

from collections.abc import Iterator, Sequence

from typer import style

from offeval.compare.comparison import RunComparison, records_of
from offeval.compare.gate import Gate
from offeval.compare.pairing import PairedCase
from offeval.core.results import Summary
from offeval.core.statistics import CONFIDENCE, PairedChange
from offeval.history.runs import Record
from offeval.history.scorecards import Scorecard, ScoredCase
from offeval.reports.terminal import columns
from offeval.reports.wording import one_line, percent, plural, share_text, shortened, tally_text

MAX_LISTED = 20
"""Of each kind of change."""
_COLOURS = {"worse": "red", "better": "green", "same": None}


def comparison_lines(comparison: RunComparison, *, verbose: bool) -> Iterator[str]:
    for kind, pairs in comparison.groups.items():
        if pairs:
            yield style(f"{kind.capitalize()} ({len(pairs):,})", bold=True)
            yield from _case_lines(pairs, comparison.after, None if verbose else MAX_LISTED)
            yield ""
    for side, card in (("Before", comparison.before), ("After", comparison.after)):
        yield f"{side:<8}{one_line(card.title)}: {tally_summary(card)}"
    yield f"{counts_sentence(comparison)}\n"
    yield from columns(statistics_table(comparison))
    yield ""
    yield from _note_lines(comparison.notes)
    yield style(comparison.headline, fg=_COLOURS[comparison.verdict], bold=True)


def gate_lines(gate: Gate, summary: Summary, fail_under: float | None, *, verbose: bool) -> Iterator[str]:
    yield ""
    if gate.worse:
        yield style(f"Worse than the baseline ({len(gate.worse):,})", bold=True)
        yield from _case_lines(gate.worse, gate.run, None if verbose else MAX_LISTED)
    yield from _note_lines(gate.notes)
    verdict = f"Baseline {one_line(gate.baseline.name)}: {gate_verdict(gate)}."
    yield f"{style(verdict, fg='green' if gate.held else 'red', bold=True)} {gate_counts(gate)}"
    if gate.held and (code := gate.exit_code(summary, fail_under)):
        cause = "a baseline excuses no error" if code == 2 else f"the pass rate is below --fail-under {fail_under:g}"
        yield style(f"The run still fails: {cause}.", fg="red", bold=True)


def gate_verdict(gate: Gate) -> str:
    return "regression" if not gate.held else "within the allowance" if gate.worse else "no regression"


def gate_counts(gate: Gate) -> str:
    total = plural(len(gate.baseline.cases), "case")
    return (
        f"Against its {total}: {len(gate.worse):,} worse ({gate.allowed:,} allowed), {gate.fixed:,} fixed, "
        f"{gate.known:,} still not passing."
    )


def tally_summary(card: Scorecard) -> str:
    tally = card.tally
    if card.has_repeats:
        flaky = sum(case.is_flaky for case in card.cases)
        counts = f"{tally.passed:,} always passed, {flaky:,} flaky, {tally.total - tally.passed - flaky:,} never passed"
        errors = f", {tally.errors:,} with an error" if tally.errors else ""
        return f"{counts}{errors} (pass rate {share_text(card.pass_rate)})"
    return f"{tally_text(tally)} (pass rate {percent(tally.passed, tally.total)})"


def counts_sentence(comparison: RunComparison) -> str:
    counts = ", ".join(f"{len(pairs):,} {kind}" for kind, pairs in comparison.groups.items())
    return f"{plural(comparison.pass_rate.cases, 'case')} in both: {counts}."


def statistics_table(comparison: RunComparison) -> list[list[str]]:
    rows = [["Statistic", "Cases", "Before", "After", "Change", f"{CONFIDENCE:.0%} interval", "p", "Test"]]
    rate, score = comparison.pass_rate, comparison.score
    rates = [share_text(share) for share in (rate.before, rate.after)]
    rows.append(_statistics_row("pass rate", rate, rates, ".1%"))
    if score:
        rows.append(_statistics_row("mean score", score, [f"{score.before:.3f}", f"{score.after:.3f}"], ".3f"))
    return rows


def transition(pair: PairedCase) -> str:
    before, after = (_state(case) if case else absent for case, absent in zip(pair, ("new", "removed"), strict=True))
    return f"{before} -> {after}"


def listed(
    pairs: Sequence[PairedCase], after: Scorecard, limit: int | None
) -> Iterator[tuple[str, PairedCase, Record | None]]:
    """The first pairs, each with its name and, if it does not pass now, its result."""
    shown = pairs[:limit]
    suites = {case.suite for case in after.cases}
    failing = [pair.after if pair.after and pair.after.status != "pass" else None for pair in shown]
    for pair, record in zip(shown, records_of(after, failing), strict=True):
        yield pair.case.id if suites == {pair.case.suite} else f"{pair.case.suite} / {pair.case.id}", pair, record


def _statistics_row(name: str, moved: PairedChange, means: Sequence[str], form: str) -> list[str]:
    interval = f"{moved.interval[0]:+{form}} to {moved.interval[1]:+{form}}" if moved.interval else "none"
    p_value = "none" if moved.p_value is None else f"{moved.p_value:.3g}"
    return [name, f"{moved.cases:,}", *means, f"{moved.change:+{form}}", interval, p_value, moved.test]


def _state(case: ScoredCase) -> str:
    if case.attempts > 1:
        return f"{case.passes} of {case.attempts} passed" + ", with an error" * (case.status == "error")
    return case.status if case.score is None else f"{case.status} {case.score:.2f}"


def _case_lines(pairs: Sequence[PairedCase], after: Scorecard, limit: int | None) -> Iterator[str]:
    for name, pair, record in listed(pairs, after, limit):
        reason = f"  {style(one_line(shortened(record['reason'], 200)), dim=True)}" if record else ""
        yield f"  {one_line(name)}: {transition(pair)}{reason}"
    if limit and len(pairs) > limit:
        yield f"  and {len(pairs) - limit:,} more, which --verbose shows"


def _note_lines(notes: Sequence[str]) -> Iterator[str]:
    return (f"{style('Note:', fg='yellow', bold=True)} {one_line(note)}" for note in notes)
