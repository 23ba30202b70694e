"""`offeval correct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.errors import InputError
from offeval.inputs.settings.options import Options

if TYPE_CHECKING:
    from offeval.core.settings import Settings
    from offeval.corrections.store import Verdict
    from offeval.history.runs import Run
    from offeval.redaction.boundary import Boundary

_USAGE = (
    "Give RUN CASE_ID with --pass or --fail, as in `offeval correct latest refund-1 --pass`; or --from FILE; or "
    "--list; or --remove with [RUN] CASE_ID."
)


@flags.with_options(config="The settings file, beside which the corrections are kept.")
def correct(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[RUN CASE_ID]", help="A run's id, label, `latest` or result file, and the id of its case."),
    ] = None,
    passes: Annotated[bool, Option("--pass", help="The response is right.")] = False,
    fails: Annotated[bool, Option("--fail", help="The response is wrong.")] = False,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why. It is committed, and shown with the result.")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="For an id that is in several suites.")] = None,
    marks: Annotated[Path | None, Option("--from", metavar="FILE", help="The marks that a run's page saved.")] = None,
    as_list: Annotated[bool, Option("--list", help="List the corrections.")] = False,
    remove: Annotated[bool, Option("--remove", help="Remove a case's correction. RUN may be left out.")] = False,
    *,
    options: Options,
) -> None:
    """Overrule a verdict, in every later run that has the same question, reference and response.

    Corrections are kept in offeval.corrections, which you can commit. Exit status: 2 for bad input, or if a mark could
    not be recorded, otherwise 0.
    """
    from offeval.inputs.settings.build import build_settings

    names, has_verdict = names or [], passes or fails
    is_complete = len(names) in ((2,) if has_verdict else (1, 2) if remove else (0,))
    has_stray_flag = (note is not None and not has_verdict) or (suite is not None and not names)
    if sum((passes, fails, marks is not None, as_list, remove)) != 1 or not is_complete or has_stray_flag:
        raise InputError(_USAGE)
    settings = build_settings(options)
    if has_verdict:
        _record(settings, names[0], names[1], suite, "pass" if passes else "fail", note)
    elif marks:
        _record_marks(settings, marks)
    elif remove:
        _remove(settings, names, suite)
    else:
        _list(settings)


def _record(settings: "Settings", run: str, name: str, suite: str | None, verdict: "Verdict", note: str | None) -> None:
    from offeval.corrections.recording import find_result, record_verdict
    from offeval.corrections.store import editing, path_of
    from offeval.history.runs import open_run

    saved = open_run(run, unfinished=True)
    with _boundary(settings, saved, []).errors():
        record = find_result(saved, name, suite, verdict)
    boundary = _boundary(settings, saved, [record["fingerprint"]])
    named = {**record, "suite": boundary.name(record["suite"]), "id": boundary.name(record["id"])}
    with editing(path_of(settings)) as corrections:
        lines = record_verdict(corrections, named, verdict, note and boundary.text(note))
    _show(lines, path_of(settings))


def _record_marks(settings: "Settings", path: Path) -> None:
    from dataclasses import replace

    from offeval.corrections.recording import Review
    from offeval.corrections.store import editing, path_of

    review = Review(path)
    boundary = _boundary(settings, review.run, [mark.fingerprint for mark in review.marks])
    review.marks = [
        replace(m, suite=boundary.name(m.suite), id=boundary.name(m.id), note=m.note and boundary.text(m.note))
        for m in review.marks
    ]
    with editing(path_of(settings)) as corrections:
        before = set(corrections)
        lines, left_out = review.record(corrections)
    _show(lines, path_of(settings) if set(corrections) != before else None)
    if left_out:
        raise typer.Exit(2)


def _remove(settings: "Settings", names: list[str], suite: str | None) -> None:
    from offeval.corrections.recording import find_correction, find_result
    from offeval.corrections.store import correction_for, editing, path_of
    from offeval.history.runs import open_run

    with editing(path_of(settings)) as corrections:
        if len(names) == 1:
            correction = find_correction(corrections, names[0], suite)
        else:
            record = find_result(open_run(names[0], unfinished=True), names[1], suite, None)
            if (found := correction_for(record, corrections)) is None:
                raise InputError(f"That result of `{record['id']}` has no correction. See `offeval correct --list`.")
            correction = found
        corrections.remove(correction.fingerprint, correction.id)
    _show([f"Removed the correction of {correction.id} to {correction.status}."], path_of(settings))


def _list(settings: "Settings") -> None:
    from offeval.corrections.recording import SHORT_FINGERPRINT
    from offeval.corrections.store import Corrections, path_of
    from offeval.reports.terminal import columns
    from offeval.reports.wording import one_line

    boundary = _boundary(settings, None, [])
    rows = sorted(
        [*map(boundary.name, (c.suite, c.id)), c.status, c.fingerprint[:SHORT_FINGERPRINT], boundary.text(c.note or "")]
        for c in Corrections.of(settings)
    )
    none = one_line(f"No corrections in {path_of(settings)}. `offeval correct RUN CASE_ID --pass` or --fail makes one.")
    show(columns([["Suite", "Case", "Verdict", "Fingerprint", "Note"], *rows]) if rows else [none])


def _boundary(settings: "Settings", run: "Run | None", fingerprints: list[str | None]) -> "Boundary":
    """What is written about a redacted run is redacted too, by the settings' patterns: a run keeps none."""
    from offeval.corrections.fingerprints import hides_secrets
    from offeval.redaction.boundary import Boundary

    was_redacted = (run and run.description and run.description.redacted) or any(
        map(hides_secrets, filter(None, fingerprints))
    )
    return Boundary([settings.redaction] if settings.redact or was_redacted else [])


def _show(lines: list[str], changed: Path | None) -> None:
    from offeval.reports.wording import one_line

    saved = [f"Saved in {changed}, for the next run. Commit it, so that others and CI have it."] if changed else []
    show(map(one_line, [*lines, *saved]))
