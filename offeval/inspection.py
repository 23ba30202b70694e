"""What `offeval validate` checks beyond the shape of a file: whether its cases could be run as things stand."""

from dataclasses import replace

from offeval.cases import Case, Suite
from offeval.checks.custom import registered_as
from offeval.checks.dispatch import settled
from offeval.checks.task import Task
from offeval.errors import SetupError
from offeval.expectations import Custom
from offeval.inputs.problems import Problem, Problems
from offeval.settings import Settings
from offeval.targets.router import Router
from offeval.toolkit.toolkit import Toolkit


def inspect_suite(suite: Suite, settings: Settings, problems: Problems) -> None:
    for case in suite.read():
        _inspect_case(case, settings, problems)
    # Whoever runs the suite may bring other flags, so a model under test that is not set up here is only noted.
    if settings.function or settings.command:
        return  # looking any further would import the user's code
    try:
        Router(Toolkit(replace(settings, cache=False, device="cpu"), lambda _: None)).prepare(suite)
    except SetupError as error:
        problems.found.append(Problem("notice", str(error)))


def _inspect_case(case: Case, settings: Settings, problems: Problems) -> None:
    if case.awaits_response:
        case = replace(case, response="still to come")
    for leaf in case.leaves:
        result = settled(Task(case, leaf))
        if result is not None and result.status == "error":
            problems.found.append(Problem("invalid", result.reason))
        if isinstance(leaf, Custom):
            try:
                registered_as(leaf.evaluator, settings)
            except SetupError as error:
                problems.add("notice", case.place, str(error))
