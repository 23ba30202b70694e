"""What an audit finds in a set of references. Its texts are already redacted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from offeval.core.results import ModelUse

FindingKind = Literal["conflict", "duplicate", "empty", "overlong", "mismatch", "shared", "unreadable"]
"""A `mismatch` may be a conflict, and `shared` is one long reference under different questions."""


@dataclass(frozen=True, slots=True)
class AuditedCase:
    """A case, as far as an audit reads it."""

    id: str
    place: str
    question: str
    references: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class AuditFinding:
    kind: FindingKind
    reason: str
    cases: tuple[AuditedCase, ...]


@dataclass(frozen=True, slots=True)
class TopicShare:
    share: float
    example: str
    """Its most typical text."""


@dataclass(frozen=True, slots=True)
class Breadth:
    verdict: Literal["broad", "one field", "narrow"]
    mean_cosine: float
    """Between two of the distinct questions, or of the references where there is no question."""
    topics: tuple[TopicShare, ...]
    """The largest first."""


@dataclass(frozen=True, slots=True)
class Coverage:
    """What became of the pairs of close cases that only the verifier could settle."""

    checked: int
    unchecked: Mapping[str, int]
    """By the reason."""
    may_hide: tuple[FindingKind, ...]
    """What the unchecked pairs could be."""


@dataclass(frozen=True, slots=True)
class Audit:
    sources: tuple[str, ...]
    cases: int
    without_reference: int
    """Cases whose expectations take no reference, such as a regular expression."""
    findings: tuple[AuditFinding, ...]
    """In the order of `FindingKind`."""
    coverage: Coverage
    breadth: Breadth | None
    """None if there are too few texts that the embedder can read."""
    approximate: bool
    """Whether close texts were searched for only in nearby cells of the index."""
    models: tuple[ModelUse, ...]

    def exit_code(self, fail_on: Collection[str]) -> int:
        """A set is not called clean while a pair that was never checked could fail it."""
        found = {finding.kind for finding in self.findings}
        if "unreadable" in found:
            return 2
        if not found.isdisjoint(fail_on):
            return 1
        return 0 if set(self.coverage.may_hide).isdisjoint(fail_on) else 2
