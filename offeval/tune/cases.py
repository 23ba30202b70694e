"""The labelled cases that a verifier is tuned and measured on: the user's, and our general ones."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offeval.answers.reasoning import split_reasoning
from offeval.checks.adherence import Adherence
from offeval.checks.base import Task
from offeval.checks.batch import settled
from offeval.core.cases import Case, Suite
from offeval.core.expectations import Reference
from offeval.inputs.labels import Labels
from offeval.models.catalog import packaged
from offeval.verifier.examples import Example, bare_example, example_of, prompt_of

_GENERAL_CASES = 200


@dataclass(frozen=True, slots=True)
class LabelledCase:
    case: Case
    """Its one check is adherence, and its response has no reasoning."""
    is_right: bool
    group: int = 0
    """Cases of one group are never parted by the split."""
    is_corrected: bool = False

    @classmethod
    def of(cls, case: Case, reference: Reference, is_right: bool, **more: Any) -> "LabelledCase":
        check = Adherence().with_reference(reference)
        response = case.response and split_reasoning(case.response)[0]
        return cls(replace(case, expectations=(check,), response=response), is_right, **more)

    @property
    def task(self) -> Task[Adherence]:
        (check,) = self.case.expectations
        assert isinstance(check, Adherence)
        return Task(self.case, check)

    @property
    def is_error(self) -> bool:
        result = settled(self.task)
        return result is not None and result.status == "error"

    def example(self) -> Example | None:
        """None if its verdict is reached without the verifier, as for an empty response or an exact match."""
        task = self.task
        if settled(task) is not None:
            return None
        reference = Reference(tuple(task.references), task.check.facts)
        example = bare_example(self.case.id, self.case.conversation, reference, task.response, self.is_right)
        # Only right answers have known roles, whose loss would tip the balance between the two kinds.
        return None if example.comparison.is_settled else replace(example, roles=())


def from_dataset(suite: Suite, labels: Labels) -> list[LabelledCase]:
    """The suite was read for adherence alone."""
    cases = []
    for case, is_right, group in zip(suite.read(), labels.is_right, labels.groups, strict=True):
        check = next((leaf for leaf in case.leaves if isinstance(leaf, Adherence)), Adherence())
        cases.append(LabelledCase.of(case, Reference(check.references, check.facts), is_right, group=group))
    return cases


def without(
    cases: Sequence[LabelledCase], is_unfit: Callable[[LabelledCase], bool], why: str, notice: Callable[[str], None]
) -> list[LabelledCase]:
    marked = [(each, is_unfit(each)) for each in cases]
    if unfit := [each for each, mark in marked if mark]:
        notice(f"Left out {len(unfit):,} of {len(cases):,} cases, such as {unfit[0].case.place}: {why}.")
    return [each for each, mark in marked if not mark]


def general_cases() -> list[LabelledCase]:
    """No verifier is trained on these."""

    def labelled(row: dict[str, Any]) -> LabelledCase:
        case = Case(row["id"], "general", row["id"], (), prompt_of(row), row["response"])
        return LabelledCase.of(case, Reference(tuple(row["references"])), row["label"])

    return list(map(labelled, _rows("held-out/assistant.jsonl")[:_GENERAL_CASES]))


def general_examples() -> list[Example]:
    """Some that our own adapter was trained on. Shown again, they keep it from forgetting."""
    return list(map(example_of, _rows("examples/mixed.jsonl")))


def _rows(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in packaged(name, "training").read_bytes().splitlines()]
