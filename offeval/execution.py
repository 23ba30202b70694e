"""Runs the pipeline, and saves its results as they arrive. Every interface comes through here."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from offeval.cases import Suite
from offeval.pipeline import Pipeline
from offeval.results import CaseResult, Outcome
from offeval.settings import Settings
from offeval.store.history import StoredRun, open_run
from offeval.store.runs import SavedRun

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Is given the number of cases, and gives a function to call with each number that is done."""


def _no_progress(_: int) -> AbstractContextManager[Callable[[int], None]]:
    return contextlib.nullcontext(lambda _: None)


def execute(
    suites: Sequence[Suite],
    settings: Settings,
    notice: Callable[[str], None],
    *,
    save: bool,
    keep: Callable[[Sequence[CaseResult]], None] | None = None,
    progress: Progress = _no_progress,
) -> tuple[Outcome, StoredRun | None]:
    """`keep` is given every result, in input order."""
    pipeline = Pipeline(suites, settings, notice)
    saved = SavedRun(suites, settings) if save else None
    with progress(pipeline.total) as advance:

        def record(results: Sequence[CaseResult]) -> None:
            if saved:
                saved.append(results)
            if keep:
                keep(results)
            advance(len(results))

        outcome = pipeline.run(record)
    if saved is None:
        return outcome, None
    saved.finish(outcome)
    return outcome, open_run(saved.id)
