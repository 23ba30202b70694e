"""What `offeval validate` checks beyond the shape of a file: whether its cases could be run as things stand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from offeval.checks.base import Task, checks_of
from offeval.checks.batch import prepare_checks, settled
from offeval.core.cases import Case, Suite
from offeval.core.errors import SetupError
from offeval.core.settings import Settings
from offeval.inputs.problems import Problem, Problems
from offeval.models.selection import Models
from offeval.targets.router import Router


def validate_suite(suite: Suite, settings: Settings, problems: Problems) -> None:
    for case in suite.read():
        problems.found += _faults(case)
    models = Models(replace(settings, cache=False, device="cpu"), lambda _: None)
    if not (settings.function or settings.command):  # preparing those would import the user's code
        with _as_notice(problems):
            Router(models).prepare(suite)
    for case in suite.examples:
        with _as_notice(problems):
            prepare_checks(case, models, load_code=False)


def _faults(case: Case) -> Iterator[Problem]:
    if case.awaits_response:
        if case.question is None:
            yield Problem("notice", f"{case.place}: has no response and no prompt, so it needs --responses.")
        case = replace(case, response="still to come")
    for check in checks_of(case):
        result = settled(Task(case, check))
        if result is not None and result.status == "error":
            yield Problem("invalid", result.reason)


@contextmanager
def _as_notice(problems: Problems) -> Iterator[None]:
    """Whoever runs the suite may have other flags and models, so what is not set up here is only noted."""
    try:
        yield
    except SetupError as error:
        problems.found.append(Problem("notice", str(error)))
