"""One expectation of one case, and the ways in which it can end."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from offeval.cases import Case
from offeval.expectations import Leaf
from offeval.results import CheckResult, Status

Kind = TypeVar("Kind", bound=Leaf, covariant=True)
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Task(Generic[Kind]):
    case: Case
    expectation: Kind

    @property
    def response(self) -> str:
        return self.case.response or ""

    @property
    def references(self) -> list[str]:
        """A blank among several references is passed over."""
        return list(dict.fromkeys(text for text in getattr(self.expectation, "references", ()) if text.strip()))

    def verdict(self, passed: bool, score: float, reason: str, **evidence: Any) -> CheckResult:
        return self._result("pass" if passed else "fail", score, reason, evidence)

    def error(self, reason: str, **evidence: Any) -> CheckResult:
        return self._result("error", None, reason, evidence)

    def _result(self, status: Status, score: float | None, reason: str, evidence: dict[str, Any]) -> CheckResult:
        if "reference" not in evidence:
            evidence["reference"] = next(iter(self.references), None)
        threshold = getattr(self.expectation, "threshold", None)
        return CheckResult(self.expectation.type, status, score, reason, threshold=threshold, **evidence)


def in_groups(
    items: Sequence[Item], key: Callable[[Item], Key], work: Callable[[Key, list[Item]], Iterable[Answer]]
) -> list[Answer]:
    """Gives `work` all the items of each key at once, and returns the answers in the items' order."""
    groups: defaultdict[Key, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        groups[key(item)].append(index)
    answers: dict[int, Answer] = {}
    for group, indices in groups.items():
        answers.update(zip(indices, work(group, [items[index] for index in indices]), strict=True))
    return [answers[index] for index in range(len(items))]


def for_each_of(groups: Sequence[Sequence[Item]], work: Callable[[list[Item]], Iterable[Answer]]) -> list[list[Answer]]:
    """Gives `work` the items of all the groups at once, and returns the answers grouped in the same way."""
    answers = iter(work([item for group in groups for item in group]))
    return [[next(answers) for _ in group] for group in groups]
