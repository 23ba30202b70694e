"""Continues an unfinished run, if nothing that could change a result has changed since it began."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offeval import __version__
from offeval.core.cases import Suite
from offeval.core.errors import InputError
from offeval.core.results import CaseResult, ModelUse
from offeval.core.settings import Settings
from offeval.corrections.applying import is_outdated
from offeval.history.description import RunSetup
from offeval.history.runs import Run, open_run, saved_runs
from offeval.history.scorecards import scoring_models
from offeval.history.writer import PENDING, RunWriter
from offeval.pipeline.saving import can_be_resumed, digest

if TYPE_CHECKING:
    from offeval.pipeline.flow import Pipeline

# These settle how and where a run is scored, or what is made of its results, but not the results.
_FREE_SETTINGS = (
    "resume",
    "ray",
    "label",
    "cache",
    "device",
    "concurrency",
    "timeout",
    "retries",
    "offline",
    "fail_under",
)
_FREE_SERVER_SETTINGS = ("timeout", "max_retries", "proxy", "proxy_login_env", "api_key_env", "judge_max_tokens")


def resume(
    pipeline: "Pipeline",
    suites: Sequence[Suite],
    settings: Settings,
    setup: RunSetup,
    keep: Callable[[Sequence[CaseResult]], None] | None,
    notice: Callable[[str], None],
) -> RunWriter | None:
    """Reopens the run, and gives `pipeline` and `keep` its results so far. None if there is no run to resume."""

    def change_since(run: Run) -> str | None:
        return _change_in(run, setup, digest(suites, settings, run.name), pipeline.runner.models_at_hand())

    def accept(result: CaseResult) -> bool:
        is_accepted = pipeline.recall(result)
        if is_accepted and keep:
            keep([result])
        return is_accepted

    found = _run_to_resume(setup, change_since, notice)
    if found is None:
        notice("There is no unfinished run of this input, so a new one begins.")
        return None
    with contextlib.ExitStack() as on_failure:
        writer = on_failure.enter_context(contextlib.closing(RunWriter(found.path)))
        run = open_run(found.name, unfinished=True)  # another process may have had it until now
        if not _is_resumable(run):
            raise InputError(f"Another process has just finished the run {run.name}. See `offeval history`.")
        pipeline.count_models(run.saved.models)
        writer.reopen(run.saved, replace(setup, label=run.label) if settings.label is None else setup)
        _score_again(run, writer, pipeline, notice)
        writer.take_over(accept)
        on_failure.pop_all()
    notice(f"Resuming the run {run.name}: {writer.count:,} of {pipeline.total:,} cases are done.")
    return writer


def _is_resumable(run: Run) -> bool:
    return not run.finished or (run.path / PENDING).exists()


def _run_to_resume(
    setup: RunSetup, change_since: Callable[[Run], str | None], notice: Callable[[str], None]
) -> Run | None:
    """The latest unfinished run of these inputs, if there is one."""
    if not can_be_resumed(setup):
        raise InputError(
            "--resume needs files: it cannot tell whether standard input, a pipe or rows from Python have changed. "
            "Save the cases in a file, or run without --resume."
        )
    runs = [run for run in saved_runs(notice) if _places(run.saved) == _places(setup)]
    latest = next(filter(_is_resumable, reversed(runs)), None)
    if latest is None or (change := change_since(latest)) is None:
        return latest
    if latest is not runs[-1]:  # it was given up for a later run, which finished
        return None
    raise InputError(
        f"The run {latest.name} cannot be resumed: {change} Undo that, or run without --resume to start afresh."
    )


def _change_in(run: Run, now: RunSetup, new_digest: str, models: Sequence[ModelUse]) -> str | None:
    """What has changed since `run` began that could change a result."""
    then, pending = run.saved, run.path / PENDING
    if change := _change_in_files(then, now) or _change_in_settings(then, now):
        return change
    if not pending.exists():
        if models or now.settings["command"] or now.settings["redact"]:
            return "the version of offeval that began it did not record enough to tell what has changed."
        return None
    if scoring_models(then) and then.prompt_versions != now.prompt_versions:
        return f"it was begun by offeval {then.offeval}, which had other prompts."
    # Another version spells the same cases differently, so its digest counts only where nothing else can tell.
    needs_digest = then.offeval == __version__ or _depends_on_more_than_files(now)
    if needs_digest and pending.read_bytes() != new_digest.encode():
        return "the command, the redaction, or something that a scenario takes from outside its file has changed."
    for model in then.models:
        if not any(model.sha256 == each.sha256 and model.name == each.name for each in models):
            return f"its {model.role} was {model.name}, which has changed or is no longer the one chosen."
    return None


def _change_in_files(then: RunSetup, now: RunSetup) -> str | None:
    for before, after in zip(then.inputs, now.inputs, strict=True):
        if before.sha256 != after.sha256:
            return f"{after.source} has changed."
    if (then.responses and then.responses.sha256) != (now.responses and now.responses.sha256):
        return "the recorded responses (--responses) have changed."
    return None


def _change_in_settings(then: RunSetup, now: RunSetup) -> str | None:
    for name, after in now.settings.items():
        before = then.settings[name]
        if name in ("openai", "providers"):
            before, after = _without_free_settings(before), _without_free_settings(after)
        if before != after and name not in (*_FREE_SETTINGS, "responses"):
            return f"the setting `{name}` has changed from {json.dumps(before)} to {json.dumps(after)}."
    return None


def _score_again(run: Run, writer: RunWriter, pipeline: "Pipeline", notice: Callable[[str], None]) -> None:
    """In their places: the saved errors, whose cause may have passed, and the results whose corrections changed."""
    errors, outdated = set(), {}
    with contextlib.suppress(InputError, FileNotFoundError):  # all from a damaged line on is scored again anyway
        for position, record in enumerate(run.records()):
            if record["status"] == "error":
                errors.add(position)
            elif is_outdated(record, pipeline.corrections):
                outdated[position] = CaseResult.from_dict(record)
    if errors:
        notice(f"Trying again the cases that ended in an error: {len(errors):,}.")
    if outdated:
        notice(f"Scoring again the cases whose corrections have changed: {len(outdated):,}.")
    if not (errors or outdated):
        return
    amendments: dict[int, CaseResult] = {}
    try:
        with contextlib.closing(pipeline.rescore(dict.fromkeys(errors) | outdated)) as batches:
            for results in batches:
                amendments |= results
    finally:
        writer.append([], pipeline.models)
        writer.amend(amendments)


def _without_free_settings(servers: Any) -> Any:
    """Also without those that are unset."""
    if not isinstance(servers, dict):
        return servers
    kept = {name: value for name, value in servers.items() if value is not None and name not in _FREE_SERVER_SETTINGS}
    return {name: _without_free_settings(value) for name, value in kept.items()}


def _depends_on_more_than_files(setup: RunSetup) -> bool:
    scenarios = (path for path in _places(setup) if path.suffix.lower() in (".yaml", ".yml"))
    return bool(setup.settings["command"] or setup.redacted) or any(b"${" in path.read_bytes() for path in scenarios)


def _places(setup: RunSetup) -> list[Path]:
    return [Path(file.source).resolve() for file in setup.inputs]
