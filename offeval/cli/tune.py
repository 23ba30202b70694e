"""`offeval tune`."""

import functools
from typing import Annotated

import typer
from typer import Argument, Option

from offeval.cli import flags
from offeval.cli.calibrate import Column
from offeval.cli.streams import show
from offeval.core.errors import InputError
from offeval.inputs.settings.options import Options

app = typer.Typer(rich_markup_mode=None)

_ADHERENCE = Options(metrics=["adherence"])


@app.command()
@flags.with_options(
    "device",
    "cache",
    "config",
    "offline",
    *flags.READING,
    verifier="The verifier to start from. Default: the one that runs use.",
    redact="Hide secrets in messages.",
)
def tune(
    path: Annotated[
        str, Argument(metavar="LABELLED_FILE", help="A dataset with a `label` column, or a run that has corrections.")
    ],
    name: Annotated[str, Option("--name", metavar="NAME", help="What to call the tuned verifier.")],
    force: Annotated[bool, Option("--force", help="Replace a verifier of the same name, if this is better.")] = False,
    *,
    options: Options,
    label_column: Column = None,
    group_column: Column = None,
) -> None:
    """Train the verifier further on your own right and wrong answers, and install it if it is better.

    Exit status: 0 if it was installed, 1 if it was no better and so was not, 2 for bad input or set-up.
    """
    from offeval.inputs.labels import read_labels
    from offeval.inputs.loading import from_paths, load
    from offeval.inputs.settings.build import build_settings
    from offeval.redaction.boundary import Boundary
    from offeval.reports.progress import notice
    from offeval.tune.cases import from_dataset
    from offeval.tune.flow import Request, tune
    from offeval.tune.results import outcome_lines
    from offeval.tune.runs import from_run, run_named

    once = functools.cache(notice)
    run = run_named(path)
    suites, settings = ([], build_settings(options)) if run else load(from_paths([path]), options | _ADHERENCE, once)
    if len(suites) > 1:
        raise InputError(f"{path}: matches {len(suites)} files. Give one dataset with a `label` column.")
    boundary = Boundary.of(suites, settings)
    say = boundary.notices(notice)
    with boundary.errors():
        if run:
            if label_column:
                raise InputError("--label-column is for a dataset. A run's labels are its verdicts, as corrected.")
            source, cases = f"The run {run.name}", from_run(run, settings, group_column, say)
        else:
            source, cases = path, from_dataset(suites[0], read_labels(suites[0], label_column, group_column))
        request = Request(name, force, source, is_run=run is not None)
        try:
            is_installed = tune(request, cases, settings, say, lambda outcome: show(outcome_lines(outcome)))
        except KeyboardInterrupt:
            notice("Interrupted. The same command goes on from the last checkpoint.")
            raise
    if not is_installed:
        raise typer.Exit(1)
    notice(f"To use it, give `--verifier {name}`, or put `verifier: {name}` in offeval.yaml. Then set a new baseline.")
