"""Everything that a run starts from: its settings and its suites."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.cases import Redaction, Suite
from offeval.errors import InputError
from offeval.inputs.datasets import read_dataset
from offeval.inputs.options import Options, build_settings, with_bare_threshold
from offeval.inputs.problems import Problems
from offeval.inputs.responses import join_responses
from offeval.inputs.rows import Row, Rows
from offeval.inputs.suites import read_suites
from offeval.inputs.tables import STANDARD_INPUT
from offeval.redaction import Boundary
from offeval.settings import Settings

Reader = Callable[[Settings, Problems], list[Suite]]


def from_paths(paths: Sequence[str | Path]) -> Reader:
    opened: dict[Path, Rows] = {}

    def read(settings: Settings, problems: Problems) -> list[Suite]:
        if settings.responses == STANDARD_INPUT and STANDARD_INPUT in map(str, paths):
            raise InputError("--responses: standard input already holds the dataset. Give one of the two as a file.")
        return read_suites(paths, settings, problems, opened)

    return read


def from_rows(rows: Iterable[Mapping[str, Any]]) -> Reader:
    numbered = []
    for number, cells in enumerate(rows, 1):
        if not isinstance(cells, Mapping):
            raise InputError(f"rows:{number}: is a {type(cells).__name__}. Give a dict of columns for each case.")
        numbered.append(Row.of(number, cells))
    return lambda settings, problems: [read_dataset("rows", "rows", numbered.__iter__, settings, problems)]


def load(read: Reader, options: Options, notice: Callable[[str], None]) -> tuple[list[Suite], Settings]:
    problems = Problems()
    problems.redact_with(Redaction() if options.get("redact") else None)  # the settings themselves may be at fault
    boundary = Boundary(problems.redactions)
    with boundary.errors():
        return _load(read, options, boundary.notices(notice), problems)


def _load(
    read: Reader, options: Options, notice: Callable[[str], None], problems: Problems
) -> tuple[list[Suite], Settings]:
    settings = build_settings(options)
    problems.redact_with(settings.redaction_for())
    suites = read(settings, problems)
    problems.raise_errors()
    threshold = options.get("threshold")
    if threshold is not None and not isinstance(threshold, Mapping):
        settings = with_bare_threshold(settings, threshold, suites)
        suites = read(settings, problems)
    if not any(suite.size for suite in suites):
        cause = f"No case has any of the tags {', '.join(settings.tags)}." if settings.tags else "There are no cases."
        raise InputError(f"{cause} Nothing was run.")
    if settings.responses:
        suites = join_responses(suites, Path(settings.responses), problems)
    elif settings.provider.flag or settings.model.flag:
        for suite in suites:
            if not all(case.awaits_response for case in suite.examples):
                advice = "Its recorded responses are scored as they are. Remove them to ask the model under test."
                problems.add("notice", suite.source, advice)
    for message in problems.messages("invalid", "notice"):
        notice(message)
    # A file that has no case to run needs no model, but is still an input, which no output may replace.
    return [suite if suite.size else replace(suite, examples=()) for suite in suites], settings
