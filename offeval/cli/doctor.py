"""`offeval doctor`."""

from pathlib import Path

import typer

from offeval.cli import flags
from offeval.inputs.settings.options import Options

app = typer.Typer(rich_markup_mode=None)

_LABELS = {"ok": "ok", "note": "note", "problem": "PROBLEM"}


@app.command()
@flags.with_options("config")
def doctor(options: Options) -> None:
    """Check the settings, models, devices and disk, and say what could reach the network.

    It contacts nothing. Exit status: 0, or 2 if there is a problem.
    """
    from offeval.doctor.report import diagnose
    from offeval.reports.wording import printable

    config, problems = options.get("config"), set()
    for heading, diagnoses in diagnose(Path(config) if config else None):
        typer.echo(heading)
        for diagnosis in diagnoses:
            text = printable(diagnosis.text).replace("\n", "\n" + " " * 11)
            typer.echo(f"  {_LABELS[diagnosis.level]:<9}{text}")
        problems |= {diagnosis for diagnosis in diagnoses if diagnosis.level == "problem"}
    typer.echo(f"\n{len(problems)} problem{'s' * (len(problems) > 1)} to fix." if problems else "\nNo problems.")
    raise typer.Exit(2 if problems else 0)
