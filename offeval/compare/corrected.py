"""Allows for the corrections that were made after a baseline or a run: they are no change in the application."""

from collections.abc import Sequence

from offeval.compare.pairing import PairedCase
from offeval.corrections.fingerprints import may_be_same
from offeval.corrections.store import Corrections


def with_later_corrections(pairs: Sequence[PairedCase], corrections: Corrections) -> tuple[list[PairedCase], list[str]]:
    """The pairs, with each earlier verdict as it has since been corrected, and notes that say so."""
    amended = [_amended(pair, corrections) for pair in pairs]
    notes = []
    if changed := [new.case for old, new in zip(pairs, amended, strict=True) if new is not old]:
        notes.append(
            "Earlier verdicts that have since been corrected, and so are compared as corrected: "
            f"{len(changed):,}, such as `{changed[0].id}`. A correction is no regression, and no fix."
        )
    if unknown := [pair.case for pair in pairs if _may_be_corrected(pair, corrections)]:
        notes.append(
            "Cases corrected to fail that count as worse, as it is not recorded which response passed before: "
            f"{len(unknown):,}, such as `{unknown[0].id}`. If it was the same one, set the baseline again."
        )
    return amended, notes


def _amended(pair: PairedCase, corrections: Corrections) -> PairedCase:
    old, new = pair
    if old is None or old.fingerprint is None:
        return pair
    correction = corrections.for_result(old.fingerprint, old.id)
    if correction is None or old.status in (correction.status, "error"):
        return pair
    score: float | None = float(correction.status == "pass")
    if new and new.fingerprint and may_be_same(old.fingerprint, new.fingerprint):
        if new.status != correction.status:  # a rule still fails it, or this run is older than the correction too
            return pair
        score = new.score
    return PairedCase(old._replace(status=correction.status, score=score, flaky_passes=0), new)


def _may_be_corrected(pair: PairedCase, corrections: Corrections) -> bool:
    old, new = pair
    if not (old and new and old.fingerprint is None and (old.status, new.status) == ("pass", "fail")):
        return False
    correction = corrections.for_result(new.fingerprint, new.id)
    return old.attempts == 1 and correction is not None and correction.status == "fail"
