"""What a comparison needs of a run: how it was scored, and each case's verdict, with none of its texts."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from offeval.core.pseudonyms import same_name
from offeval.core.results import Repeats, Status, Tally
from offeval.history.description import RunDescription
from offeval.history.runs import Record, Run, leaf_checks


class ScoredCase(NamedTuple):
    suite: str
    id: str
    status: Status
    """The worst of its attempts', if it had several. `score` is then their mean."""
    score: float | None
    tags: tuple[str, ...]
    question: str
    """A digest, like `reference`: enough to tell that the text has changed."""
    reference: str
    position: int
    """Of its result, or of its first attempt that has its status."""
    fingerprint: str | None = None
    """None if its attempts have different ones."""
    attempts: int = 1
    flaky_passes: int = 0
    """How many attempts passed, if not all did."""

    @property
    def passes(self) -> int:
        return self.attempts if self.status == "pass" else self.flaky_passes

    @property
    def pass_rate(self) -> float:
        return self.passes / self.attempts

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < self.attempts


class ModelId(NamedTuple):
    """A model that verdicts depended on."""

    role: str
    name: str
    sha256: str | None = None

    def is_same(self, other: "ModelId") -> bool:
        return self.sha256 == other.sha256 if self.sha256 and other.sha256 else same_name(self.name, other.name)


@dataclass(frozen=True, slots=True)
class Scorecard:
    name: str
    path: Path
    models: tuple[ModelId, ...]
    checks: Mapping[str, Mapping[str, Sequence[str]]]
    """For each type of check, the values that each of its settings took."""
    cases: Sequence[ScoredCase]
    run: Run | None = None
    """None for a baseline."""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.run.label})" if self.run and self.run.label else self.name

    @property
    def lacks_models(self) -> bool:
        """A spreadsheet of results names neither the models nor the settings."""
        return self.path.suffix.lower() == ".csv"

    @property
    def has_repeats(self) -> bool:
        return any(case.attempts > 1 for case in self.cases)

    @property
    def pass_rate(self) -> float:
        """The mean of the cases' own."""
        return fmean(case.pass_rate for case in self.cases) if self.cases else 0.0

    @property
    def tally(self) -> Tally:
        """Of cases. One that was repeated has passed only if all its attempts did."""
        tally = Tally()
        for case in self.cases:
            tally.add(case.status, case.score)
        return tally


def scorecard_of(run: Run) -> Scorecard:
    cases = _Cases()
    roles: dict[str, str] = {}
    is_verified = False
    checks: defaultdict[str, defaultdict[str, set[Any]]] = defaultdict(lambda: defaultdict(set))
    for position, record in enumerate(run.records()):
        cases.add(record, position)
        for check in leaf_checks(record["checks"]):
            mode, settings = check["details"].get("mode"), checks[check["type"]]
            for name, value in (
                ("threshold", check["threshold"]),
                ("mode", mode),
                ("votes", len(check["votes"]) or None),
                ("--fast", _fast(run, check)),
            ):
                if value is not None:
                    settings[name].add(str(value))
            is_verified |= "chance" in check["details"]
            if check["model"] and check["status"] != "error":
                decider = "verifier" if "chance" in check["details"] and not check["votes"] else "judge"
                roles[check["model"]] = "embedder" if mode in ("auto", "embedding") else decider
    prompt_versions = run.description.prompt_versions if run.description else {}
    for kind, settings in checks.items():
        if version := prompt_versions.get(kind):
            settings["prompt version"].add(str(version))
    described = {kind: {name: sorted(values) for name, values in own.items()} for kind, own in sorted(checks.items())}
    return Scorecard(run.name, run.path, _models(run, roles, is_verified), described, cases.scored, run)


def _fast(run: Run, check: Record) -> str | None:
    """A bare result file shows it only in the checks that reached a judge."""
    if check["type"] != "adherence":
        return None
    if run.description:
        return "on" if run.description.settings["fast"] else "off"
    return (
        "on" if "settled_by" in check["details"] else "off" if check["votes"] and check["status"] != "error" else None
    )


def _models(run: Run, roles: Mapping[str, str], is_verified: bool) -> tuple[ModelId, ...]:
    """`roles` has the models that checks name, which is all that a bare result file tells."""
    if not run.description:
        return tuple(sorted(ModelId(role, name) for name, role in roles.items()))
    # An embedder that no check names only looked for similar references. A chat judge needs no verifier.
    only_if_named = ("embedder", "judge") if is_verified else ("embedder", "judge", "verifier")
    used = [each for each in scoring_models(run.description) if each.name in roles or each.role not in only_if_named]
    return tuple(sorted(used, key=str))


def scoring_models(description: RunDescription) -> list[ModelId]:
    return [ModelId(use.role, use.name, use.sha256) for use in description.models if use.role != "model under test"]


class _Cases:
    """A run's cases, each with its attempts folded into it."""

    def __init__(self) -> None:
        self.scored: list[ScoredCase] = []
        self._repeats = Repeats()
        self._places: dict[int, int] = {}
        """In `scored`, of each repeated case."""

    def add(self, record: Record, position: int) -> None:
        case = _scored_case(record, position)
        if not (repeat := record.get("repeat")):
            self.scored.append(case)
            return
        index = self._repeats.add(case.suite, case.id, repeat, case.status, case.score)
        place = self._places.setdefault(index, len(self.scored))
        if place == len(self.scored):
            self.scored.append(case)
        earlier, tally = self.scored[place], self._repeats.cases[index]
        worst = max(earlier, case, key=lambda each: ("pass", "fail", "error").index(each.status))
        self.scored[place] = worst._replace(
            score=None if tally.errors else tally.mean_score,
            reference=earlier.reference or case.reference,
            fingerprint=case.fingerprint if case.fingerprint == earlier.fingerprint else None,
            attempts=tally.total,
            flaky_passes=tally.passed if tally.flaky else 0,
        )


def _scored_case(record: Record, position: int) -> ScoredCase:
    suite, tags = sys.intern(record["suite"]), tuple(record["tags"])
    identified = (*text_hashes(record), position, record.get("fingerprint"))
    return ScoredCase(suite, record["id"], record["status"], record["score"], tags, *identified)


def text_hashes(record: Record) -> tuple[str, str]:
    """Of a result's question and references, as they were before any redaction."""
    references = [check["reference"] for check in leaf_checks(record["checks"]) if check["reference"] is not None]
    if kept := record.get("unredacted_hashes"):
        question, _, reference = kept.partition(":")
        return question, reference if references else ""  # a CSV file has no references to compare
    # Which of several references counts depends on the response, so the whole list is taken where the record has it.
    listed = [cell for name, cell in record["columns"].items() if name.lower() == "references" and cell]
    counted = sorted(set(filter(None, references)))
    return _digest(record["question"]), _digest(counted and (listed or counted))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8] if value else ""
