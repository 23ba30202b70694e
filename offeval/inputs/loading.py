"""Everything that a run starts from: its settings and its suites."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offeval.checks.base import checks_of
from offeval.checks.registry import find_check
from offeval.core.cases import Case, Redaction, Suite, Target
from offeval.core.errors import InputError
from offeval.core.expectations import Reference
from offeval.core.settings import Settings
from offeval.inputs.cells import as_text, as_texts
from offeval.inputs.conversations import as_prompt, read_question
from offeval.inputs.datasets.reader import read_dataset
from offeval.inputs.formats.registry import STANDARD_INPUT
from offeval.inputs.problems import Problems
from offeval.inputs.references import read_facts
from offeval.inputs.responses import join_responses
from offeval.inputs.rows import Row, Rows
from offeval.inputs.settings.build import build_settings, with_bare_threshold
from offeval.inputs.settings.options import Options
from offeval.inputs.settings.values import checked_thresholds
from offeval.inputs.suites import read_suites
from offeval.redaction.boundary import Boundary

Reader = Callable[[Settings, Problems], list[Suite]]

Facts = Mapping[str, Sequence[str | Mapping[str, Any]]]
"""`{"facts": ["One fact.", {"text": "Another.", "optional": True}]}`"""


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


def from_pair(
    reference: str | Sequence[str] | Facts,
    response: str,
    question: str | None,
    checks: Mapping[str, Mapping[str, Any]],
) -> Reader:
    """A suite of one case. `checks` gives the own fields of each, by its name."""
    if problem := Row.of(1, {"texts": [reference, response, question, *map(dict, checks.values())]}).problem:
        raise InputError(f"The pair {problem}")
    given = _reference(reference)

    def read(settings: Settings, _: Problems) -> list[Suite]:
        if settings.asks_anew or settings.expectations:
            raise InputError("A pair has its response and its check. For a model under test or metrics, use evaluate.")
        expectations = tuple(
            find_check(name).build(settings, references=(), **own).with_reference(given) for name, own in checks.items()
        )
        case = Case(
            "1",
            "pair",
            "The pair",
            expectations,
            as_prompt(read_question(question)),
            as_text(response),
            redaction=settings.redaction_for(),
        )
        return [Suite("pair", 1, (case,).__iter__, (case,))]

    return read


def _reference(given: str | Sequence[str] | Facts) -> Reference:
    if not isinstance(given, Mapping):
        return Reference(as_texts(given, listed=False))
    if given.keys() != {"facts"}:
        raise InputError('The reference: as a dict, it has one key, as in {"facts": ["One fact.", "Another."]}.')
    try:
        return Reference.of_facts(read_facts(given["facts"]))
    except ValueError as error:
        raise InputError(f"The reference: {error}") from error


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
    _count_own_settings(suites, settings, options, problems)
    if settings.responses:
        suites = join_responses(suites, Path(settings.responses), settings, problems)
    elif settings.asks_anew:
        suites = [_unanswered(suite, problems) for suite in suites]
    for message in problems.messages("invalid", "notice"):
        notice(message)
    # A file that has no case to run needs no model, but is still an input, which no output may replace.
    return [suite if suite.size else replace(suite, examples=()) for suite in suites], settings


def _unanswered(suite: Suite, problems: Problems) -> Suite:
    def unanswered(case: Case) -> Case:
        return replace(case, response=None, target=case.target or Target())

    if not all(case.awaits_response for case in suite.examples):
        problems.add("notice", suite.source, "its recorded responses are set aside, and the model under test is asked.")
    return replace(suite, read=lambda: map(unanswered, suite.read()), examples=tuple(map(unanswered, suite.examples)))


def _count_own_settings(suites: Sequence[Suite], settings: Settings, options: Options, problems: Problems) -> None:
    """These flags apply only where a case sets nothing itself, which someone who raises the bar must hear of."""
    threshold = options.get("threshold")
    thresholds = checked_thresholds(threshold) if isinstance(threshold, Mapping) else settings.thresholds
    flagged = replace(settings, thresholds=thresholds)

    def keeps_own(name: str, case: Case) -> bool:
        defaults = ((check, check.defaults(flagged)) for check in checks_of(case))
        return any(getattr(check, name) != own[name] for check, own in defaults if name in own)

    for name in ("threshold", "mode", "votes"):
        if options.get(name) is None:
            continue
        differing = (suite for suite in suites if any(keeps_own(name, case) for case in suite.examples))
        if count := sum(keeps_own(name, case) for suite in differing for case in suite.read()):
            total, keep = sum(suite.size for suite in suites), "keeps its" if count == 1 else "keep their"
            problems.add("notice", f"--{name}", f"{count:,} of {total:,} cases {keep} own `{name}` instead.")
