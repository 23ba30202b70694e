"""Runs the pipeline, and saves its results as they arrive. Every interface comes through here."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from offeval.core.cases import Suite
from offeval.core.errors import InputError, OffevalError, SetupError
from offeval.core.results import CaseResult, Outcome
from offeval.core.settings import Settings
from offeval.history.runs import Run, just_saved, open_run
from offeval.history.writer import RunWriter, new_id
from offeval.pipeline import resuming
from offeval.pipeline.flow import Pipeline
from offeval.redaction.boundary import Boundary

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Is given the number of cases to score, and gives a function to call with each number that is done."""
Keep = Callable[[Sequence[CaseResult]], None]


def _no_progress(_: int) -> AbstractContextManager[Callable[[int], None]]:
    return contextlib.nullcontext(lambda _: None)


def execute(
    suites: Sequence[Suite],
    settings: Settings,
    notice: Callable[[str], None],
    *,
    save: bool,
    keep: Keep | None = None,
    progress: Progress = _no_progress,
    deliver: Callable[[Run], None] | None = None,
) -> tuple[Outcome, Run | None]:
    """`keep` is given every result, in input order, those of earlier attempts too. To resume implies to save.

    `deliver` writes the outputs of the saved run. If it is cut short, resuming does it again and scores nothing.
    """
    boundary = Boundary.of(suites, settings)
    with boundary.errors():
        return _execute(suites, settings, boundary, boundary.notices(notice), save, keep, progress, deliver)


def _execute(
    suites: Sequence[Suite],
    settings: Settings,
    boundary: Boundary,
    notice: Callable[[str], None],
    save: bool,
    keep: Keep | None,
    progress: Progress,
    deliver: Callable[[Run], None] | None,
) -> tuple[Outcome, Run | None]:
    pipeline = Pipeline(suites, settings, notice)
    if not (save or settings.resume):
        return _run(pipeline, None, keep, progress), None
    description = boundary.description(resuming.describe(suites, settings))
    saved = _resumed(pipeline, suites, settings, description, keep, notice) if settings.resume else None
    if saved is None:
        run_id = new_id()
        saved = RunWriter.create(run_id, description, resuming.digest(suites, settings, run_id))

    def advice() -> str:
        kept = f"{saved.count:,} of {pipeline.total:,} results are saved in {saved.folder}."
        return (
            f"{kept} To finish, run the same command with --resume." if resuming.can_be_resumed(description) else kept
        )

    with contextlib.closing(saved):
        try:
            outcome = _run(pipeline, saved, keep, progress)
            saved.finish(outcome)
            run = just_saved(saved.folder, saved.about)
            if deliver:
                deliver(run)
        except KeyboardInterrupt:
            notice(f"Interrupted. {advice()}")
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise SetupError(f"{place}{error.strerror or error}. {advice()}") from error
        except OffevalError:
            if saved.count:
                notice(advice())
            raise
        saved.settle()
    return replace(outcome, seconds=saved.about["seconds"]), run


def _run(pipeline: Pipeline, saved: RunWriter | None, keep: Keep | None, progress: Progress) -> Outcome:
    with progress(pipeline.total - pipeline.summary.total) as advance:

        def record(results: Sequence[CaseResult]) -> None:
            if saved:
                saved.append(results, pipeline.models)
            if keep:
                keep(results)
            advance(len(results))

        return pipeline.run(record)


def _resumed(
    pipeline: Pipeline,
    suites: Sequence[Suite],
    settings: Settings,
    description: Mapping[str, Any],
    keep: Keep | None,
    notice: Callable[[str], None],
) -> RunWriter | None:
    def change_since(run: Run) -> str | None:
        digest = resuming.digest(suites, settings, run.name)
        return resuming.change_in(run, description, digest, pipeline.runner.models_at_hand())

    def accept(result: CaseResult) -> bool:
        is_accepted = pipeline.recall(result)
        if is_accepted and keep:
            keep([result])
        return is_accepted

    found = resuming.run_to_resume(description, change_since, notice)
    if found is None:
        notice("There is no unfinished run of this input, so a new one begins.")
        return None
    with contextlib.ExitStack() as on_failure:
        saved = on_failure.enter_context(contextlib.closing(RunWriter(found.path)))
        run = open_run(found.name, unfinished=True)  # another process may have had it until now
        if not resuming.is_resumable(run):
            raise InputError(f"Another process has just finished the run {run.name}. See `offeval history`.")
        pipeline.count_models(resuming.models_of(run))
        label = run.label if settings.label is None else description["label"]
        saved.reopen({**run.about, **description, "label": label})
        resuming.retry_errors(run, saved, pipeline, notice)
        saved.take_over(accept)
        on_failure.pop_all()
    notice(f"Resuming the run {run.name}: {saved.count:,} of {pipeline.total:,} cases are done.")
    return saved
