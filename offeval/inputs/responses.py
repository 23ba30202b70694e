"""Recorded responses in a file of their own, joined to cases by id. A run's output is such a file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from offeval.cases import Case, Suite
from offeval.errors import InputError
from offeval.inputs.cells import as_text
from offeval.inputs.columns import EITHER, NAMES, normal
from offeval.inputs.problems import Problems
from offeval.inputs.tables import Row, read_rows

Recorded = tuple[str | None, str | None]
"""The suite that a response names, and the response."""


def join_responses(suites: Sequence[Suite], path: Path, problems: Problems) -> list[Suite]:
    recorded, has_ids = _read(path)
    uses = Counter((case.suite, case.id) for suite in suites for case in suite.read())
    if not has_ids and [case_id for _, case_id in uses] != list(recorded):
        raise InputError(f"{path}: has no `id` column, and its rows do not line up with the cases. Add one.")
    suites_of_id = Counter(case_id for _, case_id in uses)
    if recorded.keys().isdisjoint(suites_of_id):
        raise InputError(f"{path}: none of its ids, such as `{next(iter(recorded))}`, is the id of a case. Check them.")
    if unused := [case_id for case_id in recorded if case_id not in suites_of_id]:
        problems.add("notice", str(path), f"{len(unused)} of its ids, such as `{unused[0]}`, match no case.")
    if others := {suite for entries in recorded.values() for suite, _ in entries if suite} - {
        suite for suite, _ in uses
    }:
        problems.add("notice", str(path), f"has responses for the suite `{min(others)}`, which is not in this run.")

    def joined(case: Case, occurrence: int) -> Case:
        entries = recorded.get(case.id, [])
        matching = [response for suite, response in entries if suite == case.suite]
        if not matching and suites_of_id[case.id] == 1:
            matching = [response for _, response in entries]
        case = replace(case, response=None, target=None)
        if len(set(matching)) == 1 == uses[case.suite, case.id]:
            matching = matching[:1]
        if len(matching) == uses[case.suite, case.id] and matching[occurrence] is not None:
            return replace(case, response=matching[occurrence])
        if any(response is not None for _, response in entries):
            problem = (
                f"{path}: cannot tell which response is for `{case.id}`. Make ids unique, or add a `suite` column."
            )
        else:
            # Falling back on the case's own response would mix two models' answers in one run.
            problem = f"{path}: has no response for `{case.id}`, or only a redacted one. Add one."
        return replace(case, problem=case.problem or problem)

    def with_responses(suite: Suite) -> Suite:
        def read() -> Iterator[Case]:
            seen: Counter[str] = Counter()
            for case in suite.read():
                yield joined(case, seen[case.id])
                if uses[case.suite, case.id] > 1:
                    seen[case.id] += 1

        return replace(suite, read=read, examples=tuple(replace(case, target=None) for case in suite.examples))

    return [with_responses(suite) for suite in suites]


def _read(path: Path) -> tuple[dict[str, list[Recorded]], bool]:
    """The responses by id, and whether the file gives ids: without them, rows are numbered."""
    recorded: defaultdict[str, list[Recorded]] = defaultdict(list)
    found_responses = has_ids = False
    for number, row in enumerate(read_rows(path, {}), 1):
        if row.problem:
            raise InputError(f"{path}:{row.line}: {row.problem}")
        cells = {normal(name): value for name, value in row.cells.items()}
        column = _response_column(path, row, cells)
        found_responses = found_responses or column is not None
        has_ids = has_ids or "id" in cells
        case_id = (as_text(cells.get("id")) or "").strip() or str(number)
        # Scoring "[REDACTED]" in place of what was said could pass a response that leaked a secret.
        usable = column is not None and as_text(cells.get("redacted")) != "true"
        recorded[case_id].append((as_text(cells.get("suite")), as_text(cells[column]) if column and usable else None))
    if not found_responses:
        raise InputError(f"{path}: has no responses. It needs the columns `id` and `response`.")
    return recorded, has_ids


def _response_column(path: Path, row: Row, cells: dict[str, object]) -> str | None:
    for names in (NAMES["response"], EITHER):
        claims = [name for name in names if normal(name) in cells]
        if len(claims) > 1:
            raise InputError(
                f"{path}:{row.line}: `{claims[0]}` and `{claims[1]}` could both be the response. Keep one."
            )
        if claims:
            return normal(claims[0])
    return None
