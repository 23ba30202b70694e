"""What the checks that use a judge share: finding it, and briefing it only on text that it can read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from offeval.batching import in_groups
from offeval.checks.blindness import Blindness
from offeval.checks.task import Task
from offeval.expectations import PanelQuestion, Similarity
from offeval.judging import t5_prompts
from offeval.judging.briefs import Brief
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

Judged = TypeVar("Judged", bound=Task[PanelQuestion | Similarity])


def by_judge(
    tasks: Sequence[Judged], toolkit: Toolkit, check: Callable[[LanguageModel, list[Judged]], list[CheckResult]]
) -> list[CheckResult]:
    def with_judge(judge: LanguageModel | None, group: list[Judged]) -> list[CheckResult]:
        if judge is None:
            return [task.error(toolkit.missing("judge")) for task in group]
        return [replace(result, model=judge.name) for result in check(judge, group)]

    return in_groups(tasks, lambda task: toolkit.judge(task.expectation.judge), with_judge)


class Briefing:
    """Briefs as one judge will see them."""

    def __init__(self, judge: LanguageModel, briefs: Sequence[Brief]) -> None:
        self._shown = {brief: brief if judge.is_chat else t5_prompts.prepared(brief) for brief in briefs}
        texts = (text for b in self._shown.values() for text in (b.standard, b.response, b.question, b.criteria))
        self._blindness = Blindness(judge, texts)

    def shown(self, brief: Brief) -> Brief:
        shown = self._shown[brief]
        # Beside a reference, the question is only background: one that cannot be read is left out.
        if brief.topic in ("adherence", "similarity") and self._blindness.to_any(shown.question):
            return replace(shown, question="")
        return shown

    def obstacle(self, brief: Brief) -> str | None:
        shown = self.shown(brief)
        return self._blindness.to_any(shown.standard, shown.response, shown.question, shown.criteria)

    def obstacle_to_passing(self, brief: Brief) -> str | None:
        shown = self._shown[brief]
        return self._blindness.to_difference(shown.standard, shown.response)
