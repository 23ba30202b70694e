"""Lays a person's verdict over a result, so that its status, score and checks still agree.

A correction overrules models. A rule, such as `not_contains`, is exact and may guard what the person never looked at,
so its failure stands unless the case has nothing but rules. An error stands too: nothing was scored.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from offeval.checks.base import ModelCheck
from offeval.checks.batch import combine
from offeval.checks.registry import CHECKS, find_check
from offeval.core.cases import Case
from offeval.core.expectations import Combined, Expectation
from offeval.core.pseudonyms import identity
from offeval.core.results import CaseResult, CheckResult, Corrected, Status
from offeval.corrections.fingerprints import fingerprint_of, tag_of
from offeval.corrections.store import Correction, Corrections, Verdict, correction_for
from offeval.history.runs import leaf_checks


def with_corrections(result: CaseResult, case: Case, corrections: Corrections) -> CaseResult:
    """Gives a new, unredacted result its fingerprint, and the verdict that is recorded for that."""
    if result.response is None:
        return result
    fingerprint = fingerprint_of(case, result.response)
    correction = corrections.for_case(case, result.response, fingerprint)
    result = replace(result, fingerprint=fingerprint)
    if correction is None or result.status in (correction.status, "error"):
        return result
    return _corrected(result, case, correction)


def models_verdict(record: Mapping[str, Any]) -> Status:
    status: Status = record["correction"]["was"] if record.get("correction") else record["status"]
    return status


def standing_rules(record: Mapping[str, Any]) -> list[str]:
    """The types of a result's failed checks that a correction to pass leaves as they are."""
    leaves = list(leaf_checks(record["checks"]))
    if not any(_is_by_model(leaf["type"]) for leaf in leaves):
        return []
    failed = (leaf["type"] for leaf in leaves if leaf["status"] == "fail")
    return list(dict.fromkeys(kind for kind in failed if not _is_by_model(kind)))


def is_outdated(record: Mapping[str, Any], corrections: Corrections) -> bool:
    """Whether a correction was made, changed or removed since this result was saved."""
    correction, was = correction_for(record, corrections), models_verdict(record)
    due = Corrected(was=was, note=correction.note) if correction and correction.status != was else None
    return record.get("correction") != due


class Lapses:
    """Counts the corrected cases that a run met again, but only with other texts."""

    def __init__(self, corrections: Iterable[Correction]) -> None:
        self._tags: dict[tuple[str, str], set[str]] = {}
        for each in corrections:
            self._tags.setdefault((identity(each.suite), identity(each.id)), set()).add(tag_of(each.fingerprint))
        self._lapsed: dict[tuple[str, str], str] = {}

    def observe(self, result: CaseResult) -> None:
        if not (self._tags and result.fingerprint):
            return
        name = (identity(result.suite), identity(result.id))
        if tag_of(result.fingerprint) in self._tags.get(name, ()):
            del self._tags[name]
            self._lapsed.pop(name, None)
        elif name in self._tags:
            self._lapsed[name] = result.id

    def notice(self) -> str | None:
        if not self._lapsed:
            return None
        return (
            "Corrections that have lapsed, as the question, reference or response has changed: "
            f"{len(self._lapsed):,}, such as that of `{next(iter(self._lapsed.values()))}`."
        )


def _corrected(result: CaseResult, case: Case, correction: Correction) -> CaseResult:
    def overruling(may_overrule: Callable[[str], bool]) -> CaseResult:
        pairs = zip(case.expectations, result.checks, strict=True)
        checks = tuple(_overruled(expectation, check, correction.status, may_overrule) for expectation, check in pairs)
        return replace(result, checks=checks)

    corrected = overruling(_is_by_model)
    has_models = any(_is_by_model(leaf.type) for leaf in case.leaves)
    # No rule that passes can make a wrong answer right, as one inside an `or` would.
    if corrected.status != correction.status and (correction.status == "fail" or not has_models):
        corrected = overruling(lambda _: True)
    if corrected.checks == result.checks:
        return result
    return replace(corrected, correction=Corrected(was=result.status, note=correction.note))


def _overruled(
    expectation: Expectation, check: CheckResult, verdict: Verdict, may_overrule: Callable[[str], bool]
) -> CheckResult:
    if check.status == verdict:
        return check
    if isinstance(expectation, Combined):
        pairs = zip(expectation.expectations, check.checks, strict=True)
        children = tuple(_overruled(child, own, verdict, may_overrule) for child, own in pairs)
        combined = combine(expectation, children)
        # The reason for a failure repeats its children's, which say so themselves.
        is_mended = combined.passed and not check.passed
        return replace(combined, summary=f"Corrected to pass. {combined.summary}") if is_mended else combined
    if not may_overrule(check.type):
        return check
    assert check.score is not None
    details = check.details.copy()
    details.pop("kind", None)  # of a failure
    details["corrected_from"] = {"status": check.status, "score": check.score}
    summary = f"Corrected to {verdict} from {check.status} (score {check.score:.2f}). Before that: {check.summary}"
    return replace(check, status=verdict, score=float(verdict == "pass"), summary=summary, details=details)


def _is_by_model(check_type: str) -> bool:
    return check_type in CHECKS and issubclass(find_check(check_type), ModelCheck)
