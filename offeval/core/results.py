"""What scoring gives: votes, the result of each check and case, and their summary."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Literal, Self

from offeval.core.cases import Case, Origin

Status = Literal["pass", "fail", "error"]


@dataclass(frozen=True, slots=True)
class Vote:
    verdict: bool
    explanation: str


@dataclass(frozen=True, slots=True)
class CheckResult:
    type: str
    status: Status
    score: float | None
    """None exactly when the status is `error`."""
    reason: str
    model: str | None = None
    threshold: float | None = None
    reference: str | None = None
    """The reference that counted, if there were several."""
    votes: tuple[Vote, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    checks: tuple["CheckResult", ...] = ()
    """The results of a `combined` expectation's children."""

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        # Otherwise `assert offeval.adherence(...)` would hold for a wrong answer.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "status": self.status,
            "score": self.score,
            "reason": self.reason,
            "model": self.model,
            "threshold": self.threshold,
            "reference": self.reference,
            "votes": [{"verdict": vote.verdict, "explanation": vote.explanation} for vote in self.votes],
            "details": dict(self.details),
            "checks": [check.to_dict() for check in self.checks],
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        votes = tuple(Vote(**vote) for vote in record["votes"])
        return cls(**{**record, "votes": votes, "checks": tuple(map(cls.from_dict, record["checks"]))})


@dataclass(frozen=True, slots=True)
class CaseResult:
    id: str
    suite: str
    question: str | None
    response: str | None
    checks: tuple[CheckResult, ...]
    tags: tuple[str, ...] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin | None = None
    redacted: bool = False
    """True if `response` is no longer what was scored."""
    reasoning: str | None = None
    """What the model wrote before its answer. No check saw it."""
    unredacted_hashes: str | None = None
    """Of the question and the references, if redaction changed them. Cases are paired by these."""

    @classmethod
    def of(cls, case: Case, checks: Iterable[CheckResult]) -> Self:
        texts = (case.id, case.suite, case.question, case.response)
        return cls(*texts, tuple(checks), case.tags, case.columns, case.origin, reasoning=case.reasoning)

    @property
    def status(self) -> Status:
        statuses = [check.status for check in self.checks]
        return "error" if "error" in statuses else "fail" if "fail" in statuses else "pass"

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def score(self) -> float | None:
        scores = [check.score for check in self.checks if check.score is not None]
        return fmean(scores) if len(scores) == len(self.checks) else None

    @property
    def reason(self) -> str:
        status = self.status
        return " ".join(dict.fromkeys(check.reason for check in self.checks if check.status == status))

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "status": self.status,
            "score": self.score,
            "reason": self.reason,
            "suite": self.suite,
            "question": self.question,
            "response": self.response,
            **({"reasoning": self.reasoning} if self.reasoning else {}),
            "tags": list(self.tags),
            "origin": self.origin and asdict(self.origin),
            "redacted": self.redacted,
            "checks": [check.to_dict() for check in self.checks],
            **({"unredacted_hashes": self.unredacted_hashes} if self.unredacted_hashes else {}),
            "columns": dict(self.columns),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            **{key: record[key] for key in ("id", "suite", "question", "response", "columns", "redacted")},
            checks=tuple(map(CheckResult.from_dict, record["checks"])),
            tags=tuple(record["tags"]),
            unredacted_hashes=record.get("unredacted_hashes"),
            origin=record["origin"] and Origin(**record["origin"]),
            reasoning=record.get("reasoning"),
        )


@dataclass(slots=True)
class Tally:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    score_sum: float = 0.0

    def add(self, status: Status, score: float | None) -> None:
        self.passed += status == "pass"
        self.failed += status == "fail"
        self.errors += status == "error"
        self.score_sum += score or 0.0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def pass_rate(self) -> float:
        """Errors count against it."""
        return self.passed / self.total if self.total else 0.0

    @property
    def mean_score(self) -> float | None:
        """Errors have no score, and are left out."""
        scored = self.passed + self.failed
        return self.score_sum / scored if scored else None

    def to_dict(self) -> dict[str, Any]:
        names = ("total", "passed", "failed", "errors", "pass_rate", "mean_score")
        return {name: getattr(self, name) for name in names}


@dataclass(slots=True)
class Summary(Tally):
    """Counts of cases, and of the checks of each type."""

    by_type: dict[str, Tally] = field(default_factory=dict)

    def count(self, result: CaseResult) -> None:
        self.add(result.status, result.score)
        for check in result.checks:
            if check.type not in self.by_type:
                self.by_type[check.type] = Tally()
            self.by_type[check.type].add(check.status, check.score)

    def exit_code(self, fail_under: float | None = None) -> int:
        """With `fail_under`, the pass rate alone decides."""
        if fail_under is not None:
            return 0 if self.pass_rate >= fail_under - 1e-12 else 1
        return 2 if self.errors else 1 if self.failed else 0


@dataclass(frozen=True, slots=True)
class ModelUse:
    """A model that a run relied on."""

    name: str
    role: str
    sha256: str | None
    device: str
    """Where it ran, a server's address, or `cache` if all its answers were cached and it was never loaded."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What is known once a run has ended."""

    summary: Summary
    models: tuple[ModelUse, ...]
    prompt_versions: Mapping[str, int]
    seconds: float
    amendments: Mapping[int, CaseResult]
    """By position: results whose reasons grew once every reference was known. No status or score changes."""
