"""`custom`: a function of the user's decides."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from numbers import Real
from typing import Any, Self

from offeval.checks.base import Check, Cost, Task
from offeval.core.batching import in_groups
from offeval.core.errors import RequestError, SetupError
from offeval.core.results import CheckResult
from offeval.core.settings import Settings
from offeval.models.selection import Models
from offeval.usercode import call, load_function

ENTRY_POINT_GROUP = "offeval.evaluators"


@dataclass(frozen=True, kw_only=True)
class Custom(Check):
    """A Python function that is registered in offeval.yaml or by entry point."""

    type = "custom"
    evaluator: str
    config: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def score(cls, tasks: Sequence[Task[Self]], models: Models) -> list[CheckResult]:
        def with_evaluator(name: str, group: list[Task[Self]]) -> list[CheckResult]:
            evaluator = _find_evaluator(name, models.settings)
            return [_check(task, evaluator) for task in group]

        return in_groups(tasks, lambda task: task.check.evaluator, with_evaluator)

    @property
    def cost(self) -> Cost:
        return "custom"

    def prepare(self, models: Models, *, load_code: bool) -> None:
        (_find_evaluator if load_code else _registered_as)(self.evaluator, models.settings)


def _registered_as(name: str, settings: Settings) -> str:
    """A scenario gives only a name. Which code that is, the settings or an installed package decide."""
    if name in settings.evaluators:
        return settings.evaluators[name]
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return f"{entry_point.module}:{entry_point.attr}"
    raise SetupError(
        f"the evaluator `{name}` is not registered. Add `{name}: module:function` under `evaluators` in offeval.yaml."
    )


def _find_evaluator(name: str, settings: Settings) -> Callable[..., Any]:
    return load_function(_registered_as(name, settings), settings.code_folder)


def _check(task: Task[Custom], evaluator: Callable[..., Any]) -> CheckResult:
    name = f"The evaluator {task.check.evaluator}"
    try:
        answer = call(name, lambda: evaluator(task.response, copy.deepcopy(task.check.config)))
    except RequestError as error:
        return task.error(str(error))
    fields = answer if isinstance(answer, Mapping) else {"passed": answer}
    passed = fields.get("passed")
    # Text and numbers are not taken for booleans: "false" and 0.1 would pass. NumPy's own is called `bool` too.
    if type(passed).__name__ != "bool":
        return task.error(f"{name} should return True, False, or a dict whose `passed` is one of those.")
    score = fields.get("score", float(bool(passed)))
    if not isinstance(score, Real) or not 0 <= float(score) <= 1:
        return task.error(f"{name} returned a score that is not a number from 0 to 1.")
    reason = str(fields.get("reason") or f"{name} {'passed' if passed else 'failed'} the response.")
    return task.verdict(bool(passed), float(score), reason)
