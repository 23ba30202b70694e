"""`offeval calibrate`."""

import contextlib
import functools
import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.streams import show
from offeval.core.choices import Mode
from offeval.core.errors import InputError
from offeval.inputs.settings.options import OPTIONS, Options

app = typer.Typer(rich_markup_mode=None)

Column = Annotated[str | None, Option(metavar="NAME", help=OPTIONS["columns"].help)]


@app.command()
@flags.with_options(
    *flags.JUDGING,
    *flags.MODELS,
    *flags.READING,
    metrics="Repeatable. Default: similarity and adherence.",
    redact="Hide secrets in the cases that are shown.",
)
def calibrate(
    path: Annotated[str, Argument(metavar="LABELLED_FILE", help="A dataset with a `label` column.")],
    max_false_pass: Annotated[
        float | None,
        Option(metavar="RATE", help="The share of wrong answers that may pass. Default: the best balance."),
    ] = None,
    write: Annotated[bool, Option("--write", help="Put the recommendation into the settings file.")] = False,
    output: Annotated[list[Path] | None, flags.outputs("Repeatable: .html or .json.")] = None,
    verbose: Annotated[bool, flags.verbose("Show every check's scores and disagreements.")] = False,
    mode: Annotated[
        Mode | None, Option(help="How similarity is measured. Default: both auto and embedding are tried.")
    ] = None,
    *,
    options: Options,
    label_column: Column = None,
    group_column: Column = None,
) -> None:
    """Find the check and threshold that agree best with your own right and wrong answers.

    Exit status: 0 if there is a recommendation, 1 if the labels support none, 2 for bad input or set-up, or if no case
    could be scored.
    """
    from offeval.calibrate.flow import calibrate, candidates
    from offeval.calibrate.recommendation import write_recommendation
    from offeval.calibrate.render import calibration_lines, write_calibration
    from offeval.cli.outputs import check_outputs
    from offeval.inputs.labels import read_labels
    from offeval.inputs.loading import from_paths, load
    from offeval.inputs.settings.build import settings_file
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice, progress

    if max_false_pass is not None and not 0 <= max_false_pass <= 1:
        raise InputError(f"--max-false-pass: `{max_false_pass:g}` is not a share from 0 to 1. Write 2% as 0.02.")
    options.setdefault("metrics", ["similarity", "adherence"])
    once = functools.cache(notice)
    suites, settings = load(from_paths([path]), options, once)
    if len(suites) > 1:
        raise InputError(f"{path}: matches {len(suites)} files. Give one dataset with a `label` column.")
    config = Path(options.get("config") or settings_file())
    boundary = Boundary.of(suites, settings)
    with contextlib.redirect_stdout(sys.stderr), boundary.errors():
        check_outputs(output or [], [Path(suites[0].source), config], (".html", ".json"))
        suite, wanted = boundary.places(suites[0]), candidates(settings, mode)
        labels = read_labels(suite, label_column, group_column)
        found = calibrate(suite, labels, wanted, settings, max_false_pass, boundary.notices(once), progress)

    show(calibration_lines(found, verbose=verbose))
    for each in output or []:
        write_calibration(each, found)
    if found.recommended is None:
        if write:
            notice(f"{config} was not changed: there is no recommendation to write.")
        scored = any(each.right or each.wrong for check in found.checks for each in check.histogram)
        raise typer.Exit(1 if scored else 2)
    if write:
        written = write_recommendation(config, found, options)
        notice(f"Wrote to {config}: {', '.join(f'{key}: {json.dumps(value)}' for key, value in written.items())}")
    else:
        notice(f"--write puts this into {config}.")
