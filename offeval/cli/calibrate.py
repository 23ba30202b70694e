"""`offeval calibrate`."""

import contextlib
import functools
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.run import show
from offeval.core.errors import InputError

if TYPE_CHECKING:
    from offeval.calibrate.results import Calibration
    from offeval.inputs.settings.options import Options

app = typer.Typer(rich_markup_mode=None)


@app.command()
def calibrate(
    path: Annotated[str, Argument(metavar="LABELLED_FILE", help="A dataset with a `label` column.")],
    metrics: Annotated[
        list[str] | None, Option("--metric", metavar="NAME", help="Repeatable. Default: similarity and adherence.")
    ] = None,
    max_false_pass: Annotated[
        float | None,
        Option(metavar="RATE", help="The share of wrong answers that may pass. Default: the best balance."),
    ] = None,
    write: Annotated[bool, Option("--write", help="Put the recommendation into the settings file.")] = False,
    output: Annotated[
        list[Path] | None, Option("--output", "-o", metavar="FILE", help="Repeatable: .html or .json.")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show every measure's scores and disagreements.")] = False,
    mode: Annotated[
        Literal["auto", "embedding", "llm"] | None,
        Option(help="How similarity is measured. Default: both auto and embedding are tried."),
    ] = None,
    votes: flags.Votes = None,
    fast: flags.Fast = False,
    judge: flags.Judge = None,
    trust_judge: flags.TrustJudge = False,
    embedder: flags.Embedder = None,
    device: flags.Device = None,
    no_cache: flags.NoCache = False,
    config: flags.Config = None,
    redact: Annotated[bool, Option("--redact", help="Hide secrets in the cases that are shown.")] = False,
    offline: flags.Offline = False,
    encoding: flags.Encoding = None,
    id_column: flags.Column = None,
    question_column: flags.Column = None,
    reference_column: flags.Column = None,
    response_column: flags.Column = None,
    context_column: flags.Column = None,
    label_column: flags.Column = None,
    group_column: flags.Column = None,
) -> None:
    """Find the measure and threshold that agree best with your own right and wrong answers.

    Exit status: 0 if there is a recommendation, 1 if the labels support none, 2 for bad input or set-up, or if no case
    could be scored.
    """
    from offeval.calibrate.flow import calibrate, candidates
    from offeval.calibrate.labels import read_labels
    from offeval.calibrate.render import calibration_lines, write_calibration
    from offeval.cli.outputs import check_outputs
    from offeval.inputs.loading import from_paths, load
    from offeval.inputs.settings.options import settings_file
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice, progress

    if max_false_pass is not None and not 0 <= max_false_pass <= 1:
        raise InputError(f"--max-false-pass: `{max_false_pass:g}` is not a share from 0 to 1. Write 2% as 0.02.")
    options: Options = {
        "metrics": metrics or ["similarity", "adherence"],
        "votes": votes,
        "fast": fast or None,
        "judge": judge,
        "trust_judge": trust_judge,
        "embedder": embedder,
        "device": device,
        "cache": not no_cache,
        "config": config,
        "redact": redact,
        "offline": offline or None,
        "encoding": encoding,
        "columns": flags.named_columns(id_column, question_column, reference_column, response_column, context_column),
    }
    once = functools.cache(notice)
    suites, settings = load(from_paths([path]), options, once)
    if len(suites) > 1:
        raise InputError(f"{path}: matches {len(suites)} files. Give one dataset with a `label` column.")
    config = config or settings_file()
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
        scored = any(each.right or each.wrong for measure in found.measures for each in measure.histogram)
        raise typer.Exit(1 if scored else 2)
    if write:
        _write(config, found, options)
    else:
        notice(f"--write puts this into {config}.")


def _write(path: Path, calibration: "Calibration", options: "Options") -> None:
    """A threshold holds only for the set-up that it was chosen on, so the flags that shaped it are written too."""
    from offeval.calibrate.render import provenance
    from offeval.inputs.settings.edit import write_calibrated
    from offeval.reports.progress import notice

    measure = calibration.recommended
    assert measure is not None
    values: dict[str, Any] = {"metrics": [measure.metric]}
    if measure.mode:
        values["mode"] = measure.mode
    else:
        values |= {name: value for name, value in (("votes", options["votes"]), ("fast", options["fast"])) if value}
    role, model = (
        ("embedder", options["embedder"]) if measure.mode in ("auto", "embedding") else ("judge", options["judge"])
    )
    if model:  # in the settings, a relative path starts from their own folder
        values[role] = str(Path(model).absolute() if Path(model).exists() and path.parent != Path() else model)
    write_calibrated(path, values, measure.metric, measure.threshold, provenance(calibration))
    written = {**values, "thresholds": {measure.metric: measure.threshold}}
    notice(f"Wrote to {path}: {', '.join(f'{key}: {json.dumps(value)}' for key, value in written.items())}")
