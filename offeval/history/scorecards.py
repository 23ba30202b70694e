"""What a comparison needs of a run: how it was scored, and each case's verdict, with none of its texts."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from offeval.core.pseudonyms import same_name
from offeval.core.results import Status, Tally
from offeval.history.runs import Run


class Verdict(NamedTuple):
    suite: str
    id: str
    status: Status
    score: float | None
    tags: tuple[str, ...]
    question: str
    """A digest, like `reference`: enough to tell that the text has changed."""
    reference: str
    position: int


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
    scorers: tuple[ModelId, ...]
    measures: Mapping[str, Mapping[str, Sequence[str]]]
    """For each type of check, the values that each of its settings took."""
    verdicts: Sequence[Verdict]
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
    def tally(self) -> Tally:
        tally = Tally()
        for verdict in self.verdicts:
            tally.add(verdict.status, verdict.score)
        return tally


def scorecard_of(run: Run) -> Scorecard:
    verdicts = []
    roles: dict[str, str] = {}
    is_verified = False
    measures: defaultdict[str, defaultdict[str, set[Any]]] = defaultdict(lambda: defaultdict(set))
    for position, record in enumerate(run.records()):
        checks = list(leaf_checks(record["checks"]))
        verdicts.append(_verdict(record, position))
        for check in checks:
            mode, settings = check["details"].get("mode"), measures[check["type"]]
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
                roles[check["model"]] = "embedder" if mode in ("auto", "embedding") else "judge"
    for kind, settings in measures.items():
        if version := run.about.get("prompt_versions", {}).get(kind):
            settings["prompt version"].add(str(version))
    described = {kind: {name: sorted(values) for name, values in own.items()} for kind, own in sorted(measures.items())}
    return Scorecard(run.name, run.path, _scorers(run, roles, is_verified), described, verdicts, run)


def leaf_checks(checks: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """With each `combined` check replaced by its children."""
    for check in checks:
        yield from leaf_checks(check["checks"]) if check["checks"] else [check]


def _fast(run: Run, check: Mapping[str, Any]) -> str | None:
    """A bare result file shows it only in the checks that reached a judge."""
    if check["type"] != "adherence":
        return None
    if run.about:
        return "on" if run.about["settings"].get("fast") else "off"
    return (
        "on" if "settled_by" in check["details"] else "off" if check["votes"] and check["status"] != "error" else None
    )


def _scorers(run: Run, roles: Mapping[str, str], is_verified: bool) -> tuple[ModelId, ...]:
    """`roles` has the models that checks name, which is all that a bare result file tells."""
    if not run.about:
        return tuple(sorted(ModelId(role, name) for name, role in roles.items()))
    # An embedder that no check names only looked for similar references. A chat judge needs no verifier.
    helpers = ("contradiction", "verifier") if is_verified else ("contradiction",)
    used = [
        ModelId(model["role"], model["name"], model["sha256"])
        for model in run.about["models"]
        if model["role"] in helpers or (model["name"] in roles and model["role"] != "model under test")
    ]
    return tuple(sorted(used, key=str))


def _verdict(record: Mapping[str, Any], position: int) -> Verdict:
    suite, status = sys.intern(record["suite"]), record["status"]
    return Verdict(suite, record["id"], status, record["score"], tuple(record["tags"]), *text_hashes(record), position)


def text_hashes(record: Mapping[str, Any]) -> tuple[str, str]:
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
