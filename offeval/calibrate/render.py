"""A calibration as lines of text, for the terminal and the settings file, and as the file that `--output` names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from math import ceil
from pathlib import Path

from typer import style

from offeval.calibrate.advice import decimal, leader, percent
from offeval.calibrate.results import CalibratedCheck, Calibration
from offeval.core.results import CaseResult, CheckResult
from offeval.reports.result_files import write_document
from offeval.reports.terminal import case_block, model_lines
from offeval.reports.wording import printable

_STORED_KEYS = {"checks": "measures", "always_failing": "vetoed"}
_BAR = 24
_SHOWN_OF_EACH_KIND = 2
_HEADINGS = ("Check", "Threshold", "Balanced accuracy", "Wrong passed", "Right failed", "Errors", "As set now")


def calibration_lines(calibration: Calibration, *, verbose: bool) -> Iterator[str]:
    """The verdict comes last, where it stays on the screen."""
    detailed = calibration.checks if verbose else [leader(calibration)]
    for check in detailed:
        yield from _disagreements(check, verbose=verbose)
    for check in detailed:
        yield from _histogram(check)
    yield style(printable(f"{calibration.source}: {_labels(calibration)}"), bold=True)
    yield f"Cross-validated in {calibration.folds} folds, with 95% intervals. An error counts as a disagreement.\n"
    yield from _table([_HEADINGS, *map(_row, calibration.checks)])
    yield ""
    yield from model_lines({model.name: model for each in calibration.checks for model in each.models}.values())
    yield ""
    yield style(calibration.verdict, fg="green" if calibration.recommended else "yellow", bold=True)
    yield from (f"Note: {' '.join(printable(note).split())}" for note in calibration.notes)


def provenance(calibration: Calibration) -> list[str]:
    """How the recommendation was chosen. It quotes no case."""
    check, limit = calibration.recommended, calibration.max_false_pass
    assert check is not None
    aim = "the best balanced accuracy" if limit is None else f"at most {100 * limit:g}% false passes"
    held_out = check.held_out
    lines = [
        f"{check.name} at {check.threshold:g}, chosen for {aim} on {calibration.created[:10]}",
        f"from {calibration.source}: {_labels(calibration)}{', too few to rely on' * calibration.too_few}",
        f"held out: balanced accuracy {decimal(held_out.balanced_accuracy)}",
        f"held out: wrong passed {percent(held_out.false_pass)}, right failed {percent(held_out.false_fail)}",
        f"models: {', '.join(model.name for model in check.models)}",
    ]
    return ["".join(character if character.isprintable() else "?" for character in line) for line in lines]


def _labels(calibration: Calibration) -> str:
    groups = f"{calibration.groups:,} group{'s' * (calibration.groups != 1)}"
    return f"{calibration.right:,} right and {calibration.wrong:,} wrong answers in {groups}"


def _row(check: CalibratedCheck) -> tuple[str, ...]:
    held_out, current = check.held_out, check.current
    return (
        check.name,
        f"{check.threshold:g}{'' if check.reaches_limit else ' (misses the limit)'}",
        decimal(held_out.balanced_accuracy),
        percent(held_out.false_pass),
        percent(held_out.false_fail),
        f"{held_out.counts.errors:,}",
        f"{current.agreement.balanced_accuracy.value:.2f} at {current.threshold:g}",
    )


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _histogram(check: CalibratedCheck) -> Iterator[str]:
    filled = [position for position, each in enumerate(check.histogram) if each.right or each.wrong]
    if not filled:
        return
    tallest = max(max(each.right, each.wrong) for each in check.histogram)
    rows = [("Score", "Right", "Wrong")]
    for each in check.histogram[filled[0] : filled[-1] + 1]:
        span = f"{each.low:.2f}" if each.low == each.high else f"{each.low:.2f}-{each.high:.2f}"
        right, wrong = (f"{'#' * ceil(_BAR * count / tallest)} {count:,}".strip() for count in (each.right, each.wrong))
        rows.append((span, right, wrong))
    yield style(f"Scores by {check.name} (threshold {check.threshold:g})", bold=True)
    yield from _table(rows)
    if check.always_failing:
        yield f"  Would fail at any threshold: {check.always_failing:,}"
    yield ""


def _disagreements(check: CalibratedCheck, *, verbose: bool) -> Iterator[str]:
    counts = check.chosen.agreement.counts
    if not check.disagreements:
        return
    totals = f"{counts.wrong_passed:,} wrong passed, {counts.right_failed:,} right failed, {counts.errors:,} not scored"
    yield style(f"Worst disagreements of {check.name} at {check.threshold:g} ({totals})\n", bold=True)
    shown: Counter[str] = Counter()
    for case in check.disagreements:
        shown[case.status] += 1
        if verbose or shown[case.status] <= _SHOWN_OF_EACH_KIND:
            result = CheckResult(
                check.metric, case.status, case.score, case.reason, None, check.threshold, case.reference
            )
            name = f"{case.id}, labelled {'right' if case.label else 'wrong'} ({case.place})"
            yield case_block(CaseResult(name, "", case.question, case.response, (result,)), verbose=False)


def write_calibration(path: Path, calibration: Calibration) -> None:
    if path.suffix.lower() == ".html":
        from offeval.calibrate.page import write_calibration_page

        write_calibration_page(path, calibration)
        return
    best = calibration.recommended
    recommended = best and {name: getattr(best, name) for name in ("name", "metric", "mode", "threshold")}
    stored = asdict(calibration, dict_factory=lambda items: {_STORED_KEYS.get(key, key): item for key, item in items})
    write_document(path, "calibration", stored | {"recommended": recommended})
