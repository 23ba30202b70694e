"""An expectation that a function of the user's decides."""

import copy
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from numbers import Real
from typing import Any

from offeval.checks.base import Task
from offeval.core.batching import in_groups
from offeval.core.errors import RequestError, SetupError
from offeval.core.expectations import Custom
from offeval.core.results import CheckResult
from offeval.core.settings import Settings
from offeval.usercode import call, load_function

ENTRY_POINT_GROUP = "offeval.evaluators"


def registered_as(name: str, settings: Settings) -> str:
    """A scenario gives only a name. Which code that is, the settings or an installed package decide."""
    if name in settings.evaluators:
        return settings.evaluators[name]
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return f"{entry_point.module}:{entry_point.attr}"
    raise SetupError(
        f"the evaluator `{name}` is not registered. Add `{name}: module:function` under `evaluators` in offeval.yaml."
    )


def find_evaluator(name: str, settings: Settings) -> Callable[..., Any]:
    return load_function(registered_as(name, settings), settings.code_folder)


def check_custom(tasks: Sequence[Task[Custom]], settings: Settings) -> list[CheckResult]:
    def with_evaluator(name: str, group: list[Task[Custom]]) -> list[CheckResult]:
        evaluator = find_evaluator(name, settings)
        return [_check(task, evaluator) for task in group]

    return in_groups(tasks, lambda task: task.expectation.evaluator, with_evaluator)


def _check(task: Task[Custom], evaluator: Callable[..., Any]) -> CheckResult:
    name = f"The evaluator {task.expectation.evaluator}"
    try:
        answer = call(name, lambda: evaluator(task.response, copy.deepcopy(task.expectation.config)))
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
