"""One expectation of one case, and the ways in which it can end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from offeval.core.cases import Case
from offeval.core.expectations import Leaf
from offeval.core.results import CheckResult, Status

Kind = TypeVar("Kind", bound=Leaf, covariant=True)


@dataclass(frozen=True, slots=True)
class Task(Generic[Kind]):
    case: Case
    expectation: Kind
    references: list[str] = field(init=False, compare=False)
    """A blank among several references is passed over."""

    def __post_init__(self) -> None:
        written = filter(str.strip, getattr(self.expectation, "references", ()))
        object.__setattr__(self, "references", list(dict.fromkeys(written)))

    @property
    def response(self) -> str:
        return self.case.response or ""

    def verdict(self, passed: bool, score: float, reason: str, **evidence: Any) -> CheckResult:
        return self._result("pass" if passed else "fail", score, reason, evidence)

    def error(self, reason: str, **evidence: Any) -> CheckResult:
        return self._result("error", None, reason, evidence)

    def cut_short(self) -> CheckResult:
        return self.error("The limit on tokens cut the response short, and its rest could decide. Raise --max-tokens.")

    def _result(self, status: Status, score: float | None, reason: str, evidence: dict[str, Any]) -> CheckResult:
        if "reference" not in evidence:
            evidence["reference"] = next(iter(self.references), None)
        threshold = getattr(self.expectation, "threshold", None)
        return CheckResult(self.expectation.type, status, score, reason, threshold=threshold, **evidence)


def with_settler(result: CheckResult) -> CheckResult:
    """Under `--fast`, a verdict says whether it took votes."""
    if result.status == "error":
        return result
    return replace(result, details={**result.details, "settled_by": "panel" if result.votes else "screen"})


def best_of(results: Sequence[CheckResult]) -> CheckResult:
    """Among the results for several references. One that could not be scored might have passed, so it beats a fail."""
    return max(results, key=lambda result: (("fail", "error", "pass").index(result.status), result.score or 0))
