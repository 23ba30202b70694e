"""The page of a calibration."""

from collections import Counter
from pathlib import Path

from offeval.calibrate.results import Calibration, Disagreement, Measure
from offeval.reports.pages.rendering import write_page
from offeval.reports.pages.rows import Row, score_or_dash, shown
from offeval.reports.terminal import printable

_TONES = {"false pass": "bad", "false fail": "accent", "error": "warn"}


def write_calibration_page(path: Path, calibration: Calibration) -> None:
    measures = sorted(calibration.measures, key=lambda measure: measure != calibration.recommended)
    cases = [(measure, case) for measure in measures for case in measure.disagreements]
    rows = [_row(key, measure, case) for key, (measure, case) in enumerate(cases)]
    counts = Counter(row["state"] for row in rows)
    states = [(state, counts[state]) for state in _TONES]
    chosen = [measure.chosen.agreement.counts for measure in measures]
    mistakes = sum(each.wrong_passed + each.right_failed + each.errors for each in chosen)
    write_page(
        path,
        "calibration.html",
        calibration=calibration,
        measures=measures,
        rows=rows,
        states=states,
        mistakes=mistakes,
    )


def _row(key: int, measure: Measure, case: Disagreement) -> Row:
    state = "error" if case.status == "error" else f"false {case.status}"
    score = score_or_dash(case.score, measure.threshold)
    check: Row = {
        "type": measure.name,
        "status": case.status,
        "facts": "" if case.score is None else f"score {score} · threshold {measure.threshold:g}",
        "reason": shown(case.reason),
        "votes": [],
        "checks": [],
    }
    references = [] if case.reference is None else [shown(case.reference)]
    return {
        "key": key,
        "id": shown(case.id),
        "state": state,
        "tone": _TONES[state],
        "score": score,
        "order": case.score,
        "why": measure.name,
        "question": shown(case.question),
        "answer": {"response": shown(case.response), "references": references, "checks": [check]},
        "facts": [("Your label", "right" if case.label else "wrong"), ("Place", printable(case.place))],
        "facets": {"state": [state], "measure": [measure.name]},
    }
