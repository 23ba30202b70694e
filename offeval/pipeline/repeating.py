"""`--repeat`: a case that the model under test answers becomes several attempts, which are scored as cases are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from offeval.core.cases import Case, Suite
from offeval.core.errors import InputError
from offeval.core.settings import Settings


def repeated(suites: Sequence[Suite], settings: Settings, notice: Callable[[str], None]) -> list[Suite]:
    """A case's attempts follow each other."""
    if settings.repeat == 1:
        return list(suites)
    if not any(case.awaits_response for suite in suites for case in suite.examples):
        raise InputError(
            f"--repeat {settings.repeat}: the responses are recorded, so there is no model to ask again. Name the "
            "model under test with --provider and --model, --function or --command, or give --repeat 1."
        )
    asked = [sum(map(_is_asked, suite.read())) for suite in suites]
    if once := sum(suite.size for suite in suites) - sum(asked):
        notice(f"--repeat: cases with a recorded response, or nothing to ask, are scored once: {once:,}.")
    return [_with_attempts(suite, count, settings.repeat) for suite, count in zip(suites, asked, strict=True)]


def attempts_at(case: Case, times: int) -> list[Case]:
    return [replace(case, repeat=number + 1) for number in range(times)] if times > 1 and _is_asked(case) else [case]


def _is_asked(case: Case) -> bool:
    return case.awaits_response and case.question is not None


def _with_attempts(suite: Suite, asked: int, times: int) -> Suite:
    def read() -> Iterator[Case]:
        return (attempt for case in suite.read() for attempt in attempts_at(case, times))

    return replace(suite, size=suite.size + asked * (times - 1), read=read)
