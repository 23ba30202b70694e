"""The page of a calibration."""

from collections import Counter
from pathlib import Path

from offeval.calibrate.results import CalibratedCheck, Calibration, Disagreement
from offeval.reports.pages.rendering import write_page
from offeval.reports.pages.rows import PageRow, add_keys, score_or_dash, shown, written
from offeval.reports.wording import printable

_TONES = {"false pass": "bad", "false fail": "accent", "error": "warn"}


def write_calibration_page(path: Path, calibration: Calibration) -> None:
    checks = sorted(calibration.checks, key=lambda check: check != calibration.recommended)
    rows = [_row(check, case) for check in checks for case in check.disagreements]
    add_keys(rows, "check")
    counts = Counter(row["state"] for row in rows)
    states = [(state, counts[state]) for state in _TONES]
    chosen = [check.chosen.agreement.counts for check in checks]
    mistakes = sum(each.wrong_passed + each.right_failed + each.errors for each in chosen)
    write_page(
        path,
        Path(__file__).with_name("page.html"),
        calibration=calibration,
        checks=checks,
        rows=rows,
        states=states,
        mistakes=mistakes,
    )


def _row(check: CalibratedCheck, case: Disagreement) -> PageRow:
    state = "error" if case.status == "error" else f"false {case.status}"
    score = score_or_dash(case.score, check.threshold)
    result: PageRow = {
        "type": check.name,
        "status": case.status,
        "facts": "" if case.score is None else f"score {score} · threshold {check.threshold:g}",
        "reason": shown(case.reason),
        "findings": [],
        "votes": [],
        "checks": [],
    }
    references = [] if case.reference is None else [written(case.reference)]
    return {
        "id": shown(case.id),
        "state": state,
        "tone": _TONES[state],
        "score": score,
        "order": case.score,
        "why": check.name,
        "question": shown(case.question),
        "answer": {"response": written(case.response), "references": references, "checks": [result]},
        "facts": [("Your label", "right" if case.label else "wrong"), ("Place", printable(case.place))],
        "folds": [],
        "facets": {"state": [state], "check": [check.name]},
    }
