"""What a result says of its failure: the check that decided it, and its kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from offeval.history.runs import Record, leaf_checks
from offeval.history.upgrade import current_kind


@dataclass(frozen=True, slots=True)
class FailedCase:
    position: int
    record: Record
    check: Record
    """The failed check that says most about it."""
    kind: str

    @classmethod
    def of(cls, position: int, record: Record) -> Self:
        failed = list(_failed_leaves(record)) or record["checks"]
        check = next((check for check in failed if check["details"].get("kind")), failed[0])
        return cls(position, record, check, _kind(record, check))

    @property
    def reference(self) -> str:
        references = (check["reference"] for check in (self.check, *leaf_checks(self.record["checks"])))
        return next(filter(None, references), "")

    @property
    def was_embedded(self) -> bool:
        """Whether scoring made vectors of its reference and its response."""
        return self.check["details"].get("mode") in ("auto", "embedding")


def _failed_leaves(record: Record) -> Iterator[Record]:
    """A failure inside an `or` that passed did not fail the case."""
    for check in record["checks"]:
        if check["status"] == "fail":
            yield from _failed_leaves(check) if check["checks"] else [check]


def _kind(record: Record, check: Record) -> str:
    details = check["details"]
    if kind := current_kind(details.get("kind")):
        return kind
    if "corrected_from" in details:
        return "corrected to fail"
    if not (record["response"] or "").strip():
        return "empty response"
    if "closer_to" in details:
        return "another case's answer"
    if check["type"] == "similarity" and check["threshold"] is not None:  # a CSV file does not say how low
        return "low similarity"
    return "judged wrong" if check["type"] == "adherence" else f"failed {check['type']}"
