"""Records and removes corrections, and says what was done."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from offeval.core.errors import InputError, excerpt
from offeval.core.pseudonyms import identity, same_name
from offeval.corrections.applying import models_verdict, standing_rules
from offeval.corrections.marks import Mark, read_marks
from offeval.corrections.store import Correction, Corrections, Verdict, correction_for
from offeval.history.runs import Record, Run, open_run

SHORT_FINGERPRINT = 8
"""So much of one names a result or a correction."""
_MAX_LISTED = 10
_NOT_SCORED = "could not be scored, and an error cannot be corrected. Fix its cause, and run it again."
_NO_FINGERPRINT = "was scored by offeval 0.3 or earlier, which did not record all that it expects. Run it again."


def find_result(run: Run, name: str, suite: str | None, verdict: Verdict | None) -> Record:
    """`name` is a case's id, or the start of a result's fingerprint. `verdict` tells a case's several results apart."""
    wanted = identity(name)
    records = (each for each in run.records() if suite is None or same_name(each["suite"], suite))
    found = [each for each in records if identity(each["id"]) == wanted or _begins(each.get("fingerprint"), name)]
    found = [each for each in found if identity(each["id"]) == wanted] or found
    if not found:
        where = f" in the suite `{suite}`" if suite else ""
        raise InputError(f"{run.name}: has no case `{name}`{where}. `offeval report {run.name}` shows its cases.")
    suites = list(dict.fromkeys(each["suite"] for each in found))
    if len(suites) > 1 and len({each.get("fingerprint") for each in found}) > 1:
        listed = ", ".join(suites[:_MAX_LISTED])
        raise InputError(f"{run.name}: has a case `{name}` in {len(suites):,} suites ({listed}). Name one by --suite.")
    found = [each for each in found if each["status"] != "error"] or found
    found = [each for each in found if each["status"] != verdict] or found
    distinct = list({each.get("fingerprint"): each for each in found}.values())
    if fault := _fault(distinct[0].get("fingerprint"), distinct[0]["status"] if verdict else None):
        raise InputError(f"{run.name}: the case `{name}` {fault}")
    if len(distinct) > 1:
        choices = [(each["fingerprint"], f"{each['status']}: {excerpt(each['response'] or '')}") for each in distinct]
        raise InputError(_ambiguous(f"{run.name}: has {len(distinct):,} different results for `{name}`.", choices))
    return distinct[0]


def find_correction(corrections: Corrections, name: str, suite: str | None) -> Correction:
    """`name` is the id that it was made under, or the start of its fingerprint."""
    own = [each for each in corrections if suite is None or same_name(each.suite, suite)]
    found = [each for each in own if same_name(each.id, name)] or [e for e in own if _begins(e.fingerprint, name)]
    if not found:
        raise InputError(f"There is no correction of `{name}`. `offeval correct --list` shows them all.")
    if len(found) > 1:
        choices = [(each.fingerprint, f"{each.status}, in {each.suite}") for each in found]
        raise InputError(_ambiguous(f"There are {len(found):,} corrections of `{name}`.", choices))
    return found[0]


def record_verdict(corrections: Corrections, record: Record, verdict: Verdict, note: str | None) -> list[str]:
    """It is kept even if the models agree, since other models or thresholds may not."""
    earlier = correction_for(record, corrections)
    if note is None and earlier and earlier.status == verdict:
        note = earlier.note
    corrections.put(Correction(record["fingerprint"], verdict, record["suite"], record["id"], note or None))
    return [_recorded(record["id"], verdict, models_verdict(record)), *_rule_warning(record, verdict)]


class Review:
    """The marks of a page, with the results that they are about if their run is here. It may have been made in CI."""

    def __init__(self, path: Path) -> None:
        name, self.marks = read_marks(path)
        self.run: Run | None = None
        self._records: dict[str, Record] = {}
        wanted = {mark.fingerprint for mark in self.marks if mark.fingerprint}
        with suppress(InputError, OSError):
            run = open_run(name or "", unfinished=True)
            scored = (each for each in run.records() if each["status"] != "error")
            self._records = {each["fingerprint"]: each for each in scored if each.get("fingerprint") in wanted}
            self.run = run

    def record(self, corrections: Corrections) -> tuple[list[str], int]:
        """What was done, and how many marks could not be recorded."""
        lines, counts = [], Counter[str]()
        usable = [mark for mark in self.marks if not _fault(mark.fingerprint, mark.was)]
        verdicts = {(mark.fingerprint, mark.status) for mark in usable}
        for mark in self.marks:
            fault = _fault(mark.fingerprint, mark.was)
            if not fault and {(mark.fingerprint, "pass"), (mark.fingerprint, "fail")} <= verdicts:
                fault = "has the same texts as a case that is marked the other way. Mark both alike."
            outcome, said = ("left out", [f"Left out {mark.id}: it {fault}"]) if fault else self._one(mark, corrections)
            counts[outcome] += 1
            lines += said
        outcomes = ("recorded", "removed", "already recorded", "confirmed as scored", "left out")
        totals = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in outcomes if counts[outcome])
        return [*lines, f"Marks: {totals or 'none'}."], counts["left out"]

    def _one(self, mark: Mark, corrections: Corrections) -> tuple[str, list[str]]:
        assert mark.fingerprint is not None
        record, earlier = self._records.get(mark.fingerprint), corrections.for_result(mark.fingerprint, mark.id)
        scored = models_verdict(record) if record else mark.was
        is_repeated = earlier is not None and earlier.status == mark.status
        # Without the run, `was` may be a correction and not the models' verdict, so none is removed on its word.
        if mark.status == scored and not is_repeated and (record or not earlier):
            corrections.remove(mark.fingerprint, mark.id)
            if earlier:
                return "removed", [f"Removed the correction of {mark.id}: it is marked {scored}, as it was scored."]
            return "confirmed as scored", []
        correction = Correction(mark.fingerprint, mark.status, mark.suite, mark.id, mark.note or None)
        if earlier and is_repeated:
            if correction.note in (None, earlier.note):
                return "already recorded", []
            correction = replace(earlier, note=correction.note)
        corrections.put(correction)
        warning = _rule_warning(record, mark.status) if record else ()
        return "recorded", [_recorded(mark.id, mark.status, scored), *warning]


def _recorded(case_id: str, verdict: Verdict, scored: str) -> str:
    agreement = "as it was scored" if scored == verdict else f"where it was scored as {scored}"
    return f"Recorded {verdict} for {case_id}, {agreement}."


def _fault(fingerprint: str | None, status: str | None) -> str | None:
    return _NOT_SCORED if status == "error" else None if fingerprint else _NO_FINGERPRINT


def _rule_warning(record: Record, verdict: Verdict) -> Iterator[str]:
    if verdict == "pass" != record["status"] and (rules := standing_rules(record)):
        yield (
            f"{record['id']} also fails {' and '.join(rules)}. A correction overrules only the models' checks, so that "
            "failure still counts. If the rule is wrong, change it."
        )


def _begins(fingerprint: str | None, name: str) -> bool:
    return len(name) >= SHORT_FINGERPRINT and (fingerprint or "").startswith(name)


def _ambiguous(problem: str, choices: Sequence[tuple[str, str]]) -> str:
    lines = [f"  {fingerprint[:SHORT_FINGERPRINT]}  {what}" for fingerprint, what in choices[:_MAX_LISTED]]
    more = [f"  and {len(choices) - _MAX_LISTED:,} more"] * (len(choices) > _MAX_LISTED)
    return "\n".join([f"{problem} In place of the id, give the fingerprint of one:", *lines, *more])
