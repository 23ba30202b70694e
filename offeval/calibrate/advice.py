"""Recommends a check, and says what the labels can and cannot show."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from statistics import NormalDist

from offeval.calibrate.agreement import FOLDS
from offeval.calibrate.results import Agreement, CalibratedCheck, Calibration, Estimate

FEWEST = 10
"""Of right answers, and of wrong ones. With fewer, nothing is recommended."""
ENOUGH = 50
"""Of each. A balanced accuracy near 0.85 is then known to about 0.07 either way."""
_UNSTEADY = 0.15
_Z = NormalDist().inv_cdf(0.975)


def advise(calibration: Calibration) -> Calibration:
    """The calibration with its recommendation, verdict and notes filled in."""
    best = leader(calibration)
    shortage = _too_few(calibration)
    refusal = _unscored(calibration) or shortage or _unfit(calibration, best)
    notes = [*calibration.notes, *_about_errors(calibration)]
    too_few = shortage is not None or min(calibration.right, calibration.wrong) < ENOUGH
    if refusal:
        return replace(calibration, verdict=refusal, too_few=too_few, notes=(*notes, *_rough(calibration)))
    held_out = best.held_out
    or_errs = " or cannot score" * bool(held_out.counts.errors)
    as_now = ", as it is set now" * (best.threshold == best.current.threshold)
    verdict = (
        f"Use {best.name} at threshold {best.threshold:g}{as_now}. On held-out rows its balanced accuracy is "
        f"{decimal(held_out.balanced_accuracy)}: it passes{or_errs} {percent(held_out.false_pass)} of the wrong "
        f"answers, and fails{or_errs} {percent(held_out.false_fail)} of the right ones."
    )
    notes = [*_rough(calibration), *_about_limit(calibration, best), *_about_choice(calibration, best), *notes]
    return replace(calibration, recommended=best, verdict=verdict, too_few=too_few, notes=tuple(notes))


def does_as_well(in_force: Agreement, held_out: Agreement, limit: float | None) -> bool:
    """Whether the threshold in force should stay, since choosing one from these labels gains nothing on new cases."""
    if limit is not None and in_force.false_pass.value > limit:
        return False
    return in_force.balanced_accuracy.value > max(0.5, held_out.balanced_accuracy.value)


def leader(calibration: Calibration) -> CalibratedCheck:
    """The best on held-out rows, of those that keep to the limit. Of equals, the last: cosine alone misses most."""
    return max(reversed(calibration.checks), key=lambda c: (c.reaches_limit, c.held_out.balanced_accuracy.value))


def decimal(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f}-{estimate.high:.2f})"


def percent(estimate: Estimate) -> str:
    return f"{estimate.value:.1%} ({100 * estimate.low:.1f}-{100 * estimate.high:.1f})"


def _unscored(calibration: Calibration) -> str | None:
    total = calibration.right + calibration.wrong
    if all(check.chosen.agreement.counts.errors == total for check in calibration.checks):
        return "No case could be scored, so nothing can be recommended. The notes give the cause."
    return None


def _too_few(calibration: Calibration) -> str | None:
    if min(calibration.right, calibration.wrong) < FEWEST:
        return (
            f"There are too few labels to recommend a threshold: {calibration.right:,} right and "
            f"{calibration.wrong:,} wrong. It takes at least {FEWEST} of each, and {ENOUGH} for figures to rely on."
        )
    if calibration.groups < FOLDS:
        return (
            f"There are too few questions or groups to recommend a threshold: {calibration.groups}. Rows that share "
            f"one are held out together, so it takes at least {FOLDS}."
        )
    return None


def _unfit(calibration: Calibration, best: CalibratedCheck) -> str | None:
    limit = calibration.max_false_pass
    if limit is None:
        if best.held_out.balanced_accuracy.low > 0.5:
            return None
        return (
            f"No check is shown to agree with these labels better than chance (0.5). The best is {best.name}, with "
            f"a balanced accuracy of {decimal(best.held_out.balanced_accuracy)}. Read the disagreements, and check "
            "the labels and the references."
        )
    if best.reaches_limit:
        return None
    refusal = f"No threshold of any check keeps false passes to {100 * limit:g}% and does better than chance."
    useful = [check for check in calibration.checks if check.chosen.agreement.balanced_accuracy.value > 0.5]
    if not useful:
        return refusal
    nearest = min(useful, key=lambda check: check.chosen.agreement.false_pass.value)
    return (
        f"{refusal} The nearest is {nearest.name} at {nearest.threshold:g}, which passes "
        f"{nearest.chosen.agreement.false_pass.value:.1%} of the wrong answers. Raise the limit, or try another judge."
    )


def _rough(calibration: Calibration) -> Iterator[str]:
    if min(calibration.right, calibration.wrong) < ENOUGH and not _too_few(calibration):
        yield (
            f"{calibration.right:,} right and {calibration.wrong:,} wrong answers are too few labels to rely on: mind "
            f"the intervals, and label at least {ENOUGH} of each."
        )


def _about_limit(calibration: Calibration, best: CalibratedCheck) -> Iterator[str]:
    limit, false_pass = calibration.max_false_pass, best.held_out.false_pass
    if limit is None:
        return
    if best.held_out.balanced_accuracy.low <= 0.5:
        yield "At this limit, the recommended check is not shown to be better than chance."
    if max(false_pass.high, best.chosen.agreement.false_pass.high) <= limit:
        return
    doubt = (
        f"These labels do not show that false passes stay within {100 * limit:g}%. The threshold keeps to it on the "
        f"rows that chose it, but on new ones the rate could be as high as {false_pass.high:.1%}."
    )
    shown = [point for point in best.curve if point.agreement.false_pass.high <= limit]
    if safe := next((point for point in shown if point.agreement.balanced_accuracy.value > 0.5), None):
        yield (
            f"{doubt} At threshold {safe.threshold:g} the whole interval is within the limit, and "
            f"{safe.agreement.false_fail.value:.1%} of the right answers fail."
        )
    elif limit > 0:
        needed = ceil(_Z**2 * (1 - limit) / limit)
        yield f"{doubt} To show it takes at least {needed:,} wrong answers to different questions, with none passing."
    else:
        yield f"{doubt} No number of labels can show a rate of zero."


def _about_choice(calibration: Calibration, best: CalibratedCheck) -> Iterator[str]:
    low = best.held_out.balanced_accuracy.low
    rivals = [each for each in calibration.checks if each is not best and each.reaches_limit]
    if close := [each.name for each in rivals if each.held_out.balanced_accuracy.value >= low]:
        yield f"The lead over {' and '.join(close)} is within the interval, so more labels could change the choice."
    lowest, highest = min(best.fold_thresholds), max(best.fold_thresholds)
    if highest - lowest > _UNSTEADY:
        yield f"The threshold is not steady: the folds chose from {lowest:g} to {highest:g}."


def _about_errors(calibration: Calibration) -> Iterator[str]:
    for check in calibration.checks:
        if errors := check.chosen.agreement.counts.errors:
            unscored = (each for each in check.disagreements if each.status == "error")
            first = next((f" One is {d.place}: " + d.reason.removeprefix(f"{d.place}: ") for d in unscored), "")
            total = calibration.right + calibration.wrong
            yield f"By {check.name}, {errors:,} of {total:,} cases are errors, which count as disagreements.{first}"
